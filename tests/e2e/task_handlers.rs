//! Tasks that an embedding program serves inside the node.

use serde_json::json;
use tassel_node::engine::{TaskFailure, Value};
use tassel_node::{TaskContext, TaskHandler};
use tokio::sync::mpsc;

use crate::support::*;

/// Reports each attempt. It panics in the first, fails the second, and returns its input in the third.
struct FlakyEcho(mpsc::UnboundedSender<TaskContext>);

impl TaskHandler for FlakyEcho {
    async fn run_task(&self, context: TaskContext, input: Value) -> Result<Value, TaskFailure> {
        self.0.send(context.clone()).unwrap();
        match context.attempt {
            1 => panic!("the first attempt panics"),
            2 => Err(TaskFailure {
                kind: None,
                message: "the second attempt fails".to_owned(),
                data: Value::Null,
            }),
            _ => Ok(input),
        }
    }
}

/// Never returns. Its channel closes when the attempt's future is dropped.
struct Pending(std::sync::Mutex<Option<mpsc::UnboundedSender<()>>>);

impl TaskHandler for Pending {
    async fn run_task(&self, _: TaskContext, _: Value) -> Result<Value, TaskFailure> {
        let sender = self.0.lock().unwrap().take().unwrap();
        sender.send(()).unwrap();
        std::future::pending().await
    }
}

#[tokio::test]
async fn a_handler_is_retried_after_a_panic_and_a_failure_with_one_idempotency_key() {
    let (store, (sender, mut attempts)) = (Store::sqlite(), mpsc::unbounded_channel());
    let node = Embedded::start(&store, |node| node.task_handler("echo", 2, FlakyEcho(sender))).await;
    let client = node
        .deploy("{name: w, do: {task: echo, input: '${input}', retry: {delay: 1ms}, into: echoed}, output: '${echoed}'}")
        .await;
    let input = json!({"lines": [1, "two"]});
    let id = client.start("w", &input).await.unwrap().instance_id;
    assert_eq!(output(&client, &id).await, input);
    let attempts = Vec::from_iter(std::iter::from_fn(|| attempts.try_recv().ok()));
    assert_eq!(Vec::from_iter(attempts.iter().map(|context| context.attempt)), [1, 2, 3]);
    for context in &attempts {
        assert_eq!((&context.instance_id, &context.idempotency_key), (&id, &attempts[0].idempotency_key));
    }
}

#[tokio::test]
async fn terminating_an_instance_drops_its_running_handler() {
    let (store, (sender, mut events)) = (Store::sqlite(), mpsc::unbounded_channel());
    let node = Embedded::start(&store, |node| node.task_handler("t", 1, Pending(Some(sender).into()))).await;
    let client = node.deploy("{name: w, do: {task: t}}").await;
    let id = client.start("w", &()).await.unwrap().instance_id;
    assert_eq!(events.recv().await, Some(()));
    client.instance(&id).terminate().await.unwrap();
    wait_until("the handler is dropped", async || events.is_closed()).await;
}
