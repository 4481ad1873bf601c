//! The instance's queues, and the senders that wait for a reply.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::scheduler::Scheduler;
use super::table::{Row, Table};
use super::waits::WaitKey;
use crate::{Moment, Value};

pub(crate) struct Message {
    pub queue: Arc<str>,
    pub data: Value,
    /// When it arrived.
    pub moment: Moment,
    pub request: Option<u64>,
}

impl Row for Message {
    fn size(&self) -> usize {
        self.queue.len() + self.data.size()
    }
}

/// Names the call of the API that waits for a reply.
pub(crate) struct Request(pub String);

impl Row for Request {
    fn size(&self) -> usize {
        self.0.len()
    }
}

#[derive(Default)]
pub(crate) struct Inbox {
    pub messages: Table<Message>,
    pub requests: Table<Request>,
    by_queue: BTreeSet<(Arc<str>, u64)>,
}

impl Inbox {
    pub fn index(&mut self, key: u64) {
        self.by_queue.insert((self.messages[key].queue.clone(), key));
    }

    pub fn oldest(&self, queue: &Arc<str>) -> Option<(u64, &Message)> {
        let (name, key) = self.by_queue.range((queue.clone(), 0)..).next()?;
        (name == queue).then(|| (*key, &self.messages[*key]))
    }

    fn take_oldest(&mut self, queue: &Arc<str>) -> Option<Message> {
        let (key, _) = self.oldest(queue)?;
        self.by_queue.remove(&(queue.clone(), key));
        self.messages.remove(key)
    }

    /// Oldest first.
    pub fn drain(&mut self) -> impl Iterator<Item = Message> {
        self.by_queue.clear();
        self.messages.drain()
    }
}

impl Scheduler<'_> {
    pub(super) fn deliver(&mut self, message: Message) {
        let queue = message.queue.clone();
        let key = self.state.inbox.messages.push(message);
        self.state.inbox.index(key);
        if let Some(wait) = self.state.waits.longest_waiting_on(&queue) {
            self.hand_over_message(&queue, wait);
        }
    }

    pub(super) fn hand_over_message(&mut self, queue: &Arc<str>, wait: WaitKey) {
        if let Some(Message { data, request, .. }) = self.state.inbox.take_oldest(queue) {
            self.resume(wait, data, request);
        }
    }
}
