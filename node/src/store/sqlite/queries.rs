//! Runs the store's own queries and writes on a SQLite connection.

use rusqlite::types::{Assign, ValueRef};
use rusqlite::{Connection, ErrorCode, ToSql};

use crate::store::sql::writes::{Column, Verb, Write};
use crate::store::sql::{Cell, Param, Query, Row, Rows};
use crate::store::{StoreError, StoreResult};

/// SQLite has no schemas within a file, and numbers `$2` by where it first appears.
pub fn translate(sql: &str) -> String {
    sql.replace("tassel.", "tassel_").replace('$', "?")
}

pub fn execute(connection: &Connection, sql: &str) -> rusqlite::Result<()> {
    connection.prepare_cached(sql)?.execute([]).map(drop)
}

pub fn run_all(connection: &Connection, queries: &[Query]) -> StoreResult<Vec<Rows>> {
    queries.iter().map(|query| Ok(run(connection, query)?)).collect()
}

fn run(connection: &Connection, query: &Query) -> rusqlite::Result<Rows> {
    let mut statement = connection.prepare_cached(&translate(&query.sql))?;
    let params = rusqlite::params_from_iter(query.params.iter().take(statement.parameter_count()));
    let columns = statement.column_count();
    let cells = |row: &rusqlite::Row| (0..columns).map(|column| cell(row.get_ref(column)?)).collect();
    statement.query_map(params, |row| rusqlite::Result::map(cells(row), Row::new))?.collect()
}

fn cell(value: ValueRef) -> rusqlite::Result<Cell> {
    Ok(match value {
        ValueRef::Null => Cell::Null,
        ValueRef::Text(_) => Cell::Text(value.as_str()?.into()),
        ValueRef::Blob(bytes) => Cell::Bytes(bytes.to_vec()),
        _ => Cell::Int(value.as_i64()?),
    })
}

impl ToSql for Param {
    fn to_sql(&self, slot: Assign) -> rusqlite::Result<()> {
        match self {
            Self::Int(number) => number.to_sql(slot),
            Self::Text(text) => text.to_sql(slot),
            Self::Bytes(bytes) => bytes.to_sql(slot),
            Self::Ints(numbers) => json(numbers)?.into_sql(slot),
            Self::Texts(texts) => json(texts)?.into_sql(slot),
        }
    }
}

fn json(list: &impl serde::Serialize) -> rusqlite::Result<String> {
    serde_json::to_string(list).map_err(|error| rusqlite::Error::ToSqlConversionFailure(error.into()))
}

pub fn write(connection: &Connection, write: &Write) -> StoreResult<()> {
    let mut attempts =
        attempts(write).iter().map(|sql| connection.prepare_cached(sql)).collect::<Result<Vec<_>, _>>()?;
    'rows: for row in 0..write.rows {
        for statement in &mut attempts {
            let params = write.columns.iter().map(|(_, column)| value(column, row));
            match statement.execute(rusqlite::params_from_iter(params)) {
                Ok(0) => {}
                Ok(_) => continue 'rows,
                Err(error) if error.sqlite_error_code() == Some(ErrorCode::ConstraintViolation) => {
                    return Err(write.conflict_error().unwrap_or_else(|| StoreError::from(error)));
                }
                Err(error) => return Err(error.into()),
            }
        }
        write.conflict_error().map_or(Ok(()), Err)?;
    }
    Ok(())
}

/// The statements to try on each row until one changes it.
fn attempts(write: &Write) -> Vec<String> {
    let (table, names) = (write.table, write.names());
    let pairs = |columns: std::ops::Range<usize>, operator: &str, separator: &str| {
        columns.map(|at| format!("{} {operator} ?{}", names[at], at + 1)).collect::<Vec<_>>().join(separator)
    };
    match write.verb {
        Verb::Delete => {
            vec![format!("delete from tassel_{table} where {}", pairs(0..names.len(), "=", " and "))]
        }
        Verb::Insert { on_conflict } => {
            let values = vec!["?"; names.len()].join(", ");
            vec![format!("insert into tassel_{table} ({}) values ({values}) {on_conflict}", names.join(", "))]
        }
        // SQLite rewrites the index entries of every column that is set, even to the value that it has.
        Verb::Update { indexed } => [indexed + 1, 1]
            .map(|same| {
                let (set, unchanged) = (pairs(same..names.len(), "=", ", "), pairs(0..same, "is", " and "));
                format!("update tassel_{table} set {set} where {unchanged}")
            })
            .into(),
    }
}

fn value<'a>(column: &'a Column, row: usize) -> ValueRef<'a> {
    match column {
        Column::Ints(numbers) => numbers[row].map_or(ValueRef::Null, ValueRef::Integer),
        Column::Bools(flags) => ValueRef::Integer(flags[row].into()),
        Column::Texts(texts) => ValueRef::Text(texts[row].as_bytes()),
        Column::Bytes(bytes) => ValueRef::Blob(bytes[row]),
    }
}
