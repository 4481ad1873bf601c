//! `throw` and `rethrow`.

use std::sync::Arc;

use super::check_no_value;
use crate::Fault;
use crate::activity::{Activity, Check, Context, Fields, Flow, Raised, Template, Variable, parse};
use crate::compile::Enclosure;

pub(crate) struct Throw {
    kind: Arc<str>,
    message: Template,
    data: Template,
}

impl Throw {
    pub fn check(check: &mut Check, fields: &Fields) -> Throw {
        check.require(fields, "throw");
        let kind = check.literal(fields, "throw", |value| match parse::word(value)? {
            kind if Fault::is_engine_kind(&kind) => {
                Err(format!("`{kind}` starts with `tassel.`, as only the engine's types may"))
            }
            kind => Ok(kind),
        });
        Throw {
            kind: kind.unwrap_or_default(),
            message: check.template(&fields["message"]),
            data: check.data(&fields["data"]),
        }
    }
}

impl Activity for Throw {
    fn execute(&self, cx: &mut Context) -> Flow {
        let (message, data) = (cx.evaluate(&self.message)?, cx.evaluate(&self.data)?);
        let message = if message.is_null() { String::new() } else { message.to_text() };
        let fault = Fault { kind: self.kind.to_string(), message, data };
        fault.try_to_value()?;
        Err(fault)
    }
}

/// Holds the `error` of the nearest `catch`.
pub(crate) struct Rethrow(Option<Variable>);

impl Rethrow {
    pub fn check(check: &mut Check, fields: &Fields) -> Rethrow {
        check_no_value(check, fields, "rethrow");
        let error = check.enclosures().find_map(|enclosure| match enclosure {
            Enclosure::Catch { error } => Some(*error),
            _ => None,
        });
        match error {
            Some(error) => check.note_read(error),
            None => check.error(fields.span_of("rethrow"), "`rethrow` is allowed only in a `catch`"),
        }
        Rethrow(error)
    }
}

impl Activity for Rethrow {
    fn execute(&self, cx: &mut Context) -> Flow {
        let error = self.0.map(|error| cx.read(error)).unwrap_or_default();
        cx.fail(Raised { fault: Fault::from_value(&error), is_meant: true })
    }
}
