//! The calls that renew and end leases, and the sweep that expires them.

use std::sync::Arc;
use std::time::Duration;

use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};

use super::{WorkerServices, Workers};
use crate::model::{Call, Code, Command, Error, LeaseHolder, Result, TaskResult, TaskToken};
use crate::tasks::{LEASE, ReadyTask};

const SWEEP_PERIOD: Duration = Duration::from_millis(100);
const RETRY_DELAY: Duration = Duration::from_millis(100);

fn create_finish_calls(results: Vec<(TaskToken, TaskResult)>) -> Vec<Arc<Call>> {
    let create_call = |(token, result): (TaskToken, _)| {
        Call::new(token.instance.clone(), Command::FinishTask { token, result })
    };
    results.into_iter().map(create_call).map(Arc::new).collect()
}

impl Workers {
    pub(super) fn create_holder(&self, worker_name: &str) -> LeaseHolder {
        LeaseHolder { worker: worker_name.to_owned(), node: self.services.peers.node_id.to_string() }
    }

    /// Returns the tasks whose results are no longer needed.
    pub async fn renew_leases(&self, worker_name: &str, tokens: Vec<TaskToken>) -> Vec<TaskToken> {
        let create_call = |token: &TaskToken| {
            let command =
                Command::RenewLease { token: token.clone(), holder: self.create_holder(worker_name) };
            Arc::new(Call::new(token.instance.clone(), command))
        };
        let results = self.services.router.send_calls(&Vec::from_iter(tokens.iter().map(create_call))).await;
        let is_cancelled = |error: Error| error.code == Code::NotFound;
        tokens
            .into_iter()
            .zip(results)
            .filter_map(|(token, result)| result.is_err_and(is_cancelled).then_some(token))
            .collect()
    }

    /// Succeeds once each result is committed or known to be unneeded.
    pub async fn submit_results(&self, results: Vec<(TaskToken, TaskResult)>) -> Result<()> {
        self.send_finish_calls(&mut create_finish_calls(results)).await
    }

    /// Like `submit_results`, but retries until it succeeds. Returns the tokens.
    pub(super) async fn settle_results(&self, results: Vec<(TaskToken, TaskResult)>) -> Vec<TaskToken> {
        let tokens = results.iter().map(|(token, _)| token.clone()).collect();
        let mut calls = create_finish_calls(results);
        while self.send_finish_calls(&mut calls).await.is_err() {
            sleep(RETRY_DELAY).await;
        }
        tokens
    }

    /// Leaves in `calls` those that must be repeated.
    async fn send_finish_calls(&self, calls: &mut Vec<Arc<Call>>) -> Result<()> {
        let (mut results, mut first_error) = (self.services.router.send_calls(calls).await.into_iter(), None);
        calls.retain(|_| {
            let error = results
                .next()
                .and_then(Result::err)
                .filter(|it| it.is_transient() || it.code == Code::Exhausted);
            error.map(|error| first_error.get_or_insert(error)).is_some()
        });
        first_error.map_or(Ok(()), Err)
    }

    /// Ends leases that have expired, and releases borrowed tasks that no worker took.
    pub async fn run_sweeps(self: Arc<Self>) {
        let (mut releases, mut last_isolated_at) = (JoinSet::new(), None);
        for round in 0..u64::MAX {
            sleep(SWEEP_PERIOD).await;
            if self.services.router.routes.is_isolated() {
                last_isolated_at = Some(Instant::now());
            }
            if round % 5 == 0 {
                // An isolated node disconnects its workers, so a lease that then expires is not their fault.
                self.sweep_leases(last_isolated_at.is_none_or(|time| time.elapsed() > 2 * LEASE));
            }
            let mut calls = self.create_release_calls(
                Instant::now() + if self.closing.is_cancelled() { LEASE } else { Duration::ZERO },
            );
            calls.append(&mut self.lease_assignments.lock());
            if !calls.is_empty() {
                // One attempt only: the lease covers a failure.
                let router = self.services.router.clone();
                releases.spawn(async move { drop(router.try_calls(calls).await) });
            }
            while releases.try_join_next().is_some() {}
        }
    }

    fn sweep_leases(&self, could_renew: bool) {
        let WorkerServices { dispatcher, router, peers, lanes, metrics, .. } = &self.services;
        let owners = router.routes.list_peers();
        let is_live_node = |id: &str| *peers.node_id == *id || owners.iter().any(|owner| *owner.id == *id);
        let sweep = dispatcher.sweep(|id| could_renew && is_live_node(id));
        metrics.task_leases_expired.inc_by(sweep.expired_lease_count);
        sweep.reportable.into_iter().for_each(|token| lanes.submit_task_report(token));
    }

    /// For the loans that expire by `deadline`.
    pub(super) fn create_release_calls(&self, deadline: Instant) -> Vec<Call> {
        let create_call = |ReadyTask { token, loan_number, .. }| {
            Call::new(token.instance.clone(), Command::ReleaseTask { token, loan_number })
        };
        self.services.dispatcher.take_expired_loans(deadline).into_iter().map(create_call).collect()
    }
}
