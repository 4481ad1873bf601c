//! Plans what a round's jobs need from the store, so that no command waits for it.
//!
//! Calls to targets that are not cached, which all starts are, wait for a background load while the lane runs the
//! others. For anything else the lane itself waits.

use std::collections::BTreeSet;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use tassel_engine::{OutboxMessage, Program};

use super::cache::Cache;
use super::slot::SlotState;
use super::{Action, JOBS_PER_ROUND, Job, JobKind, Output};
use crate::model::{Command, Result, Target, WorkflowName};
use crate::store::{RequestKey, RequestRow};

/// A workflow and its version, where 0 is the newest.
pub type ProgramKey = (WorkflowName, u32);

#[derive(Default)]
pub struct LoadPlan {
    /// Those that are not cached, each with its panic's message if it is to be quarantined.
    pub targets: FxHashMap<Target, Option<String>>,
    pub request_keys: Vec<RequestKey>,
    /// For the instances that the jobs may create.
    pub programs: BTreeSet<ProgramKey>,
}

#[derive(Default)]
pub struct LoadResult {
    /// It lacks the large instances that would overfill a batch. Their jobs wait for another round.
    pub slots: Vec<(Target, SlotState)>,
    /// The total size of the large ones.
    pub large_bytes: usize,
    pub requests: FxHashMap<RequestKey, RequestRow>,
    /// Each with its actual version.
    pub programs: FxHashMap<ProgramKey, Result<(u32, Arc<Program>)>>,
}

impl LoadPlan {
    /// A round can load smaller instances for all its jobs.
    pub const LARGE_INSTANCE_BYTES: usize = 2 * Self::MAX_LARGE_BYTES / JOBS_PER_ROUND;
    pub const MAX_LARGE_BYTES: usize = super::pipeline::MAX_BATCH_BYTES;

    pub(super) fn for_jobs(jobs: &[Job], cache: &Cache) -> Self {
        let mut plan = Self { request_keys: list_request_keys(jobs).collect(), ..Self::default() };
        for job in jobs {
            let slot = cache.get(job.target.as_key());
            if slot.is_none() {
                let panic_message = plan.targets.entry(job.target.clone()).or_default();
                if let JobKind::Quarantine(message) = &job.kind {
                    *panic_message = Some(message.clone());
                }
            }
            if let Some(call) = job.as_call()
                && slot.is_none_or(|slot| matches!(slot.state, SlotState::Missing))
            {
                plan.add_programs(&call.command);
            }
        }
        plan
    }

    fn add_programs(&mut self, command: &Command) {
        let start = match command {
            Command::Start { start, .. } => start,
            Command::Send { start: Some(start), .. } => start,
            Command::Deliver(deliveries) => {
                let starts =
                    deliveries.iter().filter_map(|it| OutboxMessage::find_started_workflow(&it.body));
                return self.programs.extend(starts.map(|(workflow, version)| (workflow.into(), version)));
            }
            _ => return,
        };
        self.programs.insert((start.workflow.clone(), start.version));
    }

    pub(super) fn is_empty(&self) -> bool {
        self.targets.is_empty() && self.request_keys.is_empty() && self.programs.is_empty()
    }
}

pub(super) fn list_request_keys(jobs: &[Job]) -> impl Iterator<Item = RequestKey> {
    jobs.iter().filter_map(|job| {
        Some(RequestKey { id: job.as_call()?.request_id.clone()?, target: job.target.clone() })
    })
}

/// At most one runs at a time.
#[derive(Default)]
pub(super) struct BackgroundLoad {
    /// No job touches these meanwhile, so what is read of them stays true.
    targets: FxHashSet<Target>,
    jobs: Vec<Job>,
    /// Jobs that came after the load had started.
    later_jobs: Vec<Job>,
}

impl BackgroundLoad {
    pub fn has_capacity(&self) -> bool {
        self.later_jobs.len() < JOBS_PER_ROUND
    }

    /// Ends the load, and returns its jobs and the later ones.
    pub fn take_jobs(&mut self) -> (Vec<Job>, Vec<Job>) {
        let Self { jobs, later_jobs, .. } = std::mem::take(self);
        (jobs, later_jobs)
    }

    /// Takes the jobs that must wait for a background load, and returns the others.
    pub fn defer_uncached_calls(&mut self, jobs: Vec<Job>, cache: &Cache, output: &mut Output) -> Vec<Job> {
        if jobs.iter().all(|job| cache.contains(&job.target)) {
            return jobs;
        }
        let background_jobs = jobs.iter().filter(|job| job.as_call().is_none());
        let loaded_now = FxHashSet::from_iter(background_jobs.map(|job| job.target.clone()));
        let (deferred, ready): (Vec<Job>, Vec<Job>) = jobs.into_iter().partition(|Job { target, .. }| {
            !cache.contains(target) && (!loaded_now.contains(target) || self.targets.contains(target))
        });
        if !self.jobs.is_empty() {
            self.later_jobs.extend(deferred);
        } else if !deferred.is_empty() {
            let plan = LoadPlan::for_jobs(&deferred, cache);
            (self.targets, self.jobs) = (plan.targets.keys().cloned().collect(), deferred);
            output.actions.push(Action::LoadInBackground(plan));
        }
        ready
    }
}
