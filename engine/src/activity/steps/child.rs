//! `call` and `start`: other instances.

use std::sync::Arc;

use crate::activity::{Activity, Check, Context, Fields, Flow, Setting, Template, Wakeup, parse};
use crate::instance::Outgoing;
use crate::limits::{NAME_BYTES, check_name};
use crate::{Fault, OutboxMessage, Parent, ProgramLookup};

pub(crate) struct Call(Launch);

pub(crate) struct Start(Launch);

struct Launch {
    workflow: Setting<Arc<str>>,
    input: Template,
    id: Option<Setting<Arc<str>>>,
}

impl Launch {
    fn check(check: &mut Check, fields: &Fields, key: &str) -> Launch {
        Launch {
            workflow: check.setting(fields, key, parse::name),
            input: check.data(&fields["input"]),
            id: check.optional(fields, "instance", parse::name),
        }
    }

    /// Sends the outbox message that starts the instance, and gives its id. From 2 on, `attempt` is a fixed id's suffix.
    fn launch(
        &self,
        cx: &mut Context,
        attempt: u32,
        parent: impl FnOnce(&mut Context, &Arc<str>) -> Result<Option<Parent>, Fault>,
    ) -> Result<Arc<str>, Fault> {
        let (workflow, input) = (cx.resolve(&self.workflow)?, cx.evaluate(&self.input)?.outgoing());
        let unknown = || Fault::new(Fault::CHILD, format!("there is no workflow `{workflow}`"));
        let (version, program) = cx.catalog().find_newest_version(&workflow).ok_or_else(unknown)?;
        let checked = match program {
            ProgramLookup::Compiled(program) => program.check_input(&input),
            ProgramLookup::Failed(compile_error) => Err(compile_error),
            ProgramLookup::Newer => Ok(()),
        };
        checked.map_err(|message| Fault::new(Fault::CHILD, message))?;
        let id = match cx.resolve_optional(&self.id)? {
            None => cx.fresh_id(),
            Some(id) if attempt == 1 => id,
            Some(id) => {
                let suffixed_id = format!("{id}-{attempt}");
                check_name("`instance` with its attempt suffix", &suffixed_id).map_err(Fault::expression)?;
                suffixed_id.into()
            }
        };
        let outbox_message =
            OutboxMessage::Start { workflow: workflow.to_string(), version, input, parent: parent(cx, &id)? };
        cx.send(Outgoing::OutboxMessage { to: id.clone(), outbox_message })?;
        Ok(id)
    }
}

impl Call {
    pub fn check(check: &mut Check, fields: &Fields) -> Call {
        check.waits("call", fields.span_of("call"));
        check.current_step().has_child_id = fields.get("instance").is_some();
        Call(Launch::check(check, fields, "call"))
    }
}

impl Activity for Call {
    fn execute(&self, cx: &mut Context) -> Flow {
        self.0.launch(cx, cx.get_child_attempt(), |cx, id| cx.wait_for_child(id.clone()).map(Some)).map(drop)
    }

    fn resumed(&self, cx: &mut Context, output: Wakeup) -> Flow {
        cx.complete_with(output.data)?;
        // The child completed before the cancel reached it. Its work stands, so the call's `undo` must run.
        if cx.is_cancelled() {
            cx.record_undo();
        }
        Ok(())
    }

    fn cancel(&self, cx: &mut Context) -> Flow {
        if cx.cancel_child_instance() { Ok(()) } else { cx.complete() }
    }
}

impl Start {
    pub fn check(check: &mut Check, fields: &Fields) -> Start {
        Start(Launch::check(check, fields, "start"))
    }
}

impl Activity for Start {
    fn execute(&self, cx: &mut Context) -> Flow {
        // Writing the id must not fail once the outbox message is out.
        cx.make_room(NAME_BYTES)?;
        let id = self.0.launch(cx, 1, |_, _| Ok(None))?;
        cx.complete_with(id.into())
    }
}
