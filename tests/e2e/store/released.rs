//! The stores that each released version wrote open whole, and their instances run to their ends.
//!
//! `tests/stores/record` made them, from the workflows beside it.

use std::sync::atomic::{AtomicI64, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use tassel_client::api::Status;
use tassel_client::{Client, Code, Worker};
use tassel_node::engine::Time;
use tassel_node::testing::Clock;

use crate::support::*;

/// Their outbox rows and work batch are processed as soon as the store opens.
const IN_PROGRESS: [&str; 2] = ["sender", "receiver"];
const HOUR_MILLIS: i64 = 3_600_000;

/// Starts at the time of the recording, since request ids and published messages last for a day.
struct ManualClock(AtomicI64);

impl Clock for ManualClock {
    fn now(&self) -> Time {
        Time(self.0.load(SeqCst))
    }
}

#[tokio::test]
async fn format_3_on_sqlite() {
    let directory = tempfile::tempdir().unwrap();
    std::fs::copy(repository("tests/stores/format-3/sqlite.db"), directory.path().join("tassel.db")).unwrap();
    check_store(Store::Sqlite(directory), "format-3/sqlite.jsonl").await;
}

#[tokio::test]
async fn format_3_on_postgres() {
    let store = Store::postgres().await;
    store.session().await.run(&read_recording("format-3/postgres.sql")).await;
    check_store(store, "format-3/postgres.jsonl").await;
}

fn read_recording(name: &str) -> String {
    std::fs::read_to_string(repository("tests/stores").join(name)).unwrap()
}

async fn check_store(store: Store, responses_file: &str) {
    let recorded_at = store.session().await.number("select max(updated_at) from tassel.instances").await;
    let clock = Arc::new(ManualClock(recorded_at.into()));
    let node_clock = clock.clone();
    let node = Embedded::start(&store, |builder| builder.clock(node_clock)).await;
    for line in read_recording(responses_file).lines() {
        compare_instance(&node.address, serde_json::from_str(line).unwrap()).await;
    }
    let client = connect(&node.address).await;
    // A worker may hold its task, so the default `cancel_timeout` waits for the result, and undoes it.
    client.instance("saga-running").cancel().await.unwrap();
    let released_holds = start_worker(&client);
    repeat_requests(&client).await;
    run_to_ends(&client, &clock).await;

    let large_text = "größe-".repeat(600);
    let mut expected_holds = ["first", &large_text, "third", "fourth", "fifth", "sixth"].map(str::to_owned);
    expected_holds.sort();
    released_holds.lock().unwrap().sort();
    assert_eq!(*released_holds.lock().unwrap(), expected_holds);
    assert_eq!(store.session().await.rows("select entry from ledger").await, ["batch"]);
}

async fn compare_instance(address: &str, recorded: Value) {
    let id = recorded["state"]["instance"]["id"].as_str().unwrap();
    let call = |method: &str, request: Value| {
        Curl::post(format!("http://{address}/v1/Instance/{method}"), request.to_string()).json()
    };
    let mut history = call("GetHistory", json!({"instance_id": id, "page_size": 1000})).await;
    if IN_PROGRESS.contains(&id) {
        history["entries"]
            .as_array_mut()
            .unwrap()
            .truncate(recorded["history"]["entries"].as_array().unwrap().len());
    } else {
        assert_contains(&call("GetInstance", json!({"instance_id": id})).await, &recorded["state"], id);
    }
    assert_contains(&history["entries"], &recorded["history"]["entries"], id);
}

/// A later version may add fields, and nothing else.
fn assert_contains(actual: &Value, expected: &Value, path: &str) {
    match (actual, expected) {
        (Value::Object(_), Value::Object(fields)) => {
            fields
                .iter()
                .for_each(|(name, field)| assert_contains(&actual[name], field, &format!("{path}.{name}")));
        }
        (Value::Array(items), Value::Array(expected_items)) if items.len() == expected_items.len() => {
            for (index, (item, expected)) in items.iter().zip(expected_items).enumerate() {
                assert_contains(item, expected, &format!("{path}[{index}]"));
            }
        }
        _ => assert_eq!(actual, expected, "{path}"),
    }
}

/// Every task returns its input. Returns the inputs of `release`.
fn start_worker(client: &Client) -> Arc<Mutex<Vec<String>>> {
    let released_holds = Arc::<Mutex<Vec<String>>>::default();
    let holds = released_holds.clone();
    let worker = Worker::new(client).task("release", move |_, hold: String| {
        holds.lock().unwrap().push(hold);
        async { Ok(()) }
    });
    let add_echo = |worker: Worker, name| worker.task(name, async |_, input: Value| Ok(input));
    tokio::spawn(["echo", "flaky", "reserve"].into_iter().fold(worker, add_echo).run());
    released_holds
}

async fn repeat_requests(client: &Client) {
    let add = |amount: i64, request_id: &str| {
        client.instance("counter").send("add", &amount).request_id(request_id)
    };
    assert_eq!(add(1, "replied").reply::<i64>().await.unwrap(), 1);
    add(2, "sent").await.unwrap();
    assert_eq!(add(10, "waiting").reply::<i64>().await.unwrap(), 13);
    assert_eq!(refusal(add(3, "sent")).await, Code::AlreadyExists);
    assert_eq!(add(100, "new").reply::<i64>().await.unwrap(), 113);
    client.publish("early", "published", &"published").request_id("publish-1").await.unwrap();
    assert_eq!(
        refusal(client.publish("early", "published", &"other").request_id("publish-1")).await,
        Code::AlreadyExists
    );
}

async fn run_to_ends(client: &Client, clock: &ManualClock) {
    let instance = |id: &str| client.instance(id);
    instance("waits").send("queue", &"queue").await.unwrap();
    instance("waits").resume("mark", &"mark").await.unwrap();
    client.publish("keyed", "waits", &"keyed").await.unwrap();
    for id in ["waits-child", "sender-child", "sender-started"] {
        wait_until_waiting(client, id, "go").await;
        instance(id).send("go", &"go").await.unwrap();
    }
    instance("machine").resume("next", &()).await.unwrap();
    instance("paused").unpause().await.unwrap();
    let incidents = instance("incident").get().await.unwrap().incidents;
    instance("incident").skip(&"skipped").incident(incidents[0].id).await.unwrap();
    instance("incident").retry().await.unwrap();
    instance("saga").cancel().await.unwrap();
    for id in ["saga", "saga-running", "saga-cancelling"] {
        wait_for_status(client, id, Status::Cancelled).await;
    }
    clock.0.fetch_add(3 * HOUR_MILLIS, SeqCst);

    for (id, expected) in [
        ("waits", json!(["task", "queue", "keyed", "mark", ["child", "go"], "published", "unread"])),
        ("loops", json!([2, [0, 2, 4, 6, 8], "grouped"])),
        ("machine", json!(["second", "third", 1])),
        (
            "modifiers",
            json!([
                "retried",
                "tassel.timeout",
                "expected",
                "finally",
                "on_abort",
                "meanwhile",
                "compensated"
            ]),
        ),
        ("large", json!([7200, true, 1_124_250, "2030-01-01T00:01:30Z"])),
        ("incident", json!(["skipped", "repaired"])),
        ("counter", json!(113)),
        ("paused", json!(["paused", "kept"])),
        ("sender", json!(["called", "go"])),
        ("sender-started", json!(["started", "go"])),
        ("receiver", json!(["receiver", "sent"])),
    ] {
        assert_eq!(output(client, id).await, expected, "{id}");
    }
    for id in ["completed", "failed", "cancelled", "terminated"] {
        let is_deleted =
            async || instance(id).get().await.is_err_and(|error| error.code() == Some(Code::NotFound));
        wait_until("its retention ends", is_deleted).await;
    }
}
