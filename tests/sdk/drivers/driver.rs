//! The Rust driver.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::anyhow;
use futures_util::{Stream, TryStreamExt};
use serde_json::{Value, json};
use tassel_client::api::{InstanceFilter, Status};
use tassel_client::{Client, Context, Error, Failure, Worker};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::signal::unix::{SignalKind, signal};

async fn each<T>(items: impl Stream<Item = Result<T, Error>>, field: fn(T) -> Value) -> Result<Value, Error> {
    Ok(Value::Array(items.map_ok(field).try_collect().await?))
}

fn nothing<T>(_: T) -> Value {
    Value::Null
}

async fn obey(client: &Client, order: &Value) -> Result<Value, Error> {
    let text = |field: &str| order[field].as_str().unwrap_or_default();
    let (id, name, data) = (text("id"), text("name"), &order["data"]);
    let version = order["version"].as_u64().unwrap_or(0) as u32;
    let instance = client.instance(id);
    let filter = InstanceFilter { workflow: name.to_owned(), ..InstanceFilter::default() };
    let completed = InstanceFilter { statuses: vec![Status::Completed.into()], ..filter.clone() };
    let message = match text("start") {
        "" => instance.send(name, data),
        workflow => instance.send(name, data).or_start(workflow, &()),
    };
    Ok(match text("op") {
        "deploy" => json!(client.deploy(text("data")).await?.workflow.map(|workflow| workflow.version)),
        "start" => json!(client.start(name, data).id(id).version(version).await?.instance_id),
        "run" => client.start(name, data).id(id).result().await?,
        "send" => nothing(message.request_id(text("request_id")).await?),
        "ask" => message.reply().await?,
        "resume" => nothing(instance.resume(name, data).await?),
        "publish" => nothing(client.publish(name, text("key"), data).ttl(Duration::from_secs(60)).await?),
        "result" => instance.result().await?,
        "outcome" => json!(instance.outcome().await?.error.unwrap_or_default().r#type),
        "get" => instance.get().await?.variables.into_iter().map(|one| (one.name, one.value_json)).collect(),
        "history" => each(instance.history(), |entry| json!(entry.number)).await?,
        "follow" => each(instance.follow(), |entry| json!(entry.number)).await?,
        "cancel" => nothing(instance.cancel().await?),
        "terminate" => nothing(instance.terminate().await?),
        "pause" => nothing(instance.pause().await?),
        "unpause" => nothing(instance.unpause().await?),
        "retry" => nothing(instance.retry().await?),
        "skip" => nothing(instance.skip(data).await?),
        "set" => nothing(instance.set(name, data).await?),
        "delete" => nothing(instance.delete().await?),
        "list" => each(client.list(completed), |instance| json!(instance.id)).await?,
        "count" => json!(client.count(filter).await?.iter().map(|group| group.count).sum::<u64>()),
        "workflow" => json!(client.workflow(name, 0).await?.definition),
        "workflows" => each(client.workflows(), |workflow| json!(workflow.name)).await?,
        "task_queues" => each(client.task_queues(), |queue| json!(queue.task)).await?,
        "cluster" => json!(client.cluster().await?.partitions),
        op => panic!("unknown op {op}"),
    })
}

fn describe(error: &Error) -> Value {
    let message = error.to_string();
    match error {
        Error::Refused { code, .. } => {
            json!({"error": "Refused", "code": format!("{code:?}"), "message": message})
        }
        Error::Unavailable { .. } => json!({"error": "Unavailable", "message": message}),
        Error::NotCompleted { fault, .. } => {
            let fault = fault.clone().unwrap_or_default();
            let data: Value = serde_json::from_str(&fault.data_json).unwrap_or_default();
            json!({"error": "NotCompleted", "message": message, "type": fault.r#type, "data": data})
        }
        _ => panic!("{message}"),
    }
}

async fn call() -> Result<(), Box<dyn std::error::Error>> {
    let client = Client::from_env().await;
    let mut lines = BufReader::new(tokio::io::stdin()).lines();
    while let Some(line) = lines.next_line().await? {
        let answer = match &client {
            Ok(client) => obey(client, &serde_json::from_str(&line)?).await.map_err(|error| describe(&error)),
            Err(error) => Err(describe(error)),
        };
        println!("{}", answer.map_or_else(|error| error, |answer| json!({"ok": answer})));
    }
    Ok(())
}

async fn flaky(context: Context, _: Value) -> Result<(), Failure> {
    let Context { name, idempotency_key, attempt, instance_id, .. } = context;
    let line = json!({"name": name, "idempotency_key": idempotency_key, "attempt": attempt, "instance_id": instance_id});
    println!("{line}");
    if attempt == 1 { Err("out of order".into()) } else { Ok(()) }
}

async fn hold(context: Context, file: PathBuf) -> Result<(), Failure> {
    println!(r#""began""#);
    while !file.exists() && !context.is_cancelled() {
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    println!("{}", json!(if context.is_cancelled() { "cancelled" } else { "ended" }));
    Ok(())
}

async fn wrap_error(_: Context, input: Value) -> Result<(), Failure> {
    let root = match input["is_typed"] == true {
        true => anyhow!(Failure::typed("declined", "root cause").with_data(&7).into_error()),
        false => anyhow!("root cause"),
    };
    let depth = input["depth"].as_u64().unwrap_or(0);
    Err((0..depth).fold(root, |error, index| error.context(format!("layer {index}"))).into())
}

async fn block_runtime(_: Context, seconds: u64) -> Result<(), Failure> {
    println!(r#""began""#);
    std::thread::sleep(Duration::from_secs(seconds));
    Ok(())
}

async fn work(slots: u32) -> Result<(), Box<dyn std::error::Error>> {
    let mut terminate = signal(SignalKind::terminate())?;
    let worker = Worker::new(&Client::from_env().await?)
        .name("driver")
        .slots(slots)
        .task("echo", async |_, input: Value| Ok(input))
        .task("next", async |_, number: i64| Ok(number + 1))
        .task("text", async |_, length: usize| Ok("x".repeat(length)))
        .task("trace", async |context: Context, _: Value| Ok(context.traceparent))
        .task("decline", async |_, data: Value| {
            Err::<(), _>(Failure::typed("declined", "no funds").with_data(&data))
        })
        .task("number", async |_, text: String| Ok(text.parse::<i128>().map_err(|_| f64::NAN)))
        .task("wrap", wrap_error)
        .task("block", block_runtime)
        .task("flaky", flaky)
        .task("hold", hold);
    Ok(worker.run_until(terminate.recv()).await?)
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    match std::env::args().nth(2) {
        Some(slots) => work(slots.parse()?).await,
        None => call().await,
    }
}
