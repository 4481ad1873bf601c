//! Performs the reads that a lane's core asks for. A load resolves chunks and programs too, so commands need no I/O.

use tassel_engine::Instance;

use super::LaneServices;
use super::core::{LoadPlan, LoadResult, Query, QueryResult, SlotState};
use crate::instance::load_snapshot_chunks;
use crate::model::{Code, Target};
use crate::store::{StoreError, StoreResult};

/// A recovery scan pauses while the outbox relay has this many receivers queued.
const MAX_QUEUED_RECEIVERS: usize = 16_384;

pub(super) async fn load_slots(services: &LaneServices, plan: LoadPlan) -> StoreResult<LoadResult> {
    let (reader, LoadPlan { mut targets, request_keys, programs }) = (&services.reader, plan);
    let ids = Vec::from_iter(targets.keys().filter_map(Target::as_instance).cloned());
    let loaded = reader.store.load(&ids, &request_keys).await?;
    reader.catalog.catch_up(loaded.serial).await?;
    let requests = loaded.requests.into_iter().map(|row| (row.key.clone(), row)).collect();
    let (mut result, mut rows) = (LoadResult { requests, ..LoadResult::default() }, Vec::new());
    for row in loaded.instances {
        let size = Instance::size_with_chunks(&row.snapshot);
        if size > LoadPlan::LARGE_INSTANCE_BYTES {
            if result.large_bytes >= LoadPlan::MAX_LARGE_BYTES {
                targets.remove(&*row.summary.id);
                continue;
            }
            result.large_bytes += size;
        }
        rows.push(row);
    }
    let chunks = load_snapshot_chunks(&*reader.store, &rows).await?;
    for (row, chunks) in rows.into_iter().zip(chunks) {
        let restored = match reader.restore_instance(&row, chunks, |instance| instance).await {
            Err(error) if error.code == Code::Unavailable => {
                return Err(StoreError::Unavailable(error.message));
            }
            restored => restored,
        };
        let Some((target, panic_message)) = targets.remove_entry(&*row.summary.id) else { continue };
        result.slots.push((target, SlotState::from_row(row, restored, panic_message)));
    }
    result.slots.extend(targets.into_keys().map(|target| match target {
        Target::Instance(_) => (target, SlotState::Missing),
        Target::Topic(_) => (target, SlotState::Topic),
    }));
    for (workflow, version) in programs {
        let program = reader.catalog.resolve_program(&workflow, version).await;
        result.programs.insert((workflow, version), program);
    }
    Ok(result)
}

pub(super) async fn run_query(services: &LaneServices, query: Query) -> StoreResult<QueryResult> {
    let store = &services.reader.store;
    Ok(match query {
        Query::Timers { partitions, after, max_count } => {
            QueryResult::Timers(store.list_timers(&partitions, after.as_ref(), max_count).await?)
        }
        Query::Backlogs { partitions, refills } => {
            let mut found = Vec::new();
            for (name, max_count) in refills {
                let ids = store.list_backlog_instances(&partitions, &name, max_count).await?;
                found.push((name, max_count, ids));
            }
            QueryResult::Backlogs(found)
        }
        Query::BacklogsAndTopics { partitions } => {
            let names =
                store.list_backlogs(&partitions).await?.into_iter().map(|backlog| backlog.task).collect();
            QueryResult::BacklogsAndTopics(names, store.list_matchable_topics(services.clock.now()).await?)
        }
        Query::ActiveInstances { partitions, after, max_count } => {
            QueryResult::ActiveInstances(store.list_active_instances(&partitions, &after, max_count).await?)
        }
        Query::OutboxReceivers { .. } if services.lanes.outbox_receivers.len() >= MAX_QUEUED_RECEIVERS => {
            QueryResult::OutboxReceivers(None)
        }
        Query::OutboxReceivers { partitions, after, max_count } => QueryResult::OutboxReceivers(Some(
            store.list_outbox_receivers(&partitions, &after, max_count).await?,
        )),
    })
}
