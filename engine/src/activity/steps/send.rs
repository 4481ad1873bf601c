//! `send`: a message to another instance.

use std::sync::Arc;

use crate::OutboxMessage;
use crate::activity::{Activity, Check, Context, Fields, Flow, Setting, Template, parse};
use crate::instance::Outgoing;

pub(crate) struct SendMessage {
    queue: Setting<Arc<str>>,
    to: Setting<Arc<str>>,
    data: Template,
}

impl SendMessage {
    pub fn check(check: &mut Check, fields: &Fields) -> SendMessage {
        SendMessage {
            queue: check.setting(fields, "send", parse::name),
            to: check.setting(fields, "to", parse::name),
            data: check.data(&fields["data"]),
        }
    }
}

impl Activity for SendMessage {
    fn execute(&self, cx: &mut Context) -> Flow {
        let (queue, to) = (cx.resolve(&self.queue)?.to_string(), cx.resolve(&self.to)?);
        let outbox_message =
            OutboxMessage::Message { sender: cx.sender(), queue, data: cx.evaluate(&self.data)?.outgoing() };
        cx.send(Outgoing::OutboxMessage { to, outbox_message })?;
        cx.complete()
    }
}
