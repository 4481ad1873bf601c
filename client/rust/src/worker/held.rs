//! The tasks that a worker holds, from their arrival until their results are settled. They outlive a stream.

use std::collections::VecDeque;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use tonic::Status;

use super::Failure;
use super::input_cache::InputCache;
use super::task::{self, Context, Handler};
use crate::api::task_result::Outcome;
use crate::api::{Task, TaskResult, WorkResponse};

/// A batch of results ends once it passes this.
const BATCH_BYTES: usize = 1 << 20;

enum State {
    Running(CancellationToken),
    Ended(Outcome),
}

pub(super) struct Held {
    handlers: FxHashMap<String, Handler>,
    by_token: FxHashMap<String, State>,
    running: JoinSet<(String, Outcome)>,
    /// The results that the current stream has not carried yet.
    unsent: VecDeque<TaskResult>,
    inputs: InputCache,
}

impl Held {
    pub fn new(handlers: FxHashMap<String, Handler>) -> Self {
        let (by_token, running, unsent, inputs) = Default::default();
        Self { handlers, by_token, running, unsent, inputs }
    }

    pub fn is_empty(&self) -> bool {
        self.by_token.is_empty()
    }

    /// Prepares for a new stream: queues every unsettled result, and returns the tokens that still run.
    pub fn restart(&mut self) -> Vec<String> {
        self.collect_ended();
        self.unsent.clear();
        self.inputs = InputCache::default();
        let mut running = Vec::new();
        for (token, state) in &self.by_token {
            match state {
                State::Running(_) => running.push(token.clone()),
                State::Ended(outcome) => self.unsent.push_back(result(token.clone(), outcome)),
            }
        }
        running
    }

    pub fn take(&mut self, response: WorkResponse) -> Result<(), Status> {
        for mut task in response.tasks {
            let input_json = self.inputs.take_input(&mut task)?;
            self.begin(task, input_json);
        }
        self.inputs.evict_inputs(&response.evicted_inputs);
        for token in response.cancelled {
            if let Some(State::Running(cancellation)) = self.by_token.get(&token) {
                cancellation.cancel();
            }
        }
        for token in response.settled {
            if let Entry::Occupied(entry) = self.by_token.entry(token)
                && matches!(entry.get(), State::Ended(_))
            {
                entry.remove();
            }
        }
        Ok(())
    }

    fn begin(&mut self, task: Task, input_json: Arc<String>) {
        let Task { token, name, idempotency_key, attempt, instance_id, traceparent, .. } = task;
        match self.by_token.get(&token) {
            Some(State::Running(_)) => return,
            Some(State::Ended(outcome)) => return self.unsent.push_back(result(token, outcome)),
            None => {}
        }
        let Some(handler) = self.handlers.get(&name) else {
            let failure = Failure::new(format!("this worker does not serve `{name}`"));
            return self.end(token, task::outcome(Err(failure)));
        };
        let cancellation = CancellationToken::new();
        self.by_token.insert(token.clone(), State::Running(cancellation.clone()));
        let traceparent = Some(traceparent).filter(|traceparent| !traceparent.is_empty());
        let context = Context { name, idempotency_key, attempt, instance_id, traceparent, cancellation };
        let attempt = handler(context, input_json);
        self.running.spawn(async move { (token, attempt.await) });
    }

    /// Waits until a task ends, then collects all that have. Safe to cancel.
    pub async fn wait_for_results(&mut self) {
        match self.running.join_next().await {
            Some(Ok((token, outcome))) => self.end(token, outcome),
            // Handlers catch their panics, so the runtime is shutting down.
            Some(Err(_)) => {}
            None => std::future::pending().await,
        }
        self.collect_ended();
    }

    fn collect_ended(&mut self) {
        while let Some(Ok((token, outcome))) = self.running.try_join_next() {
            self.end(token, outcome);
        }
    }

    fn end(&mut self, token: String, outcome: Outcome) {
        self.unsent.push_back(result(token.clone(), &outcome));
        self.by_token.insert(token, State::Ended(outcome));
    }

