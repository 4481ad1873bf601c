//! Workers of both kinds. One that dies loses its tasks and results, and another takes its place.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{BoxFuture, join_all};
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use tassel_proto::v1::task_result::{Failure, Outcome};
use tassel_proto::v1::worker_service_client::WorkerServiceClient;
use tassel_proto::v1::*;
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::Status;

use super::charges::is_charge_failing;
use super::{Bank, Channel, Delivery};

const TASK_NAMES: [&str; 3] = ["screen", "charge", "refund"];
const SLOTS: u32 = 4;
const HEARTBEAT_PERIOD: Duration = Duration::from_secs(1);

/// What a streaming worker keeps from one stream to the next.
#[derive(Default)]
struct Held {
    work: FuturesUnordered<BoxFuture<'static, TaskResult>>,
    running: BTreeSet<String>,
    unsettled: BTreeMap<String, TaskResult>,
}

impl Bank {
    /// They work until the set is dropped.
    pub(super) fn hire_workers(self: &Arc<Self>) -> JoinSet<()> {
        [true, true, false, false].into_iter().map(|streams| self.clone().employ(streams)).collect()
    }

    async fn employ(self: Arc<Self>, streams: bool) {
        let work = || if streams { self.stream_tasks().boxed() } else { self.poll_tasks().boxed() };
        while self.load.workers_die && self.is_open() {
            _ = timeout(self.rng.millis(200..8000), work()).await;
            self.rng.wait(0..1000).await;
        }
        work().await;
    }

    fn worker_client(&self) -> WorkerServiceClient<Channel> {
        WorkerServiceClient::new(self.site.connect())
            .max_decoding_message_size(tassel_proto::MAX_MESSAGE_BYTES)
    }

    /// Records the delivery at once, and has its result after a while.
    fn perform(&self, task: Task) -> BoxFuture<'static, TaskResult> {
        let Task { token, name, input_json, idempotency_key: key, attempt, instance_id: transfer, .. } = task;
        let input: serde_json::Value = serde_json::from_str(&input_json).unwrap();
        let deliveries = &mut self.record().deliveries;
        let number = deliveries.len();
        let failure = |kind: &str| {
            Outcome::Failure(Failure {
                r#type: kind.to_owned(),
                message: number.to_string(),
                ..Default::default()
            })
        };
        let is_failing = if name == "charge" {
            is_charge_failing(&key, attempt)
        } else {
            attempt < 3 && self.rng.percent(15)
        };
        let outcome = match input["fraud"] == true {
            true => failure("fraud"),
            false if is_failing => failure(""),
            false => Outcome::OutputJson(number.to_string()),
        };
        let longest = self.rng.pick(&[20, 20, 300, 300, 2500]);
        let time = if number == 0 { self.load.long_task } else { self.rng.millis(0..longest) };
        let (check, ends_at) = (input["check"].as_u64(), Instant::now() + time);
        let charge_number = input["charge"].as_u64().map(|number| number as usize);
        deliveries.push(Delivery { transfer, task: name, check, charge_number, key, attempt, ends_at });
        sleep_until(deliveries[number].ends_at).map(|()| TaskResult { token, outcome: Some(outcome) }).boxed()
    }

    async fn stream_tasks(&self) {
        let mut held = Held::default();
        loop {
            _ = self.stream(&mut held).await;
            self.rng.wait(20..200).await;
        }
    }

    async fn stream(&self, held: &mut Held) -> Result<(), Status> {
        let (requests, outgoing) = mpsc::unbounded_channel();
        let running = held.running.iter().cloned().collect();
        let hello = work_request::Hello {
            tasks: TASK_NAMES.map(String::from).into(),
            slots: SLOTS,
            running,
            ..Default::default()
        };
        let results = held.unsettled.values().cloned().collect();
        _ = requests.send(WorkRequest { hello: Some(hello), results, drain: false });
        let mut responses =
            self.worker_client().work(UnboundedReceiverStream::new(outgoing)).await?.into_inner();
        loop {
            tokio::select! {
                biased;
                Some(result) = held.work.next() => {
                    held.running.remove(&result.token);
                    held.unsettled.insert(result.token.clone(), result.clone());
                    _ = requests.send(WorkRequest { results: vec![result], ..Default::default() });
                }
                response = responses.message() => {
                    let Some(response) = response? else { return Ok(()) };
                    held.unsettled.retain(|token, _| !response.settled.contains(token));
                    for task in response.tasks {
                        held.running.insert(task.token.clone());
                        held.work.push(self.perform(task));
                    }
                }
            }
        }
    }

    async fn poll_tasks(&self) {
        let request =
            PollTasksRequest { tasks: TASK_NAMES.map(String::from).into(), slots: 2, name: String::new() };
        loop {
            let poll = || async { self.worker_client().poll_tasks(request.clone()).await };
            let tasks = self.retry_call(poll).await.unwrap().tasks;
            join_all(tasks.into_iter().map(|task| self.perform_and_report(task))).await;
        }
    }

    async fn perform_and_report(&self, task: Task) {
        let heartbeat = HeartbeatRequest { tokens: vec![task.token.clone()] };
        let finish = async {
            let request = ReportResultsRequest { results: vec![self.perform(task).await] };
            self.retry_call(|| async { self.worker_client().report_results(request.clone()).await })
                .await
                .unwrap();
        };
        let keep_lease = async {
            loop {
                sleep(HEARTBEAT_PERIOD).await;
                let beat = || async { self.worker_client().heartbeat(heartbeat.clone()).await };
                _ = timeout(HEARTBEAT_PERIOD, self.retry_call(beat)).await;
            }
        };
        tokio::select! {
            biased;
            () = finish => {}
            () = keep_lease => {}
        }
    }
}
