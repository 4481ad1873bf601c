//! Asks instances in the backlog for their tasks again, as far as the dispatcher has capacity.

use super::{Deadline, JobSource, PollContext, Query};
use crate::lane::core::ownership::PartitionSet;
use crate::lane::core::{Job, JobKind};
use crate::model::{InstanceId, TaskName};
use crate::tasks::Backlogs;

pub(super) fn queue_refills(
    backlogs: &mut Backlogs,
    refills: Vec<(TaskName, usize, Vec<InstanceId>)>,
    context: &mut PollContext,
) {
    for (name, max_count, ids) in refills {
        let ids = backlogs.record_refill(&name, max_count, ids);
        context.jobs.extend(ids.into_iter().map(|id| Job::new(id, JobKind::Refill(name.clone()))));
    }
}

impl JobSource for Backlogs {
    fn get_next_deadline(&self) -> Option<Deadline> {
        (!self.is_empty()).then_some(Deadline::Periodic)
    }

    fn poll_jobs(&mut self, context: &mut PollContext) -> Option<Query> {
        let refills = self.plan_refills(&context.services.dispatcher);
        (!refills.is_empty())
            .then(|| Query::Backlogs { partitions: context.ownership.partitions.to_vec(), refills })
    }

    /// A name goes once a query finds no row of it.
    fn retain_partitions(&mut self, _: &PartitionSet) {
        self.clear_skipped_ids();
    }
}
