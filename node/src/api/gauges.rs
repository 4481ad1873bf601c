//! The gauges. They are read when metrics are asked for, so they cost a running node nothing.

use std::sync::atomic::AtomicU64;
use std::time::Duration;

use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;
use tokio::time::timeout;

use super::Api;
use crate::model::PARTITIONS;
use crate::store::{Filter, INCIDENT_STATUSES};
use crate::telemetry::Named;

/// Metrics matter most when the store is failing, so they go out without its part.
const STORE_TIMEOUT: Duration = Duration::from_secs(2);

pub(super) async fn register_gauges(api: &Api, registry: &mut Registry) {
    let members = api.cluster.list_members();
    let gauges = [
        ("partitions", "Partitions of the cluster", PARTITIONS.into()),
        ("partitions_owned", "Partitions that this node owns", api.lanes.list_owned().len()),
        ("members", "Nodes that hold a lease, as far as this node knows", members.len()),
        ("lease_held", "Whether this node holds its lease", members.contains(&api.node).into()),
    ];
    for (name, help, value) in gauges {
        let gauge = Gauge::<i64>::default();
        gauge.set(value as i64);
        registry.register(name, help, gauge);
    }
    let (queues, incidents) = tokio::join!(read_task_queues(api), count_incidents(api));
    registry.register("tasks_waiting", "This node's tasks that wait for a worker", queues.waiting);
    registry.register("tasks_running", "This node's tasks that are with a worker", queues.running);
    registry.register("task_wait_seconds", "How long this node's oldest waiting task has waited", queues.age);
    registry.register("worker_slots", "Slots of the workers that are connected to this node", queues.slots);
    registry.register(
        "instances_in_incident",
        "The cluster's instances that an incident has stopped",
        incidents,
    );
}

#[derive(Default)]
struct TaskQueues {
    waiting: Family<Named, Gauge>,
    running: Family<Named, Gauge>,
    age: Family<Named, Gauge<f64, AtomicU64>>,
    slots: Family<Named, Gauge>,
}

async fn read_task_queues(api: &Api) -> TaskQueues {
    let stats = timeout(STORE_TIMEOUT, api.workers.get_queue_stats())
        .await
        .unwrap_or_else(|_| api.workers.get_memory_stats());
    let (queues, now) = (TaskQueues::default(), api.clock.now());
    for (task, queue) in stats {
        let label = api.metrics.tasks.label(&task);
        queues.waiting.get_or_create(&label).inc_by(queue.waiting_count as i64);
        queues.running.get_or_create(&label).inc_by(queue.running_count as i64);
        queues.slots.get_or_create(&label).inc_by(queue.workers.iter().map(|it| i64::from(it.slots)).sum());
        let age = queues.age.get_or_create(&label);
        age.set(
            age.get().max(queue.oldest_scheduled_at.map_or(0.0, |oldest| now.since(oldest).as_secs_f64())),
        );
    }
    queues
}

/// One node counts them for all.
async fn count_incidents(api: &Api) -> Family<Named, Gauge> {
    let incidents = Family::<Named, Gauge>::default();
    let filter =
        Filter { statuses: INCIDENT_STATUSES.into(), paused_needs_incident: true, ..Filter::default() };
    if api.lanes.is_elected()
        && let Ok(Ok(groups)) = timeout(STORE_TIMEOUT, api.store.count_instances(&filter)).await
    {
        for group in groups {
            incidents.get_or_create(&api.metrics.workflows.label(&group.workflow)).inc_by(group.count as i64);
        }
    }
    incidents
}
