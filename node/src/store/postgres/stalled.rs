//! Ends the sessions of frozen nodes.
//!
//! A client that freezes in the middle of a pipeline keeps its locks through the server's idle, statement and
//! TCP timeouts. Only ending its session frees them.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::{Instant, sleep};
use tokio_postgres::types::Type;

use super::DEADLINE;
use super::connection::Transaction;
use super::pool::Pool;
use super::requests::{Request, typed};
use super::settings::{MARKER_LOCK, OPEN_READ};

const INTERVAL: Duration = Duration::from_millis(200);

/// Ends each Tassel session that holds up another, and has waited a second for its own client. Writers are
/// recognised by the marker lock `$1`, and readers, which can hold up only a migration, by their name.
const END_STALLED: &str = "
    with ours as materialized (
        select pid, wait_event_type, state_change from pg_stat_activity
        where datname = current_database() and usename = session_user
            and (split_part(application_name, ':', 1) = 'tassel' or pid in (
                select pid from pg_locks
                where locktype = 'advisory' and objsubid = 1 and classid::bigint << 32 | objid::bigint = $1)))
    select pg_terminate_backend(pid) from ours
    where wait_event_type = 'Client' and state_change < clock_timestamp() - interval '1 second'
        and pid = any(array(select unnest(pg_blocking_pids(pid)) from ours where wait_event_type = 'Lock'))";

pub struct StalledSessions {
    pool: Pool,
    next_look: Mutex<Instant>,
}

impl StalledSessions {
    pub fn new(pool: Pool) -> Self {
        Self { pool, next_look: Mutex::new(Instant::now()) }
    }

    /// Runs `work`. For as long as that is slow, looks for stalled sessions that may be the reason.
    pub async fn ending<T>(&self, work: impl Future<Output = T>) -> T {
        tokio::select! {
            biased;
            outcome = work => outcome,
            never = self.keep_looking() => match never {},
        }
    }

    async fn keep_looking(&self) -> std::convert::Infallible {
        loop {
            sleep(INTERVAL).await;
            if !self.take_turn() {
                continue;
            }
            let look = [Request::new(END_STALLED, vec![typed(Type::INT8, MARKER_LOCK)])];
            match self.pool.run(Instant::now() + DEADLINE, Transaction::Opened(&OPEN_READ, &look)).await {
                Ok(ended) if ended.iter().all(Vec::is_empty) => {}
                Ok(_) => tracing::warn!("ended a stalled node's PostgreSQL session, which held up others"),
                Err(error) => tracing::debug!(?error, "could not look for stalled sessions"),
            }
        }
    }

    /// One look serves all the calls that wait.
    fn take_turn(&self) -> bool {
        let (now, mut next_look) = (Instant::now(), self.next_look.lock());
        let due = now >= *next_look;
        if due {
            *next_look = now + INTERVAL / 2;
        }
        due
    }
}
