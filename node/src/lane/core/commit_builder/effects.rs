//! What each of the engine's effects adds to a commit.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering;

use tassel_engine::{Effect, Moment, Value};

use super::{CommitBuilder, InstanceChanges};
use crate::lane::core::commands::ReplyAddress;
use crate::model::{Code, Error, Response, TaskToken, Topic, get_partition};
use crate::store::{OutboxRow, PublishedRow, Subscriber};

impl CommitBuilder<'_> {
    /// Takes them out of `effects`. They are all that a topic has.
    pub(super) fn add_published_messages(&mut self, effects: &mut Vec<Effect>) {
        let now = self.context.now.time;
        effects.retain(|effect| {
            let Effect::Publish { queue, key, data, ttl } = effect else { return true };
            let rank = self.context.services.published_count.fetch_add(1, Ordering::Relaxed) + 1;
            let (topic, moment) = (Topic::new(queue, key), Moment { time: now, rank });
            self.actions.topics.push(topic.clone());
            self.commit.published.push(PublishedRow {
                topic,
                data: data.to_bytes(),
                moment,
                expires_at: now + *ttl,
            });
            false
        });
    }

    pub(super) fn add_effects(&mut self, changes: &mut InstanceChanges) {
        let id = changes.id;
        // The topic of each keyed wait that is to have a row.
        let mut keyed_waits = BTreeMap::new();
        for effect in std::mem::take(&mut changes.pending.effects) {
            match effect {
                Effect::History(entry) => changes.entries.push(entry),
                Effect::Task(task) if task.lost_deliveries > 0 => changes.tasks.urgent.push(task.id),
                Effect::Task(task) => changes.tasks.scheduled.push(task),
                Effect::RecallTask(task) => changes.tasks.urgent.push(task),
                Effect::CancelTask(task) => {
                    changes.tasks.has_cancelled = true;
                    self.actions.withdrawn_tasks.push(TaskToken::new(id, changes.incarnation, task));
                }
                Effect::OutboxMessage { to, outbox_message } => {
                    let (is_message, mut body) = (outbox_message.is_message(), outbox_message.encode());
                    changes.trace.append_to_outbox_row(&mut body);
                    self.actions.outbox_receivers.push(to.clone().into());
                    let row =
                        OutboxRow { partition: get_partition(id), receiver: to.into(), is_message, body };
                    self.commit.outbox_messages.push(row);
                }
                Effect::Publish { .. } => unreachable!("`add_published_messages` has taken them"),
                Effect::AwaitKey { wait, queue, key } => {
                    _ = keyed_waits.insert(wait, Some(Topic::new(&queue, &key)))
                }
                Effect::StopAwaitingKey { wait } => _ = keyed_waits.insert(wait, None),
                Effect::Subscribe(subscription) => {
                    self.actions.subscriptions.push((id.clone(), subscription, true))
                }
                Effect::Unsubscribe(subscription) => {
                    self.actions.subscriptions.push((id.clone(), subscription, false))
                }
                Effect::Reply { to, result } => self.add_reply(changes, &to, result),
            }
        }
        for (wait, topic) in keyed_waits {
            match topic {
                Some(topic) => {
                    self.actions.topics.push(topic.clone());
                    self.commit.subscribers.push((topic, Subscriber { instance: id.clone(), wait }));
                }
                None => self.commit.dropped_subscribers.push((id.clone(), wait)),
            }
        }
    }

    fn add_reply(&mut self, changes: &mut InstanceChanges, address: &str, result: Result<Value, String>) {
        let Some(address) = ReplyAddress::decode(address) else { return };
        let reply = match result {
            Ok(value) => Ok(Response::Reply(value.to_json())),
            Err(message) => Err(Error::new(Code::WrongState, message)),
        };
        let row = address.create_row(
            changes.id.clone().into(),
            changes.incarnation,
            Some(&reply),
            self.context.now.time,
        );
        changes.pending.requests.insert(address.request_id.clone(), row);
        self.actions.replies.push((changes.id.clone(), address.request_id, reply));
    }
}
