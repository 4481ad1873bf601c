//! What can be waited for, and the two ways to wait for it: as a step, and as a branch.

mod bookmark;
mod receive;
mod sleep;

use super::{Activity, ActivityId, Check, Context, EventActivity, Fields, Flow, Variable, Wakeup};
use crate::Value;
use crate::compile::ListKind;
pub(crate) use bookmark::Bookmark;
pub(crate) use receive::Receive;
pub(crate) use sleep::Sleep;

/// Each `receive` declares this hidden variable, so the usual scope rules find the one that a `reply` answers.
pub(crate) const REQUEST: &str = "<request>";

fn declare_request(check: &mut Check, kind: &str) -> Option<Variable> {
    (kind == "receive").then(|| check.declare_hiding(REQUEST))
}

fn request_of(wakeup: &Wakeup) -> Value {
    wakeup.request.map_or(Value::Null, |request| Value::Int(request as i64))
}

/// An event activity as a step.
pub(crate) struct Await {
    event: ActivityId,
    request: Option<Variable>,
}

impl Await {
    pub fn check(check: &mut Check, kind: &str) -> Await {
        Await { event: check.current(), request: declare_request(check, kind) }
    }
}

impl Activity for Await {
    fn execute(&self, cx: &mut Context) -> Flow {
        cx.subscribe(self.event)
    }

    fn resumed(&self, cx: &mut Context, wakeup: Wakeup) -> Flow {
        if let Some(variable) = self.request {
            cx.write(variable, request_of(&wakeup))?;
        }
        cx.complete_with(wakeup.data)
    }
}

/// An event activity with the steps that handle it.
pub(crate) struct Branch {
    /// Also names the event, for `Context::subscribe`.
    pub handler: ActivityId,
    pub kind: BranchKind,
    into: Option<Variable>,
    request: Option<Variable>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum BranchKind {
    /// `receive` or `bookmark`.
    Named,
    Sleep,
    Every,
    Custom,
}

impl Branch {
    pub fn check(
        check: &mut Check,
        key: &str,
        fields: &Fields,
        list: ListKind,
        event: Box<dyn EventActivity>,
    ) -> Branch {
        let (handler, (into, request)) = check.list_after(list, &fields["do"], |check| {
            (fields.get("into").map(|name| check.destination(name)), declare_request(check, key))
        });
        check.vertex_mut(handler).event = Some(event);
        let kind = match key {
            "sleep" => BranchKind::Sleep,
            "every" => BranchKind::Every,
            "use" => BranchKind::Custom,
            _ => BranchKind::Named,
        };
        Branch { handler, kind, into, request }
    }

    /// Whether it is subscribed to again after its handler.
    pub fn repeats(&self) -> bool {
        self.kind != BranchKind::Sleep
    }

    /// Starts the handler of the one among `branches` that `wakeup` is for.
    pub fn handle<'a>(
        mut branches: impl Iterator<Item = &'a Branch>,
        cx: &mut Context,
        wakeup: Wakeup,
    ) -> Flow {
        let Some(branch) = branches.find(|branch| Some(branch.handler) == wakeup.source) else {
            return Ok(());
        };
        let request = branch.request.map(|variable| (variable, request_of(&wakeup)));
        let data = branch.into.map(|variable| (variable, wakeup.data));
        cx.schedule_with(branch.handler, request.into_iter().chain(data).collect())
    }
}
