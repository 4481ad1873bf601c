//! `finally`: runs last, however the step ends.

use crate::activity::{Activity, ActivityId, Check, Context, Fields, Flow, Register};
use crate::compile::{Enclosure, ListKind};

const HAS_RUN: Register<bool> = Register::new(0);

pub(crate) struct Finally {
    body: ActivityId,
    cleanup: ActivityId,
}

impl Finally {
    pub fn check(check: &mut Check, fields: &Fields, body: ActivityId) -> Finally {
        let cleanup = check.within(Some(Enclosure::Cleanup("finally")), |check| {
            check.named_list("finally", ListKind::Finally, &fields["finally"])
        });
        Finally { body, cleanup }
    }

    fn clean_up_once(&self, cx: &mut Context) -> Flow {
        if cx.load(HAS_RUN) {
            return cx.complete();
        }
        cx.store(HAS_RUN, true);
        cx.schedule(self.cleanup)
    }
}

impl Activity for Finally {
    fn execute(&self, cx: &mut Context) -> Flow {
        cx.schedule(self.body)
    }

    fn child_ended(&self, cx: &mut Context, _child: ActivityId) -> Flow {
        self.clean_up_once(cx)
    }

    fn cancel(&self, cx: &mut Context) -> Flow {
        self.clean_up_once(cx)
    }
}
