//! Events that come while an instance is busy, late or paused, and what operators and other instances can do.

use tassel_engine::*;

use crate::support::{Run, START, compile, json};

#[test]
fn late_timers_keep_their_order_and_new_ones_count_from_now() {
    let mut run = Run::new(
        "{name: w, do: {parallel: [
            {do: [{sleep: 3s}, {log: three}]},
            {do: [{sleep: 1s}, {log: one}, {task: t, timeout: 5s}]},
            {listen: [{receive: q, do: {log: message}}, {sleep: 2s, do: {log: two}}]}]}}",
    );
    run.pass(3600);
    run.send("q", 1);
    assert_eq!(run.log(), ["one", "two", "three"]);
    assert_eq!(run.instance.wake_at(), Some(Time(run.now.0 + 5000)));
}

#[test]
fn a_paused_instance_keeps_its_events_in_time_order() {
    let mut run = Run::new(
        "{name: w, do: {task: t}, meanwhile: [
            {receive: q, into: v, do: {log: '${v}'}}, {sleep: 2s, do: {log: timer}}, {bookmark: b, do: {log: b}}]}",
    );
    let task = run.task().id;
    run.operate(Action::Pause).unwrap();
    run.send("q", "early");
    run.pass(2);
    run.send("q", "late");
    run.resume("b").unwrap();
    run.answer(task, Value::Null).unwrap();
    run.reload();
    assert!(matches!(run.resume("b"), Err(EventError::NotFound(_))));
    assert!(matches!(run.answer(task, Value::Null), Err(EventError::NotFound(_))));
    assert_eq!((run.status(), run.instance.wake_at(), run.instance.task(task)), (Status::Paused, None, None));
    assert_eq!((run.log().len(), run.instance.view().unread), (0, vec![("q".into(), 2)]));
    run.operate(Action::Unpause).unwrap();
    assert_eq!(run.log(), ["early", "timer", "late", "b"]);
    assert_eq!(run.status(), Status::Completed);
}

#[test]
fn persist_goes_on_only_when_woken_and_lets_no_event_in() {
    let mut run = Run::new(
        "{name: w, do: [{log: a}, persist, {log: b}, {receive: end}], meanwhile: {receive: q, do: {log: q}}}",
    );
    run.send("q", 1);
    assert_eq!((run.log(), run.instance.wake_at()), (vec!["a".into()], Some(Time(0))));
    run.settle();
    assert_eq!(run.log(), ["a", "b", "q"]);
}

#[test]
fn a_loop_that_never_waits_can_be_timed_out_and_cancelled() {
    for steps in ["[]", "persist", "{transaction: {while: true, do: {set: {n: 1}}}}"] {
        let definition = format!(
            "{{name: w, vars: {{n: 0}}, do: {{while: true, do: {steps}, timeout: 1s, finally: {{log: '${{n}}'}}}}}}"
        );
        let (mut timed, mut cancelled) = (Run::new(&definition), Run::new(&definition));
        timed.pass(1);
        cancelled.operate(Action::Cancel).unwrap();
        for (run, status) in [(&mut timed, Status::Failed), (&mut cancelled, Status::Cancelled)] {
            run.reload();
            run.apply(Event::Wake).unwrap();
            assert_eq!((run.status(), run.log()), (status, vec!["0".into()]), "{steps}");
        }
    }
}

#[test]
fn a_cancel_during_a_commit_still_undoes_it() {
    let mut run = Run::new("{name: w, do: [{sql: select 1, undo: {log: undone}}, {log: never}]}");
    run.operate(Action::Cancel).unwrap();
    assert_eq!((run.instance.wake_at(), run.instance.batch().map(<[_]>::len)), (None, Some(1)));
    run.apply(Event::BatchResult(Ok(()))).unwrap();
    assert_eq!((run.status(), run.log()), (Status::Cancelled, vec!["undone".into()]));
    assert!(matches!(run.apply(Event::BatchResult(Ok(()))), Err(EventError::Conflict(_))));
}

#[test]
fn an_offer_is_accepted_only_if_it_is_taken_at_once() {
    let mut run = Run::new(
        "{name: w, do: [{listen: [{receive: q, key: 7}, {sleep: 1s}]}, {receive: q, key: 7, into: v}]}",
    );
    assert!(run.effects.contains(&Effect::AwaitKey { wait: 1, queue: "q".into(), key: "7".into() }));
    let offer = |wait| Event::Offer { wait, data: "paid".into() };
    run.operate(Action::Pause).unwrap();
    assert!(matches!(run.apply(offer(1)), Err(EventError::Conflict(_))));
    run.operate(Action::Unpause).unwrap();
    run.pass(1);
    assert!(matches!(run.apply(offer(1)), Err(EventError::NotFound(_))));
    run.apply(offer(3)).unwrap();
    assert_eq!(run.variable("v"), "paid".into());
}

