//! Activities of one's own, through the public API alone.

use std::sync::Arc;

use tassel_engine::activity::*;
use tassel_engine::{Action, BatchItem, Effect, Event, Fault, Registry, Status, Value};

use crate::support::{Run, compile_with, json};

/// Runs its one step for each item.
struct Each {
    items: Template,
    step: ActivityId,
    item: Variable,
}

const DONE: Register<usize> = Register::new(0);

impl Each {
    fn check(check: &mut Check, fields: &Fields) -> Each {
        if fields["steps"].as_list().is_some_and(|steps| steps.len() != 1) {
            check.error(fields.span_of("steps"), "`each` takes exactly one step");
        }
        check.require(fields, "in");
        let items = check.data(&fields["in"]);
        let (step, item) = check.steps_with(&fields["steps"], &fields["as"]);
        Each { items, step, item }
    }
}

impl Activity for Each {
    fn execute(&self, cx: &mut Context) -> Flow {
        let (items, done) = (cx.evaluate(&self.items)?, cx.load(DONE));
        let items = items.as_list().ok_or_else(|| Fault::expression("`in` is no list"))?;
        let Some(item) = items.get(done) else { return cx.complete_with(done.into_value()) };
        cx.store(DONE, done + 1);
        cx.schedule_with(self.step, vec![(self.item, item.clone())])
    }

    fn child_ended(&self, cx: &mut Context, _step: ActivityId) -> Flow {
        self.execute(cx)
    }
}

/// Schedules its steps in order, and cancels the first when any other ends.
struct Guarded(Vec<ActivityId>);

impl Activity for Guarded {
    fn execute(&self, cx: &mut Context) -> Flow {
        self.0.iter().try_for_each(|step| cx.schedule(*step))
    }

    fn child_ended(&self, cx: &mut Context, _step: ActivityId) -> Flow {
        cx.cancel_child(self.0[0]);
        Ok(())
    }

    fn unwound(&self, cx: &mut Context) -> Flow {
        if cx.running_children() == 0 { cx.complete() } else { Ok(()) }
    }
}

struct Mailbox {
    service: Arc<str>,
    address: Setting<Arc<str>>,
}

impl EventActivity for Mailbox {
    fn subscribe(&self, subscriber: &mut Subscriber) -> Flow {
        let address = subscriber.resolve(&self.address)?;
        let queue = format!("mail:{address}").into();
        subscriber.wait(WaitFor::Service { service: self.service.clone(), queue, data: address.into() })
    }

    fn unsubscribe(&self, subscriber: &mut Subscriber) {
        subscriber.log("closed");
    }
}

struct Add(WorkHandle, Template);

impl Activity for Add {
    fn execute(&self, cx: &mut Context) -> Flow {
        let amount = cx.evaluate(&self.1)?;
        cx.add_work(&self.0, amount)?;
        cx.complete()
    }
}

fn registry() -> Registry {
    let mut registry = Registry::default();
    registry.activity("each", &["in", "as", "steps"], Each::check);
    registry.activity("guarded", &["steps"], |check, fields| Guarded(check.each_step(&fields["steps"])));
    registry.event_service("mail");
    registry.event_activity("mailbox", &["address"], |check, fields| Mailbox {
        service: check.event_service("mail", fields.span()),
        address: check.setting(fields, "address", parse::name),
    });
    registry.work_service("sums", Arc::new(|items| items.len() == 3));
    for (name, service) in [("add", "sums"), ("orphan", "missing")] {
        registry.activity(name, &["n"], |check, fields| {
            Add(check.work_service(service, fields.span()), check.data(&fields["n"]))
        });
    }
    registry
}

fn start(steps: &str) -> Run {
    let program = compile_with(&format!("{{name: w, do: {steps}}}"), &registry()).unwrap();
    let mut run = Run::start(program, Value::Null, None);
    run.reload();
    run
}

/// Gives the result, and the items that it was on.
fn judge(run: &mut Run, batch_result: Result<(), &str>) -> Value {
    let items = run.instance.batch().unwrap().iter().map(|item| match item {
        BatchItem::Custom { item, .. } => item.clone(),
        BatchItem::Sql { .. } => "sql".into(),
    });
    let items = Value::list(items.collect()).unwrap();
    run.apply(Event::BatchResult(batch_result.map_err(Into::into))).unwrap();
    run.reload();
    items
}

#[test]
fn a_composite_gives_each_round_its_item() {
    let mut run = start(
        "[{use: each, with: {in: [a, b], as: x}, steps: {receive: '${x}', undo: {log: 'undo ${x}'}}, into: count},
          {log: '${count}'}, {throw: boom}]",
    );
    for queue in ["a", "b"] {
        run.send(queue, 1);
        run.reload();
    }
    assert_eq!(run.log(), ["2", "undo b", "undo a"]);
}

