//! Generated workflows under generated events. `TASSEL_SEEDS=0..100000` tries other seeds.

use std::collections::BTreeSet;
use std::ops::Range;

use tassel_engine::*;

use crate::generate::{self, SeededRng};
use crate::support::{Run, compile};

/// The same instance twice: one stays in memory, and the other is saved and restored after every event.
struct Twins {
    kept: Run,
    reloaded: Run,
    rng: SeededRng,
}

impl Twins {
    /// Whether it was accepted.
    fn apply(&mut self, event: Event) -> bool {
        self.reloaded.now = self.kept.now;
        self.reloaded.published.clone_from(&self.kept.published);
        let is_offer = matches!(event, Event::Offer { .. });
        let before = self.reloaded.effects.len();
        let answer = self.kept.apply(event.clone());
        assert_eq!(answer, self.reloaded.apply(event));
        self.reloaded.reload();
        let (kept, reloaded) = (&self.kept.instance, &self.reloaded.instance);
        assert_eq!(self.kept.effects[before..], self.reloaded.effects[before..]);
        assert_eq!(kept.view(), reloaded.view());
        assert_eq!(
            (kept.status(), kept.wake_at(), kept.size()),
            (reloaded.status(), reloaded.wake_at(), reloaded.size())
        );
        assert_eq!(
            (kept.batch(), kept.output(), kept.error()),
            (reloaded.batch(), reloaded.output(), reloaded.error())
        );
        if is_offer && answer.is_ok() {
            self.kept.published.clear();
        }
        answer.is_ok()
    }

    /// Anything that could happen, helpful or not.
    fn any_event(&mut self) -> Event {
        let operator = |action| Event::Operator { action, actor: String::new() };
        let is_paused = self.kept.status() == Status::Paused;
        match self.rng.below(24) {
            0 => operator(Action::Pause),
            1..=9 if is_paused => operator(Action::Unpause),
            1 => operator(Action::Set { name: "n".into(), scope: None, value: Value::Int(1) }),
            2 => operator(Action::Retry { incident: None }),
            3 | 4 => Event::Message {
                queue: self.rng.pick(&["a", "b"]).into(),
                data: "m".repeat(self.rng.pick(&[1, 1900, 3000])).into(),
                reply_to: Some(format!("request {}", self.kept.effects.len())),
            },
            5 => {
                self.kept.pass(self.rng.pick(&[1, 5]));
                Event::Wake
            }
            6 => {
                let moment = Moment { time: self.kept.now, rank: 1 };
                self.kept.published.entry("k").or_insert(moment);
                Event::Wake
            }
            _ => self.awaited_event(5).unwrap_or(Event::Wake),
        }
    }

    /// Something that the instance waits for. One in `odds` of the outcomes is bad.
    fn awaited_event(&mut self, odds: usize) -> Option<Event> {
        let (instance, is_bad) = (&self.kept.instance, self.rng.one_in(odds));
        if instance.batch().is_some() {
            return Some(Event::BatchResult(if is_bad { Err("no".into()) } else { Ok(()) }));
        }
        if let Some(topic) = instance.awaited_offer() {
            let mut waits = Vec::from_iter(awaited_keys(&self.kept.effects));
            waits.retain(|wait| instance.awaited_key(*wait).as_ref() == Some(topic));
            return Some(Event::Offer { wait: self.rng.pick(&waits), data: Value::Null });
        }
        if instance.wake_at().is_some_and(|time| time <= self.kept.now) {
            return Some(Event::Wake);
        }
        let view = instance.view();
        let count = view.waits.len() + view.incidents.len();
        let choice = self.rng.below(count.max(1));
        let Some(wait) = view.waits.get(choice) else {
            let incident = Some(view.incidents.get(choice - view.waits.len())?.id);
            return Some(Event::Operator {
                action: Action::Skip { incident, value: Value::Null },
                actor: "op".into(),
            });
        };
        Some(match &wait.on {
            WaitingOn::Timer(due) => {
                self.kept.now = self.kept.now.max(*due);
                Event::Wake
            }
            WaitingOn::Bookmark(name) => Event::Resume { bookmark: name.clone(), data: Value::Null },
            WaitingOn::Queue { name, key: None } => {
                Event::Message { queue: name.clone(), data: Value::Null, reply_to: None }
            }
            WaitingOn::Queue { .. } => {
                let awaited: Vec<u64> = awaited_keys(&self.kept.effects).into_iter().collect();
                Event::Offer { wait: self.rng.pick(&awaited), data: Value::Null }
            }
            WaitingOn::Task { redelivery_time, cancel_deadline, .. } => {
                let expiry = cancel_deadline.filter(|_| self.rng.one_in(4));
                if let Some(due) = redelivery_time.or(expiry) {
                    self.kept.now = self.kept.now.max(due);
                    return Some(Event::Wake);
                }
                let tasks: Vec<Task> = instance.tasks().collect();
                let Some(task) = tasks.get(self.rng.below(tasks.len().max(1))) else {
                    return Some(Event::Wake);
                };
                if self.rng.one_in(3) {
                    return Some(Event::TaskLost { task: task.id, worker: "w".into() });
                }
                if task.is_cancelling && self.rng.one_in(4) {
                    return Some(Event::TaskRecalled(task.id));
                }
                let output =
                    if &*task.name == "charge" { Value::Int(task.id.run as i64) } else { task.input.clone() };
                let kind = self.rng.one_in(2).then(|| "boom".into());
                let failure = TaskFailure { kind, message: "down".into(), data: Value::Null };
                Event::TaskEnded { task: task.id, result: if is_bad { Err(failure) } else { Ok(output) } }
            }
            WaitingOn::Child(child) => {
                let parent = self.kept.effects.iter().find_map(|effect| match effect {
                    Effect::OutboxMessage { to, outbox_message: OutboxMessage::Start { parent, .. } }
                        if **to == **child =>
                    {
                        parent.clone()
                    }
                    _ => None,
                });
                let result = if is_bad { Err(Fault::new("boom", "")) } else { Ok(Value::Null) };
                Event::OutboxMessage(OutboxMessage::ChildEnded { parent: parent.unwrap(), result })
            }
        })
    }
}

