//! What each client command prints, and its exit status.

use serde_json::{Value, json};

use crate::support::*;

const ORDER: &str = "
name: order
vars: {divisor: 1}
do:
  - log: ordered ${input}
  - {receive: question, into: question}
  - reply: {answer: '${question + 1}'}
  - {receive: paid, key: '${instance.id}', into: payment}
  - {bookmark: ship, into: parcel}
output: ['${payment / divisor}', '${parcel}']
";

fn column<'a>(rows: &'a Value, key: &str) -> Vec<&'a Value> {
    rows.as_array().unwrap().iter().map(|row| &row[key]).collect()
}

#[tokio::test]
async fn an_order_goes_from_deploy_to_its_result() {
    let cluster = Cluster::sqlite().await;
    let (client, run) = (cluster.client().await, |line: &str| cluster.tassel(line.split(' ')));
    let deploy = run("deploy order.yaml").file("order.yaml", ORDER);
    assert_eq!(deploy.succeeds().await, "order: version 1\n");
    assert_eq!(deploy.succeeds().await, "order: version 1 (unchanged)\n");
    assert_eq!(
        deploy.args(["--json"]).json().await,
        json!({"name": "order", "version": 1, "created": false})
    );

    let start = run("start order --id o1 --input @in.json").file("in.json", "\u{feff}\"tea\"\r\n");
    assert_eq!(start.succeeds().await, "o1\n");
    assert_eq!(run("start order --id o1 --input - --json").stdin("\"tea\"").json().await["created"], false);
    let (mut result, mut follow) = (run("result o1").spawn(), run("history o1 --follow --json").spawn());

    assert_eq!(run("send o1 question --data 41 --wait").json().await, json!({"answer": 42}));
    assert_eq!(run("publish paid o1 --data -5 --ttl 1h --request-id p1").succeeds().await, "");
    wait_until_waiting(&client, "o1", "ship").await;
    let state = run("get o1 --json").json().await;
    let shown = ["id", "workflow", "status", "input", "output", "error"].map(|key| &state[key]);
    assert_eq!(json!(shown), json!(["o1", "order", "running", "tea", null, null]));
    assert_eq!(state["variables"]["payment"], -5);
    assert_eq!([&state["waiting"][0]["kind"], &state["waiting"][0]["name"]], ["bookmark", "ship"]);
    let state = run("get o1").succeeds().await;
    assert!(["running", "ship", "payment"].iter().all(|word| state.contains(word)), "{state}");

    for _ in 0..2 {
        assert_eq!(run("resume o1 ship --data 9007199254740993 --request-id r1").succeeds().await, "");
    }
    let printed: Value = serde_json::from_str(&result.exits_with(0).await.stdout()).unwrap();
    assert_eq!(printed, json!([-5, 9007199254740993_i64]));
    assert_eq!(run("start order --id o1 --input \"tea\" --wait").json().await, printed);

    let entries = run("history o1 --json").json().await;
    let kinds = ["started", "log", "message_received", "message_received", "bookmark_resumed", "completed"];
    assert_eq!(column(&entries, "kind"), kinds);
    let followed = follow.exits_with(0).await.stdout();
    assert_eq!(Value::from_iter(followed.lines().map(|line| line.parse::<Value>().unwrap())), entries);
    let table = run("history o1").succeeds().await;
    assert!(table.lines().nth(2).unwrap().ends_with("ordered tea"), "{table}");
}

#[tokio::test]
async fn an_instance_that_does_not_complete_is_exit_status_1() {
    let cluster = Cluster::sqlite().await;
    cluster.deploy([ORDER, "{name: doomed, do: [{throw: sold-out, message: none left}]}"]).await;
    let run = |line: &str| cluster.tassel(line.split(' '));
    run("start doomed --id d --wait").fails(1, &["failed", "sold-out", "none left"]).await;
    assert_eq!(
        run("get d --json").json().await["error"],
        json!({"type": "sold-out", "message": "none left", "data": null})
    );
    for (command, ending) in [("cancel", "cancelled"), ("terminate", "terminated")] {
        let id = run("start order").succeeds().await.trim().to_owned();
        assert_eq!(run(&format!("{command} {id}")).succeeds().await, "");
        run(&format!("result {id}")).fails(1, &[&id, ending]).await;
        run(&format!("{command} {id}")).fails(1, &[ending]).await;
        run(&format!("send {id} question")).fails(1, &[ending]).await;
    }
}

#[tokio::test]
async fn operators_repair_one_instance_or_all_that_match() {
    let cluster = Cluster::sqlite().await;
    let divide =
        "{name: divide, vars: {by: 0, n: 84}, do: [{receive: go}, {set: {n: '${n / by}'}}], output: '${n}'}";
    cluster.deploy([divide]).await;
    let run = |line: &str| cluster.tassel(line.split(' '));
    let listed = async |filters: &str| {
        let rows = run(&format!("list --json {filters}")).json().await;
        json!([column(&rows, "id"), column(&rows, "status")])
    };
    for id in ["a1", "a2", "b1"] {
        assert_eq!(run(&format!("send {id} go --start divide")).succeeds().await, "");
    }
    assert_eq!(
        listed("--prefix a --cause tassel.expression").await,
        json!([["a1", "a2"], ["incident", "incident"]])
    );

    assert_eq!(run("pause b1").succeeds().await, "");
    assert_eq!(listed("--status paused").await, json!([["b1"], ["paused"]]));
    assert_eq!(run("unpause b1").succeeds().await, "");
    assert_eq!(run("skip b1").succeeds().await, "");
    assert_eq!(run("result b1").succeeds().await, "84\n");

    assert_eq!(run("set a1 by --value 2").succeeds().await, "");
    assert_eq!(run("retry --workflow divide --yes --json").json().await["done"], 2);
    assert_eq!(run("result a1").succeeds().await, "42\n");
    assert_eq!(listed("--prefix a").await, json!([["a1", "a2"], ["completed", "incident"]]));

    run("delete a2").fails(1, &["a2"]).await;
    run("delete --status completed").fails(2, &["--yes"]).await;
    assert_eq!(run("delete --status completed --yes --json").json().await["done"], 2);
    let table = run("list").succeeds().await;
    let words = Vec::from_iter(table.lines().map(|line| Vec::from_iter(line.split_whitespace().take(3))));
    assert_eq!(words, [["ID", "WORKFLOW", "STATUS"], ["a2", "divide", "incident"]]);
}

#[tokio::test]
async fn cluster_shows_a_lone_node_with_every_partition() {
    let cluster = Cluster::sqlite().await;
    let (table, address) = (cluster.tassel(["cluster"]).succeeds().await, &cluster.nodes[0].address);
    assert_eq!(Vec::from_iter(table.split_whitespace()), ["ADDRESS", "PARTITIONS", address, "256"]);
}

#[tokio::test]
async fn bad_usage_is_exit_status_2() {
    let nowhere = DeadEnd::new();
    for line in [
        "launch",
        "start",
        "start w --later",
        "send a",
        "cancel",
        "list --status asleep",
        "publish q k --ttl 5",
    ] {
        tassel(line.split(' ')).env("TASSEL_ADDRESS", &nowhere.address).fails(2, &["error"]).await;
    }
}
