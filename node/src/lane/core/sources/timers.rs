//! A lane's nearest timers. The rest stay in the store, and are read a page at a time as these run out, so distant timers
//! cost neither memory nor polling.

use std::collections::BTreeSet;

use tassel_engine::Time;

use super::{Deadline, JobSource, PollContext, Query};
use crate::lane::core::ownership::PartitionSet;
use crate::lane::core::{JOBS_PER_ROUND, Job, JobKind};
use crate::model::Target;

const PAGE_SIZE: usize = 4096;
const MAX_TIMERS: usize = 4 * PAGE_SIZE;

pub type Timer = (Time, Target);

#[derive(Default)]
pub struct Timers {
    nearest: BTreeSet<Timer>,
    coverage: Coverage,
}

/// Which of the stored timers are all in memory.
#[derive(Default)]
enum Coverage {
    #[default]
    None,
    Through(Timer),
    All,
}

impl Timers {
    /// Follows a commit that changed a target's wake time, or confirmed it.
    pub fn replace_timer(&mut self, target: Target, previous: Option<Time>, next: Option<Time>) {
        if let Some(due) = previous {
            self.nearest.remove(&(due, target.clone()));
        }
        let Some(timer) = next.map(|due| (due, target)) else { return };
        match &self.coverage {
            Coverage::None => return,
            Coverage::Through(last) if timer > *last => return,
            _ => _ = self.nearest.insert(timer),
        }
        if self.nearest.len() > MAX_TIMERS {
            self.nearest.pop_last();
            self.coverage = self.nearest.last().cloned().map_or(Coverage::None, Coverage::Through);
        }
    }

    pub(super) fn add_page(&mut self, page: Vec<Timer>, context: &mut PollContext) {
        self.coverage = page.get(PAGE_SIZE - 1).cloned().map_or(Coverage::All, Coverage::Through);
        self.nearest.extend(page);
        self.queue_due_timers(context);
    }

    fn must_load(&self) -> bool {
        self.nearest.is_empty() && !matches!(self.coverage, Coverage::All)
    }

    fn queue_due_timers(&mut self, context: &mut PollContext) {
        let now = context.now.time;
        let pop_due =
            || self.nearest.first().is_some_and(|(due, _)| *due <= now).then(|| self.nearest.pop_first())?;
        for (due, target) in std::iter::from_fn(pop_due).take(JOBS_PER_ROUND) {
            context.services.metrics.timer_lateness.observe(now.since(due).as_secs_f64());
            context.jobs.push_back(Job::new(target, JobKind::Wake));
        }
    }
}

impl JobSource for Timers {
    fn get_next_deadline(&self) -> Option<Deadline> {
        if self.must_load() {
            Some(Deadline::Immediate)
        } else {
            self.nearest.first().map(|(due, _)| Deadline::AtTime(*due))
        }
    }

    fn poll_jobs(&mut self, context: &mut PollContext) -> Option<Query> {
        if !self.must_load() {
            self.queue_due_timers(context);
            return None;
        }
        let after = if let Coverage::Through(last) = &self.coverage { Some(last.clone()) } else { None };
        Some(Query::Timers { partitions: context.ownership.partitions.to_vec(), after, max_count: PAGE_SIZE })
    }

    fn retain_partitions(&mut self, _: &PartitionSet) {
        *self = Self::default();
    }
}
