//! Runs a lane's core: waits for its inputs, and performs its actions and requests.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::OptionFuture;
use tokio::task::{JoinHandle, JoinSet, yield_now};
use tokio::time::{Instant, sleep, sleep_until};
use tokio_util::task::AbortOnDropHandle;

use super::core::{Action, Input, Job, JobKind, LaneCore, LoadResult, LongTurn, Now, Request, Wakeup};
use super::handle::{Control, Inbox, OwnershipChange};
use super::loader::{load_slots, run_query};
use super::work_batch::WorkBatchCommits;
use super::{CoreServices, Extensions, LaneConfig, Lanes};
use crate::environment::Clock;
use crate::instance::InstanceReader;
use crate::model::{Error, NodeAddress};
use crate::store::{Commit, Committed, Fence, StoreError, StoreResult};
use crate::telemetry::CommitKind;

const REOPEN_DELAY: Duration = Duration::from_millis(200);

/// What a node's lanes share.
pub(crate) struct LaneServices {
    pub node: NodeAddress,
    pub core: Arc<CoreServices>,
    pub reader: InstanceReader,
    pub clock: Arc<dyn Clock>,
    pub lanes: Arc<Lanes>,
    pub extensions: Arc<dyn Extensions>,
}

impl LaneServices {
    fn get_now(&self) -> Now {
        Now { time: self.clock.now(), instant: Instant::now() }
    }
}

pub(crate) struct LaneDriver {
    core: LaneCore,
    services: Arc<LaneServices>,
    inbox: Inbox,
    fence: Fence,
    wakeup: Wakeup,
    running: RunningActions,
}

/// The actions that end in an input. A new token abandons them.
#[derive(Default)]
struct RunningActions {
    /// Oldest first.
    commits: VecDeque<JoinHandle<StoreResult<Committed>>>,
    background_load: Option<AbortOnDropHandle<StoreResult<LoadResult>>>,
    work_batches: WorkBatchCommits,
    long_turns: JoinSet<LongTurn>,
}

impl LaneDriver {
    pub fn new(services: Arc<LaneServices>, config: LaneConfig, number: usize, inbox: Inbox) -> Self {
        let core = LaneCore::new(services.core.clone(), config, services.get_now());
        let fence = Fence { lane: format!("{}/{number}", services.node.id).into(), token: 0 };
        Self { core, services, inbox, fence, wakeup: Wakeup::default(), running: RunningActions::default() }
    }

    pub async fn run(mut self) {
        loop {
            let Err(error) = self.run_with_new_token().await;
            self.services.core.metrics.lane_reloads.inc();
            tracing::warn!(lane = %self.fence.lane, %error, "reloading from the store");
            if matches!(error, StoreError::Unavailable(_)) {
                self.services.lanes.write_health.record_lane_failure(&self.fence.lane, &error);
            }
            self.running = RunningActions::default();
        }
    }

    /// Returns once the core asks to be reopened.
    async fn run_with_new_token(&mut self) -> StoreResult<!> {
        let opened = self.open_lane().await;
        self.process_input(opened).await?;
        loop {
            let mut jobs = Vec::from_iter(self.wait_for_input().await?);
            let capacity = self.wakeup.job_capacity.saturating_sub(jobs.len());
            jobs.extend(std::iter::from_fn(|| self.inbox.jobs.try_recv().ok()).take(capacity));
            self.process_input(Input::RunRound(jobs)).await?;
            let commit_count = self.running.commits.len();
            self.process_input(Input::FlushBatch).await?;
            if self.running.commits.len() > commit_count {
                // The store can start only once this thread has sent it the commit.
                yield_now().await;
            }
        }
    }

    /// Returns once a round may have something to do, with the job that has arrived, if any.
    async fn wait_for_input(&mut self) -> StoreResult<Option<Job>> {
        let (Wakeup { is_immediate, job_capacity, time, instant }, running) =
            (self.wakeup, &mut self.running);
        let timer = time.map(|time| self.services.clock.sleep_until(time));
        let input = tokio::select! {
            biased;
            Some(control) = self.inbox.controls.recv() => return self.handle_control(control).await.map(|()| None),
            Some(input) = wait_for_commit(&mut running.commits) => {
                self.process_input(input).await?;
                // Workers get their tasks only once this thread has sent them.
                yield_now().await;
                return Ok(None);
            }
            Some(result) = OptionFuture::from(running.background_load.as_mut()) => {
                running.background_load = None;
                let result = result.unwrap_or_else(|_| Err(StoreError::Unavailable("a load panicked".into())));
                result.map_or_else(Input::StoreFailed, Input::LoadedInBackground)
            }
            Some(input) = running.work_batches.wait_for_result(self.fence.token) => input,
            Some(Ok(turn)) = running.long_turns.join_next() => Input::LongTurnFinished(turn),
            () = yield_now(), if is_immediate => return Ok(None),
            Some(job) = self.inbox.jobs.recv(), if job_capacity > 0 => return Ok(Some(job)),
            Some(()) = OptionFuture::from(timer) => return Ok(None),
            Some(()) = async { OptionFuture::from(instant.map(sleep_until)).await } => return Ok(None),
        };
        self.process_input(input).await.map(|()| None)
    }

    async fn handle_control(&mut self, Control { change, _done }: Control) -> StoreResult<()> {
        let input = match change {
            OwnershipChange::Release(partitions) => Input::ReleaseRequested(partitions),
            OwnershipChange::Claim(claims) => {
                let result = self.services.reader.store.claim(&self.fence, &claims).await;
                self.services
                    .core
                    .metrics
                    .partitions_claimed
                    .inc_by(result.as_ref().map_or(0, Vec::len) as u64);
                result.map_or_else(Input::StoreFailed, Input::Claimed)
            }
        };
        self.process_input(input).await
    }

