//! `timeout`: cancels an attempt that takes too long.

use std::time::Duration;

use crate::Fault;
use crate::activity::{Activity, ActivityId, Check, Context, Fields, Flow, Register, Setting, Wakeup, parse};

const MILLISECONDS: Register<usize> = Register::new(0);

pub(crate) struct Timeout {
    body: ActivityId,
    limit: Setting<Duration>,
}

impl Timeout {
    pub fn check(check: &mut Check, fields: &Fields, body: ActivityId) -> Timeout {
        Timeout { body, limit: check.setting(fields, "timeout", parse::duration) }
    }
}

fn limit(cx: &Context) -> Duration {
    Duration::from_millis(cx.load(MILLISECONDS) as u64)
}

fn create_fault(cx: &Context) -> Fault {
    Fault::new(Fault::TIMEOUT, format!("the step did not end within {:?}", limit(cx)))
}

impl Activity for Timeout {
    fn execute(&self, cx: &mut Context) -> Flow {
        let limit = cx.resolve(&self.limit)?;
        cx.store(MILLISECONDS, (cx.now() + limit).since(cx.now()).as_millis() as usize);
        cx.set_deadline(cx.now() + limit);
        cx.schedule(self.body)
    }

    fn resumed(&self, cx: &mut Context, _deadline: Wakeup) -> Flow {
        if cx.would_be_retried(&create_fault(cx)) {
            cx.withdraw_own_attempt();
        }
        cx.cancel_children();
        Ok(())
    }

    fn unwound(&self, cx: &mut Context) -> Flow {
        cx.fail(create_fault(cx))
    }

    /// An incident of the step itself stops its deadline, and the retry is a new attempt.
    fn incident_retried(&self, cx: &mut Context, _fault: &Fault) {
        if !cx.is_waiting() {
            cx.set_deadline(cx.now() + limit(cx));
        }
    }
}
