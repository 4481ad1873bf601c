//! `group`: runs each member whenever its condition holds.

use std::collections::BTreeSet;

use super::choice::Case;
use crate::Fault;
use crate::activity::{Activity, ActivityId, Check, Context, Fields, Flow, Register, Template};
use crate::compile::ListKind;

/// The members that wait to start, in order.
const CHOSEN: Register<Vec<usize>> = Register::new(0);
/// Whether a deferred call will start the next of them.
const STARTING: Register<bool> = Register::new(1);

pub(crate) struct Group {
    members: Vec<Case>,
    until: Option<Template>,
}

impl Group {
    pub fn check(check: &mut Check, fields: &Fields) -> Group {
        check.require(fields, "group");
        let nodes = check.few_items(fields, "group");
        let members =
            nodes.iter().map(|node| Case::check(check, node, "a `group` member", ListKind::Plain)).collect();
        Group { members, until: fields.get("until").map(|until| check.condition(until)) }
    }

    fn choose(&self, cx: &mut Context, is_start: bool) -> Flow {
        if cx.test_optional(&self.until)? == Some(true) {
            return cx.complete();
        }
        let mut chosen = cx.load(CHOSEN);
        let waiting = chosen.iter().map(|position| self.members[*position].steps);
        let busy: BTreeSet<ActivityId> = waiting.chain(cx.running()).collect();
        for (position, member) in self.members.iter().enumerate() {
            if !busy.contains(&member.steps) && cx.test_optional(&member.when)?.unwrap_or(is_start) {
                chosen.push(position);
            }
        }
        if chosen.is_empty() && cx.running_children() == 0 {
            return match self.until {
                Some(_) => Err(Fault::new(
                    Fault::STUCK,
                    "the `group` has nothing left to run, and its `until` is false",
                )),
                None => cx.complete(),
            };
        }
        cx.store(CHOSEN, chosen);
        if cx.load(STARTING) { Ok(()) } else { self.proceed(cx) }
    }
}

impl Activity for Group {
    fn execute(&self, cx: &mut Context) -> Flow {
        self.choose(cx, true)
    }

    fn child_ended(&self, cx: &mut Context, _member: ActivityId) -> Flow {
        self.choose(cx, false)
    }

    fn proceed(&self, cx: &mut Context) -> Flow {
        let chosen = cx.load(CHOSEN);
        let Some((next, rest)) = chosen.split_first() else { return Ok(()) };
        cx.store(CHOSEN, rest.to_vec());
        cx.store(STARTING, !rest.is_empty());
        if !rest.is_empty() {
            cx.defer();
        }
        cx.schedule(self.members[*next].steps)
    }
}
