//! Cost follows the change. These count bytes and steps, and time nothing.

use std::collections::VecDeque;

use tassel_engine::*;

use crate::support::{Run, compile, json};

/// A snapshot with its rows, and a few pages.
const ONE_CHANGE_BYTES: usize = 16 << 10;

#[test]
fn a_small_waiting_instance_is_small() {
    let input = json(&format!(r#"{{"note":"{}"}}"#, "x".repeat(89)));
    assert_eq!(input.size(), 100);
    let mut run = Run::start(compile("{name: w, do: [{receive: go, into: v}], output: '${v}'}"), input, None);
    assert!(run.save() <= 200, "{} bytes", run.snapshot.len());
}

#[test]
fn round_100_000_costs_what_round_10_does() {
    let mut run = Run::new(
        "{name: w, vars: {n: 0}, do: {while: true, do: [
            {if: n == 10, then: {while: n < 100000, do: [{set: {n: '${n + 1}'}, undo: {log: a}}, confirm]}},
            {task: add, input: '${n}', into: n, undo: {log: b}}, confirm]}}",
    );
    let mut round = || {
        let task = run.task();
        run.answer(task.id, Value::Int(task.input.as_int().unwrap() + 1)).unwrap();
        let cost = run.instance.last_turn_cost();
        run.settle();
        (run.variable("n").as_int().unwrap(), cost, run.save(), run.instance.size())
    };
    let rounds: Vec<_> = (0..12).map(|_| round()).collect();
    let ((_, early_cost, early_bytes, early_size), (n, cost, bytes, size)) = (rounds[8], rounds[11]);
    assert_eq!((n, cost), (100_002, early_cost));
    // Only the digits of the counters grow.
    assert!(bytes <= early_bytes + 32 && size <= early_size + 16, "{early_bytes} then {bytes} bytes");
}

/// Bytes written and work done for each item, when results come in order and fifty share a commit.
fn cost_per_item(count: usize) -> (usize, usize) {
    let program = compile(
        "{name: w, output: '${size(all)}', do: {for: item, in: input, concurrency: 200,
            do: {task: t, input: '${item}', into: r}, collect: r, into: all}}",
    );
    let items = (0..count).map(|i| Value::from(format!("{i:0198}"))).collect();
    let mut run = Run::start(program, Value::list(items).unwrap(), None);
    let (mut bytes, mut work, mut open) = (run.save(), 0, VecDeque::new());
    for answered in 1..=count {
        open.extend(
            run.effects
                .drain(..)
                .filter_map(|effect| if let Effect::Task(task) = effect { Some(task) } else { None }),
        );
        let task = open.pop_front().unwrap();
        run.answer(task.id, task.input).unwrap();
        work += run.instance.last_turn_cost();
        bytes += if answered % 50 == 0 { run.save() } else { 0 };
    }
    assert_eq!(run.instance.output(), Some(&Value::Int(count as i64)));
    (bytes / count, work / count)
}

#[test]
fn an_item_of_50_000_costs_what_an_item_of_1_000_does() {
    let (few, many) = (cost_per_item(1_000), cost_per_item(50_000));
    assert!(many.0 <= 2 * few.0 && many.1 <= 2 * few.1, "{few:?} against {many:?}");
}

#[test]
fn a_big_value_is_written_once_and_dropped_with_its_last_holder() {
    let mut run = Run::new(
        "{name: w, do: [{receive: big, into: a}, {let: {b: '${a}'}}, {receive: q}, {set: {a: 1}}, {receive: q},
            {set: {b: 1}}, {receive: q}]}",
    );
    run.send("big", "x".repeat(10 << 20));
    run.settle();
    run.save();
    assert_eq!(run.chunks().len(), 1);
    for chunks_left in [1, 0] {
        run.reload();
        run.send("q", 1);
        assert!(run.save() < 200);
        assert_eq!(run.chunks().len(), chunks_left);
    }
}

fn assert_one_change(run: &mut Run, change: impl Fn(&mut Run, usize)) {
    run.settle();
    run.reload();
    for round in 0..50 {
        change(run, round);
        assert!(run.instance.last_turn_cost() < 300, "it took {}", run.instance.last_turn_cost());
        assert!(run.save() < ONE_CHANGE_BYTES);
    }
}

