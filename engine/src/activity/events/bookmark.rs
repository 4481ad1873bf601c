//! `bookmark`: being resumed by name.

use std::sync::Arc;

use crate::activity::{Check, EventActivity, Fields, Flow, Setting, Subscriber, WaitFor, parse};

pub(crate) struct Bookmark(Setting<Arc<str>>);

impl Bookmark {
    pub fn check(check: &mut Check, fields: &Fields) -> Bookmark {
        Bookmark(check.setting(fields, "bookmark", parse::name))
    }
}

impl EventActivity for Bookmark {
    fn subscribe(&self, subscriber: &mut Subscriber) -> Flow {
        let name = subscriber.resolve(&self.0)?;
        subscriber.wait(WaitFor::Bookmark(name))
    }
}
