//! `on_abort`: runs when the step started and is abandoned.

use crate::activity::{Activity, ActivityId, Check, Context, Fields, Flow};
use crate::compile::{Enclosure, ListKind};

pub(crate) struct OnAbort {
    body: ActivityId,
    cleanup: ActivityId,
}

impl OnAbort {
    pub fn check(check: &mut Check, fields: &Fields, body: ActivityId) -> OnAbort {
        let cleanup = check.within(Some(Enclosure::Cleanup("on_abort")), |check| {
            check.named_list("on_abort", ListKind::OnAbort, &fields["on_abort"])
        });
        OnAbort { body, cleanup }
    }
}

impl Activity for OnAbort {
    fn execute(&self, cx: &mut Context) -> Flow {
        cx.schedule(self.body)
    }

    fn cancel(&self, cx: &mut Context) -> Flow {
        // Neither a jump out of the step nor an operator's skip abandons it, and a late success is undone instead.
        let is_abandoned = cx.is_cancelled() && !cx.is_skipped() && !cx.has_late_undo();
        cx.run_or_complete(is_abandoned.then_some(self.cleanup))
    }
}
