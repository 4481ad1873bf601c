//! `reply`: answers the sender of a message.

use crate::activity::events::REQUEST;
use crate::activity::{Activity, Check, Context, Fields, Flow, Template, Variable};
use crate::instance::Outgoing;

pub(crate) struct Reply {
    request: Option<Variable>,
    value: Template,
}

impl Reply {
    pub fn check(check: &mut Check, fields: &Fields) -> Reply {
        let request = check.lookup(REQUEST);
        match request {
            Some(request) => check.note_read(request),
            None => check.error(
                fields.span_of("reply"),
                "`reply` needs a `receive` before it, in this or an enclosing list",
            ),
        }
        Reply { request, value: check.data(&fields["reply"]) }
    }
}

impl Activity for Reply {
    fn execute(&self, cx: &mut Context) -> Flow {
        let value = cx.evaluate(&self.value)?.outgoing();
        if let Some(request) = self.request.and_then(|request| cx.read(request).as_int()) {
            cx.send(Outgoing::Reply { request: request as u64, value })?;
        }
        cx.complete()
    }
}
