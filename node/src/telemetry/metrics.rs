//! The counters and histograms of one node. `api::gauges` reads the gauges.

use std::sync::Arc;

use parking_lot::Mutex;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;
use rustc_hash::FxHashSet;
use tassel_engine::{EntryKind, Status};
use tokio::time::Instant;

/// How many workflows, and how many tasks, get series of their own.
const MAX_NAME_COUNT: usize = 100;
const MAX_NAME_BYTES: usize = 128;
const OTHER: &str = "_other";

pub(crate) type Named = [(&'static str, Arc<str>); 1];
type Fixed = [(&'static str, &'static str); 1];

/// What is counted by workflow.
pub(super) const INSTANCE_EVENTS: [EntryKind; 6] = {
    use EntryKind::*;
    [Started, Completed, Failed, Cancelled, Terminated, IncidentOpened]
};

/// What is counted by task.
pub(super) const TASK_EVENTS: [EntryKind; 5] = {
    use EntryKind::*;
    [TaskScheduled, TaskCompleted, TaskFailed, TaskCancelled, TaskLost]
};

#[derive(Clone, Copy)]
pub(crate) enum CommitKind {
    Group,
    /// One instance's, with its user's statements.
    Sql,
}

pub(crate) struct Metrics {
    pub lane_reloads: Counter,
    pub leases_lost: Counter,
    pub partitions_claimed: Counter,
    pub task_leases_expired: Counter,
    pub timer_lateness: Histogram,
    pub(super) batch_size: Histogram,
    pub workflows: Names,
    pub tasks: Names,
    commit_duration: Family<Fixed, Histogram>,
    calls: Family<[(&'static str, &'static str); 2], Counter>,
    started: Family<Named, Counter>,
    ended: Family<(Named, Fixed), Counter>,
    incidents: Family<Named, Counter>,
    tasks_scheduled: Family<Named, Counter>,
    tasks_ended: Family<(Named, Fixed), Counter>,
    task_deliveries_lost: Family<Named, Counter>,
}

impl Default for Metrics {
    fn default() -> Self {
        Self {
            lane_reloads: Counter::default(),
            leases_lost: Counter::default(),
            partitions_claimed: Counter::default(),
            task_leases_expired: Counter::default(),
            timer_lateness: Histogram::new(exponential_buckets(0.001, 2.0, 19)),
            batch_size: Histogram::new(exponential_buckets(1.0, 2.0, 14)),
            workflows: Names::new("workflow"),
            tasks: Names::new("task"),
            commit_duration: Family::new_with_constructor(|| {
                Histogram::new(exponential_buckets(0.00025, 2.0, 17))
            }),
            calls: Family::default(),
            started: Family::default(),
            ended: Family::default(),
            incidents: Family::default(),
            tasks_scheduled: Family::default(),
            tasks_ended: Family::default(),
            task_deliveries_lost: Family::default(),
        }
    }
}

impl Metrics {
    pub fn register(&self, registry: &mut Registry) {
        macro_rules! register {
            ($($field:ident: $name:literal $help:literal,)*) => { $(registry.register($name, $help, self.$field.clone());)* };
        }
        register! {
            calls: "calls" "Calls of the API that were answered",
            started: "instances_started" "Instances that started",
            ended: "instances_ended" "Instances that ended",
            incidents: "incidents" "Incidents that opened",
            tasks_scheduled: "tasks_scheduled" "Attempts at tasks that were scheduled",
            tasks_ended: "tasks_ended" "Attempts at tasks that ended",
            task_deliveries_lost: "task_deliveries_lost" "Deliveries whose worker's lease ended without a result",
            task_leases_expired: "task_leases_expired" "Leases on tasks that no worker renewed",
            commit_duration: "commit_duration_seconds" "How long the store took over a commit",
            batch_size: "commit_instances" "Instances that a commit wrote",
            timer_lateness: "timer_lateness_seconds" "How long after its time an instance was woken",
            lane_reloads: "lane_reloads" "Times that a lane was deposed or a commit failed",
            partitions_claimed: "partitions_claimed" "Partitions that this node gained",
            leases_lost: "leases_lost" "Times that this node lost its lease in etcd",
        }
    }

    pub async fn time_commit<T>(&self, kind: CommitKind, commit: impl Future<Output = T>) -> T {
        let begun = Instant::now();
        let result = commit.await;
        let kind = match kind {
            CommitKind::Group => "group",
            CommitKind::Sql => "sql",
        };
        self.commit_duration.get_or_create(&[("kind", kind)]).observe(begun.elapsed().as_secs_f64());
        result
    }

    pub fn count_call(&self, method: &'static str, code: &'static str) {
        self.calls.get_or_create(&[("method", method), ("code", code)]).inc();
    }

    /// Adds to the count of one of [`INSTANCE_EVENTS`] or [`TASK_EVENTS`].
    pub(super) fn count(&self, name: &Named, event: EntryKind, count: u64) {
        let ended = |family: &Family<_, Counter>, status: Status| {
            family.get_or_create(&(name.clone(), [("status", status.as_str())])).inc_by(count)
        };
        match event {
            EntryKind::Started => self.started.get_or_create(name).inc_by(count),
            EntryKind::Completed => ended(&self.ended, Status::Completed),
            EntryKind::Failed => ended(&self.ended, Status::Failed),
            EntryKind::Cancelled => ended(&self.ended, Status::Cancelled),
            EntryKind::Terminated => ended(&self.ended, Status::Terminated),
            EntryKind::IncidentOpened => self.incidents.get_or_create(name).inc_by(count),
            EntryKind::TaskScheduled => self.tasks_scheduled.get_or_create(name).inc_by(count),
            EntryKind::TaskCompleted => ended(&self.tasks_ended, Status::Completed),
            EntryKind::TaskFailed => ended(&self.tasks_ended, Status::Failed),
            EntryKind::TaskCancelled => ended(&self.tasks_ended, Status::Cancelled),
            EntryKind::TaskLost => self.task_deliveries_lost.get_or_create(name).inc_by(count),
            _ => 0,
        };
    }
}

/// The values of a label that users choose. The first ones are kept, and all later ones share a series.
pub(crate) struct Names {
    label: &'static str,
    known: Mutex<FxHashSet<Arc<str>>>,
}

impl Names {
    fn new(label: &'static str) -> Self {
        Self { label, known: Mutex::default() }
    }

    pub fn label(&self, name: &str) -> Named {
        let mut known = self.known.lock();
        let is_within_limits = known.len() < MAX_NAME_COUNT && name.len() <= MAX_NAME_BYTES;
        let name = if is_within_limits || known.contains(name) { name } else { OTHER };
        let value = known.get(name).cloned().unwrap_or_else(|| name.into());
        known.insert(value.clone());
        [(self.label, value)]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_past_the_limits_share_one_label() {
        let names = Names::new("task");
        let value = |name: &str| names.label(name)[0].1.to_string();
        let values: FxHashSet<String> = (0..1000).map(|n| value(&format!("t{n}"))).collect();
        assert_eq!(values.len(), MAX_NAME_COUNT + 1);
        assert_eq!([value("t0"), value("t999")], ["t0", OTHER]);
        assert_eq!(&*Names::new("task").label(&"x".repeat(MAX_NAME_BYTES + 1))[0].1, OTHER);
    }
}
