//! Instances that have used up their budget, in the order of their next turns.

use hashlink::LinkedHashSet;

use super::{Deadline, JobSource, PollContext, Query};
use crate::lane::core::ownership::PartitionSet;
use crate::lane::core::{JOBS_PER_ROUND, Job, JobKind};
use crate::model::Target;

#[derive(Default)]
pub struct Continuations(LinkedHashSet<Target>);

impl Continuations {
    /// A target that is already queued keeps its position.
    pub fn add_targets(&mut self, targets: Vec<Target>) {
        targets.into_iter().for_each(|target| _ = self.0.replace(target));
    }

    pub fn push_front(&mut self, targets: Vec<Target>) {
        for target in targets.into_iter().rev() {
            self.0.insert(target.clone());
            self.0.to_front(&target);
        }
    }
}

impl JobSource for Continuations {
    fn get_next_deadline(&self) -> Option<Deadline> {
        (!self.0.is_empty()).then_some(Deadline::Immediate)
    }

    fn poll_jobs(&mut self, context: &mut PollContext) -> Option<Query> {
        let targets = std::iter::from_fn(|| self.0.pop_front()).take(JOBS_PER_ROUND);
        context.jobs.extend(targets.map(|target| Job::new(target, JobKind::Continue)));
        None
    }

    fn retain_partitions(&mut self, partitions: &PartitionSet) {
        self.0.retain(|target| partitions.contains_key(target.as_key()));
    }
}
