//! The behaviour of every step and modifier. Built-in and custom activities implement the same traits.
//!
//! An activity is immutable and shared by all instances. Each run of it is an *execution*, which keeps what it must
//! remember in [`Register`]s. No hook calls another activity: it schedules work through its [`Context`], and
//! the scheduler runs that work afterwards, the last scheduled first.

mod events;
mod kinds;
mod modifiers;
mod register;
mod steps;
mod workflow;

pub use crate::compile::{ActivityId, Check, Fields, Setting, Variable, WorkHandle, parse};
pub use crate::instance::{Context, Subscriber, WaitFor};
use crate::{Fault, Value};
pub(crate) use events::{Await, Branch};
pub(crate) use kinds::{KINDS, MODIFIERS};
pub use register::{Register, Storable};
pub(crate) use steps::Sequence;
pub(crate) use workflow::Workflow;

/// A value or an expression, compiled by [`Check`] and evaluated by [`Context`].
pub type Template = crate::expr::Template<Variable>;
pub(crate) type Expression = crate::expr::Expression<Variable>;

/// What a hook gives back. After an error, what the hook scheduled or began to wait for is dropped. If the fault
/// becomes an incident, an operator's retry calls the same hook again: so compute first, and store last.
pub type Flow = Result<(), Fault>;

/// A step, a modifier, or a part of one. Its execution lasts until it calls [`Context::complete`], or is cancelled.
pub trait Activity: Send + Sync {
    /// It has started.
    fn execute(&self, cx: &mut Context) -> Flow;

    /// A child that it scheduled has completed.
    fn child_ended(&self, cx: &mut Context, _child: ActivityId) -> Flow {
        cx.complete()
    }

    /// One of its waits is over.
    fn resumed(&self, cx: &mut Context, wakeup: Wakeup) -> Flow {
        cx.complete_with(wakeup.data)
    }

    /// All that it scheduled after calling [`Context::defer`] has ended or waits.
    fn proceed(&self, cx: &mut Context) -> Flow {
        cx.complete()
    }

    /// A fault was raised inside it. To handle it, cancel the children and return true.
    fn catch(&self, _cx: &mut Context, _raised: &Raised) -> bool {
        false
    }

    /// The children that it cancelled have unwound, and what they had completed is undone.
    fn unwound(&self, cx: &mut Context) -> Flow {
        cx.complete()
    }

    /// It is cancelled, or a jump leaves it. Its waits are withdrawn and its children have unwound.
    fn cancel(&self, cx: &mut Context) -> Flow {
        cx.complete()
    }

    /// A jump has arrived at it, and all that it was running has unwound.
    fn landed(&self, cx: &mut Context, _value: Option<Value>) -> Flow {
        cx.complete()
    }

    /// Whether `catch` would answer this fault by running the same step again.
    #[doc(hidden)]
    fn would_retry(&self, _cx: &mut Context, _fault: &Fault) -> bool {
        false
    }

    /// An operator retries an incident inside it.
    fn incident_retried(&self, _cx: &mut Context, _fault: &Fault) {}
}

/// Something to wait for, alone as a step or as a branch of `listen`, `meanwhile` or a state.
pub trait EventActivity: Send + Sync {
    /// Begins to wait. The first of its waits to end is the event, and its data goes `into`.
    fn subscribe(&self, subscriber: &mut Subscriber) -> Flow;

    /// The event has happened, or is no longer wanted. Its waits are already withdrawn.
    fn unsubscribe(&self, _subscriber: &mut Subscriber) {}
}

/// What ended a wait.
#[derive(Clone, Debug)]
pub struct Wakeup {
    /// The message, the result, or null.
    pub data: Value,
    /// The event that was subscribed to.
    pub(crate) source: Option<ActivityId>,
    /// The sender that waits for a `reply`.
    pub(crate) request: Option<u64>,
}

/// A fault in search of a handler.
#[derive(Clone, Debug)]
pub struct Raised {
    pub fault: Fault,
    /// Whether the author meant it, so that it fails the instance if nothing catches it.
    pub is_meant: bool,
}

impl From<Fault> for Raised {
    fn from(fault: Fault) -> Raised {
        Raised { is_meant: !Fault::is_engine_kind(&fault.kind) || fault.kind == Fault::TIMEOUT, fault }
    }
}
