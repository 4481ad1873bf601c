//! `WorkerService`.

use futures_util::StreamExt;
use futures_util::stream::BoxStream;
use prost::Message;
use tassel_proto::v1::worker_service_server::WorkerService;
use tassel_proto::v1::*;
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Request, Response, Streaming};

use super::convert::{check_name, check_optional_name, check_payload_size};
use super::{Api, Reply};
use crate::admission::{MemoryBudget, MemoryPermit};
use crate::model::{self, Error, JsonFault, Result, TaskName, TaskToken};
use crate::tasks::ReadyTask;
use crate::workers::{FromWorker, Hello, InputPatch, ToWorker};

/// The most task names that one worker serves.
const MAX_TASK_NAMES: usize = 10_000;
/// A worker may announce more slots, and is given this many tasks at most.
const MAX_SLOTS: u32 = 65_536;
/// The most tokens, and the most results, in one request.
pub const MAX_TOKENS: usize = MAX_SLOTS as usize;
/// The approximate memory that a token or task name takes beyond its text, with the calls made for it.
const ITEM_BYTES: usize = 512;

#[tonic::async_trait]
impl WorkerService for Api {
    type WorkStream = BoxStream<'static, Result<WorkResponse, tonic::Status>>;

    async fn work(&self, request: Request<Streaming<WorkRequest>>) -> Reply<Self::WorkStream> {
        let mut requests = request.into_inner();
        let mut first = requests.message().await?.unwrap_or_default();
        let wire_hello =
            first.hello.take().ok_or_else(|| Error::invalid("the first request must have a `hello`"))?;
        if wire_hello.slots == 0 {
            return Err(Error::invalid("a worker needs at least one slot").into());
        }
        check_count("hello.running", wire_hello.running.len())?;
        check_count("results", first.results.len())?;
        let hello = parse_hello(wire_hello.name, wire_hello.tasks, wire_hello.slots)?;
        // Workers reconnect after `Unavailable`, and exit after a refusal.
        let as_unavailable = |error: Error| Error::unavailable(error.message);
        let names_permit = admit_items(&self.admission.waiting, &hello.tasks).map_err(as_unavailable)?;
        let hello = Hello {
            running_permit: admit_items(&self.admission.renewing, &wire_hello.running)
                .map_err(as_unavailable)?,
            running: parse_tokens(&wire_hello.running)?,
            sends_heartbeats: wire_hello.sends_heartbeats,
            caches_inputs: wire_hello.caches_inputs,
            ..hello
        };
        let incoming = futures_util::stream::iter([Ok(first)]).chain(requests).map(|request| {
            let request = request.map_err(|status| Error::unavailable(status.message()))?;
            check_count("results", request.results.len())?;
            Ok(FromWorker {
                bytes: request.encoded_len(),
                results: parse_results(request.results)?,
                drain: request.drain,
            })
        });
        let (outgoing, responses) = mpsc::channel(2);
        let workers = self.workers.clone();
        tokio::spawn(async move {
            let ended = workers.run_session(hello, incoming, &outgoing).await;
            drop(names_permit);
            if let Err(error) = ended {
                _ = outgoing.send(Err(error)).await;
            }
        });
        Ok(Response::new(
            ReceiverStream::new(responses).map(|response| Ok(encode_response(response?))).boxed(),
        ))
    }

    async fn poll_tasks(&self, request: Request<PollTasksRequest>) -> Reply<PollTasksResponse> {
        let PollTasksRequest { tasks, slots, name } = request.into_inner();
        let hello = parse_hello(name, tasks, slots.max(1))?;
        let _permit = admit_items(&self.admission.waiting, &hello.tasks)?;
        let tasks = self.workers.poll_tasks(hello).await?;
        self.reply(PollTasksResponse {
            tasks: tasks.into_iter().map(|task| encode_task(task, None)).collect(),
        })
    }

    async fn report_results(&self, request: Request<ReportResultsRequest>) -> Reply<ReportResultsResponse> {
        let result_count = request.get_ref().results.len();
        check_count("results", result_count)?;
        let bytes = request.get_ref().encoded_len() + result_count * ITEM_BYTES;
        let _permit = self.admission.requests.reserve_unless_small(bytes)?;
        self.run_until_stopped(self.workers.submit_results(parse_results(request.into_inner().results)?))
            .await?;
        Ok(Response::new(ReportResultsResponse {}))
    }

