//! What a node does for one worker: fills its slots, renews its leases, and reports its results.

use std::sync::Arc;
use std::time::Duration;

use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, Stream, StreamExt};
use rustc_hash::FxHashMap;
use tokio::sync::mpsc;
use tokio::time::{Instant, MissedTickBehavior, interval_at, timeout};

use super::Workers;
use super::heartbeats::HeartbeatMonitor;
use super::input_cache::{InputCache, InputPatch};
use crate::admission::MemoryPermit;
use crate::model::{Result, TaskName, TaskResult, TaskToken};
use crate::tasks::ReadyTask;

const RENEW_PERIOD: Duration = Duration::from_secs(1);
/// Renewals overlap, so that an unavailable partition delays no other. This bounds the tokens in flight.
const MAX_PENDING_RENEWALS: usize = 65_536;
const POLL_TIMEOUT: Duration = Duration::from_secs(30);
/// A session stops taking tasks while this many results wait for their commit, or for the worker to read `settled`.
const MAX_UNSETTLED_RESULTS: usize = 16_384;
/// A session reads no more results while this much of them waits for its commit.
pub(crate) const MAX_UNSETTLED_BYTES: usize = 4 << 20;

#[derive(Default)]
pub(crate) struct Hello {
    pub name: String,
    pub tasks: Vec<TaskName>,
    pub slots: u32,
    pub running: Vec<TaskToken>,
    /// Accounts for `running` until each token is renewed or reported. From then on real tasks bound them.
    pub running_permit: Option<MemoryPermit>,
    pub sends_heartbeats: bool,
    pub caches_inputs: bool,
}

pub(crate) struct FromWorker {
    pub results: Vec<(TaskToken, TaskResult)>,
    pub bytes: usize,
    pub drain: bool,
}

#[derive(Default)]
pub(crate) struct ToWorker {
    pub tasks: Vec<(ReadyTask, Option<InputPatch>)>,
    pub evicted_inputs: Vec<u64>,
    pub settled: Vec<TaskToken>,
    pub cancelled: Vec<TaskToken>,
    pub drained: bool,
    pub session_id: String,
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Running,
    /// It still takes up a slot, but needs no lease.
    Cancelled,
    /// Its slot is free, but its lease must last until its result is committed.
    Reported,
}

/// The tasks that a worker holds, each with the time that it got it.
#[derive(Default)]
struct AssignedTasks {
    tasks: FxHashMap<TaskToken, (Stage, Instant)>,
    busy_slots: usize,
}

impl AssignedTasks {
    fn set_stage(&mut self, token: TaskToken, stage: Stage, since: Instant) {
        let before = self.tasks.insert(token, (stage, since));
        self.busy_slots += usize::from(stage != Stage::Reported);
        self.busy_slots -= usize::from(before.is_some_and(|(stage, _)| stage != Stage::Reported));
    }

    fn get_stage(&self, token: &TaskToken) -> Option<Stage> {
        self.tasks.get(token).map(|(stage, _)| *stage)
    }

    fn has_cancelled(&self) -> bool {
        self.tasks.values().any(|(stage, _)| *stage == Stage::Cancelled)
    }

    /// Most tasks end before their first renewal is due.
    fn list_due_for_renewal(&self) -> Vec<TaskToken> {
        let is_due =
            |stage: Stage, since: Instant| stage != Stage::Cancelled && since.elapsed() >= RENEW_PERIOD;
        self.tasks
            .iter()
            .filter(|(_, assigned)| is_due(assigned.0, assigned.1))
            .map(|(token, _)| token.clone())
            .collect()
    }
}

