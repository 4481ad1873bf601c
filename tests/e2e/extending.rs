//! The Rust examples, on nodes that are embedded in the test.

#[path = "../../examples/rust/main.rs"]
mod example;

use std::sync::Arc;

use example::{for_each, mailbox, pair, tally};
use tassel_client::Client;
use tassel_client::api::Status;
use tassel_node::engine::activity::{Activity, Context, Flow};
use tassel_node::{BatchOutcome, Builder};

use crate::support::*;

/// Runs a workflow to its end, and returns its log.
async fn log_of(client: &Client, workflow: &str) -> Vec<serde_json::Value> {
    let id = client.start(workflow, &()).await.unwrap().instance_id;
    output(client, &id).await;
    history(client, &id, "log").await
}

async fn check_error(client: &Client, step: &str) -> String {
    client.deploy(format!("{{name: w, do: [{step}]}}")).await.unwrap_err().to_string()
}

#[test]
fn the_example_program_runs() {
    example::main().unwrap();
}

#[tokio::test]
async fn a_custom_for_each_checks_its_child_and_gives_each_round_its_item() {
    let store = Store::sqlite();
    // Without a cache, every round starts from the saved snapshot.
    let node = Embedded::start(&store, |node| for_each::register(node.cache_bytes(0))).await;
    let client = node.deploy(for_each::WORKFLOW).await;
    assert_eq!(
        log_of(&client, "greetings").await,
        ["Making coffee", "Serving coffee", "Making toast", "Serving toast"]
    );
    for (step, words) in [
        ("{use: for-each, with: {items: [], as: x}, steps: [{log: a}, {log: b}]}", "exactly one step"),
        ("{use: for-each, with: {items: 3, as: x}, steps: [{log: a}]}", "expected a list"),
        ("{use: for-each, with: {items: []}, steps: [{log: a}]}", "needs `as`"),
        ("{use: for-each, with: {items: [], as: dish}, steps: [{log: a}]}, {log: '${dish}'}", "`dish`"),
        ("{use: foreach}", "`for-each`"),
    ] {
        let error = check_error(&client, step).await;
        assert!(error.contains(words), "{error}");
    }
}

#[tokio::test]
async fn the_child_that_was_scheduled_last_runs_first() {
    let store = Store::sqlite();
    let node = Embedded::start(&store, pair::register).await;
    let client = node.deploy(pair::WORKFLOW).await;
    assert_eq!(
        log_of(&client, "two-children").await,
        ["scheduled last", "scheduled first", "both have ended"]
    );
    assert!(check_error(&client, "{use: pair, steps: [{log: a}]}").await.contains("exactly two"));
}

#[test]
fn scenarios_run_with_custom_activities() {
    let file = tassel_node::scenario::File::read(&repository("examples/rust/pair.test.yaml")).unwrap();
    assert_eq!(Vec::from_iter(file.cases().map(|case| case.run(pair::register))), [Ok(()), Ok(())]);
}

async fn with_post_office(store: &Store) -> (Embedded, Arc<mailbox::PostOffice>) {
    let office = Arc::<mailbox::PostOffice>::default();
    let registered = office.clone();
    (Embedded::start(store, |node| mailbox::register(node, registered)).await, office)
}

async fn has_listeners(office: &mailbox::PostOffice, count: usize) {
    wait_until(&format!("the service has {count} listeners"), async || office.listeners() == count).await;
}

#[tokio::test]
async fn a_mailbox_serves_alone_and_under_listen_and_is_told_again_after_a_restart() {
    let store = Store::sqlite();
    let (node, office) = with_post_office(&store).await;
    let client = node.deploy(mailbox::WORKFLOW).await;
    for id in ["reader", "quitter"] {
        client.start("pen-friend", &()).id(id).await.unwrap();
        office.post(id, "a letter");
        wait_until_waiting(&client, id, "give-up").await;
    }
    drop(node);

    let (node, office) = with_post_office(&store).await;
    let client = connect(&node.address).await;
    has_listeners(&office, 2).await;
    office.post("reader", "a postscript");
    output(&client, "reader").await;
    assert_eq!(history(&client, "reader", "log").await, ["Read a letter", "Read a postscript"]);
    client.instance("quitter").send("give-up", &()).await.unwrap();
    assert_eq!(history(&client, "quitter", "log").await, ["Read a letter"]);
    has_listeners(&office, 0).await;
}

