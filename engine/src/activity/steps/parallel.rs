//! `parallel`: every branch at once.

use crate::activity::{Activity, ActivityId, Check, Context, Fields, Flow, Register, Template};

const COMPLETED: Register<usize> = Register::new(0);

pub(crate) struct Parallel {
    branches: Vec<ActivityId>,
    until: Option<Template>,
}

impl Parallel {
    pub fn check(check: &mut Check, fields: &Fields) -> Parallel {
        check.require(fields, "parallel");
        let branches = check.each_step(&fields["parallel"]);
        Parallel { branches, until: fields.get("until").map(|until| check.condition(until)) }
    }
}

impl Activity for Parallel {
    fn execute(&self, cx: &mut Context) -> Flow {
        if self.branches.is_empty() {
            return cx.complete();
        }
        // The last scheduled runs first.
        self.branches.iter().rev().try_for_each(|branch| cx.schedule(*branch))
    }

    fn child_ended(&self, cx: &mut Context, _branch: ActivityId) -> Flow {
        let completed = cx.load(COMPLETED) + 1;
        if cx.test_optional(&self.until)? == Some(true) || completed == self.branches.len() {
            return cx.complete();
        }
        cx.store(COMPLETED, completed);
        Ok(())
    }
}
