//! Runs the statements of one or more work batches in a transaction, which it leaves open for their state.

use std::collections::HashMap;
use std::time::Duration;

use futures_util::{FutureExt, TryFutureExt};
use tokio::time::Instant;
use tokio_postgres::error::SqlState;
use tokio_postgres::{Client, Error, SimpleQueryMessage};

use super::params::UserParam;
use super::session::SessionKind;
use super::table_guard;
use crate::store::postgres::connection::{Connection, is_refusal, send};
use crate::store::postgres::settings::BEGIN_WRITE;
use crate::store::postgres::{Failure, describe, for_log};
use crate::store::sql::{check_parameters, check_rows};
use crate::store::{Statement, StoreError};

#[derive(Clone, Copy)]
pub struct Timeouts {
    pub statement: Duration,
    pub lock: Duration,
    /// For all the statements of one attempt.
    pub total: Duration,
}

impl Timeouts {
    fn build_script(self) -> String {
        let (statement, lock) = (self.statement.as_millis(), self.lock.as_millis());
        format!("set local statement_timeout = {statement}; set local lock_timeout = {lock}")
    }
}

/// Opens the transaction, and runs the statements and their deferred constraints in two round trips. The second
/// also restores the session's settings, and checks that Tassel's tables are unchanged.
pub async fn run(
    connection: &mut Connection,
    batches: &[&[Statement]],
    timeouts: Timeouts,
) -> Result<(), Failure> {
    let session_kind = SessionKind::detect(connection).await?;
    // Behind a pooler, restoring the settings after each batch would cost more than a transaction does.
    if batches.len() > 1 && matches!(*session_kind, SessionKind::Pooled(_)) {
        return Err(Failure::Ungroupable);
    }
    let (reset, guard) = (session_kind.plan_reset(batches[0]), [table_guard::build_request()]);
    let prepared_guard = connection.prepare(&guard).await?;
    let (client, started) = (&connection.client, Instant::now());
    let prepared = begin_and_prepare(client, &reset.save, batches, timeouts, started).await?;
    let between_batches = format!("{}; {}", reset.restore, timeouts.build_script());
    // Deferred triggers and `with hold` cursors would otherwise run user code at commit, after the guard.
    let after_batches = format!("set constraints all immediate; close all; {}", reset.restore);
    let mut calls = Vec::new();
    for (index, statements) in batches.iter().enumerate() {
        for statement in *statements {
            let prepared = &prepared[&*statement.sql];
            check_parameters(statement, prepared.params().len())?;
            let call = client.execute_raw(prepared, statement.params.iter().map(UserParam));
            calls.push(call.map_ok(|row_count| check_rows(statement, row_count)).boxed());
        }
        let script = if index + 1 < batches.len() { &between_batches } else { &after_batches };
        calls.push(client.batch_execute(script).map_ok(Ok).boxed());
    }
    calls.push(connection.query(&guard[0], &prepared_guard[0]).map_ok(table_guard::check_rows).boxed());
    let classify = |error| classify_error(error, timeouts, started);
    for call in send(calls).await.map_err(classify)? {
        call.await.map_err(classify)??;
        if started.elapsed() > timeouts.total {
            let message = format!("the statements passed their time limit of {:?}", timeouts.total);
            return Err(StoreError::Rejected(message).into());
        }
    }
    Ok(())
}

/// Statements are prepared for each commit, since a kept one would miss changes to the types of its columns.
async fn begin_and_prepare<'a>(
    client: &Client,
    save_settings: &str,
    batches: &[&'a [Statement]],
    timeouts: Timeouts,
    started: Instant,
) -> Result<HashMap<&'a str, tokio_postgres::Statement>, Failure> {
    // A deferred trigger must see the settings of its own batch, but can only be fired for the whole transaction.
    let is_ungroupable = match batches.len() {
        1 => "false",
        _ => "exists (select from pg_trigger where tginitdeferred and not tgisinternal)",
    };
    let begin = format!(
        "{}; {save_settings} {}; select current_setting('transaction_read_only')::boolean, {is_ungroupable}",
        *BEGIN_WRITE,
        timeouts.build_script()
    );
    let statements = Vec::from_iter(batches.iter().copied().flatten());
    let prepare_all = async {
        let mut prepared = HashMap::new();
        for statement in statements {
            if !prepared.contains_key(&*statement.sql) {
                prepared.insert(&*statement.sql, client.prepare(&statement.sql).await?);
            }
        }
        Ok(prepared)
    };
    let (begun, prepared) = tokio::join!(biased; client.simple_query(&begin), prepare_all);
    let status = begun?.into_iter().rev().find_map(|message| match message {
        SimpleQueryMessage::Row(row) => Some([0, 1].map(|index| row.get(index) == Some("t"))),
        _ => None,
    });
    match status {
        // From here on, a read-only transaction is a statement's own doing.
        Some([true, _]) => Err(Failure::NotPrimary("the server is read-only".to_owned())),
        Some([_, true]) => Err(Failure::Ungroupable),
        _ => prepared.map_err(|error| classify_error(error, timeouts, started)),
    }
}

/// A statement is at fault only if a healthy server refused it.
fn classify_error(error: Error, timeouts: Timeouts, started: Instant) -> Failure {
    let message = describe(&error);
    let Some(refusal) = error.as_db_error().filter(|_| is_refusal(&error)) else {
        return StoreError::Unavailable(for_log(&error)).into();
    };
    match *refusal.code() {
        SqlState::T_R_DEADLOCK_DETECTED | SqlState::T_R_SERIALIZATION_FAILURE => Failure::Deadlock(message),
        // If it comes sooner, the statement asked for `nowait`.
        SqlState::LOCK_NOT_AVAILABLE if started.elapsed() >= timeouts.lock => Failure::Locked(message),
        SqlState::DISK_FULL | SqlState::OUT_OF_MEMORY | SqlState::IO_ERROR => {
            StoreError::Unavailable(for_log(&error)).into()
        }
        _ => StoreError::Rejected(message).into(),
    }
}