#[test]
fn one_event_among_100_000_live_activities_is_one_change() {
    let mut run =
        Run::new("{name: w, do: {for: i, in: range(100000), concurrency: all, do: {bookmark: 'b${i}'}}}");
    assert_one_change(&mut run, |run, round| run.resume(&format!("b{}", round * 1999)).unwrap());
}

#[test]
fn one_event_with_100_000_unread_messages_is_one_change() {
    let mut run = Run::new(
        "{name: w, do: {while: true, do: [{bookmark: next}, {receive: q, into: v}, {log: '${v}'}]}}",
    );
    (0..100_000).for_each(|number| run.send("q", number));
    let one_more = Event::Message { queue: "q".into(), data: Value::Null, reply_to: None };
    assert!(matches!(run.apply(one_more), Err(EventError::Full(why)) if why.contains("100000")));
    assert_one_change(&mut run, |run, _| {
        run.resume("next").unwrap();
        run.send("q", -1);
    });
    assert_eq!(run.log()[..3], ["0", "1", "2"]);
}

#[test]
fn one_event_with_100_000_undo_records_is_one_change() {
    let mut run = Run::new(
        "{name: w, do: [{for: i, in: range(100000), do: {do: [], undo: {log: '${i}'}}},
            {while: true, do: {do: {receive: q}, undo: {task: t}}}]}",
    );
    assert_one_change(&mut run, |run, _| run.send("q", 1));
    run.operate(Action::Cancel).unwrap();
    assert_one_change(&mut run, |run, round| {
        // The last of them lets the 100,000 run.
        if round < 49 { run.answer(run.task().id, Value::Null) } else { run.apply(Event::Wake) }.unwrap();
    });
}

fn cost_of_cancelling(count: usize, step: &str) -> usize {
    let mut run =
        Run::new(&format!("{{name: w, do: {{for: i, in: 'range({count})', concurrency: all, do: {step}}}}}"));
    run.settle();
    let mut cost = run.save();
    run.operate(Action::Cancel).unwrap();
    cost += run.instance.last_turn_cost() + run.settle();
    let children: Vec<OutboxMessage> = run
        .outbox_messages()
        .into_iter()
        .filter(|it| matches!(it, OutboxMessage::Cancel(_)))
        .cloned()
        .collect();
    for outbox_message in children {
        assert_eq!(run.status(), Status::Running);
        let OutboxMessage::Cancel(parent) = outbox_message else { unreachable!() };
        run.apply(Event::OutboxMessage(OutboxMessage::ChildEnded {
            parent,
            result: Err(Fault::new(Fault::CHILD, "")),
        }))
        .unwrap();
        cost += run.instance.last_turn_cost();
    }
    run.reload();
    assert_eq!((run.status(), run.chunks().len()), (Status::Cancelled, 0));
    cost / count
}

#[test]
fn cancelling_is_linear() {
    let busy = "[{log: a, undo: {log: b}}, {task: t, on_abort: {log: c}}]";
    assert!(cost_of_cancelling(12_000, busy) <= 2 * cost_of_cancelling(120, busy));
    assert!(cost_of_cancelling(6_000, "{call: w}") <= 2 * cost_of_cancelling(60, "{call: w}"));
}

#[test]
fn a_loop_that_never_waits_leaves_nothing_on_the_stack() {
    for steps in [
        "{while: true, do: {parallel: [{bookmark: b}, break, {log: never}]}}",
        "{listen: [{sleep: 0s}, {sleep: 0s}]}",
        "{for: i, in: [1, 2, 3], concurrency: 2, until: true, do: []}",
        "{while: true, do: [], meanwhile: {sleep: 0s, do: break}}",
        "{machine: {a: {entry: {parallel: [{bookmark: b}, {goto: a}]}}}, initial: a}",
        "{machine: {a: {listen: [{sleep: 0s, do: {goto: a}}, {sleep: 0s}]}}, initial: a}",
    ] {
        let mut run = Run::new(&format!("{{name: w, do: {{while: true, do: {steps}}}}}"));
        assert_eq!(run.instance.wake_at(), Some(Time(0)));
        assert!(run.save() < 300, "{steps}");
    }
}
