//! Scans new partitions for the work that their last owner held in memory, one page at a time.

use super::{Deadline, JobSource, PollContext, Query};
use crate::lane::core::ownership::PartitionSet;
use crate::lane::core::{Action, JOBS_PER_ROUND, Job, JobKind};
use crate::model::{InstanceId, Partition, Topic};

const PAGE_SIZE: usize = JOBS_PER_ROUND / 2;

#[derive(Default)]
pub(super) struct Recovery {
    /// Empty when there is nothing to scan.
    partitions: Vec<Partition>,
    stage: Stage,
}

#[derive(Default)]
enum Stage {
    #[default]
    BacklogsAndTopics,
    ActiveInstances {
        after: InstanceId,
    },
    OutboxReceivers {
        after: InstanceId,
        is_throttled: bool,
    },
}

impl Recovery {
    pub fn add_partitions(&mut self, partitions: Vec<Partition>) {
        self.partitions.extend(partitions);
        self.stage = Stage::default();
    }

    /// The last owner may have died between a commit and its match of a topic of any partition.
    pub fn add_topics(&mut self, topics: Vec<Topic>, context: &mut PollContext) {
        context.actions.push(Action::MatchTopics(topics));
        self.stage = Stage::ActiveInstances { after: InstanceId::default() };
    }

    pub fn add_active_page(&mut self, ids: Vec<InstanceId>, context: &mut PollContext) {
        context.ownership.inherited_leases.record_scan_page(&self.partitions, &ids);
        self.stage = match ids.last() {
            Some(last) => Stage::ActiveInstances { after: last.clone() },
            None => Stage::OutboxReceivers { after: InstanceId::default(), is_throttled: false },
        };
        context.jobs.extend(ids.into_iter().map(|id| Job::new(id, JobKind::Recover)));
    }

    pub fn add_receiver_page(&mut self, ids: Option<Vec<InstanceId>>, context: &mut PollContext) {
        let Stage::OutboxReceivers { after, is_throttled } = &mut self.stage else { return };
        *is_throttled = ids.is_none();
        let Some(ids) = ids else { return };
        match ids.last() {
            Some(last) => *after = last.clone(),
            None => *self = Self::default(),
        }
        context.actions.push(Action::RelayOutbox(ids));
    }
}

impl JobSource for Recovery {
    fn get_next_deadline(&self) -> Option<Deadline> {
        let is_throttled = matches!(self.stage, Stage::OutboxReceivers { is_throttled: true, .. });
        (!self.partitions.is_empty()).then_some(if is_throttled {
            Deadline::Periodic
        } else {
            Deadline::Immediate
        })
    }

    fn poll_jobs(&mut self, _: &mut PollContext) -> Option<Query> {
        let (partitions, max_count) = (Some(self.partitions.clone()).filter(|it| !it.is_empty())?, PAGE_SIZE);
        Some(match &self.stage {
            Stage::BacklogsAndTopics => Query::BacklogsAndTopics { partitions },
            Stage::ActiveInstances { after } => {
                Query::ActiveInstances { partitions, after: after.clone(), max_count }
            }
            Stage::OutboxReceivers { after, .. } => {
                Query::OutboxReceivers { partitions, after: after.clone(), max_count }
            }
        })
    }

    fn retain_partitions(&mut self, partitions: &PartitionSet) {
        self.partitions.retain(|partition| partitions.contains(partition));
    }
}
