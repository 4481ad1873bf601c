//! `meanwhile`: handles events, again and again, while the step runs.

use crate::Value;
use crate::activity::{Activity, ActivityId, Branch, Check, Context, Fields, Flow, Register, Wakeup};
use crate::compile::ListKind;

/// How many of the branches have had their first subscription.
const SUBSCRIBED: Register<usize> = Register::new(0);
const BODY_STARTED: Register<bool> = Register::new(1);
const BODY_ENDED: Register<bool> = Register::new(2);

pub(crate) struct Meanwhile {
    body: ActivityId,
    branches: Vec<Branch>,
}

impl Meanwhile {
    pub fn check(check: &mut Check, fields: &Fields, body: ActivityId) -> Meanwhile {
        let branches = check.beside(body, |check| {
            check.part("meanwhile", "", fields.span_of("meanwhile"), |check| {
                check.branches(fields, "meanwhile", ListKind::Handler)
            })
        });
        Meanwhile { body, branches }
    }

    /// Subscribes again to the branches whose handlers a `goto` has cancelled.
    fn recover(&self, cx: &mut Context) -> Flow {
        for branch in &self.branches[..cx.load(SUBSCRIBED)] {
            if branch.repeats() && !cx.is_subscribed(branch.handler) {
                cx.subscribe(branch.handler)?;
            }
        }
        cx.listen();
        Ok(())
    }

    fn complete_after_handlers(&self, cx: &mut Context) -> Flow {
        if cx.running_children() == 0 || cx.is_skipped() { cx.complete() } else { Ok(()) }
    }
}

impl Activity for Meanwhile {
    fn execute(&self, cx: &mut Context) -> Flow {
        self.proceed(cx)
    }

    /// Each handler in turn subscribes and takes what is waiting, and then the body starts.
    fn proceed(&self, cx: &mut Context) -> Flow {
        if cx.load(BODY_ENDED) {
            return Ok(());
        }
        let subscribed = cx.load(SUBSCRIBED);
        let next = self.branches.get(subscribed);
        if next.is_some() {
            cx.defer();
        }
        if !cx.is_listening() {
            self.recover(cx)?;
        }
        match next {
            Some(branch) => {
                cx.subscribe(branch.handler)?;
                cx.take_published(branch.handler);
                cx.store(SUBSCRIBED, subscribed + 1);
            }
            None if !cx.load(BODY_STARTED) => {
                cx.store(BODY_STARTED, true);
                cx.schedule(self.body)?;
            }
            None => {}
        }
        Ok(())
    }

    fn resumed(&self, cx: &mut Context, wakeup: Wakeup) -> Flow {
        Branch::handle(self.branches.iter(), cx, wakeup)
    }

    fn child_ended(&self, cx: &mut Context, child: ActivityId) -> Flow {
        if child == self.body {
            cx.store(BODY_ENDED, true);
            cx.stop_waiting();
        }
        if cx.load(BODY_ENDED) {
            return self.complete_after_handlers(cx);
        }
        let repeats = self.branches.iter().any(|branch| branch.handler == child && branch.repeats());
        if repeats { cx.subscribe(child) } else { Ok(()) }
    }

    /// A `break` or `goto` whose target is the body stops here first, because it cancels the handlers too.
    fn landed(&self, cx: &mut Context, value: Option<Value>) -> Flow {
        if cx.load(BODY_ENDED) {
            return cx.complete();
        }
        cx.store(BODY_STARTED, true);
        cx.defer();
        cx.pass_jump(self.body, value);
        Ok(())
    }
}