    async fn heartbeat(&self, request: Request<HeartbeatRequest>) -> Reply<HeartbeatResponse> {
        let request = request.into_inner();
        check_count("tokens", request.tokens.len())?;
        let _permit = admit_items(&self.admission.renewing, &request.tokens)?;
        let cancelled = self.workers.renew_leases("", parse_tokens(&request.tokens)?).await;
        self.reply(HeartbeatResponse { cancelled: encode_tokens(cancelled) })
    }

    async fn heartbeat_session(
        &self,
        request: Request<HeartbeatSessionRequest>,
    ) -> Reply<HeartbeatSessionResponse> {
        self.route_heartbeat(&check_name("session id", request.into_inner().session_id)?).await?;
        Ok(Response::new(HeartbeatSessionResponse {}))
    }
}

fn check_count(field: &str, count: usize) -> Result<()> {
    if count > MAX_TOKENS {
        return Err(Error::invalid(format!("`{field}` has {count} elements; the limit is {MAX_TOKENS}")));
    }
    Ok(())
}

fn admit_items(
    budget: &MemoryBudget,
    items: &[impl std::ops::Deref<Target = str>],
) -> Result<Option<MemoryPermit>> {
    budget.reserve_unless_small(items.iter().map(|item| ITEM_BYTES + item.len()).sum())
}

fn parse_hello(worker: String, tasks: Vec<String>, slots: u32) -> Result<Hello> {
    if tasks.is_empty() || tasks.len() > MAX_TASK_NAMES {
        return Err(Error::invalid(format!(
            "a worker serves 1 to {MAX_TASK_NAMES} task names, not {}",
            tasks.len()
        )));
    }
    Ok(Hello {
        name: check_optional_name("worker name", worker)?.unwrap_or_default(),
        tasks: tasks
            .into_iter()
            .map(|task| check_name("task name", task).map(TaskName::from))
            .collect::<Result<_>>()?,
        slots: slots.min(MAX_SLOTS),
        ..Hello::default()
    })
}

fn parse_tokens(texts: &[String]) -> Result<Vec<TaskToken>> {
    texts.iter().map(|text| TaskToken::parse(text)).collect()
}

fn encode_tokens(tokens: Vec<TaskToken>) -> Vec<String> {
    tokens.iter().map(TaskToken::to_text).collect()
}

fn parse_results(results: Vec<TaskResult>) -> Result<Vec<(TaskToken, model::TaskResult)>> {
    let convert = |result: TaskResult| {
        let outcome = match result.outcome {
            Some(task_result::Outcome::Failure(task_result::Failure { r#type, message, data_json })) => {
                model::TaskResult::Failure(JsonFault { kind: r#type, message, data_json })
            }
            Some(task_result::Outcome::OutputJson(json)) => model::TaskResult::OutputJson(json),
            None => model::TaskResult::OutputJson(String::new()),
        };
        Ok((TaskToken::parse(&result.token)?, fail_if_oversized(outcome)))
    };
    results.into_iter().map(convert).collect()
}

/// To refuse the call would leave the task to be offered for ever, so its attempt fails instead.
fn fail_if_oversized(result: model::TaskResult) -> model::TaskResult {
    let field_name =
        if matches!(result, model::TaskResult::Failure(_)) { "task's failure" } else { "task's output" };
    let create_failure =
        |Error { message, .. }| model::TaskResult::Failure(JsonFault { message, ..JsonFault::default() });
    check_payload_size(field_name, result.get_size()).map_or_else(create_failure, |()| result)
}

fn encode_task(task: ReadyTask, patch: Option<InputPatch>) -> Task {
    let input_patch = patch.as_ref().map(|InputPatch { key, patch }| task::InputPatch {
        key: *key,
        prefix_bytes: patch.prefix_bytes as u32,
        suffix_bytes: patch.suffix_bytes as u32,
    });
    let token = task.token.to_text();
    Task {
        name: task.options.name.to_string(),
        input_json: patch.map_or_else(|| task.input.to_json(), |input| input.patch.replacement),
        input_patch,
        idempotency_key: TaskToken::get_idempotency_key(&token).to_owned(),
        token,
        attempt: task.token.task.attempt,
        instance_id: task.token.instance.to_string(),
        traceparent: task.trace.traceparent().to_owned(),
    }
}

fn encode_response(
    ToWorker { tasks, evicted_inputs, settled, cancelled, drained, session_id }: ToWorker,
) -> WorkResponse {
    let tasks = tasks.into_iter().map(|(task, patch)| encode_task(task, patch)).collect();
    WorkResponse {
        tasks,
        evicted_inputs,
        settled: encode_tokens(settled),
        cancelled: encode_tokens(cancelled),
        drained,
        session_id,
    }
}
