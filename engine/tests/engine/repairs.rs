//! An acknowledged retry, skip or assignment takes effect, or the history says that it did not.

use tassel_engine::*;

use crate::support::{Run, json};

/// Stops at an incident while `by` is 0.
const DIVIDE: &str = "{task: t, input: '${6 / by}', into: result}";
const RETRY: Action = Action::Retry { incident: None };

fn start_paused(steps: &str) -> Run {
    let mut run =
        Run::new(&format!("{{name: w, vars: {{by: 0, result: null}}, do: {steps}, output: '${{result}}'}}"));
    run.operate(Action::Pause).unwrap();
    run
}

fn build_skip(value: &str) -> Action {
    Action::Skip { incident: None, value: value.into() }
}

fn build_set(name: &str, value: Value) -> Action {
    Action::Set { name: name.into(), scope: None, value }
}

fn assert_refused(run: &mut Run, action: Action, expected_reason: &str) {
    run.reload();
    let effect_count = run.effects.len();
    let result = run.operate(action);
    assert!(
        matches!(&result, Err(EventError::Conflict(reason)) if reason.contains(expected_reason)),
        "{result:?}"
    );
    assert_eq!(run.effects.len(), effect_count);
}

#[test]
fn a_second_repair_of_a_paused_incident_is_refused() {
    for first in [RETRY, build_skip("first")] {
        let mut run = start_paused(DIVIDE);
        let incident = run.instance.view().incidents[0].id;
        run.operate(first.clone()).unwrap();
        for second in [RETRY, build_skip("second"), Action::Retry { incident: Some(incident) }] {
            assert_refused(&mut run, second, "an earlier retry or skip");
        }
        run.operate(Action::Unpause).unwrap();
        if first == RETRY {
            run.operate(build_skip("first")).unwrap();
        }
        assert_eq!(run.instance.output(), Some(&"first".into()));
    }
}

#[test]
fn a_repair_of_all_incidents_leaves_out_those_that_have_one() {
    let mut run = start_paused(
        "{for: i, in: [1, 2], concurrency: all, collect: r, into: result, do: {task: t, input: '${6 / by}', into: r}}",
    );
    let incident = Some(run.instance.view().incidents[1].id);
    run.operate(Action::Skip { incident, value: "one".into() }).unwrap();
    run.operate(build_skip("rest")).unwrap();
    assert_eq!(run.history(EntryKind::IncidentSkipped).count(), 2);
    run.operate(Action::Unpause).unwrap();
    assert_eq!(run.instance.output(), Some(&json(r#"["rest", "one"]"#)));
}

#[test]
fn a_repair_behind_a_cancel_or_an_expired_timeout_is_refused() {
    let mut run = start_paused(DIVIDE);
    run.operate(Action::Cancel).unwrap();
    assert_refused(&mut run, build_skip("late"), "an earlier cancel");

    let mut run = start_paused(&format!("{{do: [{DIVIDE}], timeout: 5s}}"));
    run.pass(5);
    assert_refused(&mut run, RETRY, "an expired timeout");
}

#[test]
fn an_incident_in_a_cleanup_can_be_repaired_behind_a_cancel() {
    let mut run = start_paused(&format!("{{log: a, finally: {DIVIDE}}}"));
    for action in [Action::Cancel, build_skip("cleaned"), Action::Unpause] {
        run.operate(action).unwrap();
    }
    assert_eq!((run.status(), run.variable("result")), (Status::Cancelled, "cleaned".into()));
}

#[test]
fn a_repair_whose_step_ends_first_is_recorded_as_unused() {
    for ending in [Action::Unpause, Action::Terminate] {
        let mut run =
            start_paused(&format!("{{do: [{DIVIDE}], meanwhile: [{{receive: stop, do: {{return: 1}}}}]}}"));
        run.send("stop", Value::Null);
        run.operate(build_skip("unused")).unwrap();
        run.operate(ending).unwrap();
        let unused = Vec::from_iter(run.history(EntryKind::RepairUnused).map(|entry| entry.data.clone()));
        assert_eq!(unused, [Some("unused".into())]);
    }
}

#[test]
fn an_assignment_after_a_queued_skip_is_not_overwritten() {
    let mut run = start_paused(DIVIDE);
    for action in [build_skip("skipped"), build_set("result", "assigned later".into()), Action::Unpause] {
        run.operate(action).unwrap();
        run.reload();
    }
    assert_eq!(run.instance.output(), Some(&"assigned later".into()));
}
