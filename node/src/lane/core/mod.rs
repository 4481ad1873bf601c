//! A lane's decisions, as a synchronous state machine: inputs and the time go in, and an [`Output`] comes out.
//!
//! In each round it takes queued jobs, has what they need loaded, and runs them. The changes gather in a batch, which
//! commits while the next one gathers. Only a durable commit releases responses, tasks and outbox messages. After any
//! failure of the store the lane drops its [`VolatileState`] and reloads. It never replays.

mod cache;
mod commands;
mod commit_builder;
mod io;
mod jobs;
mod loads;
mod long_turns;
mod ownership;
mod pacing;
mod pipeline;
mod post_commit;
mod slot;
mod sources;
#[cfg(test)]
mod tests;
mod topic_heads;
mod waiters;
mod work_batches;

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use tassel_engine::{Catalog, Effect, Time, Turn};
use tokio::time::Instant;

use self::cache::Cache;
pub(super) use self::io::*;
use self::jobs::Round;
use self::loads::BackgroundLoad;
pub(super) use self::loads::{LoadPlan, LoadResult};
pub(super) use self::long_turns::LongTurn;
use self::long_turns::LongTurns;
use self::ownership::Ownership;
use self::pipeline::CommitPipeline;
pub(super) use self::slot::SlotState;
use self::sources::{Deadline, JobSources, PollContext};
pub(super) use self::sources::{Query, QueryResult};
use self::topic_heads::TopicQuestions;
use self::waiters::Waiters;
pub(super) use self::work_batches::WorkBatchResult;
use self::work_batches::WorkBatches;
use crate::environment::Entropy;
use crate::model::Partition;
use crate::store::{Handover, StoreError};
use crate::tasks::Dispatcher;
use crate::telemetry::Metrics;

/// The most jobs between two checks of the commits in flight.
const JOBS_PER_ROUND: usize = 1024;
/// An idle lane checks its token this often, so that callers do not wait on a deposed node.
const FENCE_CHECK_PERIOD: Duration = Duration::from_secs(1);

#[derive(Clone, Copy)]
pub(crate) struct LaneConfig {
    pub cache_bytes: usize,
    /// The fewest instances that are worth a commit beside another.
    pub min_pipelined_batch_size: usize,
    pub has_observer: bool,
}

impl LaneConfig {
    pub const MIN_PIPELINED_BATCH_SIZE: usize = 48;
}

/// The in-memory collaborators that a node's lanes share. None of their methods blocks.
pub(crate) struct CoreServices {
    pub catalog: Arc<dyn Catalog + Send + Sync>,
    pub dispatcher: Arc<Dispatcher>,
    pub entropy: Arc<dyn Entropy>,
    pub metrics: Arc<Metrics>,
    /// How many messages this node has published, which orders them against other events of their millisecond.
    pub published_count: AtomicU64,
}

impl CoreServices {
    fn create_turn<'a>(&'a self, now: Time, effects: &'a mut Vec<Effect>) -> Turn<'a> {
        let rank = self.published_count.load(Ordering::Relaxed);
        Turn { now, rank, catalog: &*self.catalog, task_queue: &*self.dispatcher, effects }
    }
}

pub(super) struct LaneCore {
    services: Arc<CoreServices>,
    config: LaneConfig,
    ownership: Ownership,
    state: VolatileState,
    phase: Phase,
    next_fence_check: Instant,
}

/// All that a lane drops when it can no longer be sure of what is committed.
struct VolatileState {
    jobs: VecDeque<Job>,
    cache: Cache,
    background_load: BackgroundLoad,
    pipeline: CommitPipeline,
    work_batches: WorkBatches,
    long_turns: LongTurns,
    waiters: Waiters,
    sources: JobSources,
}

/// What a transition has beside the [`VolatileState`].
struct Context<'a> {
    services: &'a CoreServices,
    config: LaneConfig,
    ownership: &'a mut Ownership,
    now: Now,
    output: Output,
}

/// What the outstanding [`Request`] is for.
#[derive(Default)]
enum Phase {
    #[default]
    Idle,
    /// The lane has no token. It keeps the notes of its partitions, and the job for a work batch that panicked.
    Closed {
        handovers: Vec<Handover>,
        quarantine_job: Option<Job>,
    },
    Polling {
        source_index: usize,
    },
    Loading(Vec<Job>),
    FindingTopicHeads(Box<Round>, TopicQuestions),
    /// All applied jobs commit before these partitions are released.
    Flushing(Vec<Partition>),
}

