//! Work between instances that are on different nodes, also while one of those is lost.

use futures_util::future::join_all;
use serde_json::json;
use tassel_client::api::Status;
use tassel_client::{Client, Code};

use crate::support::*;

const PARENT: &str = "
name: parent
do:
  - call: child
    instance: ${input}
    input: 20
    into: answer
    catch: [{do: [{return: '${error.type}'}]}]
output: ${answer}
";

const CHILD: &str = "
name: child
do:
  - receive: go
    into: more
    on_abort: [{log: cleaning up}, {receive: cleaned}]
  - {if: more < 0, then: [{throw: negative}]}
output: ${input + more}
";

/// Starts a parent on one node that calls a child on another, and returns their ids.
async fn family(cluster: &Cluster, client: &Client, name: &str, nodes: [usize; 2]) -> (String, String) {
    let owners = cluster.owners().await;
    let (parent, child) = (owners.id_on(nodes[0], name), owners.id_on(nodes[1], &format!("{name}-child")));
    client.start("parent", &child).id(&parent).await.unwrap();
    wait_until_waiting(client, &child, "go").await;
    (parent, child)
}

#[tokio::test]
async fn a_parent_and_its_child_learn_how_the_other_ends_whichever_node_was_lost() {
    let mut cluster = Cluster::postgres(3).await;
    let client = cluster.deploy([PARENT, CHILD]).await;
    let mut families = Vec::new();
    // Node 0 is lost: first the parents' node, then the children's, then neither.
    for nodes in [[0, 1], [1, 0], [1, 2]] {
        let names =
            ["completes", "fails", "cancelled", "terminated", "orphans"].map(|it| format!("{it}{nodes:?}"));
        families.push(concurrently(&names, async |name| family(&cluster, &client, name, nodes).await).await);
    }
    cluster.nodes[0].kill().await;

    for families in families {
        let [completes, fails, cancelled, terminated, orphans] = &families[..] else { unreachable!() };
        let (parent, child) = completes;
        assert_eq!(client.instance(child).get().await.unwrap().parent_id, *parent);
        client.instance(child).send("go", &22).await.unwrap();
        assert_eq!(output(&client, parent).await, 42);

        let (parent, child) = fails;
        client.instance(child).send("go", &-1).await.unwrap();
        assert_eq!(output(&client, parent).await, "negative");

        let (parent, child) = cancelled;
        client.instance(parent).cancel().await.unwrap();
        wait_until_waiting(&client, child, "cleaned").await;
        assert_eq!(status(&client, parent).await, Status::Running, "a parent waits for its child to unwind");
        client.instance(child).send("cleaned", &()).await.unwrap();
        wait_for_status(&client, parent, Status::Cancelled).await;
        assert_eq!(status(&client, child).await, Status::Cancelled);

        let (parent, child) = terminated;
        client.instance(parent).terminate().await.unwrap();
        wait_for_status(&client, child, Status::Terminated).await;
        assert_eq!(history(&client, child, "log").await, [""; 0]);

        let (parent, child) = orphans;
        client.instance(child).terminate().await.unwrap();
        assert_eq!(output(&client, parent).await, "tassel.child");
    }
}

#[tokio::test]
async fn outbox_messages_arrive_though_their_sender_was_deleted_and_its_node_lost() {
    let mut cluster = Cluster::postgres(3).await;
    let launcher = "{name: launcher, do: [{start: child, instance: '${input}', input: 1}, {send: go, to: '${input}', data: 2}]}";
    cluster.deploy([launcher, CHILD]).await;
    let (owners, client) = (cluster.owners().await, cluster.nodes[0].client().await);
    let (sender, receiver) = (owners.id_on(0, "launcher"), owners.id_on(1, "launched"));
    cluster.nodes[1].freeze();
    client.start("launcher", &receiver).id(&sender).await.unwrap();
    client.instance(&sender).delete().await.unwrap();
    cluster.nodes[0].kill().await;
    cluster.nodes[1].kill().await;

    let client = cluster.client().await;
    assert_eq!(wait_for_status(&client, &receiver, Status::Completed).await.output_json, "3");
    assert_eq!(client.instance(&receiver).get().await.unwrap().parent_id, "");
}

#[tokio::test]
async fn a_sender_learns_of_a_taken_id_and_a_missing_receiver() {
    let cluster = Cluster::postgres(2).await;
    let client = cluster.deploy([PARENT, CHILD, "{name: sender, do: [{send: q, to: '${input}'}]}"]).await;
    let owners = cluster.owners().await;
    let [parent, sender] = ["parent", "sender"].map(|name| owners.id_on(0, name));
    let [taken, missing] = ["taken", "missing"].map(|name| owners.id_on(1, name));

    client.start("child", &1).id(&taken).await.unwrap();
    client.start("parent", &taken).id(&parent).await.unwrap();
    assert_eq!(output(&client, &parent).await, "tassel.child");
    assert_eq!(status(&client, &taken).await, Status::Running);

    client.start("sender", &missing).id(&sender).await.unwrap();
    let bounce =
        wait_for_value("the bounce", async || history(&client, &sender, "message_undelivered").await.pop());
    assert_eq!(bounce.await["to"], missing);
}

const CART: &str = "
name: cart
vars: {total: '${input}'}
do:
  - while: 'true'
    do:
      - {receive: add, into: amount}
      - {if: amount == 0, then: [{bookmark: think}]}
      - set: {total: '${total + amount}'}
      - reply: ${total}
";

