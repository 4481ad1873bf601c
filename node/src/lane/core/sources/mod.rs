//! The jobs that no caller asks for. Sources are polled only with no commit in flight, and give their jobs in bounded
//! parts, so that calls still get through.

mod backlog;
mod continuations;
mod holds;
mod recovery;
mod timers;

use std::collections::VecDeque;
use std::time::Duration;

use tassel_engine::Time;
use tokio::time::Instant;

use self::continuations::Continuations;
pub(super) use self::holds::Holds;
use self::recovery::Recovery;
use self::timers::{Timer, Timers};
use super::ownership::{Ownership, PartitionSet};
use super::{Action, Context, CoreServices, Job, Now};
use crate::model::{InstanceId, Partition, TaskName, Topic};
use crate::tasks::Backlogs;

/// How often a source checks for a condition that nothing signals.
pub(super) const POLL_PERIOD: Duration = Duration::from_millis(50);

pub(super) trait JobSource {
    /// When `poll_jobs` next has something to do.
    fn get_next_deadline(&self) -> Option<Deadline>;

    /// Queues the jobs that are due, or returns the query that finds them.
    fn poll_jobs(&mut self, context: &mut PollContext) -> Option<Query>;

    fn retain_partitions(&mut self, partitions: &PartitionSet);
}

pub(super) enum Deadline {
    Immediate,
    /// Whenever the lane is idle, and at least every [`POLL_PERIOD`].
    Periodic,
    AtInstant(Instant),
    AtTime(Time),
}

impl Deadline {
    pub fn is_pending(&self, now: Now) -> bool {
        match *self {
            Self::Immediate | Self::Periodic => true,
            Self::AtInstant(due) => due <= now.instant,
            Self::AtTime(due) => due <= now.time,
        }
    }
}

pub(super) struct PollContext<'a> {
    now: Now,
    services: &'a CoreServices,
    ownership: &'a mut Ownership,
    actions: &'a mut Vec<Action>,
    jobs: &'a mut VecDeque<Job>,
}

impl<'a> PollContext<'a> {
    pub fn new(context: &'a mut Context, jobs: &'a mut VecDeque<Job>) -> Self {
        let Context { now, services, ownership, output, .. } = context;
        Self { now: *now, services, ownership, actions: &mut output.actions, jobs }
    }
}

pub enum Query {
    Timers {
        partitions: Vec<Partition>,
        after: Option<Timer>,
        max_count: usize,
    },
    /// Each name with the most instances to read.
    Backlogs {
        partitions: Vec<Partition>,
        refills: Vec<(TaskName, usize)>,
    },
    BacklogsAndTopics {
        partitions: Vec<Partition>,
    },
    ActiveInstances {
        partitions: Vec<Partition>,
        after: InstanceId,
        max_count: usize,
    },
    OutboxReceivers {
        partitions: Vec<Partition>,
        after: InstanceId,
        max_count: usize,
    },
}

/// Each variant is the result of the [`Query`] of its name.
pub enum QueryResult {
    Timers(Vec<Timer>),
    Backlogs(Vec<(TaskName, usize, Vec<InstanceId>)>),
    /// The task names with backlog rows, and the matchable topics of all partitions.
    BacklogsAndTopics(Vec<TaskName>, Vec<Topic>),
    ActiveInstances(Vec<InstanceId>),
    /// `None` while the outbox relay is too far behind to take more.
    OutboxReceivers(Option<Vec<InstanceId>>),
}

#[derive(Default)]
pub(super) struct JobSources {
    pub timers: Timers,
    pub continuations: Continuations,
    pub holds: Holds,
    recovery: Recovery,
    pub backlogs: Backlogs,
}

impl JobSources {
    pub fn list_mut(&mut self) -> [&mut dyn JobSource; 5] {
        let Self { timers, continuations, holds, recovery, backlogs } = self;
        [timers, continuations, holds, recovery, backlogs]
    }

    pub fn list_deadlines(&self) -> impl Iterator<Item = Deadline> {
        let Self { timers, continuations, holds, recovery, backlogs } = self;
        let sources: [&dyn JobSource; 5] = [timers, continuations, holds, recovery, backlogs];
        sources.into_iter().filter_map(JobSource::get_next_deadline)
    }

    pub fn add_partitions(&mut self, partitions: Vec<Partition>) {
        self.timers = Timers::default();
        self.recovery.add_partitions(partitions);
    }

    pub fn apply_result(&mut self, result: QueryResult, context: &mut PollContext) {
        match result {
            QueryResult::Timers(page) => self.timers.add_page(page, context),
            QueryResult::Backlogs(refills) => backlog::queue_refills(&mut self.backlogs, refills, context),
            QueryResult::BacklogsAndTopics(names, topics) => {
                names.into_iter().for_each(|name| self.backlogs.add_name(name));
                self.recovery.add_topics(topics, context);
            }
            QueryResult::ActiveInstances(ids) => self.recovery.add_active_page(ids, context),
            QueryResult::OutboxReceivers(ids) => self.recovery.add_receiver_page(ids, context),
        }
    }
}