impl LaneCore {
    /// The first input must be [`Input::Opened`].
    pub fn new(services: Arc<CoreServices>, config: LaneConfig, now: Now) -> Self {
        let phase = Phase::Closed { handovers: Vec::new(), quarantine_job: None };
        let (ownership, state) = (Ownership::default(), VolatileState::new(config));
        Self { services, config, ownership, state, phase, next_fence_check: now.instant }
    }

    pub fn handle_input(&mut self, input: Input, now: Now) -> Output {
        let Self { services, config, ownership, state, phase, next_fence_check } = self;
        let context = &mut Context { services, config: *config, ownership, now, output: Output::default() };
        *phase = match (std::mem::take(phase), input) {
            (_, Input::StoreFailed(error)) => state.close(context, error, None),
            (Phase::Closed { handovers, quarantine_job }, Input::Opened(partitions)) => {
                // After a claim or a hand-over whose outcome was unknown, a partition has no note.
                let find_note =
                    |partition| handovers.iter().find(|it| it.partition == partition)?.note.clone();
                let create_handover = |partition| Handover { partition, note: find_note(partition) };
                state.add_partitions(context, Vec::from_iter(partitions.into_iter().map(create_handover)));
                state.jobs.extend(quarantine_job);
                Phase::Idle
            }
            (Phase::Idle, Input::Claimed(handovers)) => {
                state.add_partitions(context, handovers);
                Phase::Idle
            }
            (Phase::Idle, Input::ReleaseRequested(partitions)) => state.continue_release(context, partitions),
            (Phase::Flushing(partitions), Input::Committed(proof)) => {
                state.complete_commit(context, proof);
                state.continue_release(context, partitions)
            }
            (Phase::Idle, Input::RunRound(jobs)) => {
                state.jobs.extend(jobs);
                if state.may_poll_sources() {
                    state.poll_sources(context, 0)
                } else {
                    state.start_round(context)
                }
            }
            (Phase::Polling { source_index }, Input::QueryFinished(result)) => {
                state.sources.apply_result(result, &mut PollContext::new(context, &mut state.jobs));
                state.poll_sources(context, source_index + 1)
            }
            (Phase::Loading(jobs), Input::Loaded(result)) => state.finish_load(context, jobs, result),
            (Phase::Idle, Input::LoadedInBackground(result)) => {
                let (jobs, later_jobs) = state.background_load.take_jobs();
                state.requeue_jobs(later_jobs);
                state.finish_load(context, jobs, result)
            }
            (Phase::FindingTopicHeads(round, questions), Input::TopicHeadsFound(heads)) => {
                questions.answer(&mut state.cache, &heads);
                state.run_round(context, *round)
            }
            (Phase::Idle, Input::FlushBatch) => {
                // Even a refusal needs a current token, so an idle lane commits an empty batch as a check.
                let is_check_due = now.instant >= *next_fence_check;
                if state.is_commit_due(now) || is_check_due && state.pipeline.is_idle() {
                    state.start_commit(context);
                    if is_check_due {
                        *next_fence_check = now.instant + FENCE_CHECK_PERIOD;
                        state.waiters.remove_disconnected();
                    }
                }
                Phase::Idle
            }
            (Phase::Idle, Input::Committed(proof)) => {
                state.complete_commit(context, proof);
                Phase::Idle
            }
            (Phase::Idle, Input::WorkBatchFinished { number, result }) => {
                state.finish_work_batch(context, number, result)
            }
            (Phase::Idle, Input::LongTurnFinished(turn)) => {
                state.finish_long_turn(context, turn);
                Phase::Idle
            }
            _ => panic!("a lane got an input that is not the result of its outstanding request"),
        };
        Output { wakeup: state.get_wakeup(now, *next_fence_check), ..std::mem::take(&mut context.output) }
    }
}

impl VolatileState {
    fn new(config: LaneConfig) -> Self {
        let (jobs, cache, background_load, work_batches, long_turns, waiters, sources) = Default::default();
        let pipeline = CommitPipeline::new(config.min_pipelined_batch_size);
        Self { jobs, cache, background_load, pipeline, work_batches, long_turns, waiters, sources }
    }

    /// Only queued background jobs count, or a flood of calls could starve the sources.
    fn may_poll_sources(&self) -> bool {
        self.pipeline.is_idle()
            && self.jobs.iter().filter(|job| job.as_call().is_none()).count() < JOBS_PER_ROUND
    }

