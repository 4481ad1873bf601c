//! Makes sure that a fault hits work in flight, however fast or slow the machine is.
//!
//! An anchor is an instance on the victim, with a task that a worker holds. A proxy catches the commit of its
//! SQL. It takes no other event meanwhile, so a message to it stays in the victim's outbox.

use std::fmt;

use serde_json::json;
use tassel_client::{Client, Worker};
use tokio::time::Instant;

use super::round::{Round, full_owners};
use crate::support::{Catch, Gate, history, output, wait_until};

/// The bank's checker sees its entry. The mark first appears in the state that is committed with that entry.
const ANCHOR: &str = "
name: anchor
vars: {mark: ''}
do:
  - parallel:
      - {task: '${input}', timeout: 10h}
      - do:
          - receive: go
          - sql: insert into entries values ($1, 'anchor', 0)
            params: ['${instance.id}']
          - set: {mark: 'caught ${instance.id}'}
          - receive: letter
  - receive: end
";
const SENDER: &str = "{name: sender, do: [{send: letter, to: '${input}'}]}";

/// The task that the anchors' own worker serves, and what every worker but a doomed one answers.
pub const HELD: &str = "held";

pub struct Anchors {
    pub gate: Gate,
    pub ids: Vec<String>,
}

impl Anchors {
    pub async fn new(client: &Client) -> Self {
        for definition in [ANCHOR, SENDER] {
            client.deploy(definition).await.unwrap();
        }
        let anchors = Self { gate: Gate::default(), ids: Vec::new() };
        serve(client, HELD, &anchors.gate);
        anchors
    }

    /// Lets each end, and checks that it took one result and one letter.
    pub async fn finish(&self, client: &Client) {
        self.gate.open();
        for id in &self.ids {
            client.instance(id).send("end", &()).await.unwrap();
            output(client, id).await;
            assert_eq!(history(client, id, "task_completed").await, [json!(HELD)], "{id}");
            assert_eq!(history(client, id, "message_received").await.len(), 3, "{id}");
            assert_eq!(history(client, id, "message_unread").await.len(), 0, "{id}");
        }
    }
}

/// Starts a worker whose tasks end once the gate is open.
pub fn serve(client: &Client, task: &str, gate: &Gate) {
    let gate = gate.clone();
    let worker = Worker::new(client).task(task, move |context, (): ()| {
        let passed = gate.clone().pass(context.instance_id);
        async move {
            passed.await;
            Ok(HELD)
        }
    });
    tokio::spawn(worker.run());
}

/// What a round's victims were doing, the bank's work included.
#[derive(Default, Clone, Copy)]
pub struct InFlight {
    pub commits: i64,
    pub tasks: i64,
    pub outbox_rows: i64,
}

impl fmt::Display for InFlight {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:2} commits {:2} tasks {:2} outbox rows", self.commits, self.tasks, self.outbox_rows)
    }
}

impl Round {
    /// Returns the id of an anchor on the victim, whose commit the victim's proxy holds until it is released.
    pub async fn anchor(&mut self, victim: usize, catch: Catch) -> String {
        self.anchor_with(victim, catch, HELD, async |round, id| round.anchors.gate.arrivals().contains(id))
            .await
    }

    /// The same, with a task for another worker.
    pub async fn anchor_with(
        &mut self,
        victim: usize,
        catch: Catch,
        task: &str,
        is_running: impl AsyncFn(&Self, &String) -> bool,
    ) -> String {
        // A node that is starved of time may lose its share or its connection for a moment.
        for _ in 0..5 {
            self.settle().await;
            let id = self.start_anchor(victim, task).await;
            wait_until("a worker has the anchor's task", async || is_running(self, &id).await).await;
            let proxy = &self.links[victim].store;
            proxy.set_trap(&format!("caught {id}"), catch);
            self.client.instance(&id).send("go", &()).await.unwrap();
            wait_until("the anchor commits", async || proxy.has_caught() || self.has_entry(&id).await).await;
            self.send_letter(victim, &id).await;
            let open = format!(
                "select count(*) from pg_stat_activity where datname = current_database()
                 and application_name = 'tassel:{victim}' and backend_xid is not null"
            );
            let commits = self.cluster.sql.number(&open).await;
            if proxy.has_caught() && self.note_in_flight(victim, commits).await {
                return id;
            }
            self.links[victim].store.release();
        }
        panic!("node {victim} never had a commit, a task and an outbox row in flight at once");
    }

    pub async fn start_anchor(&mut self, victim: usize, task: &str) -> String {
        let id =
            full_owners(&self.cluster).await.id_on(victim, &format!("anchor-{}", self.anchors.ids.len()));
        self.client.start("anchor", &task).id(&id).await.unwrap();
        self.anchors.ids.push_mut(id).clone()
    }

    pub async fn send_letter(&self, victim: usize, anchor: &str) {
        let id = full_owners(&self.cluster).await.id_on(victim, &format!("to-{anchor}"));
        let () = self.client.start("sender", &anchor).id(id).result().await.unwrap();
    }

    pub async fn has_entry(&self, anchor: &str) -> bool {
        self.cluster.sql.number(&format!("select count(*) from entries where transfer = '{anchor}'")).await
            > 0
    }

    /// Counts the victim's work for the report, if it has some of each kind.
    pub async fn note_in_flight(&mut self, victim: usize, commits: i64) -> bool {
        let owners = full_owners(&self.cluster).await;
        let partitions = Vec::from_iter(owners.partitions(victim).iter().map(usize::to_string)).join(", ");
        let outbox = format!("select count(*) from tassel.outbox where partition in ({partitions})");
        let outbox_rows = self.cluster.sql.number(&outbox).await;
        let record = self.bank.record();
        let running =
            record.deliveries.iter().filter(|it| it.ends_at > Instant::now()).map(|it| &it.transfer);
        let tasks = running.chain(&self.anchors.ids).filter(|id| owners.of(id) == victim).count() as i64;
        let is_busy = commits > 0 && tasks > 0 && outbox_rows > 0;
        if is_busy {
            let sum = self.report.in_flight.get_or_insert_default();
            *sum = InFlight {
                commits: sum.commits + commits,
                tasks: sum.tasks + tasks,
                outbox_rows: sum.outbox_rows + outbox_rows,
            };
        }
        is_busy
    }
}
