//! Bad input gets an error that names the cause, and loses nothing.

use tassel_client::Code;
use tassel_client::api::{ResumeRequest, SendRequest, StartRequest};

use crate::support::*;

on_both_stores! {
    bad_calls_are_refused_and_change_nothing,
    a_store_from_a_newer_version_is_refused_and_left_alone,
}

const WAITER: &str = "
name: waiter
input_schema: {type: integer}
do: [{bookmark: go, into: more}]
output: ${input + more}
";

/// Starts an instance that must still be there in the end.
async fn leave_a_witness(cluster: &Cluster) {
    cluster.deploy([WAITER]).await.start("waiter", &40).id("witness").await.unwrap();
}

async fn the_witness_is_unharmed(cluster: &Cluster) {
    let client = cluster.client().await;
    client.instance("witness").resume("go", &2).await.unwrap();
    assert_eq!(output(&client, "witness").await, 42);
    assert_eq!(cluster.sql.rows("select id from tassel.instances").await, ["witness"]);
    assert_eq!(client.workflow("waiter", 0).await.unwrap().definition, WAITER);
}

#[tokio::test]
async fn an_invalid_definition_is_refused_with_its_place() {
    let cluster = Cluster::sqlite().await;
    leave_a_witness(&cluster).await;
    for command in ["check", "run", "deploy"] {
        let with = |text| cluster.tassel([command, "w.yaml"]).file("w.yaml", text);
        with("name: waiter\ndo:\n  - task: t\n    inptu: 1\n")
            .fails(1, &["w.yaml:4:5", "inptu", "`input`"])
            .await;
        with("name: waiter\ndo:\n  - log: ${nobody}\n").fails(1, &["w.yaml:3:", "nobody"]).await;
        with("name: waiter\ndo: [{log: a}\n").fails(1, &["w.yaml:"]).await;
        cluster.tassel([command, "missing.yaml"]).fails(1, &["missing.yaml"]).await;
    }
    the_witness_is_unharmed(&cluster).await;
}

async fn bad_calls_are_refused_and_change_nothing(cluster: Cluster) {
    leave_a_witness(&cluster).await;
    let client = cluster.deploy(["{name: other, do: [{log: hi}]}"]).await;
    let run = |line: &str| cluster.tassel(line.split(' '));
    run("start waiter --input {\"a\":").fails(2, &["--input", "JSON"]).await;
    run("resume witness go --data yes").fails(2, &["--data", "quotes"]).await;
    run("start waiter --input \"forty\"").fails(1, &["integer"]).await;
    run("start wiater").fails(1, &["workflow", "wiater"]).await;
    run("send nobody q --start wiater").fails(1, &["workflow", "wiater"]).await;
    run("start waiter --version 2").fails(1, &["waiter", "2"]).await;
    run("start waiter --id witness --input 41").fails(1, &["witness", "taken", "input"]).await;
    run("start other --id witness --input 40").fails(1, &["witness", "taken", "waiter"]).await;
    run("resume witness og").fails(1, &["bookmark", "og"]).await;
    for line in [
        "get nobody",
        "result nobody",
        "history nobody",
        "send nobody q",
        "resume nobody go",
        "cancel nobody",
    ] {
        run(line).fails(1, &["instance", "nobody"]).await;
    }

    // The command checks JSON before it sends any, so these go straight to the node.
    for json in ["{\"a\":", "1 2", "99999999999999999999", "\"\\ud800\""] {
        let (instance_id, data_json) = ("witness".to_owned(), json.to_owned());
        let start = StartRequest { workflow: "other".into(), input_json: json.into(), ..Default::default() };
        assert_eq!(refusal(client.call(start)).await, Code::InvalidArgument, "{json}");
        let resume = ResumeRequest { instance_id, bookmark: "go".into(), data_json, ..Default::default() };
        assert_eq!(refusal(client.call(resume)).await, Code::InvalidArgument, "{json}");
    }
    let unnamed_queue = SendRequest { instance_id: "witness".into(), ..Default::default() };
    assert_eq!(refusal(client.call(unnamed_queue)).await, Code::InvalidArgument);
    assert_eq!(refusal(client.start("wiater", &1)).await, Code::NotFound);
    assert_eq!(refusal(client.start("waiter", &1).id("witness")).await, Code::AlreadyExists);
    the_witness_is_unharmed(&cluster).await;
}

#[tokio::test]
async fn an_unreachable_node_is_named() {
    let nowhere = DeadEnd::new();
    tassel(["list", "--address", &nowhere.address]).fails(1, &["cannot reach", &nowhere.address]).await;

    let cluster = Cluster::sqlite().await;
    let either = format!("{},{}", nowhere.address, cluster.nodes[0].address);
    assert_eq!(tassel(["list", "--json", "--address", &either]).succeeds().await, "[]\n");
}

#[tokio::test]
async fn a_second_process_is_kept_out_of_a_data_directory_and_an_address() {
    let cluster = Cluster::sqlite().await;
    leave_a_witness(&cluster).await;
    let Store::Sqlite(directory) = &cluster.store else { unreachable!() };
    let (directory, address) = (directory.path().to_str().unwrap(), &cluster.nodes[0].address);
    cluster.serve().args(["--listen", &free_address()]).fails(1, &[directory, "in use"]).await;
    tassel(["run", "w.yaml", "--data", directory])
        .file("w.yaml", WAITER)
        .fails(1, &[directory, "in use"])
        .await;
    tassel(["serve", "--listen", address]).fails(1, &["cannot listen", address]).await;
    the_witness_is_unharmed(&cluster).await;
}

async fn a_store_from_a_newer_version_is_refused_and_left_alone(mut cluster: Cluster) {
    leave_a_witness(&cluster).await;
    cluster.nodes[0].stop().await;
    let format = cluster.sql.number("select value from tassel.meta where name = 'format'").await;
    let set_format = |to: i64| format!("update tassel.meta set value = '{to}' where name = 'format'");
    cluster.sql.run(&set_format(format + 1)).await;
    cluster.serve().args(["--listen", &free_address()]).fails(1, &["newer version"]).await;
    cluster.sql.run(&set_format(format)).await;
    cluster.nodes[0].restart().await;
    the_witness_is_unharmed(&cluster).await;
}