    /// Polls the sources from `first_index` on, and then starts a round.
    fn poll_sources(&mut self, context: &mut Context, first_index: usize) -> Phase {
        for (source_index, source) in self.sources.list_mut().into_iter().enumerate().skip(first_index) {
            if let Some(query) = source.poll_jobs(&mut PollContext::new(context, &mut self.jobs)) {
                context.output.request = Some(Request::Query(query));
                return Phase::Polling { source_index };
            }
        }
        self.start_round(context)
    }

    fn has_capacity(&self) -> bool {
        self.pipeline.has_capacity() && self.background_load.has_capacity()
    }

    /// The sources are polled only with no commit in flight, so commits stop overlapping while one has work.
    fn may_overlap_commits(&self, now: Now) -> bool {
        self.pipeline.has_free_stage()
            && !self.sources.list_deadlines().any(|deadline| deadline.is_pending(now))
    }

    fn is_commit_due(&self, now: Now) -> bool {
        match self.pipeline.is_idle() {
            true => self.pipeline.is_batch_due(now.instant),
            false => self.pipeline.is_batch_worth_overlap() && self.may_overlap_commits(now),
        }
    }

    fn get_wakeup(&self, now: Now, next_fence_check: Instant) -> Wakeup {
        let has_capacity = self.has_capacity();
        let mut wakeup = Wakeup {
            is_immediate: self.is_commit_due(now) || has_capacity && !self.jobs.is_empty(),
            job_capacity: if has_capacity { JOBS_PER_ROUND.saturating_sub(self.jobs.len()) } else { 0 },
            ..Wakeup::default()
        };
        if !self.pipeline.is_idle() {
            return wakeup;
        }
        let mut instant = self.pipeline.get_pacing_deadline().unwrap_or(next_fence_check);
        for deadline in self.sources.list_deadlines().filter(|_| has_capacity) {
            match deadline {
                Deadline::Immediate => wakeup.is_immediate = true,
                Deadline::Periodic => instant = instant.min(now.instant + sources::POLL_PERIOD),
                Deadline::AtInstant(due) => instant = instant.min(due),
                Deadline::AtTime(due) => wakeup.time = Some(wakeup.time.map_or(due, |time| time.min(due))),
            }
        }
        Wakeup { instant: Some(instant), ..wakeup }
    }

    fn add_partitions(&mut self, context: &mut Context, handovers: Vec<Handover>) {
        let partitions = context.ownership.add_partitions(&handovers, context.now, &mut context.output);
        self.sources.add_partitions(partitions);
    }

    /// Drops all that belongs to `partitions`. Their callers retry.
    fn remove_partitions(&mut self, context: &mut Context, partitions: Vec<Partition>) -> Vec<Handover> {
        let Context { services, ownership, now, output, .. } = context;
        let handovers = ownership.remove_partitions(partitions, &services.dispatcher, *now, output);
        output.actions.push(Action::CancelBackgroundLoad);
        let (mut jobs, later_jobs) = self.background_load.take_jobs();
        jobs.extend(later_jobs);
        self.requeue_jobs(jobs);
        self.cache.retain_partitions(&ownership.partitions);
        self.waiters.retain_partitions(&ownership.partitions);
        self.work_batches.retain_partitions(&ownership.partitions);
        self.long_turns.retain_partitions(&ownership.partitions);
        self.sources
            .list_mut()
            .into_iter()
            .for_each(|source| source.retain_partitions(&ownership.partitions));
        handovers
    }

    fn continue_release(&mut self, context: &mut Context, mut partitions: Vec<Partition>) -> Phase {
        if self.pipeline.is_idle() && self.pipeline.count_open_jobs() > 0 {
            self.start_commit(context);
        }
        if !self.pipeline.is_idle() {
            context.output.request = Some(Request::AwaitCommit);
            return Phase::Flushing(partitions);
        }
        partitions.retain(|partition| context.ownership.partitions.contains(partition));
        let handovers = self.remove_partitions(context, partitions);
        context.output.request = Some(Request::Release(handovers));
        Phase::Idle
    }

    /// A commit of unknown outcome may have ended tasks and subscriptions, so those are recovered from the store too.
    fn close(&mut self, context: &mut Context, error: StoreError, quarantine_job: Option<Job>) -> Phase {
        let handovers = self.remove_partitions(context, context.ownership.partitions.to_vec());
        *self = Self::new(context.config);
        context.output.request = Some(Request::Reopen(error));
        Phase::Closed { handovers, quarantine_job }
    }
}
