//! Serves a `TaskHandler` through a session of its own, so that it has a worker's leases and guarantees.

use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use rustc_hash::FxHashMap;
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio_stream::wrappers::UnboundedReceiverStream;
use tokio_util::sync::CancellationToken;

use super::{FromWorker, Hello, Workers};
use crate::model::{Error, JsonFault, TaskName, TaskResult, TaskToken, catch_future_panic};
use crate::tasks::{ReadyTask, TaskContext, TaskHandler};

const RECONNECT_DELAY: Duration = Duration::from_secs(1);

/// Never ends. A session ends when the node drains or is isolated, and its tasks then go to other nodes.
pub(crate) async fn serve_handler(
    workers: Arc<Workers>,
    name: TaskName,
    slots: u32,
    handler: Arc<impl TaskHandler>,
) {
    loop {
        let hello = Hello { name: "node".to_owned(), tasks: vec![name.clone()], slots, ..Hello::default() };
        let ((requests, incoming), (outgoing, mut responses)) = (mpsc::unbounded_channel(), mpsc::channel(1));
        let session = workers.run_session(hello, UnboundedReceiverStream::new(incoming).map(Ok), &outgoing);
        let (mut running, mut cancellations) =
            (JoinSet::new(), FxHashMap::<TaskToken, CancellationToken>::default());
        let run_tasks = async {
            while let Some(Ok(response)) = responses.recv().await {
                for (task, _) in response.tasks {
                    // It may have been redelivered while it runs.
                    if !cancellations.contains_key(&task.token) {
                        let cancellation = cancellations.entry(task.token.clone()).or_default().clone();
                        running.spawn(run_task(handler.clone(), task, cancellation, requests.clone()));
                    }
                }
                response
                    .cancelled
                    .iter()
                    .filter_map(|token| cancellations.get(token))
                    .for_each(CancellationToken::cancel);
                response.settled.iter().for_each(|token| _ = cancellations.remove(token));
                while running.try_join_next().is_some() {}
            }
        };
        tokio::select! { biased; _ = session => {}, () = run_tasks => {} }
        drop(running);
        tokio::time::sleep(RECONNECT_DELAY).await;
    }
}

async fn run_task(
    handler: Arc<impl TaskHandler>,
    ReadyTask { token, input, .. }: ReadyTask,
    cancellation: CancellationToken,
    requests: mpsc::UnboundedSender<FromWorker>,
) {
    let idempotency_key = TaskToken::get_idempotency_key(&token.to_text()).to_owned();
    let context =
        TaskContext { instance_id: token.instance.to_string(), idempotency_key, attempt: token.task.attempt };
    let run = async {
        catch_future_panic(async { Ok::<_, Error>(handler.run_task(context, input.into_value()?).await) })
            .await?
    };
    let create_failure = |message| TaskResult::Failure(JsonFault { message, ..JsonFault::default() });
    let result = match cancellation.run_until_cancelled(run).await {
        Some(Ok(Ok(output))) => TaskResult::OutputJson(output.to_json()),
        Some(Ok(Err(failure))) => TaskResult::Failure(JsonFault {
            kind: failure.kind.unwrap_or_default(),
            message: failure.message,
            data_json: failure.data.to_json(),
        }),
        Some(Err(error)) => create_failure(error.message),
        None => create_failure("the task was cancelled".to_owned()),
    };
    _ = requests.send(FromWorker { bytes: result.get_size(), results: vec![(token, result)], drain: false });
}
