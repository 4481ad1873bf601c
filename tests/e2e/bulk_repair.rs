//! Selections, and the causes that filters and counts see.

use std::fs;

use serde_json::{Value, json};
use tassel_client::Client;
use tassel_client::api::*;

use crate::support::*;

const WAITER: &str = "{name: waiter, vars: {n: 0}, do: [{receive: go}]}";
/// Opens a `tassel.expression` incident, then a `tassel.child` incident.
const TWO_CAUSES: &str = "
name: two
vars: {by: 0}
do:
  - parallel:
      - do: [{log: '${1 / by}'}, {log: '${2 / by}'}]
      - {call: missing}
";

on_both_stores!(filters_and_counts_see_every_open_incident, other_causes_are_indexed_after_a_migration);

async fn start_all(client: &Client, workflow: &str, ids: impl IntoIterator<Item: Into<String>>) {
    concurrently(ids, async |id| client.start(workflow, &()).id(id).await.unwrap()).await;
}

async fn list_incident_types(client: &Client, id: &str) -> Vec<String> {
    let incidents = client.instance(id).get().await.unwrap().incidents;
    incidents.into_iter().map(|incident| incident.error.unwrap().r#type).collect()
}

async fn count_groups(client: &Client, filter: InstanceFilter) -> Vec<(Status, String, u64)> {
    let groups = client.count(filter).await.unwrap();
    groups.into_iter().map(|group| (group.status(), group.cause, group.count)).collect()
}

/// Selects one page, and returns the request that repairs it.
async fn select_batch(
    client: &Client,
    action: RepairAction,
    filter: InstanceFilter,
) -> RepairInstancesRequest {
    let request =
        SelectInstancesRequest { filter: Some(filter), action: action.into(), ..Default::default() };
    RepairInstancesRequest { batch: client.call(request).await.unwrap().batch, ..Default::default() }
}

#[tokio::test]
async fn the_command_changes_only_the_instances_that_it_counted() {
    let cluster = Cluster::sqlite().await;
    let client = cluster.deploy([WAITER]).await;
    start_all(&client, "waiter", ["counted", "restarted", "paused", "matches-later"]).await;
    client.instance("matches-later").pause().await.unwrap();

    // `script` gives the command a terminal, whose input is the FIFO.
    let mut command = cluster
        .tassel(["terminate", "--status", "running"])
        .prelude(r#"mkfifo input; exec script -qefc "$0 $*" /dev/null <>input"#)
        .spawn();
    wait_until("the command asks", async || command.stdout().contains("terminate 3 instances?")).await;
    start_all(&client, "waiter", (0..200).map(|index| format!("new-{index}"))).await;
    client.instance("restarted").terminate().await.unwrap();
    client.instance("restarted").delete().await.unwrap();
    start_all(&client, "waiter", ["restarted"]).await;
    client.instance("paused").pause().await.unwrap();
    client.instance("matches-later").unpause().await.unwrap();
    fs::write(command.directory().join("input"), "y\n").unwrap();

    let output = command.exits_with(0).await.stdout();
    assert!(output.contains("done: 1 instance; 2 no longer matched"), "{output}");
    assert_eq!(status(&client, "counted").await, Status::Terminated);
    let counts = count_groups(&client, InstanceFilter::default()).await;
    let expected = [(Status::Running, 202), (Status::Paused, 1), (Status::Terminated, 1)];
    assert_eq!(counts, expected.map(|(status, count)| (status, String::new(), count)));
}

#[tokio::test]
async fn a_selection_of_several_pages_is_applied_once_across_a_cluster() {
    let cluster = Cluster::postgres(2).await;
    let client = cluster.deploy([WAITER]).await;
    start_all(&client, "waiter", (0..2100).map(|index| index.to_string())).await;
    let set = cluster.tassel("set --workflow waiter n --value 7 --request-id once --yes --json".split(' '));
    for _ in 0..2 {
        assert_eq!(set.json().await, json!({"done": 2100, "passed": 0, "refused": 0}));
    }
    for id in ["0", "1000", "2099"] {
        assert_eq!(history(&client, id, "variable_set").await, [json!(7)]);
    }
}

#[tokio::test]
async fn refusals_are_reported_and_fail_the_command() {
    let cluster = Cluster::sqlite().await;
    let client = cluster.deploy([TWO_CAUSES]).await;
    start_all(&client, "two", ["queued", "open"]).await;
    client.instance("queued").pause().await.unwrap();
    client.instance("queued").skip(&()).await.unwrap();
    let mut skip = cluster.tassel("skip --workflow two --yes --json".split(' ')).spawn();
    let skip = skip.exits_with(1).await;
    assert_eq!(skip.stdout().parse::<Value>().unwrap(), json!({"done": 1, "passed": 0, "refused": 1}));
    assert!(skip.stderr().contains("queued: incident 1 will be closed by an earlier"), "{}", skip.stderr());
}

#[tokio::test]
async fn a_skip_touches_only_the_selected_incidents() {
    let cluster = Cluster::sqlite().await;
    let client = cluster.deploy([TWO_CAUSES]).await;
    start_all(&client, "two", ["a", "paused"]).await;
    client.instance("paused").pause().await.unwrap();
    let skip = cluster.tassel("skip --cause tassel.child --yes --json".split(' '));
    assert_eq!(skip.json().await["done"], 2);
    client.instance("paused").unpause().await.unwrap();
    for id in ["a", "paused"] {
        assert_eq!(list_incident_types(&client, id).await, ["tassel.expression"]);
    }

    let repair = select_batch(&client, RepairAction::Skip, InstanceFilter::default()).await;
    // An incident that opens in the selection's millisecond counts as selected.
    tokio::time::sleep(std::time::Duration::from_millis(2)).await;
    client.instance("a").skip(&()).await.unwrap();
    let response = client.call(repair).await.unwrap();
    assert_eq!((response.done, response.passed), (1, 1));
    assert_eq!(history(&client, "a", "incident_skipped").await.len(), 2);
}

async fn filters_and_counts_see_every_open_incident(cluster: Cluster) {
    let client = cluster.deploy([TWO_CAUSES, WAITER]).await;
    start_all(&client, "two", ["a", "paused"]).await;
    start_all(&client, "waiter", ["paused-without-incident"]).await;
    cluster.tassel("pause --prefix paused --yes".split(' ')).succeeds().await;
    let [expression, child] = ["tassel.expression", "tassel.child"];
    for filters in ["--cause tassel.child", "--cause tassel.expression", "--status incident"] {
        let rows = cluster.tassel(format!("list --json {filters}").split(' ')).json().await;
        let causes = Vec::from_iter(rows.as_array().unwrap().iter().map(|row| &row["causes"]));
        assert_eq!(causes, [&json!([expression, child]); 2], "{filters}");
    }
    let (incident, paused) = (Status::Incident, Status::Paused);
    for (statuses, cause, expected) in [
        (vec![], "", vec![(incident, expression), (paused, expression), (paused, "")]),
        (vec![], child, vec![(incident, child), (paused, child)]),
        (
            vec![incident.into()],
            "",
            vec![(incident, child), (incident, expression), (paused, child), (paused, expression)],
        ),
    ] {
        let counts =
            count_groups(&client, InstanceFilter { statuses, cause: cause.into(), ..Default::default() });
        assert_eq!(
            counts.await,
            Vec::from_iter(expected.into_iter().map(|(status, cause)| (status, cause.into(), 1)))
        );
    }
    client.instance("a").terminate().await.unwrap();
    let by_child = InstanceFilter { cause: child.into(), ..Default::default() };
    assert_eq!(count_groups(&client, by_child).await, [(paused, child.into(), 1)]);
}

async fn other_causes_are_indexed_after_a_migration(mut cluster: Cluster) {
    let client = cluster.deploy([TWO_CAUSES]).await;
    start_all(&client, "two", ["a", "paused"]).await;
    client.instance("paused").pause().await.unwrap();
    let list = cluster.tassel("list --cause tassel.child --json".split(' '));
    let expected = list.json().await;
    cluster.nodes[0].stop().await;
    // This is how the migration to format 4 leaves the rows.
    cluster.sql.run("update tassel.instances set other_causes = '', active = true").await;
    cluster.nodes[0].restart().await;
    wait_until("both instances are listed as before", async || list.json().await == expected).await;
}

#[tokio::test]
async fn over_http_a_client_may_only_cancel_and_a_malformed_request_is_refused() {
    let mut cluster = Cluster::empty(Store::sqlite()).await;
    let url = format!("http://{}/v1", cluster.add_with(cluster.serve().with_tokens()).await.address);
    let post = |role: &str, path: &str, body: Value| {
        Curl::post(format!("{url}/{path}"), body.to_string()).token(&token(role))
    };
    post("admin", "Workflow/Deploy", json!({"definition": WAITER})).json().await;
    post("client", "Instance/Start", json!({"workflow": "waiter"})).json().await;
    let repair = async |role: &str, action: &str| {
        let select =
            post("viewer", "Instance/SelectInstances", json!({"action": format!("REPAIR_ACTION_{action}")}));
        post(role, "Instance/RepairInstances", json!({"batch": select.json().await["batch"]}))
    };
    repair("client", "TERMINATE").await.refused(403, "PERMISSION_DENIED", "admin").await;
    repair("admin", "SET_VARIABLE").await.refused(400, "INVALID_ARGUMENT", "variable name").await;
    repair("admin", "DELETE").await.refused(400, "INVALID_ARGUMENT", "`batch`").await;
    post("admin", "Instance/SelectInstances", json!({})).refused(400, "INVALID_ARGUMENT", "`action`").await;
    let response = repair("client", "CANCEL").await.json().await;
    assert_eq!(response, json!({"done": 1, "passed": 0, "refusals": [], "remaining_batch": ""}));
}