#[test]
fn a_timer_waits_for_an_older_published_message_until_that_is_offered_or_gone() {
    for is_offered in [true, false] {
        let mut run = Run::new(
            "{name: w, do: {listen: [{receive: q, key: k, do: {log: p}}, {sleep: 2s, do: {log: t}}]}}",
        );
        run.pass(1);
        run.published.insert("k", Moment { time: run.now, rank: 1 });
        run.pass(60);
        run.reload();
        run.apply(Event::Wake).unwrap();
        assert_eq!((run.instance.awaited_offer(), run.log().len()), (Some(&("q".into(), "k".into())), 0));
        if is_offered {
            run.apply(Event::Offer { wait: 1, data: Value::Null }).unwrap();
        } else {
            run.published.clear();
            run.apply(Event::Wake).unwrap();
        }
        assert_eq!(run.log(), [if is_offered { "p" } else { "t" }]);
    }
}

#[test]
fn an_event_among_many_keyed_waits_asks_only_about_its_own() {
    let mut run = Run::new(
        "{name: w, do: {for: i, in: range(200), concurrency: all, do:
            {listen: [{receive: q, key: '${i}'}, {receive: 'q${i}'}]}}}",
    );
    run.settle();
    run.send("q70", 1);
    assert_eq!(run.instance.topics_in_question(run.now, &[]), [("q".into(), "70".into())].into());
}

#[test]
fn an_acknowledged_cancel_beats_the_completion_of_a_busy_instance() {
    let definition = |step| format!("{{name: w, do: [{{log: a, undo: {{log: undone}}}}, {step}]}}");
    let mut at_batch = Run::new(&definition("{sql: select 1}"));
    at_batch.operate(Action::Cancel).unwrap();
    at_batch.apply(Event::BatchResult(Ok(()))).unwrap();

    let mut paused = Run::new(&definition("{receive: q}"));
    paused.operate(Action::Pause).unwrap();
    paused.send("q", 1);
    paused.operate(Action::Cancel).unwrap();
    paused.operate(Action::Unpause).unwrap();

    for run in [at_batch, paused] {
        assert_eq!((run.status(), run.instance.output()), (Status::Cancelled, None));
        assert_eq!(run.log(), ["a", "undone"]);
    }
}

#[test]
fn a_failure_names_the_step_that_raised_it() {
    let mut run = Run::new("{name: w, do: [{log: a}, {throw: x, id: culprit}], finally: {receive: q}}");
    run.reload();
    run.send("q", 1);
    let step = run.history(EntryKind::Failed).next().unwrap().step.unwrap();
    assert_eq!(run.instance.program().outline()[step as usize].kind, "throw");
}

#[test]
fn attempts_share_a_run_and_no_two_share_an_id() {
    let mut run =
        Run::new("{name: w, do: {for: i, in: [1, 2], do: {task: t, retry: {attempts: 2, delay: 0s}}}}");
    let failure =
        TaskFailure { kind: Some("tassel.timeout".into()), message: "down".into(), data: Value::Null };
    let first = run.task().id;
    for _ in 0..2 {
        run.apply(Event::TaskEnded { task: run.task().id, result: Err(failure.clone()) }).unwrap();
    }
    assert_eq!(run.error(), Fault::TASK);
    run.operate(Action::Retry { incident: None }).unwrap();
    assert_eq!(run.task().id, TaskId { run: first.run, attempt: 3 });
    assert!(matches!(run.answer(first, Value::Null), Err(EventError::NotFound(_))));
    run.answer(run.task().id, Value::Null).unwrap();
    assert!(run.task().id.run != first.run && run.task().id.attempt == 1);
}

