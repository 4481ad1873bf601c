//! What a node adds to the language.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::{Check, Fields};
use crate::activity::{Activity, EventActivity};
use crate::{Span, Value};

type Hook<T> = Arc<dyn Fn(&mut Check, &Fields) -> Box<T> + Send + Sync>;
type MustCommit = Arc<dyn Fn(&[Value]) -> bool + Send + Sync>;

/// Custom activities and services, by name.
#[derive(Clone, Default)]
pub struct Registry {
    pub(super) activities: BTreeMap<String, Custom>,
    work_services: BTreeMap<String, WorkHandle>,
    event_services: BTreeSet<String>,
}

#[derive(Clone)]
pub(super) struct Custom {
    pub keys: &'static [&'static str],
    pub check: CustomCheck,
}

#[derive(Clone)]
pub(super) enum CustomCheck {
    Step(Hook<dyn Activity>),
    Event(Hook<dyn EventActivity>),
}

/// A pending-work service that an activity may give items to, with `Context::add_work`.
#[derive(Clone)]
pub struct WorkHandle {
    pub(crate) name: Arc<str>,
    pub(crate) must_commit: MustCommit,
}

impl Registry {
    /// Adds `use: name`. `keys` are those that its `with` may have, and `"steps"` if it takes steps.
    /// `check` validates them and makes the activity.
    pub fn activity<A: Activity + 'static>(
        &mut self,
        name: &str,
        keys: &'static [&'static str],
        check: impl Fn(&mut Check, &Fields) -> A + Send + Sync + 'static,
    ) {
        let check = CustomCheck::Step(Arc::new(move |checker, fields| Box::new(check(checker, fields))));
        self.activities.insert(name.into(), Custom { keys, check });
    }

    /// Like [`Registry::activity`], for one that serves both as a step and as an event branch.
    pub fn event_activity<A: EventActivity + 'static>(
        &mut self,
        name: &str,
        keys: &'static [&'static str],
        check: impl Fn(&mut Check, &Fields) -> A + Send + Sync + 'static,
    ) {
        let check = CustomCheck::Event(Arc::new(move |checker, fields| Box::new(check(checker, fields))));
        self.activities.insert(name.into(), Custom { keys, check });
    }

    /// Declares a pending-work service. `must_commit`, given its items so far, asks for a commit at once.
    pub fn work_service(&mut self, name: &str, must_commit: MustCommit) {
        self.work_services.insert(name.into(), WorkHandle { name: name.into(), must_commit });
    }

    /// Declares an event service, so that activities which need it pass the check.
    pub fn event_service(&mut self, name: &str) {
        self.event_services.insert(name.into());
    }
}

impl Check<'_> {
    /// Requires the node to have this pending-work service.
    pub fn work_service(&mut self, name: &str, span: Span) -> WorkHandle {
        self.registry.work_services.get(name).cloned().unwrap_or_else(|| {
            self.diagnostics.lacks_extension = true;
            self.error(
                span,
                format!("this step needs the pending-work service `{name}`, which is not registered"),
            );
            WorkHandle { name: name.into(), must_commit: Arc::new(|_| false) }
        })
    }

    /// Requires the node to have this event service. Gives the name for `WaitFor::Service`.
    pub fn event_service(&mut self, name: &str, span: Span) -> Arc<str> {
        if !self.registry.event_services.contains(name) {
            self.diagnostics.lacks_extension = true;
            self.error(span, format!("this step needs the event service `{name}`, which is not registered"));
        }
        name.into()
    }
}
