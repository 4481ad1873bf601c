//! What is timed: for each feature, what must exist before the call, and what must be true after it.

use anyhow::{Result, ensure};
use futures_util::future::try_join_all;
use serde_json::{Value, json};
use tassel_client::Client;
use tassel_client::api::Status;
use uuid::Uuid;

use crate::interfaces::{Answer, Call};

#[derive(Clone, Copy)]
pub enum Feature {
    Deploy,
    Task,
    Reply,
    Resume,
    Publish,
    Set,
    Get,
    History,
    HistoryOfValues,
    List,
    Cancel,
}

pub const FEATURES: [(Feature, &str, &str); 11] = [
    (Feature::Deploy, "`deploy`", "2,000 steps"),
    (Feature::Task, "`start --wait`, one task", "1.6 MB"),
    (Feature::Reply, "`send --wait`", "1.6 MB"),
    (Feature::Resume, "`resume`", "1.6 MB"),
    (Feature::Publish, "`publish`", "1.6 MB"),
    (Feature::Set, "`set`", "1.6 MB"),
    (Feature::Get, "`get`", "1.6 MB"),
    (Feature::History, "`history`", "20,000 entries"),
    (Feature::HistoryOfValues, "`history` of 3 kB values", "2,000 entries"),
    (Feature::List, "`list`", "5,000 instances"),
    (Feature::Cancel, "`cancel`", "5,000 waiting steps"),
];

const WORKFLOWS: [&str; 6] = [
    "{name: features-task, do: [{task: features-echo, input: '${input}', into: echo}], output: '${echo}'}",
    "{name: features-reply, do: [{receive: q, into: data}, {reply: '${data}'}]}",
    "{name: features-resume, vars: {held: '${input}'}, do: [{bookmark: b, into: data}],
      output: '${data == null ? held : data}'}",
    "{name: features-publish, do: [{receive: q, key: '${input}', into: data}], output: '${data}'}",
    "{name: features-log, do: [{for: n, in: 'range(input.count)', do: [{log: '${string(n) + input.text}'}]}]}",
    "{name: features-wide, do: [{for: n, in: 'range(input)', concurrency: all, do: [{sleep: 1h}]}]}",
];

#[derive(Clone, Copy)]
pub enum Size {
    Small,
    Large,
}

pub struct Trial {
    id: String,
    pub call: Call,
    expected: Expected,
}

enum Expected {
    Answer(Answer),
    /// The instance ends with this output, if need be once it is resumed.
    Output(Value, bool),
    Cancelled,
}

pub async fn deploy(client: &Client) -> Result<()> {
    try_join_all(WORKFLOWS.map(|workflow| client.deploy(workflow).into_future())).await?;
    Ok(())
}

impl Feature {
    pub async fn prepare(self, client: &Client, size: Size) -> Result<Trial> {
        let id = format!("features-{}", Uuid::now_v7().simple());
        let count = |large: usize| if matches!(size, Size::Small) { 3 } else { large };
        let start =
            |workflow: &str, input: Value| client.start(format!("features-{workflow}"), &input).id(&id);
        let (data, target) = (orders(count(12_000)), id.clone());
        let (echoed, rows) = (Answer::Json(data.to_string()), |rows| Expected::Answer(Answer::Rows(rows)));
        let (call, expected) = match self {
            Self::Deploy => (Call::Deploy(definition(&id, count(2000))), Expected::Answer(Answer::Done)),
            Self::Task => (Call::Run("features-task", data), Expected::Answer(echoed)),
            Self::Reply => {
                start("reply", Value::Null).await?;
                (Call::Ask(target, data), Expected::Answer(echoed))
            }
            Self::Resume => {
                start("resume", Value::Null).await?;
                (Call::Resume(target, data.clone()), Expected::Output(data, false))
            }
            Self::Publish => {
                start("publish", json!(id)).await?;
                (Call::Publish(target, data.clone()), Expected::Output(data, false))
            }
            Self::Set => {
                start("resume", Value::Null).await?;
                (Call::Set(target, data.clone()), Expected::Output(data, true))
            }
            Self::Get => {
                start("resume", data).await?;
                (Call::Get(target), Expected::Answer(echoed))
            }
            Self::History | Self::HistoryOfValues => {
                let (count, width) =
                    if matches!(self, Self::History) { (count(20_000), 20) } else { (count(2000), 3000) };
                start("log", json!({"count": count, "text": "x".repeat(width)})).result::<Value>().await?;
                (Call::History(target), rows(count + 2))
            }
            Self::List => {
                let start = |n| start("wide", json!(0)).id(format!("{id}-{n}")).into_future();
                for part in Vec::from_iter(0..count(5000)).chunks(250) {
                    try_join_all(part.iter().map(start)).await?;
                }
                (Call::List(target), rows(count(5000)))
            }
            Self::Cancel => {
                start("wide", json!(count(5000))).await?;
                (Call::Cancel(target), Expected::Cancelled)
            }
        };
        Ok(Trial { id, call, expected })
    }
}

impl Trial {
    pub async fn check(self, client: &Client, answer: Answer) -> Result<()> {
        let instance = client.instance(self.id);
        let is_right = match (self.expected, answer) {
            (Expected::Answer(Answer::Json(expected)), Answer::Json(answer)) => {
                serde_json::from_str::<Value>(&expected)? == serde_json::from_str::<Value>(&answer)?
            }
            (Expected::Answer(expected), answer) => answer == expected,
            (Expected::Output(expected, must_resume), _) => {
                if must_resume {
                    instance.resume("b", &()).await?;
                }
                instance.result::<Value>().await? == expected
            }
            (Expected::Cancelled, _) => instance.outcome().await?.status() == Status::Cancelled,
        };
        ensure!(is_right, "the result is wrong");
        Ok(())
    }
}

fn orders(count: usize) -> Value {
    let order = |n: usize| {
        let customer = json!({"name": format!("Kundin \"{n}\" ü"), "vip": n.is_multiple_of(7)});
        json!({"id": n, "customer": customer, "price": n as f64 + 0.25, "tags": ["new", "gift"], "note": null, "sku": format!("sku-{n:012}")})
    };
    (0..count).map(order).collect()
}

fn definition(name: &str, steps: usize) -> String {
    let step =
        |n| format!("  - {{task: t{n}, input: {{n: '${{input.n + {n}}}'}}, into: v{n}, timeout: 1m}}\n");
    format!("name: {name}\ndo:\n{}", String::from_iter((0..steps).map(step)))
}
