//! Rejects a work batch that has written to Tassel's own tables.
//!
//! A write takes a table lock that lasts until the transaction ends, also when it comes from a function, a trigger,
//! a view or DDL. So the backend's locks show every write, and Tassel's own commits pay nothing for the check.

use std::sync::LazyLock;

use crate::store::postgres::requests::Request;
use crate::store::sql::Rows;
use crate::store::{StoreError, StoreResult};

/// The schema may hold the user's tables too: it is first in the `search_path` of a role named `tassel`.
const RELATIONS: &[&str] = &[
    "backlog",
    "chunks",
    "definitions",
    "instances",
    "lanes",
    "meta",
    "outbox",
    "outbox_id_seq",
    "partitions",
    "published",
    "published_id_seq",
    "requests",
    "subscribers",
    "subscribers_id_seq",
];

/// It fails if one of the tables has been dropped or renamed.
static QUERY: LazyLock<String> = LazyLock::new(|| {
    let tables = Vec::from_iter(RELATIONS.iter().map(|table| format!("'tassel.{table}'::regclass")));
    format!(
        "select current_setting('transaction_read_only')::boolean, (
             select min(relation::regclass::text) from pg_locks
             where pid = pg_backend_pid() and mode not in ('AccessShareLock', 'RowShareLock') and relation in ({}))",
        tables.join(", ")
    )
});

/// Runs after the user's statements, and before Tassel's own.
pub fn build_request() -> Request<'static> {
    Request::new(QUERY.as_str(), vec![])
}

pub fn check_rows(mut rows: Rows) -> StoreResult<()> {
    let mut row = rows.pop().expect("a select without a from clause has one row");
    match (row.take()?, row.take::<Option<String>>()?) {
        (_, Some(table)) => {
            Err(StoreError::Rejected(format!("`{table}` belongs to Tassel, and cannot be changed")))
        }
        (true, _) => {
            Err(StoreError::Rejected("a statement cannot make the transaction read-only".to_owned()))
        }
        (false, None) => Ok(()),
    }
}
