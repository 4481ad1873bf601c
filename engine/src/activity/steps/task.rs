//! `task`: work for a worker.

use std::sync::Arc;
use std::time::Duration;

use crate::activity::{Activity, Check, Context, Fields, Flow, Setting, Template, Wakeup, parse};

pub(crate) struct Task {
    name: Setting<Arc<str>>,
    input: Template,
    cancel_timeout: Option<Setting<Duration>>,
}

impl Task {
    pub fn check(check: &mut Check, fields: &Fields) -> Task {
        check.waits("task", fields.span_of("task"));
        Task {
            name: check.setting(fields, "task", parse::name),
            input: check.data(&fields["input"]),
            cancel_timeout: check.optional(fields, "cancel_timeout", parse::duration),
        }
    }
}

impl Activity for Task {
    fn execute(&self, cx: &mut Context) -> Flow {
        let (name, input) = (cx.resolve(&self.name)?, cx.evaluate(&self.input)?);
        let cancel_timeout = cx.resolve_optional(&self.cancel_timeout)?;
        cx.wait_for_task(name, input, cancel_timeout)
    }

    fn resumed(&self, cx: &mut Context, result: Wakeup) -> Flow {
        if !cx.is_cancelled() {
            return cx.complete_with(result.data);
        }
        cx.record_late_undo(&result.data);
        cx.complete()
    }

    /// The attempt is still awaited only if its `cancel_timeout` has started.
    fn cancel(&self, cx: &mut Context) -> Flow {
        if cx.is_waiting() { Ok(()) } else { cx.complete() }
    }
}
