//! `receive`: a message of one of the instance's queues, or one published under a key.

use std::sync::Arc;

use crate::activity::{Check, EventActivity, Fields, Flow, Setting, Subscriber, WaitFor, parse};

pub(crate) struct Receive {
    queue: Setting<Arc<str>>,
    key: Option<Setting<Arc<str>>>,
}

impl Receive {
    pub fn check(check: &mut Check, fields: &Fields) -> Receive {
        Receive {
            queue: check.setting(fields, "receive", parse::name),
            key: check.optional(fields, "key", parse::key),
        }
    }
}

impl EventActivity for Receive {
    fn subscribe(&self, subscriber: &mut Subscriber) -> Flow {
        let queue = subscriber.resolve(&self.queue)?;
        let message = match &self.key {
            Some(key) => WaitFor::Published { queue, key: subscriber.resolve(key)? },
            None => WaitFor::Message { queue },
        };
        subscriber.wait(message)
    }
}
