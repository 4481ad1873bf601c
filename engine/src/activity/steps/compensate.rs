//! `compensate` and `confirm`: run or drop undo records now.

use std::sync::Arc;

use crate::activity::{Activity, Check, Context, Fields, Flow, parse};

/// Each holds the id of the step that it covers, if it names one.
pub(crate) struct Compensate(Option<Arc<str>>);

pub(crate) struct Confirm(Option<Arc<str>>);

fn check_id(check: &mut Check, fields: &Fields, key: &str) -> Option<Arc<str>> {
    check.forbid_in_transaction(key, fields.span_of(key));
    let node = fields.get(key).filter(|node| !node.is_null())?;
    let id = check.literal(fields, key, parse::word)?;
    check.want_id(&id, node.span);
    Some(id)
}

impl Compensate {
    pub fn check(check: &mut Check, fields: &Fields) -> Compensate {
        Compensate(check_id(check, fields, "compensate"))
    }
}

impl Activity for Compensate {
    fn execute(&self, cx: &mut Context) -> Flow {
        cx.compensate(self.0.as_deref());
        Ok(())
    }
}

impl Confirm {
    pub fn check(check: &mut Check, fields: &Fields) -> Confirm {
        Confirm(check_id(check, fields, "confirm"))
    }
}

impl Activity for Confirm {
    fn execute(&self, cx: &mut Context) -> Flow {
        cx.confirm(self.0.as_deref());
        cx.complete()
    }
}
