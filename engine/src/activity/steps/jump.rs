//! `break`, `goto` and `return`.

use super::check_no_value;
use crate::activity::{Activity, ActivityId, Check, Context, Fields, Flow, Storable, Template, parse};
use crate::compile::Enclosure;

pub(crate) struct Jump {
    target: ActivityId,
    /// What the target is given: a state's number, or the workflow's output.
    value: Option<Template>,
    /// Whether the target ends, and the handlers of its `meanwhile` with it.
    ends_target: bool,
}

impl Jump {
    pub fn check_break(check: &mut Check, fields: &Fields) -> Jump {
        check_no_value(check, fields, "break");
        let span = fields.span_of("break");
        let target = check.jump_target("break", span, |enclosure| match enclosure {
            Enclosure::Loop(target) => Some(*target),
            _ => None,
        });
        if target.is_none() {
            check.error(span, "`break` is allowed only in a `while` or `for` loop");
        }
        Jump { target: target.unwrap_or(ActivityId::WORKFLOW), value: None, ends_target: true }
    }

    pub fn check_goto(check: &mut Check, fields: &Fields) -> Jump {
        let name = check.require(fields, "goto").and_then(|_| check.literal(fields, "goto", parse::word));
        let (target, state) =
            name.and_then(|name| find_state(check, fields, &name)).unwrap_or((ActivityId::WORKFLOW, 0));
        Jump { target, value: Some(state.into_value().into()), ends_target: false }
    }

    pub fn check_return(check: &mut Check, fields: &Fields) -> Jump {
        check.jump_target("return", fields.span_of("return"), |_| None::<()>);
        let written = fields.get("return").filter(|node| !check.is_blank(node));
        Jump { target: ActivityId::WORKFLOW, value: written.map(|node| check.data(node)), ends_target: true }
    }
}

/// The nearest machine that has the state, and its number there.
fn find_state(check: &mut Check, fields: &Fields, name: &str) -> Option<(ActivityId, usize)> {
    let found = check.jump_target("goto", fields.span_of("goto"), |enclosure| match enclosure {
        Enclosure::Machine(machine, states) => Some((*machine, *states.get(name)?)),
        _ => None,
    });
    if found.is_none() {
        let machines = check.enclosures().filter_map(|enclosure| match enclosure {
            Enclosure::Machine(_, states) => Some(states.keys()),
            _ => None,
        });
        let help = check.suggest(name, machines.flatten());
        check.error_with_help(
            fields["goto"].span,
            format!("`goto`: no enclosing `machine` has a state `{name}`"),
            help,
        );
    }
    found
}

impl Activity for Jump {
    fn execute(&self, cx: &mut Context) -> Flow {
        let value = self.value.as_ref().map(|value| cx.evaluate(value)).transpose()?;
        cx.jump(self.target, value, self.ends_target);
        Ok(())
    }
}
