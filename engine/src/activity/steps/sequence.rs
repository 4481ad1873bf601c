//! `do`, and every other list of steps.

use crate::Node;
use crate::activity::{Activity, ActivityId, Check, Context, Fields, Flow};
use crate::compile::ListKind;

/// Its ids ascend, so the one that ended tells which is next, and it needs no register.
#[derive(Default)]
pub(crate) struct Sequence(Vec<ActivityId>);

impl Sequence {
    pub fn check(check: &mut Check, fields: &Fields) -> Sequence {
        check.require(fields, "do");
        check.scope(|check| Sequence::of(check, ListKind::Plain, &fields["do"]))
    }

    /// Makes the current activity a list. Its steps declare their variables in the current scope.
    pub fn of(check: &mut Check, kind: ListKind, steps: &Node) -> Sequence {
        check.current_vertex().list = Some(kind);
        Sequence(check.each_step(steps))
    }

    pub fn starting_with(mut self, first: Option<ActivityId>) -> Sequence {
        self.0.splice(0..0, first);
        self
    }

    pub fn first(&self) -> Option<ActivityId> {
        self.0.first().copied()
    }

    pub fn after(&self, ended: ActivityId) -> Option<ActivityId> {
        self.0.get(self.0.partition_point(|step| *step <= ended)).copied()
    }
}

impl Activity for Sequence {
    fn execute(&self, cx: &mut Context) -> Flow {
        cx.run_or_complete(self.first())
    }

    fn child_ended(&self, cx: &mut Context, child: ActivityId) -> Flow {
        cx.run_or_complete(self.after(child))
    }
}
