//! Effects on the user's tables and on other instances happen once, though a node is killed in mid-run.

use serde_json::{Value, json};
use tassel_client::api::Status;
use tassel_client::{Failure, Worker};

use crate::support::{Cluster, Gate, bounded, concurrently, history, output, wait_until, wait_until_waiting};

const TRANSFER: &str = "
name: transfer
do:
  - sql: insert into ledger (saga, step, account, amount) values ($1, 'debit', $2, $3)
    params: ['${input.n}', '${input.from}', '${-input.amount}']
    undo:
      - sql: insert into ledger (saga, step, account, amount) values ($1, 'refund', $2, $3)
        params: ['${input.n}', '${input.from}', '${input.amount}']
  - {task: screen, input: '${input.n}'}
  - sql: insert into ledger (saga, step, account, amount) values ($1, 'credit', $2, $3)
    params: ['${input.n}', '${input.to}', '${input.amount}']
";

struct Transfer {
    from: i64,
    to: i64,
    amount: i64,
    is_declined: bool,
}

impl Transfer {
    fn number(n: i64) -> Self {
        Self { from: n % 10, to: n % 7, amount: 1 + n % 97, is_declined: n % 5 == 0 }
    }

    fn ledger(n: i64) -> [String; 2] {
        let Self { from, to, amount, is_declined } = Self::number(n);
        let (step, account) = if is_declined { ("refund", from) } else { ("credit", to) };
        [format!("{n}|debit|{from}|-{amount}"), format!("{n}|{step}|{account}|{amount}")]
    }
}

#[tokio::test]
async fn the_ledger_of_two_thousand_sagas_adds_up() {
    const SAGAS: i64 = 2000;
    let mut cluster = Cluster::postgres(3).await;
    // No constraint would stop a row from being written twice.
    cluster.sql.run("create table ledger (id serial, saga int, step text, account int, amount bigint)").await;
    let (client, gate) = (cluster.deploy([TRANSFER]).await, Gate::default());
    let held = gate.clone();
    let worker = Worker::new(&client).slots(500).task("screen", move |context, n: i64| {
        let gate = held.clone();
        async move {
            if n % 9 == 0 {
                gate.pass(context.instance_id).await;
            }
            if Transfer::number(n).is_declined { Err(Failure::typed("declined", "")) } else { Ok(()) }
        }
    });
    tokio::spawn(worker.run());

    let start_all = concurrently(0..SAGAS, async |n| {
        let Transfer { from, to, amount, .. } = Transfer::number(n);
        let input = json!({"n": n, "from": from, "to": to, "amount": amount});
        client.start("transfer", &input).id(format!("saga-{n}")).await.unwrap();
    });
    let kill_one = async {
        let rows = "select count(*) from ledger";
        wait_until("a quarter is done", async || cluster.sql.number(rows).await > SAGAS / 2).await;
        gate.holds(1).await;
        // That saga is between its two statements.
        let victim = cluster.owners().await.of(&gate.arrivals()[0]);
        cluster.nodes[victim].kill().await;
        gate.open();
    };
    tokio::join!(start_all, kill_one);

    concurrently(0..SAGAS, async |n| {
        let outcome = bounded("the saga ends", client.instance(format!("saga-{n}")).outcome()).await.unwrap();
        let expected = if Transfer::number(n).is_declined { Status::Failed } else { Status::Completed };
        assert_eq!(outcome.status(), expected, "saga {n}: {:?}", outcome.error);
    })
    .await;
    let ledger = cluster.sql.rows("select saga, step, account, amount from ledger order by saga, id").await;
    assert_eq!(ledger, Vec::from_iter((0..SAGAS).flat_map(Transfer::ledger)));
    assert_eq!(cluster.sql.number("select sum(amount) from ledger").await, 0);
}

const SENDERS: usize = 20;
const RECEIVERS: usize = 10;
const ROUNDS: usize = 50;

const SENDER: &str = "
name: sender
do:
  - for: round
    in: range(50)
    do:
      - {if: round == 25, then: [{receive: go-on}]}
      - for: receiver
        in: range(10)
        do: [{send: mail, to: 'receiver-${receiver}', data: ['${input}', '${round}']}]
      - persist
";

/// It takes all that comes, so that a message too many would show.
const RECEIVER: &str = "
name: receiver
do:
  - while: 'true'
    do:
      - listen: [{receive: mail}, {receive: stop, do: [break]}]
";

#[tokio::test]
async fn ten_thousand_messages_arrive_once_and_in_order() {
    let mut cluster = Cluster::postgres(3).await;
    let client = cluster.deploy([SENDER, RECEIVER]).await;
    let senders = Vec::from_iter((0..SENDERS).map(|n| format!("sender-{n}")));
    let receivers = Vec::from_iter((0..RECEIVERS).map(|n| format!("receiver-{n}")));
    concurrently(&receivers, async |id| client.start("receiver", &()).id(id).await.unwrap()).await;
    concurrently(0..SENDERS, async |n| client.start("sender", &n).id(&senders[n]).await.unwrap()).await;
    wait_until_waiting(&client, &senders[0], "go-on").await;
    concurrently(&senders[1..], async |id| client.instance(id).send("go-on", &()).await.unwrap()).await;

    // While a receiver's node is frozen, the victim's outbox messages to it stay in flight. It later gets them
    // twice: from the victim, and from the victim's heir.
    let owners = cluster.owners().await;
    let victim = owners.of(&senders[0]);
    let receiver = receivers.iter().find(|id| owners.of(id) != victim).unwrap();
    cluster.nodes[owners.of(receiver)].freeze();
    cluster.nodes[victim].client().await.instance(&senders[0]).send("go-on", &()).await.unwrap();
    let in_flight = format!(
        "select count(*) from tassel.outbox where receiver = '{receiver}' and {}",
        owners.condition(victim)
    );
    wait_until("the victim has letters in flight", async || cluster.sql.number(&in_flight).await > 0).await;
    cluster.nodes[victim].kill().await;
    cluster.nodes[owners.of(receiver)].thaw();

    concurrently(&senders, async |id| output(&client, id).await).await;
    wait_until("all is delivered", async || {
        cluster.sql.number("select count(*) from tassel.outbox").await == 0
    })
    .await;
    for id in &receivers {
        client.instance(id).send("stop", &()).await.unwrap();
        output(&client, id).await;
        let mut messages = history(&client, id, "message_received").await;
        assert_eq!(messages.pop(), Some(Value::Null), "the last message is the stop");
        // The sort is stable, so each sender's messages stay in the order in which they were taken.
        messages.sort_by_key(|message| message[0].as_u64());
        let sent = (0..SENDERS).flat_map(|sender| (0..ROUNDS).map(move |round| json!([sender, round])));
        assert_eq!(messages, Vec::from_iter(sent), "{id}");
    }
}
