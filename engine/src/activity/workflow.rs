//! The root of every program: `vars`, then `do` inside its modifiers, then `output`.

use super::steps::{Assign, Sequence};
use super::{Activity, ActivityId, Check, Context, Fields, Flow, Raised, Template, Variable, parse};
use crate::Value;
use crate::compile::{ListKind, Role};

pub(crate) struct Workflow {
    vars: Option<ActivityId>,
    body: ActivityId,
    output: Option<ActivityId>,
    /// Where the output waits until the instance ends.
    result: Variable,
    fails_on_any_fault: bool,
}

/// A step of its own, so that an operator can retry or skip it.
struct Output(Template);

impl Workflow {
    pub fn check(check: &mut Check, fields: &Fields) -> Workflow {
        let unhandled = check.literal(fields, "unhandled", |value| match value.as_str() {
            Some("fail") => Ok(true),
            Some("incident") => Ok(false),
            _ => Err(parse::expected("`fail` or `incident`", value)),
        });
        let result = check.declare_hiding("<output>");
        check.current_step().into = Some(result);
        let vars = Assign::check_vars(check, fields);
        let body = check.wrapped(fields, None, &|check| {
            check.vertex(Role::Part, |check| Box::new(Sequence::of(check, ListKind::Plain, &fields["do"])))
        });
        let output = fields.get("output").map(|node| {
            check.part("output", "", fields.span_of("output"), |check| {
                check.current_step().into = Some(result);
                check.vertex(Role::Step, |check| Box::new(Output(check.data(node))))
            })
        });
        Workflow { vars, body, output, result, fails_on_any_fault: unhandled == Some(true) }
    }

    fn conclude(&self, cx: &mut Context) -> Flow {
        cx.run_or_complete(self.output)
    }
}

impl Activity for Workflow {
    fn execute(&self, cx: &mut Context) -> Flow {
        cx.schedule(self.vars.unwrap_or(self.body))
    }

    fn child_ended(&self, cx: &mut Context, child: ActivityId) -> Flow {
        if Some(child) == self.vars {
            cx.schedule(self.body)
        } else if child == self.body {
            self.conclude(cx)
        } else {
            cx.complete()
        }
    }

    fn catch(&self, cx: &mut Context, raised: &Raised) -> bool {
        let fails = raised.is_meant || self.fails_on_any_fault;
        if fails {
            cx.fail_instance(raised.fault.clone());
        }
        fails
    }

    fn landed(&self, cx: &mut Context, returned: Option<Value>) -> Flow {
        let Some(value) = returned else { return self.conclude(cx) };
        cx.write(self.result, value)?;
        cx.complete()
    }
}

impl Activity for Output {
    fn execute(&self, cx: &mut Context) -> Flow {
        let output = cx.evaluate(&self.0)?;
        cx.complete_with(output)
    }
}
