//! `transaction`: steps whose work commits as one batch, or not at all.

use crate::activity::{Activity, ActivityId, Check, Context, Fields, Flow, Raised};
use crate::compile::Enclosure;

pub(crate) struct Transaction(ActivityId);

impl Transaction {
    pub fn check(check: &mut Check, fields: &Fields) -> Transaction {
        check.forbid_in_transaction("transaction", fields.span_of("transaction"));
        check.require(fields, "transaction");
        check.current_vertex().commits = true;
        Transaction(check.within(Some(Enclosure::Transaction), |check| check.steps(&fields["transaction"])))
    }
}

impl Activity for Transaction {
    fn execute(&self, cx: &mut Context) -> Flow {
        cx.begin_transaction();
        cx.schedule(self.0)
    }

    fn child_ended(&self, cx: &mut Context, _steps: ActivityId) -> Flow {
        cx.commit_transaction();
        cx.complete()
    }

    fn catch(&self, cx: &mut Context, raised: &Raised) -> bool {
        cx.set_pending_fault(raised);
        cx.cancel_children();
        true
    }

    fn unwound(&self, cx: &mut Context) -> Flow {
        cx.roll_back().map_or(Ok(()), |raised| cx.fail(raised))
    }

    fn cancel(&self, cx: &mut Context) -> Flow {
        cx.roll_back();
        cx.complete()
    }
}
