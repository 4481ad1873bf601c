//! Lets work batches with the same quick statements share a transaction, which costs more than the statements do.
//!
//! A group is optimistic. If any of its batches is rejected, slow or kept waiting, it rolls back and each runs alone.
//! Its size grows while transactions are quick and halves when they are not, so slow statements are never grouped.

use std::collections::VecDeque;
use std::hash::{BuildHasher, Hash};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use rustc_hash::{FxBuildHasher, FxHashMap};
use tokio::sync::{Semaphore, oneshot};
use tokio::time::{Instant, timeout};

use super::Attempt;
use crate::store::postgres::Failure;
use crate::store::{Commit, Fence, Statement, StoreError, StoreResult};

const MAX_GROUP_SIZE: usize = 128;
/// A larger batch runs alone, since a group copies its batches.
const MAX_BATCH_BYTES: usize = 64 << 10;
const MAX_BATCH_STATEMENTS: usize = 32;
/// A transaction that takes longer is slow.
const TARGET_DURATION: Duration = Duration::from_millis(25);
/// How long a batch waits for the transaction before it, until it starts another beside that.
const MAX_QUEUE_TIME: Duration = Duration::from_millis(10);
const PAUSE_IF_UNGROUPABLE: Duration = Duration::from_secs(10);
/// Each new token of a lane adds groups, so they are forgotten at this count.
const MAX_GROUPS: usize = 1024;

pub struct WorkBatch {
    pub statements: Vec<Statement>,
    pub commit: Commit,
}

/// The result of the group's transaction, or the batch, which must then run alone.
type Outcome = Result<StoreResult<()>, Box<WorkBatch>>;

/// The fence, and a hash of the statements. A collision would only put different statements in one group.
type GroupKey = (Arc<str>, i64, u64);

#[derive(Default)]
pub struct Groups(Mutex<FxHashMap<GroupKey, Arc<Group>>>);

impl Groups {
    pub fn get_group(&self, fence: &Fence, statements: &[Statement]) -> Arc<Group> {
        let mut hasher = FxBuildHasher.build_hasher();
        statements.iter().for_each(|statement| statement.sql.hash(&mut hasher));
        let mut groups = self.0.lock();
        if groups.len() >= MAX_GROUPS {
            groups.clear();
        }
        let key = (fence.lane.clone(), fence.token, std::hash::Hasher::finish(&hasher));
        let create = || Group {
            state: Mutex::new(State { max_size: 1, ..State::default() }),
            leader: Semaphore::new(1),
        };
        groups.entry(key).or_insert_with(|| Arc::new(create())).clone()
    }
}

pub struct Group {
    state: Mutex<State>,
    /// Held during a group's transaction, while the next one gathers.
    leader: Semaphore,
}

#[derive(Default)]
struct State {
    queue: VecDeque<(WorkBatch, oneshot::Sender<Outcome>)>,
    /// How many batches have left the queue.
    taken_count: usize,
    max_size: usize,
    paused_until: Option<Instant>,
}

impl Group {
    /// Waits until some caller's `commit_all` has had the batch, which may be this caller's own.
    pub async fn join<F>(&self, batch: WorkBatch, commit_all: impl Fn(Vec<WorkBatch>) -> F) -> Outcome
    where
        F: Future<Output = (Attempt, Vec<WorkBatch>)>,
    {
        let (sender, mut receiver) = oneshot::channel();
        let position = {
            let mut state = self.state.lock();
            if state.max_size == 1 || !is_small(&batch) {
                return Err(Box::new(batch));
            }
            state.queue.push_back((batch, sender));
            state.taken_count + state.queue.len()
        };
        // The caller that had the batch was cancelled, so its outcome is unknown.
        let abandoned = |_| Ok(Err(StoreError::Unavailable("a shared transaction was abandoned".to_owned())));
        while self.state.lock().taken_count < position {
            let _leadership = tokio::select! {
                biased;
                outcome = &mut receiver => return outcome.unwrap_or_else(abandoned),
                permit = timeout(MAX_QUEUE_TIME, self.leader.acquire()) => permit,
            };
            if self.state.lock().taken_count < position {
                // Batches that one commit has released arrive together.
                tokio::task::yield_now().await;
                self.lead(&commit_all).await;
            }
        }
        receiver.await.unwrap_or_else(abandoned)
    }

    async fn lead<F>(&self, commit_all: impl Fn(Vec<WorkBatch>) -> F)
    where
        F: Future<Output = (Attempt, Vec<WorkBatch>)>,
    {
        let (mut batches, senders): (Vec<_>, Vec<_>) = {
            let mut state = self.state.lock();
            let count = state.queue.len().min(state.max_size);
            state.taken_count += count;
            state.queue.drain(..count).unzip()
        };
        let mut shared_result = None;
        if batches.len() > 1 {
            let attempt;
            (attempt, batches) = commit_all(batches).await;
            self.adapt_size(&attempt);
            shared_result = match attempt.result {
                Ok(()) => Some(Ok(())),
                Err(Failure::Final(error @ (StoreError::Unavailable(_) | StoreError::Fenced))) => {
                    Some(Err(error))
                }
                // It has certainly not committed.
                Err(_) => None,
            };
        }
        for (batch, sender) in batches.into_iter().zip(senders) {
            _ = sender.send(shared_result.clone().ok_or_else(|| Box::new(batch)));
        }
    }

    pub fn adapt_size(&self, attempt: &Attempt) {
        let mut state = self.state.lock();
        if matches!(attempt.result, Err(Failure::Ungroupable)) {
            state.paused_until = Some(Instant::now() + PAUSE_IF_UNGROUPABLE);
        }
        state.max_size = match attempt.result {
            _ if state.paused_until.is_some_and(|time| Instant::now() < time) => 1,
            Ok(()) if attempt.duration < TARGET_DURATION => (state.max_size + 1).min(MAX_GROUP_SIZE),
            _ => state.max_size.div_ceil(2),
        };
    }
}

fn is_small(WorkBatch { statements, commit }: &WorkBatch) -> bool {
    let params = statements.iter().flat_map(|statement| &statement.params);
    statements.len() <= MAX_BATCH_STATEMENTS
        && commit.count_bytes() + params.map(|param| param.size()).sum::<usize>() <= MAX_BATCH_BYTES
}
