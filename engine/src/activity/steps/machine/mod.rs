//! `machine`: a state machine.
//!
//! One execution is the whole machine. It holds the variables and the waits of all active states, and its only
//! child is the `entry`, `exit` or handler that is running. It does not listen while it has one.

mod check;

use crate::activity::events::BranchKind;
use crate::activity::{Activity, ActivityId, Branch, Context, Flow, Register, Storable, Variable, Wakeup};
use crate::{Fault, Value};

/// The innermost active state.
const CURRENT: Register<Option<usize>> = Register::new(0);
const TARGET: Register<usize> = Register::new(1);
/// Whether the timers of the current state are set.
const ARMED: Register<bool> = Register::new(2);
/// Whether a `goto` is still leaving states.
const LEAVING: Register<bool> = Register::new(3);
/// The state just left, whose variables its `exit` may still need.
const LEFT: Register<Option<usize>> = Register::new(4);

pub(crate) struct Machine {
    states: Vec<State>,
    initial: usize,
}

#[derive(Default)]
struct State {
    name: String,
    parent: Option<usize>,
    initial: Option<usize>,
    is_final: bool,
    variables: Vec<Variable>,
    /// With its `vars`.
    entry: Option<ActivityId>,
    exit: Option<ActivityId>,
    branches: Vec<Branch>,
}

impl Machine {
    /// `state` and those that enclose it, innermost first.
    fn lineage(&self, state: Option<usize>) -> impl Iterator<Item = usize> {
        std::iter::successors(state, |state| self.states[*state].parent)
    }

    fn encloses(&self, outer: usize, inner: usize) -> bool {
        self.lineage(self.states[inner].parent).any(|state| state == outer)
    }

    fn branches(&self, current: Option<usize>) -> impl Iterator<Item = &Branch> {
        self.lineage(current).flat_map(|state| &self.states[state].branches)
    }

    fn leave(&self, cx: &mut Context, state: usize) -> Flow {
        let State { parent, branches, exit, .. } = &self.states[state];
        branches.iter().for_each(|branch| cx.unsubscribe(branch.handler));
        cx.store(CURRENT, *parent);
        cx.store(ARMED, true);
        cx.store(LEFT, Some(state));
        run(cx, *exit)
    }

    /// Enters the state just inside `current` on the way to `target`.
    fn enter(&self, cx: &mut Context, current: Option<usize>, target: usize) -> Flow {
        let next =
            self.lineage(Some(target)).find(|state| self.states[*state].parent == current).unwrap_or(target);
        cx.store(CURRENT, Some(next));
        cx.store(TARGET, target);
        cx.store(ARMED, false);
        run(cx, self.states[next].entry)
    }

    /// Sets the timers of a state whose `entry` has ended, and renews what a handler has just used up.
    fn arm(&self, cx: &mut Context, current: usize) -> Flow {
        let unarmed = if cx.load(ARMED) { &[][..] } else { &self.states[current].branches };
        for branch in self.branches(Some(current)) {
            let is_due = match branch.kind {
                BranchKind::Named => false,
                BranchKind::Sleep => unarmed.iter().any(|fresh| fresh.handler == branch.handler),
                BranchKind::Every | BranchKind::Custom => !cx.is_subscribed(branch.handler),
            };
            if is_due {
                cx.subscribe(branch.handler)?;
            }
        }
        Ok(())
    }

    /// Queues and bookmarks are subscribed to only while the machine is at rest, innermost state first.
    fn rest(&self, cx: &mut Context, current: usize) -> Flow {
        for branch in self.branches(Some(current)).filter(|branch| branch.kind == BranchKind::Named) {
            cx.subscribe_unless_hidden(branch.handler)?;
        }
        if !cx.is_waiting() {
            let name = &self.states[current].name;
            return Err(Fault::new(
                Fault::STUCK,
                format!("the state `{name}` is not final, and has nothing to wait on"),
            ));
        }
        cx.store(ARMED, true);
        cx.listen();
        Ok(())
    }

    fn stir(&self, cx: &mut Context) {
        cx.stop_listening();
        for branch in self.branches(cx.load(CURRENT)).filter(|branch| branch.kind == BranchKind::Named) {
            cx.unsubscribe(branch.handler);
        }
    }
}

fn run(cx: &mut Context, steps: Option<ActivityId>) -> Flow {
    match steps {
        Some(steps) => cx.schedule(steps),
        None => {
            cx.defer();
            Ok(())
        }
    }
}

impl Activity for Machine {
    fn execute(&self, cx: &mut Context) -> Flow {
        self.landed(cx, Some(self.initial.into_value()))
    }

    fn landed(&self, cx: &mut Context, state: Option<Value>) -> Flow {
        self.stir(cx);
        cx.store(TARGET, usize::from_value(&state.unwrap_or_default()));
        cx.store(LEAVING, true);
        run(cx, None)
    }

    /// Makes one move: out of a state, into a state, or to rest.
    fn proceed(&self, cx: &mut Context) -> Flow {
        if let Some(left) = cx.load(LEFT) {
            self.states[left].variables.iter().for_each(|variable| cx.forget(*variable));
            cx.store(LEFT, None);
        }
        let (current, target) = (cx.load(CURRENT), cx.load(TARGET));
        if cx.load(LEAVING) {
            if let Some(state) = current.filter(|state| !self.encloses(*state, target)) {
                return self.leave(cx, state);
            }
            cx.store(LEAVING, false);
        }
        let Some(state) = current else { return self.enter(cx, None, target) };
        if state == target && self.states[state].is_final {
            return cx.complete();
        }
        self.arm(cx, state)?;
        match if state == target { self.states[state].initial } else { Some(target) } {
            Some(inner) => self.enter(cx, current, inner),
            None => self.rest(cx, state),
        }
    }

    fn resumed(&self, cx: &mut Context, wakeup: Wakeup) -> Flow {
        self.stir(cx);
        Branch::handle(self.branches(cx.load(CURRENT)), cx, wakeup)
    }

    fn child_ended(&self, cx: &mut Context, _steps: ActivityId) -> Flow {
        self.proceed(cx)
    }
}
