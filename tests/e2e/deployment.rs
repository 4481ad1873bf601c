//! `tassel deploy` with several files, and stored definitions that a node cannot compile.

use serde_json::json;
use tassel_client::api::Status;

use crate::support::*;

on_both_stores!(a_deployment_stores_all_files_or_none);

fn build_deploy(cluster: &Cluster, arguments: &str) -> Command {
    cluster
        .tassel(["deploy"].into_iter().chain(arguments.split(' ')))
        .file("a.yaml", "{name: a, do: {log: one}}")
        .file("a2.yaml", "{name: a, do: {log: two}}")
        .file("b.yaml", "{name: b, do: {log: one}}")
        .file("bad.yaml", "{name: bad, do: {lgo: one}}")
        .file("worse.yaml", "{name: worse")
}

async fn a_deployment_stores_all_files_or_none(cluster: Cluster) {
    let count_stored = async || cluster.sql.number("select count(*) from tassel.definitions").await;
    build_deploy(&cluster, "a.yaml bad.yaml worse.yaml").fails(1, &["bad.yaml", "worse.yaml"]).await;
    build_deploy(&cluster, "a.yaml bad.yaml --dry-run").fails(1, &["bad.yaml"]).await;
    build_deploy(&cluster, "a.yaml a2.yaml").fails(1, &["a.yaml and a2.yaml both define"]).await;
    assert_eq!(build_deploy(&cluster, "a.yaml --dry-run").succeeds().await, "a: version 1 (dry run)\n");

    // The database rejects the second row, after it has taken the first.
    let (reject, accept) = match cluster.store.is_postgres() {
        true => (
            "alter table tassel.definitions add constraint reject check (name <> 'b')",
            "alter table tassel.definitions drop constraint reject",
        ),
        false => (
            "create trigger reject before insert on tassel.definitions when new.name = 'b'
             begin select raise(abort, 'rejected'); end",
            "drop trigger reject",
        ),
    };
    cluster.sql.run(reject).await;
    let definitions =
        ["a", "b"].map(|name| json!({"definition": format!("{{name: {name}, do: {{log: x}}}}")}));
    let url = format!("http://{}/v1/Workflow/DeployAll", cluster.nodes[0].address);
    Curl::post(url, json!({"definitions": definitions}).to_string())
        .refused(503, "UNAVAILABLE", "reject")
        .await;
    cluster.sql.run(accept).await;
    assert_eq!(count_stored().await, 0);

    assert_eq!(build_deploy(&cluster, "a.yaml b.yaml").succeeds().await, "a: version 1\nb: version 1\n");
    let predicted = build_deploy(&cluster, "a2.yaml b.yaml --dry-run --json").succeeds().await;
    assert_eq!(count_stored().await, 2);
    assert_eq!(build_deploy(&cluster, "a2.yaml b.yaml --json").succeeds().await, predicted);
    assert_eq!(count_stored().await, 3);
}

#[tokio::test]
async fn a_definition_that_the_node_cannot_compile_is_reported_with_its_error() {
    let cluster = Cluster::sqlite().await;
    // As if a node with a custom activity had deployed it.
    let insert = "insert into tassel.definitions (serial, name, version, deployed_at, text)
        values (1, 'custom', 1, 0, cast('{name: custom, do: {use: teleport}}' as blob))";
    cluster.sql.run(insert).await;
    let client =
        cluster.deploy(["{name: caller, do: {call: custom}}", "{name: starter, do: {start: custom}}"]).await;
    for workflow in ["caller", "starter"] {
        client.start(workflow, &()).id(workflow).await.unwrap();
        let fault = wait_for_status(&client, workflow, Status::Incident).await.error.unwrap();
        assert!(fault.r#type == "tassel.child" && fault.message.contains("teleport"), "{fault:?}");
    }
    cluster.tassel(["start", "custom"]).fails(1, &["cannot run `custom`", "teleport"]).await;
}
