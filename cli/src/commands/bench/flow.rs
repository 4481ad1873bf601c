//! Takes one workflow from its start to its checked result.

use std::sync::Arc;

use anyhow::{Result, anyhow, bail, ensure};
use jiff::{SignedDuration, Timestamp};
use tassel_client::api::{Outcome, StartRequest, Status};
use tassel_client::{Client, Error};
use xxhash_rust::xxh3::xxh3_64;

use super::payloads::{Order, format_hashed_id};
use crate::terminal::brief;

/// What a waiting workflow is sent.
const EVENT: u64 = 7;
const ITEM_BYTES: usize = 200;
const CREATE_TABLE: &str = "create table bench_ledger (id text primary key, amount bigint not null)";

/// A workflow, its input and its right output.
#[derive(Clone)]
pub struct Flow {
    workflow: String,
    input: Input,
    /// `None` accepts any output.
    expected: Option<Arc<str>>,
    /// Whether the workflow waits for the event.
    needs_event: bool,
}

#[derive(Clone)]
enum Input {
    Fixed(Arc<str>),
    NamedSteps {
        steps: u64,
        names: u64,
    },
    /// Each workflow has its own order, seeded by its index.
    Order {
        steps: u64,
        bytes: usize,
        step_ms: u64,
    },
    /// Due a second after its start.
    Timer,
    /// The timers of all `count` workflows are due in the second after `first`.
    Burst {
        first: Timestamp,
        count: u64,
    },
}

/// How far a phase takes each workflow.
#[derive(Clone, Copy, PartialEq)]
pub enum Span {
    Whole,
    /// Only to its acknowledged start.
    Start,
    /// From where `Start` left it.
    Rest,
}

