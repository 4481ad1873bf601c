//! The store's own queries as PostgreSQL statements, and their rows.

use std::borrow::Cow;
use std::error::Error;
use std::sync::Arc;
use std::time::Duration;

use tokio_postgres::types::{FromSql, ToSql, Type};

use crate::store::Fence;
use crate::store::sql::writes::Column;
use crate::store::sql::{Cell, Param, Query, Row, Rows};

/// The slowest link that a large commit's deadline allows for.
const BYTES_PER_MILLISECOND: usize = 2000;

pub type Typed<'a> = (Type, Box<dyn ToSql + Send + Sync + 'a>);

pub struct Request<'a> {
    pub sql: Cow<'a, str>,
    params: Vec<Typed<'a>>,
    bytes: usize,
}

impl<'a> Request<'a> {
    pub fn new(sql: impl Into<Cow<'a, str>>, params: Vec<Typed<'a>>) -> Self {
        Self { sql: sql.into(), params, bytes: 0 }
    }

    pub fn fence(fence: &'a Fence) -> Self {
        Self::new("select from tassel.fence($1, $2)", fence_params(fence))
    }

    pub fn exclude(lanes: &'a [Arc<str>]) -> Self {
        Self::new("select from tassel.exclude($1)", vec![texts(lanes)])
    }

    pub fn query(query: &'a Query) -> Self {
        let params = query.params.iter().map(|param| match param {
            Param::Int(number) => typed(Type::INT8, number),
            Param::Text(text) => typed(Type::TEXT, &**text),
            Param::Bytes(bytes) => typed(Type::BYTEA, bytes),
            Param::Ints(numbers) => typed(Type::INT8_ARRAY, numbers),
            Param::Texts(list) => texts(list),
        });
        Self::new(&query.sql, params.collect())
    }

    /// Says how many bytes it has to send.
    pub fn weighing(self, bytes: usize) -> Self {
        Self { bytes, ..self }
    }

    pub fn types(&self) -> Vec<Type> {
        self.params.iter().map(|(kind, _)| kind.clone()).collect()
    }

    pub fn params(&self) -> Vec<&(dyn ToSql + Sync)> {
        self.params.iter().map(|(_, value)| &**value as _).collect()
    }
}

pub fn bytes(requests: &[Request]) -> usize {
    requests.iter().map(|request| request.bytes).sum()
}

pub fn time_to_send(requests: &[Request]) -> Duration {
    Duration::from_millis((bytes(requests) / BYTES_PER_MILLISECOND) as u64)
}

pub fn typed<'a>(kind: Type, value: impl ToSql + Send + Sync + 'a) -> Typed<'a> {
    (kind, Box::new(value))
}

fn texts(texts: &[Arc<str>]) -> Typed<'_> {
    typed(Type::TEXT_ARRAY, texts.iter().map(|text| &**text).collect::<Vec<_>>())
}

pub fn fence_params(fence: &Fence) -> Vec<Typed<'_>> {
    vec![typed(Type::TEXT, &*fence.lane), typed(Type::INT8, fence.token)]
}

pub fn column_param<'a>(column: &'a Column<'a>) -> Typed<'a> {
    match column {
        Column::Ints(numbers) => typed(Type::INT8_ARRAY, numbers),
        Column::Bools(flags) => typed(Type::BOOL_ARRAY, flags),
        Column::Texts(texts) => typed(Type::TEXT_ARRAY, texts),
        Column::Bytes(values) => typed(Type::BYTEA_ARRAY, values),
    }
}

pub fn rows(rows: Vec<tokio_postgres::Row>) -> Result<Rows, tokio_postgres::Error> {
    let cells = |row: tokio_postgres::Row| (0..row.len()).map(|at| row.try_get(at)).collect::<Result<_, _>>();
    rows.into_iter().map(|row| cells(row).map(Row::new)).collect()
}

impl FromSql<'_> for Cell {
    fn from_sql(kind: &Type, raw: &[u8]) -> Result<Self, Box<dyn Error + Send + Sync>> {
        Ok(match *kind {
            Type::BOOL => Self::Int(bool::from_sql(kind, raw)?.into()),
            Type::INT2 => Self::Int(i16::from_sql(kind, raw)?.into()),
            Type::INT4 => Self::Int(i32::from_sql(kind, raw)?.into()),
            Type::INT8 => Self::Int(i64::from_sql(kind, raw)?),
            Type::TEXT => Self::Text(<&str>::from_sql(kind, raw)?.into()),
            _ => Self::Bytes(raw.to_vec()),
        })
    }

    fn from_sql_null(_: &Type) -> Result<Self, Box<dyn Error + Send + Sync>> {
        Ok(Self::Null)
    }

    fn accepts(kind: &Type) -> bool {
        [Type::BOOL, Type::INT2, Type::INT4, Type::INT8, Type::TEXT, Type::BYTEA, Type::VOID].contains(kind)
    }
}
