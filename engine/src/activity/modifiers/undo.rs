//! `undo`: records how to take the step back, when it completes.

use crate::activity::{Activity, ActivityId, Check, Context, Fields, Flow};
use crate::compile::ListKind;

pub(crate) struct Undo {
    body: ActivityId,
}

impl Undo {
    pub fn check(check: &mut Check, fields: &Fields, body: ActivityId) -> Undo {
        let steps = check.capturing(|check| check.named_list("undo", ListKind::Undo, &fields["undo"]));
        check.current_step().undo = Some(steps);
        Undo { body }
    }
}

impl Activity for Undo {
    fn execute(&self, cx: &mut Context) -> Flow {
        cx.schedule(self.body)
    }

    fn child_ended(&self, cx: &mut Context, _child: ActivityId) -> Flow {
        if !cx.is_skipped() {
            cx.record_undo();
        }
        // The record is kept even past the limit, or a cancel would leave the step's work standing.
        cx.make_room(0)?;
        cx.complete()
    }
}
