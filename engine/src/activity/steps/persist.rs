//! `persist`: commits now, then goes on.

use super::check_no_value;
use crate::activity::{Activity, Check, Context, Fields, Flow};

pub(crate) struct Persist;

impl Persist {
    pub fn check(check: &mut Check, fields: &Fields) -> Persist {
        check_no_value(check, fields, "persist");
        check.forbid_in_transaction("persist", fields.span_of("persist"));
        check.current_vertex().commits = true;
        Persist
    }
}

impl Activity for Persist {
    fn execute(&self, cx: &mut Context) -> Flow {
        cx.end_turn();
        cx.defer();
        Ok(())
    }
}