    /// Gives the core an input, and then the result of each request that follows from it.
    async fn process_input(&mut self, mut input: Input) -> StoreResult<()> {
        loop {
            let output = self.core.handle_input(input, self.services.get_now());
            self.wakeup = output.wakeup;
            output.actions.into_iter().for_each(|action| self.start_action(action));
            output.responses.into_iter().for_each(|(responder, response)| _ = responder.send(response));
            let (services, store) = (&*self.services, &self.services.reader.store);
            let result = match output.request {
                None => return Ok(()),
                Some(Request::Reopen(error)) => return Err(error),
                Some(Request::Load(plan)) => Box::pin(load_slots(services, plan)).await.map(Input::Loaded),
                Some(Request::Query(query)) => run_query(services, query).await.map(Input::QueryFinished),
                Some(Request::FindTopicHeads(topics)) => store
                    .find_oldest_published(&topics, services.clock.now())
                    .await
                    .map(Input::TopicHeadsFound),
                Some(Request::AwaitCommit) => {
                    Ok(wait_for_commit(&mut self.running.commits).await.expect("a commit is in flight"))
                }
                Some(Request::Release(handovers)) => {
                    let token = services.core.entropy.next() as i64;
                    let Err(error) = store.release(&self.fence, token, &handovers).await else {
                        self.fence.token = token;
                        return Ok(());
                    };
                    Err(error)
                }
            };
            input = result.unwrap_or_else(Input::StoreFailed);
        }
    }

    fn start_action(&mut self, action: Action) {
        let (services, running) = (self.services.clone(), &mut self.running);
        match action {
            Action::Commit(commit) => {
                running.commits.push_back(tokio::spawn(commit_group(services, self.fence.clone(), *commit)))
            }
            Action::CommitWorkBatch { number, items, commit } => {
                running.work_batches.start_commit(services, self.fence.clone(), number, items, *commit);
            }
            Action::LoadInBackground(plan) => {
                let load = tokio::spawn(async move { load_slots(&services, plan).await });
                running.background_load = Some(AbortOnDropHandle::new(load));
            }
            Action::CancelBackgroundLoad => running.background_load = None,
            Action::RunLongTurn(turn) => {
                _ = running.long_turns.spawn_blocking(move || turn.run(&services.core))
            }
            Action::RelayOutbox(receivers) => services.lanes.outbox_receivers.add(receivers),
            Action::MatchTopics(topics) => services.lanes.topics.add(topics),
            Action::ObserveEntries(entries) => services.extensions.observe_entries(&entries),
            Action::SetSubscribed { instance, subscription, is_subscribed } => {
                services.extensions.set_subscribed(instance, subscription, is_subscribed);
            }
            Action::SetOwned { partitions, is_owned: true } => {
                services.lanes.owned.write().extend(partitions)
            }
            Action::SetOwned { partitions, is_owned: false } => {
                services.lanes.owned.write().retain(|partition| !partitions.contains(partition));
            }
            Action::CountContinuations(count) => {
                services.lanes.progress.send_modify(|progress| progress.continuations += count)
            }
        }
    }

    /// Takes a new token, however long that takes.
    async fn open_lane(&mut self) -> Input {
        let LaneServices { node, core, reader, lanes, .. } = &*self.services;
        let (is_first, mut error) =
            (self.fence.token == 0, Error::unavailable("the node is reloading from the store"));
        loop {
            self.fence.token = core.entropy.next() as i64;
            match refuse_jobs_during(
                reader.store.open_lane(&self.fence, node),
                &mut self.inbox,
                &error,
                is_first,
            )
            .await
            {
                Ok(partitions) => {
                    lanes.write_health.record_lane_opened(&self.fence.lane);
                    return Input::Opened(partitions);
                }
                Err(failure) => {
                    lanes.write_health.record_lane_failure(&self.fence.lane, &failure);
                    error = failure.into();
                }
            }
            refuse_jobs_during(sleep(REOPEN_DELAY), &mut self.inbox, &error, false).await;
        }
    }
}

async fn commit_group(services: Arc<LaneServices>, fence: Fence, commit: Commit) -> StoreResult<Committed> {
    let LaneServices { core, reader, lanes, .. } = &*services;
    if commit.is_empty() {
        return reader.store.check_fence(&fence).await;
    }
    lanes.progress.send_modify(|progress| progress.commits += 1);
    let result = core.metrics.time_commit(CommitKind::Group, reader.store.commit(&fence, commit)).await;
    lanes.write_health.record_commit(&result);
    result
}

/// Waits for the oldest commit. Dropping the future loses nothing.
async fn wait_for_commit(commits: &mut VecDeque<JoinHandle<StoreResult<Committed>>>) -> Option<Input> {
    let result = commits
        .front_mut()?
        .await
        .unwrap_or_else(|_| Err(StoreError::Unavailable("a commit panicked".into())));
    commits.pop_front();
    Some(result.map_or_else(Input::StoreFailed, Input::Committed))
}

/// Answers the calls that arrive while `work` runs with `error`, so that nobody waits on a lane without a store.
async fn refuse_jobs_during<T>(
    work: impl Future<Output = T>,
    inbox: &mut Inbox,
    error: &Error,
    keeps_controls: bool,
) -> T {
    let mut work = std::pin::pin!(work);
    loop {
        tokio::select! {
            biased;
            result = &mut work => return result,
            Some(job) = inbox.jobs.recv() => {
                if let JobKind::Call(_, responder) = job.kind {
                    _ = responder.send(Err(error.clone()));
                }
            }
            Some(_) = inbox.controls.recv(), if !keeps_controls => {}
        }
    }
}