#[test]
fn the_last_scheduled_runs_first_and_one_child_can_be_cancelled() {
    let mut run = start(
        "{use: guarded, steps: [
            {do: [{log: first, undo: {log: undone}}, {receive: never}]},
            {do: [{log: second}, {receive: a}]},
            {do: [{log: third}, {receive: b}]}]}",
    );
    run.send("a", 1);
    assert_eq!(run.log(), ["third", "second", "first", "undone"]);
    assert_eq!(run.status(), Status::Running);
    run.send("b", 1);
    assert_eq!(run.status(), Status::Completed);
}

#[test]
fn the_check_knows_custom_activities() {
    for (step, error) in [
        ("{use: eahc}", "did you mean `each`"),
        ("{use: each, with: {in: [], as: x}, steps: [persist, persist]}", "exactly one step"),
        ("{use: each, with: {as: x}}", "needs `in`"),
        ("{use: each, with: {in: input, as: x}}", "${input}"),
        ("{use: mailbox, with: {adress: a}}", "did you mean `address`"),
        ("{use: add, steps: []}", "takes no `steps`"),
        ("{use: orphan}", "`missing`"),
        ("{listen: [{use: add}]}", "no event activity"),
        ("{transaction: {use: mailbox, with: {address: a}}}", "`transaction`"),
    ] {
        let errors = compile_with(&format!("{{name: w, do: {step}}}"), &registry()).unwrap_err().to_string();
        assert!(errors.contains(error), "{errors}");
    }
}

#[test]
fn an_event_activity_serves_alone_and_in_every_kind_of_branch() {
    let branch = "{use: mailbox, with: {address: ann}, into: mail, do: {log: '${mail}'}}";
    for (steps, repeats) in [
        ("[{use: mailbox, with: {address: ann}, into: mail}, {log: '${mail}'}]".into(), false),
        (format!("{{listen: [{branch}, {{sleep: 1h}}]}}"), false),
        (format!("{{sleep: 1h, meanwhile: {branch}}}"), true),
        (format!("{{initial: s, machine: {{s: {{listen: {branch}}}}}}}"), true),
    ] {
        let mut run = start(&steps);
        let subscription = run.instance.subscriptions().next().unwrap();
        assert_eq!((&*subscription.service, &subscription.data), ("mail", &"ann".into()));
        assert!(run.effects.contains(&Effect::Subscribe(subscription.clone())));
        run.send(&subscription.queue, "hello");
        assert!(run.effects.contains(&Effect::Unsubscribe(subscription)));
        assert_eq!(
            (run.log(), run.instance.has_subscriptions()),
            (vec!["closed".into(), "hello".into()], repeats)
        );
        if repeats {
            run.operate(Action::Cancel).unwrap();
            assert_eq!((run.log().len(), run.instance.has_subscriptions()), (3, false));
        }
    }
}

#[test]
fn pending_work_gathers_until_the_instance_waits_persists_runs_sql_or_ends() {
    let add = |n| format!("{{use: add, with: {{n: {n}}}}}");
    let mut run = start(&format!(
        "[{}, {}, {{receive: q}}, {}, persist, {}, {{sql: select 1}}, {{transaction: [{}, {{sql: select 1}}, {}, {}]}}, {}]",
        add(1),
        add(2),
        add(3),
        add(4),
        add(5),
        add(6),
        add(7),
        add(8)
    ));
    assert_eq!(judge(&mut run, Ok(())), json("[1, 2]"));
    run.send("q", 1);
    assert_eq!(judge(&mut run, Ok(())), json("[3]"));
    run.settle();
    for batch in ["[4]", r#"["sql"]"#, r#"[5, "sql", 6, 7]"#, "[8]"] {
        assert_eq!(run.status(), Status::Running);
        assert_eq!(judge(&mut run, Ok(())), json(batch));
    }
    assert_eq!(run.status(), Status::Completed);
}

#[test]
fn gathered_work_that_is_rejected_is_an_incident() {
    let skip = Action::Skip { incident: None, value: Value::Null };
    for (action, status) in [(skip, Status::Completed), (Action::Cancel, Status::Cancelled)] {
        let mut run = start("{use: add, with: {n: 1}}");
        judge(&mut run, Err("no"));
        assert_eq!((run.status(), run.error(), run.instance.batch()), (Status::Incident, Fault::SQL, None));
        run.operate(Action::Retry { incident: None }).unwrap();
        assert_eq!(judge(&mut run, Err("no")), json("[1]"));
        run.operate(action).unwrap();
        assert_eq!(run.status(), status);
    }
}

#[test]
fn a_service_can_ask_for_a_commit_at_once() {
    let mut run = start(
        "{for: i, in: [1, 2, 3, 4], do: {use: add, with: {n: '${i}'}, catch: {do: {log: '${error.type} at ${i}'}}}}",
    );
    assert_eq!(judge(&mut run, Err("no")), json("[1, 2, 3]"));
    assert_eq!(run.log(), ["tassel.sql at 3"]);
    assert_eq!(judge(&mut run, Ok(())), json("[1, 2, 4]"));
    assert_eq!(run.status(), Status::Completed);
}