    pub fn next_batch(&mut self) -> Option<Vec<TaskResult>> {
        let mut bytes = 0;
        let fitting = self.unsent.iter().take_while(|result| {
            let has_room = bytes < BATCH_BYTES;
            bytes += result.token.len() + result.outcome.as_ref().map_or(0, task::size);
            has_room
        });
        let count = fitting.count();
        (count > 0).then(|| self.unsent.drain(..count).collect())
    }
}

fn result(token: String, outcome: &Outcome) -> TaskResult {
    TaskResult { token, outcome: Some(outcome.clone()) }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

    use super::*;

    struct PanicOnDrop;

    impl Drop for PanicOnDrop {
        fn drop(&mut self) {
            panic!("dropped");
        }
    }

    /// Serves one task, whose input says what it does. Also returns how often it ran.
    fn worker() -> (Held, Arc<AtomicU32>) {
        let runs = Arc::new(AtomicU32::new(0));
        let counter = runs.clone();
        let handler = task::handler(move |context: Context, order: String| {
            counter.fetch_add(1, Relaxed);
            async move {
                match order.as_str() {
                    "panic" => panic!("boom"),
                    "panic twice" => std::panic::panic_any(PanicOnDrop),
                    "decline" => return Err(Failure::typed("declined", "no funds").with_data(&[1])),
                    "wait" => context.cancelled().await,
                    _ => {}
                }
                Ok(order.parse().map_or(order, |bytes| "x".repeat(bytes)))
            }
        });
        (Held::new([("t".to_owned(), handler)].into_iter().collect()), runs)
    }

    fn offer(held: &mut Held, token: &str, input_json: &str) {
        let task =
            Task { token: token.into(), name: "t".into(), input_json: input_json.into(), ..Task::default() };
        held.take(WorkResponse { tasks: vec![task], ..WorkResponse::default() }).unwrap();
    }

    async fn failure_of(input_json: &str) -> crate::api::task_result::Failure {
        let (mut held, _) = worker();
        offer(&mut held, "a", input_json);
        held.wait_for_results().await;
        match held.next_batch().unwrap().remove(0).outcome {
            Some(Outcome::Failure(failure)) => failure,
            other => panic!("{other:?}"),
        }
    }

    #[tokio::test]
    async fn whatever_goes_wrong_is_the_tasks_failure() {
        assert_eq!(failure_of(r#""panic""#).await.message, "the task panicked: boom");
        assert_eq!(failure_of(r#""panic twice""#).await.message, "the task panicked: no message");
        assert!(failure_of("7").await.message.starts_with("cannot read the input"));
        assert!(failure_of(r#""20000000""#).await.message.ends_with("the limit is 16 MiB"));
        let declined = failure_of(r#""decline""#).await;
        assert_eq!((&*declined.r#type, &*declined.data_json), ("declined", "[1]"));
    }

    #[tokio::test]
    async fn a_task_runs_once_and_its_result_is_kept_until_settled() {
        let (mut held, runs) = worker();
        offer(&mut held, "a", r#""wait""#);
        offer(&mut held, "a", r#""wait""#);
        assert_eq!(held.restart(), ["a"]);

        held.take(WorkResponse { cancelled: vec!["a".into()], ..WorkResponse::default() }).unwrap();
        held.wait_for_results().await;
        let sent = held.next_batch();
        assert!(sent.is_some() && held.next_batch().is_none());

        assert!(held.restart().is_empty());
        assert_eq!(held.next_batch(), sent);
        offer(&mut held, "a", r#""wait""#);
        assert_eq!(held.next_batch(), sent);

        held.take(WorkResponse { settled: vec!["a".into()], ..WorkResponse::default() }).unwrap();
        assert!(held.is_empty());
        assert_eq!(runs.load(Relaxed), 1);
    }

    #[tokio::test]
    async fn batches_are_bounded_in_bytes() {
        let (mut held, _) = worker();
        for token in ["a", "b", "c"] {
            offer(&mut held, token, r#""600000""#);
        }
        while held.unsent.len() < 3 {
            held.wait_for_results().await;
        }
        let sizes: Vec<_> = std::iter::from_fn(|| held.next_batch()).map(|batch| batch.len()).collect();
        assert_eq!(sizes, [2, 1]);
    }
}
