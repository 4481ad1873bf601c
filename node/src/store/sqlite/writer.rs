//! The one connection that writes, and the thread that gathers queued jobs into one transaction.

use std::collections::VecDeque;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rusqlite::{Connection, ErrorCode};
use tokio::sync::oneshot;

use super::checkpoints::{Checkpoints, Joined};
use super::queries::{self, execute};
use super::user_sql::{Guard, Limit, UserSql};
use crate::store::sql::writes::writes;
use crate::store::sql::{Query, Rows};
use crate::store::{Commit, Fence, Statement, StoreError, StoreResult};

/// A transaction takes no further job after this long, so that other jobs get their turn.
const GROUP_TIME: Duration = Duration::from_millis(20);

/// All of it happens, or none.
#[derive(Default)]
pub struct Job {
    pub fence: Option<Fence>,
    pub statements: Vec<Statement>,
    pub commit: Commit,
    pub queries: Vec<Query>,
}

type Outcome = StoreResult<Vec<Rows>>;
type Queued = (Job, oneshot::Sender<Outcome>);

pub struct Writer {
    connection: Connection,
    guard: Arc<Guard>,
}

impl Writer {
    pub fn new(mut connection: Connection, limit: Limit) -> rusqlite::Result<Self> {
        let guard = Guard::install(&mut connection, limit)?;
        Ok(Self { connection, guard })
    }

    pub fn connection(&self) -> &Connection {
        &self.connection
    }

    /// Takes the place of the limit on users' statements.
    #[cfg(feature = "testing")]
    pub fn on_instruction(&mut self, mut count: impl FnMut() + Send + 'static) {
        let handler = move || {
            count();
            false
        };
        self.connection.progress_handler(1, Some(handler)).unwrap();
    }

    pub fn user_sql(&self) -> UserSql<'_> {
        UserSql { connection: &self.connection, guard: &self.guard }
    }

    pub fn run_alone(&self, job: &Job) -> Outcome {
        let outcome =
            self.begin().and_then(|()| self.apply(job)).and_then(|rows| self.commit().map(|()| rows));
        self.roll_back();
        outcome
    }

    /// Commits jobs from the front of the queue together, and answers them.
    fn run_group(&self, queue: &mut VecDeque<Queued>) {
        if let Err(error) = self.begin() {
            return queue.drain(..).for_each(|(_, reply)| _ = reply.send(Err(error.clone())));
        }
        let started = Instant::now();
        let mut outcomes = Vec::new();
        while outcomes.len() < queue.len() && (outcomes.is_empty() || started.elapsed() < GROUP_TIME) {
            let outcome = self.apply_in_group(&queue[outcomes.len()].0);
            if self.connection.is_autocommit() {
                // The job took the transaction with it. Those before it stay queued, and run again.
                if let Some((_, reply)) = queue.remove(outcomes.len()) {
                    _ = reply.send(outcome);
                }
                return;
            }
            outcomes.push(outcome);
        }
        let committed = self.commit();
        self.roll_back();
        for ((job, reply), outcome) in queue.drain(..outcomes.len()).zip(outcomes) {
            _ = reply.send(match &committed {
                Ok(()) => outcome,
                // A deferred constraint does not say whose row broke it.
                Err(StoreError::Rejected(_)) => self.run_alone(&job),
                Err(error) => Err(error.clone()),
            });
        }
    }

    /// A savepoint copies each page that is touched, so only jobs that are expected to fail at times get one.
    fn apply_in_group(&self, job: &Job) -> Outcome {
        let saved = !job.statements.is_empty();
        if saved {
            execute(&self.connection, "savepoint job")?;
        }
        let outcome = self.apply(job);
        let failed = outcome.is_err();
        let undone = !failed || saved && execute(&self.connection, "rollback to job").is_ok();
        let released = if saved && undone { execute(&self.connection, "release job") } else { Ok(()) };
        if !undone || released.is_err() {
            self.roll_back();
        }
        outcome.and_then(|rows| Ok(released.map(|()| rows)?))
    }

    fn apply(&self, job: &Job) -> Outcome {
        if let Some(fence) = &job.fence {
            let sql = "select 1 from tassel_lanes where lane = ?1 and token = ?2";
            if !self.connection.prepare_cached(sql)?.exists((&fence.lane, fence.token))? {
                return Err(StoreError::Fenced);
            }
        }
        if !job.statements.is_empty() {
            self.user_sql().statements(&job.statements)?;
        }
        writes(&job.commit).iter().try_for_each(|write| queries::write(&self.connection, write))?;
        queries::run_all(&self.connection, &job.queries)
    }

    fn begin(&self) -> StoreResult<()> {
        Ok(execute(&self.connection, "begin immediate")?)
    }

    fn commit(&self) -> StoreResult<()> {
        execute(&self.connection, "commit").map_err(|error| match error.sqlite_error_code() {
            Some(ErrorCode::ConstraintViolation) => StoreError::Rejected(error.to_string()),
            _ => error.into(),
        })
    }

    /// Ends the transaction, if one is open.
    fn roll_back(&self) {
        if !self.connection.is_autocommit()
            && let Err(error) = execute(&self.connection, "rollback")
        {
            tracing::error!(%error, "a rollback failed");
        }
    }
}

/// Finishes the queued jobs when dropped.
pub struct WriterThread {
    jobs: mpsc::Sender<Queued>,
    _thread: Joined,
}

impl WriterThread {
    pub fn start(writer: Arc<Mutex<Writer>>, checkpoints: Checkpoints) -> std::io::Result<Self> {
        let (jobs, queued) = mpsc::channel();
        let thread = Joined::spawn("tassel-writer", move || serve(&writer, &queued, checkpoints))?;
        Ok(Self { jobs, _thread: thread })
    }

    pub async fn run(&self, job: Job) -> Outcome {
        let (reply, outcome) = oneshot::channel();
        _ = self.jobs.send((job, reply));
        outcome.await.map_err(|_| StoreError::Unavailable("the writer has stopped".into()))?
    }
}

/// Jobs with and without users' statements take turns, so that slow statements cannot hold the others back
/// for longer than one of them may run.
fn serve(writer: &Mutex<Writer>, jobs: &mpsc::Receiver<Queued>, mut checkpoints: Checkpoints) {
    let mut queues = [VecDeque::new(), VecDeque::new()];
    for turn in [0, 1].into_iter().cycle() {
        let mut first = None;
        if queues.iter().all(VecDeque::is_empty) {
            let Ok(job) = jobs.recv() else { return };
            first = Some(job);
        }
        for queued in first.into_iter().chain(jobs.try_iter()) {
            queues[usize::from(!queued.0.statements.is_empty())].push_back(queued);
        }
        if !queues[turn].is_empty() {
            let writer = writer.lock();
            writer.run_group(&mut queues[turn]);
            checkpoints.after_commit(&writer.connection);
        }
    }
}
