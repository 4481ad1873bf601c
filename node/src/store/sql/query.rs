//! Queries and their rows, in a form that both databases take.

use std::collections::BTreeSet;
use std::sync::Arc;

use tassel_engine::{Status, Time};

use super::{Database, Pace};
use crate::model::{InstanceId, Partition, Target, TaskName, Topic, WorkflowName};
use crate::store::{StoreError, StoreResult};

/// SQL that names our tables `tassel.name`, and its parameters `$1`, `$2`…
#[derive(Debug)]
pub struct Query {
    pub sql: String,
    pub params: Vec<Param>,
}

impl Query {
    pub fn new(sql: impl Into<String>, params: impl Into<Vec<Param>>) -> Self {
        Self { sql: sql.into(), params: params.into() }
    }
}

#[derive(Debug, Clone)]
pub enum Param {
    Int(i64),
    Text(Arc<str>),
    Bytes(Option<Vec<u8>>),
    Ints(Vec<i64>),
    Texts(Vec<Arc<str>>),
}

impl Param {
    pub fn text(text: &str) -> Self {
        Self::Text(name(&text.into()))
    }

    /// A set of names.
    pub fn texts<'a, T: Clone + Ord + Into<Arc<str>> + 'a>(texts: impl IntoIterator<Item = &'a T>) -> Self {
        Self::Texts(BTreeSet::from_iter(texts).into_iter().map(|text| name(&text.clone().into())).collect())
    }

    /// A limit or a bound, of which the largest means none.
    pub fn number(number: impl TryInto<i64>) -> Self {
        Self::Int(number.try_into().unwrap_or(i64::MAX))
    }

    pub fn partitions(partitions: &[Partition]) -> Self {
        Self::Ints(partitions.iter().copied().map(i64::from).collect())
    }
}

/// PostgreSQL refuses NUL in text. Names hold no control characters, so another one finds nothing as well.
fn name(text: &Arc<str>) -> Arc<str> {
    if text.contains('\0') { text.replace('\0', "\u{1}").into() } else { text.clone() }
}

#[derive(Debug)]
pub enum Cell {
    Null,
    Int(i64),
    Text(Arc<str>),
    Bytes(Vec<u8>),
}

pub type Rows = Vec<Row>;

/// Yields its cells from left to right.
#[derive(Debug)]
pub struct Row(std::vec::IntoIter<Cell>);

impl Row {
    pub fn new(cells: Vec<Cell>) -> Self {
        Self(cells.into_iter())
    }

    /// The size of its binary cells, which are all that can be large.
    pub fn bytes(&self) -> usize {
        self.0.as_slice().iter().map(|cell| if let Cell::Bytes(bytes) = cell { bytes.len() } else { 0 }).sum()
    }

    pub fn take<T: FromCell>(&mut self) -> StoreResult<T> {
        self.0.next().and_then(T::from_cell).ok_or_else(|| {
            StoreError::Unavailable(format!("a stored value is not a valid {}", std::any::type_name::<T>()))
        })
    }
}

pub fn decode<T>(rows: Rows, read: impl Fn(&mut Row) -> StoreResult<T>) -> StoreResult<Vec<T>> {
    rows.into_iter().map(|mut row| read(&mut row)).collect()
}

pub(super) async fn select<T>(
    database: &impl Database,
    pace: Pace,
    query: Query,
    read: fn(&mut Row) -> StoreResult<T>,
) -> StoreResult<Vec<T>> {
    let [rows] = results(database.read(pace, vec![query]).await?);
    decode(rows, read)
}

/// The rows of the first `N` queries. A query that was left out has none.
pub(super) fn results<const N: usize>(results: Vec<Rows>) -> [Rows; N] {
    let mut results = results.into_iter();
    std::array::from_fn(|_| results.next().unwrap_or_default())
}

pub(super) fn take_only_row(mut rows: Rows) -> StoreResult<Row> {
    rows.pop().ok_or_else(|| StoreError::Unavailable("a query returned no row".into()))
}

pub trait FromCell: Sized {
    fn from_cell(cell: Cell) -> Option<Self>;
}

macro_rules! from_cell {
    ($($($type:ty),+: $pattern:pat => $value:expr;)+) => {$($(
        impl FromCell for $type {
            fn from_cell(cell: Cell) -> Option<Self> {
                if let $pattern = cell { $value } else { None }
            }
        }
    )+)+};
}

from_cell! {
    i64: Cell::Int(number) => Some(number);
    u16, u32, u64: Cell::Int(number) => number.try_into().ok();
    bool: Cell::Int(number) => Some(number != 0);
    Time: Cell::Int(number) => Some(Time(number));
    Status: Cell::Int(number) => Status::ALL.into_iter().find(|status| *status as i64 == number);
    Arc<str>: Cell::Text(text) => Some(text);
    InstanceId, TaskName, Topic, WorkflowName: Cell::Text(text) => Some(text.into());
    Target: Cell::Text(key) => Some(Target::from_key(&key));
    String: Cell::Text(text) => Some(text.to_string());
    Vec<u8>: Cell::Bytes(bytes) => Some(bytes);
}

impl<T: FromCell> FromCell for Option<T> {
    fn from_cell(cell: Cell) -> Option<Self> {
        if let Cell::Null = cell { Some(None) } else { T::from_cell(cell).map(Some) }
    }
}