impl Workers {
    /// Serves one worker's stream until either side ends it.
    pub async fn run_session(
        self: &Arc<Self>,
        mut hello: Hello,
        mut incoming: impl Stream<Item = Result<FromWorker>> + Unpin,
        outgoing: &mpsc::Sender<Result<ToWorker>>,
    ) -> Result<()> {
        let member = self.join_pool(&hello);
        let mut assigned = AssignedTasks::default();
        for token in &hello.running {
            assigned.set_stage(token.clone(), Stage::Running, Instant::now());
        }
        let mut reports = FuturesUnordered::new();
        let start_renewal = |tokens: Vec<TaskToken>| {
            let token_count = tokens.len();
            self.renew_leases(&hello.name, tokens).map(move |cancelled| (cancelled, token_count))
        };
        let mut pending_renewal_count = hello.running.len();
        let mut renewals = FuturesUnordered::from_iter([start_renewal(hello.running)]);
        let mut tick = interval_at(Instant::now() + RENEW_PERIOD, RENEW_PERIOD);
        tick.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let (mut is_draining, mut is_open) = (false, true);
        let (mut response, mut unsettled_bytes) = (ToWorker::default(), 0);
        let monitor = hello
            .sends_heartbeats
            .then(|| self.heartbeats.register_session(&self.services.peers.node_id, &*self.services.entropy));
        if let Some(monitor) = &monitor {
            let session_id = monitor.session_id.to_string();
            _ = outgoing.send(Ok(ToWorker { session_id, ..ToWorker::default() })).await;
        }
        let mut inputs = hello.caches_inputs.then(|| InputCache::new(self.input_cache_budget.clone()));
        let mut closing = std::pin::pin!(self.wait_until_closing());
        while is_open || !reports.is_empty() || !response.settled.is_empty() {
            let free_slots = (hello.slots as usize).saturating_sub(assigned.busy_slots);
            let has_capacity =
                assigned.tasks.len() - assigned.busy_slots + response.settled.len() < MAX_UNSETTLED_RESULTS;
            let accepts_tasks =
                free_slots > 0 && has_capacity && is_open && !is_draining && response.tasks.is_empty();
            let has_response = !(response.tasks.is_empty()
                && response.settled.is_empty()
                && response.cancelled.is_empty()
                && response.evicted_inputs.is_empty());
            tokio::select! {
                biased;
                error = &mut closing, if response.tasks.is_empty() => return Err(error),
                () = outgoing.closed() => break,
                _ = tick.tick() => {
                    monitor.as_ref().map_or(Ok(()), HeartbeatMonitor::check_timeout)?;
                    inputs.iter_mut().for_each(|inputs| inputs.evict_idle(&mut response.evicted_inputs));
                    hello.running_permit.take_if(|_| renewals.is_empty() && !assigned.has_cancelled());
                    if pending_renewal_count < MAX_PENDING_RENEWALS {
                        let tokens = assigned.list_due_for_renewal();
                        pending_renewal_count += tokens.len();
                        renewals.push(start_renewal(tokens));
                    }
                }
                Some((cancelled, token_count)) = renewals.next() => {
                    pending_renewal_count -= token_count;
                    for token in cancelled {
                        if assigned.get_stage(&token) == Some(Stage::Running) {
                            assigned.set_stage(token.clone(), Stage::Cancelled, Instant::now());
                            response.cancelled.push(token);
                        }
                    }
                }
                Some((settled, bytes)) = reports.next() => {
                    unsettled_bytes -= bytes;
                    for token in settled {
                        if assigned.get_stage(&token) == Some(Stage::Reported) {
                            assigned.tasks.remove(&token);
                        }
                        response.settled.push(token);
                    }
                }
                tasks = member.take_tasks(free_slots), if accepts_tasks => {
                    let now = Instant::now();
                    response.tasks.extend(tasks.into_iter().map(|task| {
                        assigned.set_stage(task.token.clone(), Stage::Running, now);
                        let patch = inputs.as_mut().and_then(|inputs| inputs.encode_input(&task, &mut response.evicted_inputs));
                        (task, patch)
                    }));
                }
                Ok(permit) = outgoing.reserve(), if has_response || response.drained => permit.send(Ok(std::mem::take(&mut response))),
                message = incoming.next(), if is_open && has_capacity && unsettled_bytes < MAX_UNSETTLED_BYTES => match message.transpose()? {
                    None => is_open = false,
                    Some(FromWorker { results, bytes, drain }) => {
                        response.drained |= drain && !is_draining;
                        is_draining |= drain;
                        for (token, _) in &results {
                            member.slots.finish_task(token);
                            let since = assigned.tasks.get(token).map_or_else(Instant::now, |(_, since)| *since);
                            assigned.set_stage(token.clone(), Stage::Reported, since);
                        }
                        unsettled_bytes += bytes;
                        reports.push(self.settle_results(results).map(move |settled| (settled, bytes)));
                    }
                },
            }
        }
        Ok(())
    }

    /// Waits for tasks for a worker that has no stream.
    pub async fn poll_tasks(self: &Arc<Self>, hello: Hello) -> Result<Vec<ReadyTask>> {
        let member = self.join_pool(&hello);
        let take = timeout(POLL_TIMEOUT, member.take_tasks(hello.slots as usize));
        tokio::select! {
            biased;
            error = self.wait_until_closing() => Err(error),
            tasks = take => Ok(tasks.unwrap_or_default()),
        }
    }
}