#[tokio::test]
async fn subscriptions_follow_their_instances_from_node_to_node() {
    const READERS: usize = 40;
    let store = Store::postgres().await;
    let (first, first_office) = with_post_office(&store).await;
    let client = first.deploy(mailbox::WORKFLOW).await;
    concurrently(0..READERS, async |n| client.start("pen-friend", &()).id(n.to_string()).await.unwrap())
        .await;
    has_listeners(&first_office, READERS).await;

    let (second, second_office) = with_post_office(&store).await;
    first.node.drain().await;
    has_listeners(&first_office, 0).await;
    has_listeners(&second_office, READERS).await;

    drop((first, second));
    let (third, office) = with_post_office(&store).await;
    has_listeners(&office, READERS).await;
    let client = connect(&third.address).await;
    concurrently((0..READERS).map(|n| n.to_string()), async |id| {
        ["one", "two"].iter().for_each(|text| office.post(&id, text));
        output(&client, &id).await;
        assert_eq!(history(&client, &id, "log").await, ["Read one", "Read two"]);
    })
    .await;
}

#[tokio::test]
async fn a_service_commits_its_operations_as_one_batch_and_is_told_how_it_ended() {
    let loose = "
name: loose
do:
  - {use: add, with: {amount: 1}}
  - {use: add, with: {amount: 2}}
  - {use: add, with: {amount: 1000}}
  - {use: subtract, with: {amount: 4}}
  - {use: subtract, with: {amount: 5}}
";
    for store in [Store::sqlite(), Store::postgres().await] {
        let (sql, tally) = (store.session().await, Arc::<tally::Tally>::default());
        sql.run(tally::SCHEMA).await;
        let registered = tally.clone();
        let node = Embedded::start(&store, |node| tally::register(node, registered)).await;
        let take_batches = || std::mem::take(&mut *tally.batches.lock().unwrap());

        let client = node.deploy(tally::WORKFLOW).await;
        assert_eq!(log_of(&client, "arithmetic").await, ["The total may not fall below zero"]);
        let [committed, (changes, BatchOutcome::Rejected(reason))] = &take_batches()[..] else { panic!() };
        assert_eq!((committed, changes), (&(vec![-3, 10], BatchOutcome::Committed), &vec![1, -100]));
        assert!(reason.to_lowercase().contains("check constraint"), "{reason}");
        assert_eq!(sql.number("select total from tally").await, 7);

        log_of(&node.deploy(loose).await, "loose").await;
        let batches = [vec![1, 2, 1000], vec![-4, -5]].map(|changes| (changes, BatchOutcome::Committed));
        assert_eq!(take_batches(), batches);
        assert_eq!(sql.number("select total from tally").await, 1001);
    }
}

struct Bomb;

impl Activity for Bomb {
    fn execute(&self, _: &mut Context) -> Flow {
        panic!("the bomb went off")
    }
}

#[tokio::test]
async fn a_panicking_activity_is_only_its_instances_incident() {
    let store = Store::sqlite();
    let register = |node: Builder| node.activities(|registry| registry.activity("bomb", &[], |_, _| Bomb));
    let node = Embedded::start(&store, register).await;
    let risky = "{name: risky, do: [{if: input == 0, then: [{use: bomb}]}, {receive: go}, {if: input == 1, then: [{use: bomb}]}]}";
    let client = node.deploy(risky).await;
    // The first panics as it starts and the second later, each in a batch with its neighbours.
    concurrently(0..30, async |n| client.start("risky", &n).id(n.to_string()).await.unwrap()).await;
    concurrently(1..30, async |n| _ = client.instance(n.to_string()).send("go", &()).await).await;
    concurrently(2..30, async |n| output(&client, &n.to_string()).await).await;
    for id in ["0", "1"] {
        let fault = wait_for_status(&client, id, Status::Incident).await.error.unwrap();
        assert_eq!(fault.r#type, "tassel.internal");
        let opened = history(&client, id, "incident_opened").await;
        assert!(opened[0].to_string().contains("the bomb went off"), "{opened:?}");
        client.instance(id).terminate().await.unwrap();
        assert_eq!(status(&client, id).await, Status::Terminated);
    }
}
