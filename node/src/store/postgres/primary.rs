//! Tells this store's writable primary from any other server.
//!
//! A standby lags, so a lane that loaded from one would overwrite newer commits. Each new connection is checked. A
//! pooler can change the server behind an open one, so each read also begins as `read write`, which a standby refuses.

use std::time::Duration;

use tokio_postgres::error::SqlState;
use tokio_postgres::types::Type;

use super::Failure;
use super::requests::{Request, typed};
use crate::store::StoreError;
use crate::store::sql::Rows;

const STATUS: &str = "select (extract(epoch from clock_timestamp()) * 1000000)::bigint, pg_is_in_recovery(),
    current_setting('transaction_read_only')::boolean";

/// The statement whose rows `check_status` takes. There is no `cluster_id` to expect until the schema exists.
pub fn build_request(cluster_id: Option<&String>) -> Request<'_> {
    match cluster_id {
        None => Request::new(format!("{STATUS}, true"), vec![]),
        Some(id) => Request::new(
            format!("{STATUS}, exists (select from tassel.meta where name = 'cluster_id' and value = $1)"),
            vec![typed(Type::TEXT, id)],
        ),
    }
}

/// Returns the server's time since the Unix epoch, if it is the primary.
pub fn check_status(results: Vec<Rows>) -> Result<Duration, Failure> {
    let mut row = results.into_iter().flatten().next().expect("a select without a from clause has one row");
    let time = Duration::from_micros(row.take()?);
    let cause = match (row.take()?, row.take()?, row.take()?) {
        (true, _, _) => "the server is a read-only standby",
        (_, true, _) => "the server is read-only: default_transaction_read_only is on",
        (_, _, false) => "the server holds another store: the cluster_id in tassel.meta differs",
        _ => return Ok(time),
    };
    Err(Failure::NotPrimary(cause.to_owned()))
}

/// A standby refuses `begin read write` as an unsupported feature, and any write as a read-only transaction.
pub fn is_read_only_error(error: &tokio_postgres::Error) -> bool {
    matches!(error.code(), Some(&SqlState::READ_ONLY_SQL_TRANSACTION | &SqlState::FEATURE_NOT_SUPPORTED))
}

/// The failure of a commit that is durable on the primary, and perhaps on no replica.
pub fn build_unreplicated_failure() -> Failure {
    let message = "the wait for a synchronous replica was cancelled, so a failover could lose the commit";
    StoreError::Unavailable(message.to_owned()).into()
}
