//! `while`.

use crate::activity::{Activity, ActivityId, Check, Context, Fields, Flow, Template};
use crate::compile::Enclosure;

pub(crate) struct While {
    condition: Option<Template>,
    round: ActivityId,
}

impl While {
    pub fn check(check: &mut Check, fields: &Fields) -> While {
        let condition = check.require(fields, "while").map(|condition| check.condition(condition));
        check.require(fields, "do");
        let round = check.within(Some(Enclosure::Loop(check.current())), |check| check.steps(&fields["do"]));
        While { condition, round }
    }
}

impl Activity for While {
    fn execute(&self, cx: &mut Context) -> Flow {
        if cx.test_optional(&self.condition)? == Some(true) { cx.schedule(self.round) } else { cx.complete() }
    }

    fn child_ended(&self, cx: &mut Context, _round: ActivityId) -> Flow {
        self.execute(cx)
    }
}
