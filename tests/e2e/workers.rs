//! Workers that use the unary calls, cache their inputs, or run any program through `tassel worker`.

use futures_util::TryStreamExt;
use rustix::process::Signal;
use serde_json::json;
use tassel_client::Client;
use tassel_client::api::task_result::{Failure, Outcome};
use tassel_client::api::*;

use crate::support::*;

const JOB: &str = "
name: job
do:
  - task: work
    input: ${input}
    into: result
    retry: {attempts: 3, delay: 1ms}
    catch: [{error: declined, do: [{return: '${error}'}]}]
output: ${result}
";

async fn poll(client: &Client, slots: u32) -> Vec<Task> {
    let request = PollTasksRequest { tasks: vec!["work".into()], slots, name: "poller".into() };
    let tasks =
        async || Some(client.call(request.clone()).await.unwrap().tasks).filter(|tasks| !tasks.is_empty());
    wait_for_value("a task", tasks).await
}

async fn report(client: &Client, task: &Task, outcome: Outcome) {
    let results = vec![TaskResult { token: task.token.clone(), outcome: Some(outcome) }];
    client.call(ReportResultsRequest { results }).await.unwrap();
}

/// Whether the task is still wanted.
async fn heartbeat(client: &Client, task: &Task) -> bool {
    client.call(HeartbeatRequest { tokens: vec![task.token.clone()] }).await.unwrap().cancelled.is_empty()
}

#[tokio::test]
async fn unary_calls_serve_a_task_through_nodes_that_do_not_own_it() {
    let cluster = Cluster::postgres(3).await;
    let client = cluster.deploy([JOB]).await;
    let (polled, told) = (cluster.nodes[1].client().await, cluster.nodes[2].client().await);
    let owners = cluster.owners().await;
    let id = owners.id_on(0, "job");
    client.start("job", &json!({"n": 1})).id(&id).await.unwrap();

    let first = poll(&polled, 1).await.remove(0);
    assert_eq!(
        (&*first.name, &*first.input_json, first.attempt, &first.instance_id),
        ("work", r#"{"n":1}"#, 1, &id)
    );
    assert!(heartbeat(&told, &first).await);
    report(&told, &first, Outcome::Failure(Failure { message: "down".into(), ..Default::default() })).await;
    let second = poll(&polled, 1).await.remove(0);
    assert_eq!((second.attempt, &second.idempotency_key), (2, &first.idempotency_key));
    report(&told, &second, Outcome::OutputJson("{not json".into())).await;
    let third = poll(&polled, 1).await.remove(0);
    for (task, result) in [(&first, "1"), (&third, "3"), (&third, "4")] {
        report(&told, task, Outcome::OutputJson(result.into())).await;
    }
    assert_eq!(output(&client, &id).await, 3);

    let id = owners.id_on(0, "cancelled");
    client.start("job", &()).id(&id).await.unwrap();
    let task = poll(&polled, 1).await.remove(0);
    assert_ne!(task.idempotency_key, first.idempotency_key);
    client.instance(&id).cancel().await.unwrap();
    assert!(!heartbeat(&told, &task).await);
}

#[tokio::test]
async fn a_task_whose_worker_falls_silent_goes_to_another() {
    let cluster = Cluster::sqlite().await;
    let client = cluster.deploy([JOB]).await;
    client.start("job", &()).id("a").await.unwrap();
    let (abandoned, again) = (poll(&client, 1).await.remove(0), poll(&client, 1).await.remove(0));
    assert_eq!((again.attempt, &again.idempotency_key), (1, &abandoned.idempotency_key));
    report(&client, &again, Outcome::OutputJson("1".into())).await;
    report(&client, &abandoned, Outcome::OutputJson("2".into())).await;
    assert_eq!(history(&client, "a", "task_completed").await, [1]);
}

#[tokio::test]
async fn a_poll_gets_no_more_than_its_slots_and_the_oldest_first() {
    let cluster = Cluster::sqlite().await;
    let client = cluster.deploy([JOB]).await;
    for n in 0..5 {
        client.start("job", &n).await.unwrap();
    }
    let queues: Vec<_> = client.task_queues().try_collect().await.unwrap();
    assert_eq!(Vec::from_iter(queues.iter().map(|it| (&*it.task, it.waiting, it.running))), [("work", 5, 0)]);
    assert_eq!(Vec::from_iter(poll(&client, 2).await.into_iter().map(|task| task.input_json)), ["0", "1"]);
}

#[tokio::test]
async fn any_program_serves_a_task() {
    let cluster = Cluster::sqlite().await;
    let client = cluster.deploy([JOB]).await;
    let script = r#"
        input=$(cat)
        case "$TASSEL_INSTANCE_ID $TASSEL_ATTEMPT" in
            'flaky 1') echo 'try again' >&2; exit 3 ;;
            'declined 1') echo '{"type": "declined", "message": "no", "data": 7}'; exit 1 ;;
            *) echo "[$input, $TASSEL_ATTEMPT]" ;;
        esac"#;
    let mut worker = cluster.tassel(["worker", "work", "--slots", "2", "--", "sh", "-c", script]).spawn();
    for (id, expected) in [
        ("plain", json!(["é", 1])),
        ("flaky", json!(["é", 2])),
        ("declined", json!({"type": "declined", "message": "no", "data": 7})),
    ] {
        client.start("job", &"é").id(id).await.unwrap();
        assert_eq!(output(&client, id).await, expected);
    }
    assert!(
        history(&client, "flaky", "task_failed").await[0]["message"].as_str().unwrap().contains("try again")
    );
    worker.signal(Signal::TERM);
    assert_eq!(worker.exits_with(0).await.stdout(), "");
}

/// The worker is on the second node, so one instance's tasks are borrowed.
#[tokio::test]
async fn a_worker_that_caches_inputs_gets_each_one_whole() {
    let cluster = Cluster::postgres(2).await;
    let definition = r#"
name: chat
vars: {messages: []}
do:
  - for: round
    in: range(30)
    do:
      - {task: answer, input: {messages: "${messages}", model: é}, into: message}
      - set: {messages: "${messages + [message]}"}
output: ${size(messages)}
"#;
    let (client, owners) = (cluster.deploy([definition]).await, cluster.owners().await);
    let create_message = |index: usize| json!({"text": format!("{index}\n€").repeat(200)});
    let answer = move |_, input: serde_json::Value| async move {
        let count = input["messages"].as_array().unwrap().len();
        assert_eq!(input, json!({"messages": Vec::from_iter((0..count).map(create_message)), "model": "é"}));
        Ok(create_message(count))
    };
    tokio::spawn(tassel_client::Worker::new(&cluster.nodes[1].client().await).task("answer", answer).run());
    for id in [owners.id_on(0, "chat"), owners.id_on(1, "chat")] {
        client.start("chat", &()).id(&id).await.unwrap();
        assert_eq!(output(&client, &id).await, 30);
        assert!(history(&client, &id, "task_failed").await.is_empty());
    }
}
