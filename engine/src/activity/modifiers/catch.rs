//! `catch`: handles a fault, once the step has unwound.

use std::sync::Arc;

use crate::activity::{
    Activity, ActivityId, Check, Context, Fields, Flow, Raised, Register, Variable, parse,
};
use crate::compile::{Enclosure, ListKind};
use crate::grammar::keys::HANDLER_KEYS;
use crate::grammar::list_names;
use crate::{Node, Value};

const HANDLER: Register<Option<usize>> = Register::new(0);
const ERROR: Register<Value> = Register::new(1);

pub(crate) struct Catch {
    body: ActivityId,
    handlers: Vec<Handler>,
}

struct Handler {
    /// `None` fits any fault.
    kinds: Option<Vec<Arc<str>>>,
    error: Variable,
    steps: ActivityId,
}

impl Catch {
    pub fn check(check: &mut Check, fields: &Fields, body: ActivityId) -> Catch {
        Catch {
            body,
            handlers: check.items(fields, "catch").iter().map(|node| Handler::check(check, node)).collect(),
        }
    }
}

impl Handler {
    fn check(check: &mut Check, node: &Node) -> Handler {
        let fields = check.fields(node, "a `catch` entry", &list_names(HANDLER_KEYS));
        let kinds = check.literal(&fields, "error", parse::fault_kinds);
        let error = check.next_variable();
        let steps = check.part("catch", &fields["error"].label(), node.span, |check| {
            check.within(Some(Enclosure::Catch { error }), |check| {
                check.list_after(ListKind::Plain, &fields["do"], |check| check.declare_hiding("error")).0
            })
        });
        Handler { kinds, error, steps }
    }

    fn fits(&self, kind: &str) -> bool {
        self.kinds.as_ref().is_none_or(|kinds| kinds.iter().any(|known| **known == *kind))
    }
}

impl Activity for Catch {
    fn execute(&self, cx: &mut Context) -> Flow {
        cx.schedule(self.body)
    }

    fn catch(&self, cx: &mut Context, raised: &Raised) -> bool {
        let fitting = self.handlers.iter().position(|handler| handler.fits(&raised.fault.kind));
        // A fault of the handler itself passes on.
        if fitting.is_none() || cx.load(HANDLER).is_some() {
            return false;
        }
        cx.store(HANDLER, fitting);
        cx.store(ERROR, raised.fault.to_value());
        cx.cancel_children();
        true
    }

    fn unwound(&self, cx: &mut Context) -> Flow {
        let handler = &self.handlers[cx.load(HANDLER).unwrap_or_default()];
        let error = cx.load(ERROR);
        cx.store(ERROR, Value::Null);
        cx.schedule_with(handler.steps, vec![(handler.error, error)])
    }
}
