//! What goes into a lane's core, and what comes out.

use std::collections::BTreeMap;
use std::sync::Arc;

use tassel_engine::{BatchItem, Entry, Moment, Subscription, Time};
use tokio::time::Instant;

use super::loads::{LoadPlan, LoadResult};
use super::long_turns::LongTurn;
use super::sources::{Query, QueryResult};
use super::work_batches::WorkBatchResult;
use crate::model::{Call, InstanceId, Partition, Response, Result, Target, TaskName, TaskToken, Topic};
use crate::store::{Commit, Committed, Handover, StoreError};

/// Dropping it tells the caller to retry.
pub type Responder = tokio::sync::oneshot::Sender<Result<Response>>;

#[derive(Clone, Copy)]
pub struct Now {
    /// The time that workflows see.
    pub time: Time,
    /// For leases and periods.
    pub instant: Instant,
}

pub struct Job {
    pub target: Target,
    pub kind: JobKind,
}

pub enum JobKind {
    Call(Arc<Call>, Responder),
    /// A timer is due.
    Wake,
    /// The instance has work left from its last turn.
    Continue,
    /// The instance is new to this lane: offer its tasks, and restore its subscriptions.
    Recover,
    /// The dispatcher has capacity again for its tasks of this name.
    Refill(TaskName),
    /// The dispatcher has a report on one of its tasks.
    TaskReport(TaskToken),
    /// The database rejected its work batch, for this reason.
    RejectWorkBatch(String),
    /// It panicked, with this message.
    Quarantine(String),
}

impl Job {
    pub fn new(target: impl Into<Target>, kind: JobKind) -> Self {
        Self { target: target.into(), kind }
    }

    pub fn for_task_report(token: TaskToken) -> Self {
        Self::new(token.instance.clone(), JobKind::TaskReport(token))
    }

    pub fn as_call(&self) -> Option<&Call> {
        if let JobKind::Call(call, _) = &self.kind { Some(call) } else { None }
    }
}

pub enum Input {
    /// The lane has a new token, and the store's map gives it these partitions.
    Opened(Vec<Partition>),
    Claimed(Vec<Handover>),
    ReleaseRequested(Vec<Partition>),
    /// Queues the jobs, which may be none, polls the job sources, and runs one round.
    RunRound(Vec<Job>),
    /// Starts a commit if one is due.
    FlushBatch,
    /// The oldest [`Action::Commit`] is durable.
    Committed(Committed),
    /// Any store operation has failed, so the lane's token may be stale and a commit's outcome unknown.
    StoreFailed(StoreError),
    Loaded(LoadResult),
    LoadedInBackground(LoadResult),
    TopicHeadsFound(BTreeMap<Topic, Moment>),
    QueryFinished(QueryResult),
    WorkBatchFinished {
        number: u64,
        result: WorkBatchResult,
    },
    LongTurnFinished(LongTurn),
}

#[derive(Default)]
pub struct Output {
    /// The driver starts these in order, and then sends the responses.
    pub actions: Vec<Action>,
    pub responses: Vec<(Responder, Result<Response>)>,
    /// If set, the next input must be its result or [`Input::StoreFailed`].
    pub request: Option<Request>,
    pub wakeup: Wakeup,
}

impl Output {
    /// Only for a response that says nothing of an instance's state, since no commit backs it.
    pub(super) fn respond_now(&mut self, job: Job, response: Result<Response>) {
        if let JobKind::Call(_, responder) = job.kind {
            self.responses.push((responder, response));
        }
    }
}

/// Work that the core does not wait for.
pub enum Action {
    /// An empty commit only checks the fence.
    Commit(Box<Commit>),
    CommitWorkBatch {
        number: u64,
        items: Vec<BatchItem>,
        commit: Box<Commit>,
    },
    LoadInBackground(LoadPlan),
    CancelBackgroundLoad,
    RunLongTurn(LongTurn),
    RelayOutbox(Vec<InstanceId>),
    MatchTopics(Vec<Topic>),
    ObserveEntries(Vec<(InstanceId, Entry)>),
    SetSubscribed {
        instance: InstanceId,
        subscription: Subscription,
        is_subscribed: bool,
    },
    SetOwned {
        partitions: Vec<Partition>,
        is_owned: bool,
    },
    CountContinuations(u64),
}

/// Work that the core waits for.
pub enum Request {
    /// Its result is [`Input::Loaded`].
    Load(LoadPlan),
    /// Its result is [`Input::TopicHeadsFound`].
    FindTopicHeads(Vec<Topic>),
    /// Its result is [`Input::QueryFinished`].
    Query(Query),
    /// Its result is [`Input::Committed`].
    AwaitCommit,
    /// Gives up the partitions and replaces the token. Success needs no input.
    Release(Vec<Handover>),
    /// Abandons all actions in progress, and takes a new token. Its result is [`Input::Opened`].
    Reopen(StoreError),
}

/// When to send the next [`Input::RunRound`], unless another input comes first.
#[derive(Default, Clone, Copy)]
pub struct Wakeup {
    pub is_immediate: bool,
    /// How many new jobs that round may bring.
    pub job_capacity: usize,
    pub time: Option<Time>,
    pub instant: Option<Instant>,
}
