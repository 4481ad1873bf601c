//! `use: add` and `use: subtract`: pending work that a service commits as one statement, with the instance.

use std::sync::{Arc, Mutex};

use tassel_node::engine::Value;
use tassel_node::engine::activity::*;
use tassel_node::store::Statement;
use tassel_node::{BatchOutcome, Builder, WorkService};

pub const SCHEMA: &str = "create table tally (total bigint check (total >= 0)); insert into tally values (0)";

pub const WORKFLOW: &str = "
name: arithmetic
do:
  # Alone, the subtraction would take the total below zero.
  - transaction:
      - {use: subtract, with: {amount: 3}}
      - {use: add, with: {amount: 10}}
  - transaction:
      - {use: add, with: {amount: 1}}
      - {use: subtract, with: {amount: 100}}
    catch:
      - error: tassel.sql
        do:
          - log: The total may not fall below zero
";

/// An operation this large does not wait for others to share its commit.
const LARGE: i64 = 1000;

pub fn register(node: Builder, tally: Arc<Tally>) -> Builder {
    node.work_service("tally", tally).activities(|registry| {
        registry.activity("add", &["amount"], |check, fields| Operation::check(check, fields, 1));
        registry.activity("subtract", &["amount"], |check, fields| Operation::check(check, fields, -1));
    })
}

struct Operation {
    tally: WorkHandle,
    amount: Setting<usize>,
    sign: i64,
}

impl Operation {
    fn check(check: &mut Check, fields: &Fields, sign: i64) -> Self {
        let tally = check.work_service("tally", fields.span());
        Self { tally, amount: check.setting(fields, "amount", parse::positive), sign }
    }
}

impl Activity for Operation {
    fn execute(&self, cx: &mut Context) -> Flow {
        let change = self.sign * cx.resolve(&self.amount)? as i64;
        cx.add_work(&self.tally, change.into())?;
        cx.complete()
    }
}

#[derive(Default)]
pub struct Tally {
    /// Each batch's changes, and how it ended.
    pub batches: Mutex<Vec<(Vec<i64>, BatchOutcome)>>,
}

fn changes(items: &[Value]) -> impl Iterator<Item = i64> {
    items.iter().filter_map(Value::as_int)
}

impl WorkService for Tally {
    fn statements(&self, items: &[Value]) -> Result<Vec<Statement>, String> {
        let sum = changes(items).try_fold(0, i64::checked_add).ok_or("the sum is too large")?;
        let sql = "update tally set total = total + $1".into();
        Ok(vec![Statement { sql, params: vec![sum.into()], rows: Some(1) }])
    }

    fn must_commit(&self, items: &[Value]) -> bool {
        items.last().and_then(Value::as_int).is_some_and(|change| change.abs() >= LARGE)
    }

    fn completed(&self, items: &[Value], outcome: &BatchOutcome) {
        self.batches.lock().unwrap().push((changes(items).collect(), outcome.clone()));
    }
}