fn awaited_keys(effects: &[Effect]) -> BTreeSet<u64> {
    let mut awaited = BTreeSet::new();
    for effect in effects {
        match effect {
            Effect::AwaitKey { wait, .. } => assert!(awaited.insert(*wait)),
            Effect::StopAwaitingKey { wait } => assert!(awaited.remove(wait)),
            _ => {}
        }
    }
    awaited
}

fn numbers_after<'a>(prefix: &'a str, log: &'a [String]) -> impl Iterator<Item = i64> {
    log.iter().filter_map(move |line| line.strip_prefix(prefix)?.parse().ok())
}

/// Gives how many records ran.
fn check_records(run: &Run, drops_records: bool) -> usize {
    let log = run.log();
    let mut undone: Vec<i64> = numbers_after("undo ", &log).collect();
    undone.sort_unstable();
    assert!(undone.is_sorted_by(|a, b| a < b), "a record ran twice: {undone:?}");
    if run.status() != Status::Completed && !drops_records {
        assert!(
            undone.iter().copied().eq(1..=run.variable("records").as_int().unwrap_or(0)),
            "a record was lost: {undone:?}"
        );
    }
    // What is left after the last `finally` runs as one sequence.
    let last_sequence = log.rsplit(|line| line == "unwound").next().unwrap();
    let order: Vec<i64> = numbers_after("undo ", last_sequence).collect();
    assert!(order.is_sorted_by(|a, b| a > b), "not newest first: {order:?}");
    let one_at_a_time =
        order.iter().flat_map(|number| [format!("undo {number}"), format!("undone {number}")]);
    assert!(one_at_a_time.eq(last_sequence.iter().filter(|line| line.starts_with("undo")).cloned()));
    undone.len()
}

/// Each attempt ends once, and each charge that completed is refunded with its own result.
fn check_tasks(run: &Run, drops_records: bool) {
    let count_entries = |kind| run.history(kind).count();
    let end_kinds = [EntryKind::TaskCompleted, EntryKind::TaskFailed, EntryKind::TaskCancelled];
    assert_eq!(count_entries(EntryKind::TaskScheduled), end_kinds.map(count_entries).iter().sum::<usize>());
    if run.status() != Status::Completed && !drops_records {
        let charges =
            run.history(EntryKind::TaskCompleted).filter(|entry| entry.name.as_deref() == Some("charge"));
        let mut charged: Vec<i64> = charges.filter_map(|entry| entry.data.as_ref()?.as_int()).collect();
        let mut refunded: Vec<i64> = numbers_after("refund ", &run.log()).collect();
        charged.sort_unstable();
        refunded.sort_unstable();
        assert_eq!(charged, refunded);
    }
}

/// Gives how many records ran.
fn check_seed(seed: u64) -> usize {
    let mut rng = SeededRng(seed);
    let workflow = generate::workflow(&mut rng);
    let program = compile(&workflow.definition.to_string());
    let start = || Run::start(program.clone(), Value::Null, None);
    let mut twins = Twins { kept: start(), reloaded: start(), rng };
    twins.reloaded.reload();
    let mut requests = 0;
    for _ in 0..twins.rng.below(60) {
        let event = twins.any_event();
        let asks = matches!(event, Event::Message { reply_to: Some(_), .. });
        requests += usize::from(twins.apply(event) && asks);
    }
    for action in [Action::Cancel, Action::Unpause] {
        twins.apply(Event::Operator { action, actor: String::new() });
    }
    for _ in 0..20_000 {
        if twins.kept.status().has_ended() {
            break;
        }
        let event = twins.awaited_event(20).expect("an instance that has not ended waits for something");
        twins.apply(event);
    }
    let run = &twins.kept;
    assert!(run.status().has_ended(), "cancelling did not end it");
    assert!(!run.instance.has_tasks() && awaited_keys(&run.effects).is_empty());
    assert_eq!(run.effects.iter().filter(|effect| matches!(effect, Effect::Reply { .. })).count(), requests);
    check_tasks(run, workflow.drops_records);
    check_records(run, workflow.drops_records)
}

#[expect(clippy::disallowed_methods, reason = "the test chooses its seeds, not the engine")]
fn seeds() -> Range<u64> {
    let chosen = std::env::var("TASSEL_SEEDS").unwrap_or_default();
    let chosen = chosen.split_once("..");
    chosen.map_or(0..100, |(first, end)| first.parse().unwrap()..end.parse().unwrap())
}

#[test]
fn reloading_changes_nothing_and_cancelling_ends_and_records_run_once_in_order() {
    let check = |seed| {
        std::panic::catch_unwind(|| check_seed(seed)).unwrap_or_else(|_| {
            panic!("seed {seed} failed:\n{}", generate::workflow(&mut SeededRng(seed)).definition)
        })
    };
    assert!(seeds().map(check).sum::<usize>() > 0, "no record ever ran");
}
