//! The commits of work batches, which run beside a lane's group commits.

use std::sync::Arc;

use tassel_engine::BatchItem;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::LaneServices;
use super::core::{Input, WorkBatchResult};
use crate::model::{Result, catch_future_panic};
use crate::store::{Commit, Committed, Fence, StoreError, StoreResult};
use crate::telemetry::CommitKind;

#[derive(Default)]
pub(super) struct WorkBatchCommits {
    /// Each gives its number, its token and its result, whose outer error is a panic.
    commits: JoinSet<(u64, i64, Result<StoreResult<Committed>>)>,
    abandoned: CancellationToken,
}

impl WorkBatchCommits {
    pub fn start_commit(
        &mut self,
        services: Arc<LaneServices>,
        fence: Fence,
        number: u64,
        items: Vec<BatchItem>,
        commit: Commit,
    ) {
        let abandoned = self.abandoned.clone();
        self.commits.spawn(async move {
            (
                number,
                fence.token,
                catch_future_panic(commit_work_batch(&services, &fence, &items, commit, &abandoned)).await,
            )
        });
    }

    /// A commit catches its own panics, so joining fails only while the runtime shuts down.
    pub async fn wait_for_result(&mut self, current_token: i64) -> Option<Input> {
        let (number, token, result) = self.commits.join_next().await?.ok()?;
        let result = match result {
            Ok(Ok(proof)) => WorkBatchResult::Committed(proof),
            Ok(Err(StoreError::Rejected(reason))) => WorkBatchResult::Rejected(reason),
            Ok(Err(StoreError::Fenced)) if token != current_token => WorkBatchResult::Superseded,
            Ok(Err(error)) => WorkBatchResult::Failed(error),
            Err(panic) => WorkBatchResult::Panicked(panic.message),
        };
        Some(Input::WorkBatchFinished { number, result })
    }
}

impl Drop for WorkBatchCommits {
    /// The fence would stop them, but only after they had taken their turns at the database, ahead of the batches that
    /// replace them. Their services are still told.
    fn drop(&mut self) {
        self.abandoned.cancel();
        self.commits.detach_all();
    }
}

async fn commit_work_batch(
    services: &LaneServices,
    fence: &Fence,
    items: &[BatchItem],
    commit: Commit,
    abandoned: &CancellationToken,
) -> StoreResult<Committed> {
    services.lanes.progress.send_modify(|progress| progress.commits += 1);
    let result = match services.extensions.plan_statements(items) {
        Ok(statements) => {
            let committing = services.reader.store.commit_with(fence, statements, commit);
            let timed = services.core.metrics.time_commit(CommitKind::Sql, committing);
            let result = abandoned.run_until_cancelled(timed).await;
            result.unwrap_or_else(|| Err(StoreError::Unavailable("the lane is reloading".into())))
        }
        Err(reason) => Err(StoreError::Rejected(reason)),
    };
    services.extensions.report_work_batch(items, &result);
    result
}
