//! Each limit is an incident or a refusal, and leaves an instance that can be seen and cancelled.

use tassel_engine::limits::{BRANCHES, CALL_DEPTH, STEP_DEPTH};
use tassel_engine::*;

use crate::support::{Run, compile, compile_with};

fn big() -> Value {
    "x".repeat(15 << 20).into()
}

fn assert_limit_then_cancel(run: &mut Run) {
    run.settle();
    assert_eq!((run.status(), run.error()), (Status::Incident, Fault::LIMIT));
    assert!(!run.instance.view().incidents.is_empty());
    run.operate(Action::Cancel).unwrap();
    run.settle();
    while run.instance.has_tasks() {
        run.answer(run.task().id, Value::Null).unwrap();
    }
    assert_eq!(run.status(), Status::Cancelled);
}

#[test]
fn values_that_each_fit_can_pass_the_limit_of_the_instance() {
    for steps in [
        "{for: i, in: range(20), concurrency: all, do: [{let: {copy: '${input}'}}, {receive: q}]}",
        "{for: i, in: range(20), do: [], collect: input, into: all}",
        "{for: i, in: range(20), concurrency: all, do: {task: t, input: '${input}'}}",
        "{for: i, in: range(20), do: {let: {copy: '${input}'}, undo: {task: t, input: '${copy}'}}}",
        "{transaction: {for: i, in: range(20), do: {send: q, to: x, data: '${input}'}}}",
    ] {
        assert_limit_then_cancel(&mut Run::start(compile(&format!("{{name: w, do: {steps}}}")), big(), None));
    }
}

#[test]
fn a_result_that_does_not_fit_waits_in_its_incident() {
    let mut run = Run::new(
        "{name: w, vars: {spare: null}, do: [{receive: q, into: spare},
            {for: i, in: range(8), concurrency: all, do: [{task: t, into: r}, {log: '${size(r)}'}, {receive: q}]}]}",
    );
    run.send("q", big());
    for _ in 0..8 {
        run.settle();
        run.answer(run.task().id, big()).unwrap();
    }
    run.settle();
    assert_eq!((run.error(), run.log().len()), (Fault::LIMIT, 7));
    let message = Event::Message { queue: "other".into(), data: big(), reply_to: None };
    assert!(matches!(run.apply(message), Err(EventError::Full(why)) if why.contains("128 MiB")));
    run.operate(Action::Set { name: "spare".into(), scope: None, value: Value::Null }).unwrap();
    run.operate(Action::Retry { incident: None }).unwrap();
    run.settle();
    assert_eq!((run.status(), run.log().len(), run.instance.has_tasks()), (Status::Running, 8, false));
}

#[test]
fn a_turn_ends_once_it_has_recorded_a_large_value() {
    for step in [
        "{log: '${input}'}",
        "{throw: t, data: '${input}', catch: [{do: []}]}",
        "{send: q, to: x, data: '${input}'}",
    ] {
        let run =
            Run::start(compile(&format!("{{name: w, do: {{while: 'true', do: {step}}}}}")), big(), None);
        assert!(run.effects.len() < 5, "{step}");
    }
}

#[test]
fn too_many_live_activities_are_one_incident() {
    let mut run = Run::new(
        "{name: w, do: {for: i, in: range(30000), concurrency: all, do: {do: {do: {do: {receive: q}}}}}}",
    );
    run.settle();
    assert_eq!(run.instance.view().incidents.len(), 1);
    assert_limit_then_cancel(&mut run);
}

#[test]
fn recursion_has_a_depth_limit() {
    let under = |depth| Some(Parent { id: "p".into(), incarnation: 1, wait: 1, depth });
    let program = compile("{name: w, do: {call: w}}");
    let run = Run::start(program.clone(), Value::Null, under(CALL_DEPTH - 1));
    assert!(matches!(
        run.outbox_messages()[..],
        [OutboxMessage::Start { parent: Some(Parent { depth: CALL_DEPTH, .. }), .. }]
    ));
    let mut run = Run::start(program, Value::Null, under(CALL_DEPTH));
    assert!(run.outbox_messages().is_empty());
    assert_limit_then_cancel(&mut run);
}

#[test]
fn a_computed_name_is_checked() {
    for step in [
        "{task: '${input}'}",
        "{receive: '${input}'}",
        "{receive: q, key: '${input}'}",
        "{bookmark: '${input}'}",
        "{call: '${input}'}",
        "{start: w, instance: '${input}'}",
        "{send: q, to: '${input}'}",
        "{publish: '${input}', key: k}",
    ] {
        for name in ["".into(), "a\0b".into(), "x".repeat(1025).into(), Value::Null] {
            let run = Run::start(compile(&format!("{{name: w, do: {step}}}")), name, None);
            assert_eq!(run.error(), Fault::EXPRESSION, "{step}");
        }
    }
}

#[test]
fn branches_and_members_have_a_limit() {
    for (step, item) in
        [("listen", "{sleep: 1s}"), ("log: a, meanwhile", "{every: 1s}"), ("group", "{do: []}")]
    {
        let with = |count| format!("{{name: w, do: {{{step}: [{}]}}}}", vec![item; count].join(","));
        assert!(compile_with(&with(BRANCHES), &Registry::default()).is_ok());
        let errors = compile_with(&with(BRANCHES + 1), &Registry::default()).unwrap_err();
        assert!(errors.to_string().contains("limit of 1000"));
    }
}

/// Loops inside each other, each with every modifier, around a step with a deep expression.
fn nested(steps: usize) -> String {
    let modifiers = "timeout: 1h, retry: {}, undo: [], on_abort: [], catch: [], finally: [], meanwhile: []";
    let keys = |level| format!("for: i{level}, in: [1], {modifiers}, do:");
    let lines =
        |level| keys(level).split(", ").map(|line| " ".repeat(level) + line + "\n").collect::<String>();
    let name = format!("${{{}'q'{}}}", "(".repeat(50), ")".repeat(50));
    format!("name: w\ndo:\n{}{}receive: {name}", (1..steps).map(lines).collect::<String>(), " ".repeat(steps))
}

#[test]
fn steps_nest_up_to_their_limit() {
    let errors = compile_with(&nested(STEP_DEPTH + 1), &Registry::default()).unwrap_err();
    assert!(errors.to_string().contains("limit of 128"));
    let mut run = Run::new(&nested(STEP_DEPTH));
    run.settle();
    run.reload();
    run.send("q", 1);
    run.settle();
    assert_eq!(run.status(), Status::Completed);
}