/// With the other fields, about 100 bytes.
fn padded(fields: &str) -> String {
    format!(r#"{{{fields},"pad":"{}"}}"#, "x".repeat(84))
}

impl Flow {
    pub fn new(workflow: &str, input: &str, expected: Option<&str>) -> Self {
        let (input, expected) = (Input::Fixed(input.into()), expected.map(Arc::from));
        Self { workflow: workflow.to_owned(), input, expected, needs_event: false }
    }

    fn counting(workflow: &str, n: u64, expected: u64) -> Self {
        Self::new(workflow, &padded(&format!(r#""n":{n}"#)), Some(&expected.to_string()))
    }

    pub fn chain(steps: u64) -> Self {
        Self::counting("bench-chain", steps, steps)
    }

    pub fn named_chain(steps: u64, names: u64) -> Self {
        Self {
            input: Input::NamedSteps { steps, names },
            ..Self::counting("bench-named-chain", steps, steps)
        }
    }

    pub fn fanout(steps: u64) -> Self {
        Self::counting("bench-fanout", steps, steps * (steps + 1) / 2)
    }

    pub fn signal(n: u64) -> Self {
        Self { needs_event: true, ..Self::counting("bench-waiter", n, n + EVENT) }
    }

    pub fn children(children: u64) -> Self {
        Self::counting("bench-parent", children, children)
    }

    pub fn edit_order(steps: u64, bytes: usize, step_ms: u64) -> Self {
        Self { input: Input::Order { steps, bytes, step_ms }, ..Self::counting("bench-edit", steps, steps) }
    }

    pub fn agent(steps: u64) -> Self {
        Self::counting("bench-agent", steps, steps)
    }

    pub fn sql() -> Self {
        Self::counting("bench-sql", 1, 1)
    }

    pub fn timer() -> Self {
        Self { input: Input::Timer, ..Self::new("bench-timer", "", None) }
    }

    pub fn burst(first: Timestamp, count: u64) -> Self {
        Self { input: Input::Burst { first, count }, ..Self::timer() }
    }

    /// The items differ, so that a result in the wrong place shows, and so that they do not compress away.
    pub fn batch(items: u64) -> Self {
        let item = |index: u64| {
            let words = (0..13).map(|word| format!("{:016x}", xxh3_64(&(index * 13 + word).to_le_bytes())));
            format!("\"{}\"", &words.collect::<String>()[..ITEM_BYTES])
        };
        let list = format!("[{}]", (0..items).map(item).collect::<Vec<_>>().join(","));
        Self::new("bench-batch", &list, Some(&list))
    }

    pub fn format_instance_id(&self, prefix: &str, index: u64) -> String {
        match self.input {
            Input::Order { .. } => format_hashed_id(prefix, index),
            _ => format!("{prefix}-{index}"),
        }
    }

    /// Runs the workflow numbered `index`. For a timer, returns how many milliseconds late it woke.
    pub async fn run(&self, client: &Client, id: String, index: u64, span: Span) -> Result<Option<f64>> {
        let (input_json, due) = self.input(index)?;
        let instance = client.instance(&id);
        let wait = span == Span::Whole && !self.needs_event;
        let mut outcome = Outcome::default();
        if span != Span::Rest {
            let workflow = self.workflow.clone();
            let request = StartRequest {
                workflow,
                instance_id: id,
                input_json,
                wait,
                stop_at_incident: wait,
                version: 0,
            };
            outcome = client.call(request).await?.outcome.unwrap_or_default();
        }
        if span == Span::Start {
            return Ok(None);
        }
        if self.needs_event {
            instance.send("go", &EVENT).await?;
        }
        if !wait {
            outcome = instance.outcome().await?;
        }
        self.check(instance.id(), outcome, due)
    }

    fn input(&self, index: u64) -> Result<(String, Option<Timestamp>)> {
        let due = match self.input {
            Input::Fixed(ref json) => return Ok((json.to_string(), None)),
            Input::NamedSteps { steps, names } => {
                let fields = format!(r#""n":{steps},"names":{names},"first":{}"#, index * steps % names);
                return Ok((padded(&fields), None));
            }
            Input::Order { steps, bytes, step_ms } => {
                let order = serde_json::to_string(&Order::new(index, bytes, step_ms))?;
                return Ok((padded(&format!(r#""n":{steps},"order":{order}"#)), None));
            }
            Input::Timer => Timestamp::now() + SignedDuration::from_secs(1),
            Input::Burst { first, count } => {
                first + SignedDuration::from_millis((index * 1000 / count).try_into()?)
            }
        };
        // The engine keeps time in milliseconds.
        let due = Timestamp::from_millisecond(due.as_millisecond())?;
        Ok((padded(&format!(r#""due":"{due}""#)), Some(due)))
    }

    fn check(&self, id: &str, outcome: Outcome, due: Option<Timestamp>) -> Result<Option<f64>> {
        if outcome.status() != Status::Completed {
            let error = Error::not_completed(id, outcome);
            return Err(match self.workflow.as_str() {
                "bench-sql" => anyhow!("{error}\nthis workload needs a table in the store: {CREATE_TABLE}"),
                _ => error.into(),
            });
        }
        let output = crate::show::unless_empty(&outcome.output_json).unwrap_or("null");
        if let Some(expected) = self.expected.as_deref().filter(|expected| *expected != output) {
            bail!("instance {id} gave {} instead of {}", brief(output), brief(expected));
        }
        let Some(due) = due else { return Ok(None) };
        let woke: Timestamp = serde_json::from_str::<&str>(output)?.parse()?;
        ensure!(woke >= due, "instance {id} woke at {woke}, before {due}");
        Ok(Some(woke.duration_since(due).as_millis_f64()))
    }
}

#[test]
fn a_wrong_or_missing_result_is_an_error() {
    let ended =
        |status: Status, json: &str| Outcome { status: status.into(), output_json: json.into(), error: None };
    let flow = Flow::fanout(4);
    assert!(flow.check("a", ended(Status::Completed, "10"), None).is_ok());
    assert!(flow.check("a", ended(Status::Completed, "9"), None).is_err());
    assert!(flow.check("a", ended(Status::Incident, ""), None).is_err());

    let due = "2030-01-01T00:00:01Z".parse().ok();
    let woke = |time: &str| Flow::timer().check("a", ended(Status::Completed, &format!("\"{time}\"")), due);
    assert_eq!(woke("2030-01-01T00:00:01.25Z").unwrap(), Some(250.0));
    assert!(woke("2030-01-01T00:00:00Z").is_err());
}