#[test]
fn an_operator_mends_a_variable_or_supplies_a_result() {
    let mut run = Run::new(
        "{name: w, do: {for: i, in: [0, 0], concurrency: all, collect: r, into: all,
            do: {task: t, input: '${6 / i}', into: r}}, output: '${all}'}",
    );
    let set = |name: &str, scope| Action::Set { name: name.into(), scope, value: Value::Int(2) };
    assert!(matches!(run.operate(set("i", None)), Err(EventError::Conflict(_))));
    assert!(matches!(run.operate(set("input", None)), Err(EventError::NotFound(_))));
    assert!(matches!(run.operate(Action::Retry { incident: Some(9) }), Err(EventError::Conflict(_))));
    let view = run.instance.view();
    let scope = view.variables.iter().find(|variable| variable.name == "i").unwrap().scope;
    run.operate(set("i", Some(scope))).unwrap();
    run.operate(Action::Retry { incident: Some(view.incidents[0].id) }).unwrap();
    run.operate(Action::Skip { incident: Some(view.incidents[1].id), value: "by hand".into() }).unwrap();
    run.answer(run.task().id, run.task().input).unwrap();
    assert_eq!(run.instance.output(), Some(&json(r#"[3, "by hand"]"#)));
}

#[test]
fn an_ending_instance_lists_unread_messages_and_answers_their_senders() {
    let mut run = Run::new("{name: w, do: {receive: end}}");
    for queue in ["other", "end"] {
        run.apply(Event::Message { queue: queue.into(), data: Value::Null, reply_to: Some(queue.into()) })
            .unwrap();
    }
    let unread: Vec<_> = run.history(EntryKind::MessageUnread).map(|entry| entry.name.as_deref()).collect();
    assert_eq!(unread, [Some("other")]);
    assert_eq!(
        run.effects.iter().filter(|effect| matches!(effect, Effect::Reply { result: Err(_), .. })).count(),
        2
    );
}

#[test]
fn a_child_that_completes_despite_the_cancel_is_undone() {
    let mut run = Run::new("{name: w, do: {call: w, into: made, undo: {log: 'undo ${made}'}}}");
    run.operate(Action::Cancel).unwrap();
    let OutboxMessage::Cancel(parent) = run.outbox_messages()[1].clone() else {
        panic!("the child was not cancelled")
    };
    let ended = |parent| Event::OutboxMessage(OutboxMessage::ChildEnded { parent, result: Ok("it".into()) });
    assert!(run.apply(ended(Parent { incarnation: 0, ..parent.clone() })).is_err());
    run.apply(ended(parent)).unwrap();
    assert_eq!((run.status(), run.log()), (Status::Cancelled, vec!["undo it".into()]));
}

#[test]
fn only_its_own_parent_ends_a_child() {
    let parent = Parent { id: "p".into(), incarnation: 1, wait: 1, depth: 1 };
    let mut run = Run::start(
        compile("{name: w, do: {parallel: [{call: w}, {task: t}]}}"),
        Value::Null,
        Some(parent.clone()),
    );
    let (stranger, task) = (Parent { wait: 2, ..parent.clone() }, run.task().id);
    assert!(run.apply(Event::OutboxMessage(OutboxMessage::Cancel(stranger.clone()))).is_err());
    assert!(run.apply(Event::OutboxMessage(OutboxMessage::Terminate(stranger))).is_err());
    run.apply(Event::OutboxMessage(OutboxMessage::Terminate(parent))).unwrap();
    assert!(matches!(run.outbox_messages()[..], [OutboxMessage::Start { .. }, OutboxMessage::Terminate(_)]));
    assert!(run.effects.contains(&Effect::CancelTask(task)));
}

#[test]
fn an_ended_sender_still_learns_that_its_message_came_back() {
    let mut run = Run::new("{name: w, do: {send: q, to: nobody}}");
    let (to, outbox_message) =
        run.outbox_messages()[0].bounce("nobody", "there is no such instance").unwrap();
    run.apply(Event::OutboxMessage(outbox_message)).unwrap();
    assert_eq!((&*to, run.history(EntryKind::MessageUndelivered).count()), ("test", 1));
}

#[test]
fn the_view_points_into_the_outline() {
    let run = Run::new(
        "name: w
do:
  - {id: hello, log: a}
  - initial: open
    machine:
      open: {vars: {seen: 1}, listen: [{receive: q}]}
      shut: {vars: {gone: 1}}",
    );
    let (view, outline) = (run.instance.view(), run.instance.program().outline());
    let kinds = |steps: Vec<u32>| steps.iter().map(|step| &*outline[*step as usize].kind).collect::<Vec<_>>();
    assert_eq!(
        outline[1],
        StepInfo {
            parent: Some(0),
            kind: "log".into(),
            label: "a".into(),
            id: Some("hello".into()),
            line: 3
        }
    );
    assert_eq!(
        kinds(view.active_steps.iter().map(|(step, _)| *step).collect()),
        ["workflow", "machine", "state"]
    );
    assert_eq!(kinds(view.finished_steps), ["log", "entry", "vars"]);
    assert_eq!((&*outline[view.waits[0].step as usize].label, view.waits[0].since), ("receive q", START));
    assert_eq!(view.variables.iter().map(|variable| &*variable.name).collect::<Vec<_>>(), ["seen"]);
}