#[tokio::test]
async fn senders_start_one_instance_and_get_their_own_replies_across_a_takeover() {
    let mut cluster = Cluster::postgres(3).await;
    let client = cluster.deploy([CART]).await;
    let cart = client.instance(cluster.owners().await.id_on(0, "cart"));
    let add = |amount: i64| cart.send("add", &amount).or_start("cart", &100).reply::<i64>();
    let totals = bounded("the replies", join_all((0..30).map(|_| add(1)))).await;
    let mut totals = Vec::from_iter(totals.into_iter().map(Result::unwrap));
    totals.sort();
    assert_eq!(totals, Vec::from_iter(101..=130));

    let waiting = tokio::spawn(add(0));
    wait_until_waiting(&client, cart.id(), "think").await;
    cluster.nodes[0].kill().await;
    cart.resume("think", &()).await.unwrap();
    assert_eq!(bounded("the reply", waiting).await.unwrap().unwrap(), 130);
    assert_eq!(history(&client, cart.id(), "message_received").await.len(), 31);

    let unanswered = tokio::spawn(add(0));
    wait_until_waiting(&client, cart.id(), "think").await;
    cart.terminate().await.unwrap();
    assert_eq!(refusal(async { unanswered.await.unwrap() }).await, Code::FailedPrecondition);
}

const SUBSCRIBER: &str = "
name: subscriber
do:
  - listen:
      - {receive: paid, key: '${input}', into: payment, do: [{return: '${payment}'}]}
      - receive: give-up
";

const PUBLISHER: &str = "{name: publisher, do: [{publish: paid, key: '${input}', data: 'for ${input}'}]}";

#[tokio::test]
async fn published_messages_meet_their_receivers_across_nodes_and_a_takeover() {
    let mut cluster = Cluster::postgres(3).await;
    let client = cluster.deploy([SUBSCRIBER, PUBLISHER]).await;
    let subscribe = async |key: &String| _ = client.start("subscriber", key).id(key).await.unwrap();
    let publish = async |key: &String| match key.ends_with(['0', '2', '4', '6', '8']) {
        true => _ = client.publish("paid", key, &format!("for {key}")).await.unwrap(),
        false => _ = client.start("publisher", key).await.unwrap(),
    };
    // Topics, publishers and subscribers all hash to nodes of their own.
    let keys = |name: &str| Vec::from_iter((0..30).map(|n| format!("{name}-{n}")));
    let (message_first, receiver_first) = (keys("early"), keys("late"));
    tokio::join!(concurrently(&message_first, publish), concurrently(&receiver_first, subscribe));
    let victim = cluster.owners().await.of(&receiver_first[0]);
    cluster.nodes[victim].kill().await;
    tokio::join!(concurrently(&message_first, subscribe), concurrently(&receiver_first, publish));
    for key in message_first.iter().chain(&receiver_first) {
        assert_eq!(output(&client, key).await, format!("for {key}"));
    }
    assert_eq!(cluster.sql.number("select count(*) from tassel.published").await, 0);
}

#[tokio::test]
async fn each_published_message_goes_to_exactly_one_of_many_subscribers() {
    let cluster = Cluster::postgres(3).await;
    let client = cluster.deploy([SUBSCRIBER]).await;
    let owners = cluster.owners().await;
    for messages in [1, 10] {
        let key = format!("key-{messages}");
        let ids = Vec::from_iter((0..30).map(|n| owners.id_on(n % 3, &format!("{key}-{n}"))));
        concurrently(&ids, async |id| client.start("subscriber", &key).id(id).await.unwrap()).await;
        let give_up = async |id: &String| _ = client.instance(id).send("give-up", &()).await;
        // A third of the subscribers leave while the messages are on their way.
        let publish = concurrently(0..messages, async |n| client.publish("paid", &key, &n).await.unwrap());
        tokio::join!(publish, concurrently(&ids[..10], give_up));
        let untaken = "select count(*) from tassel.published";
        wait_until("all are taken", async || cluster.sql.number(untaken).await == 0).await;
        concurrently(&ids[10..], give_up).await;

        let mut taken = concurrently(&ids, async |id| output(&client, id).await).await;
        taken.retain(|output| !output.is_null());
        taken.sort_by_key(|output| output.as_i64());
        assert_eq!(json!(taken), json!(Vec::from_iter(0..messages)));
    }
}

#[tokio::test]
async fn a_published_message_beats_a_later_one_after_a_takeover_and_behind_paused_subscribers() {
    let mut cluster = Cluster::postgres(2).await;
    let client = cluster.deploy([SUBSCRIBER]).await;
    // More than the matcher reads at once.
    let ids = Vec::from_iter((0..300).map(|n| format!("paused-{n}")));
    let subscribe = async |id: &String| {
        client.start("subscriber", &"k").id(id).await.unwrap();
        client.instance(id).pause().await.unwrap();
    };
    concurrently(&ids, subscribe).await;
    let last = ["first", "second"].map(String::from);
    for id in &last {
        subscribe(id).await;
    }
    client.publish("paid", "k", &"paid").await.unwrap();
    concurrently(&last, async |id| client.instance(id).send("give-up", &()).await.unwrap()).await;
    let victim = cluster.owners().await.of(&last[0]);
    cluster.nodes[victim].kill().await;
    concurrently(&last, async |id| client.instance(id).unpause().await.unwrap()).await;

    let mut outputs = concurrently(&last, async |id| output(&client, id).await).await;
    outputs.sort_by_key(|output| output.is_null());
    assert_eq!(outputs, [json!("paid"), json!(null)]);
}
