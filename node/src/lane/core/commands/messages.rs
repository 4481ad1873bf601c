//! Messages between instances: outbox rows, and published messages.

use std::time::Duration;

use tassel_engine::{Effect, Event, OutboxMessage, Value};

use super::CommandContext;
use crate::lane::core::slot::SlotState;
use crate::model::{
    Code, Delivery, Error, MAX_MESSAGES_PER_DELIVERY, Offer, Response, Result, Target, Topic, parse_payload,
};
use crate::telemetry::Trace;

impl CommandContext<'_> {
    /// Applies the messages in order. The commit deletes the row of each one that was accepted or bounced.
    pub(super) fn deliver_messages(&mut self, deliveries: &[Delivery]) -> Result<Response> {
        if self.is_quarantined_before_end() {
            return Ok(Response::Delayed);
        }
        let mut is_inbox_full = false;
        for Delivery { id, body } in deliveries {
            if self.consumed_outbox_rows.contains(id) {
                continue;
            }
            // A newer node may have written it, so it is kept until this one is upgraded.
            let Ok(message) = OutboxMessage::decode(body) else { return Ok(Response::Delayed) };
            if is_inbox_full && message.is_message() {
                continue;
            }
            self.pending.causes.record(Trace::read_from_outbox_row(body));
            match self.apply_outbox_message(message.clone()) {
                Ok(()) => {}
                Err(error) if error.code == Code::Unsupported => return Ok(Response::Delayed),
                Err(error) if self.panic_message.is_some() || error.code == Code::Unavailable => {
                    return Err(error);
                }
                Err(error) if error.code == Code::Exhausted && message.is_message() => {
                    is_inbox_full = true;
                    continue;
                }
                Err(error) => {
                    let bounce = message.bounce(self.get_id(), &error.message);
                    self.pending.effects.extend(
                        bounce.map(|(to, outbox_message)| Effect::OutboxMessage { to, outbox_message }),
                    );
                }
            }
            self.pending.consumed_outbox_rows.push(*id);
            self.consumed_outbox_rows.push_back(*id);
        }
        self.consumed_outbox_rows
            .drain(..self.consumed_outbox_rows.len().saturating_sub(2 * MAX_MESSAGES_PER_DELIVERY));
        Ok(if is_inbox_full { Response::Delayed } else { Response::Done })
    }

    fn apply_outbox_message(&mut self, message: OutboxMessage) -> Result<()> {
        match (message, &*self.state) {
            (OutboxMessage::Start { workflow, version, input, parent }, SlotState::Missing) => {
                self.create_instance((workflow.into(), version), input, parent)
            }
            (OutboxMessage::Start { .. }, _) => {
                Err(Error::new(Code::Taken, format!("id `{}` is taken", self.get_id())))
            }
            (message, _) => self.apply_event(Event::OutboxMessage(message)),
        }
    }

    pub(super) fn publish_message(&mut self, data_json: &str, ttl_millis: u64) -> Result<()> {
        let Target::Topic(topic) = self.target else { return Err(Error::invalid("the target is no topic")) };
        let (data, (queue, key)) = (parse_payload("data", data_json)?, topic.split());
        let (queue, key, ttl) = (queue.to_owned(), key.to_owned(), Duration::from_millis(ttl_millis));
        self.pending.effects.push(Effect::Publish { queue, key, data, ttl });
        Ok(())
    }

    pub(super) fn offer_message(&mut self, offer: &Offer) -> Result<()> {
        // A late offer may be meant for a deleted instance of this id, whose waits had the same numbers.
        let awaited = self.get_instance().ok().and_then(|instance| instance.awaited_key(offer.wait));
        if awaited.is_some_and(|(queue, key)| offer.topic != Topic::new(&queue, &key)) {
            return Err(Error::new(Code::NotFound, "the instance waits for another key"));
        }
        let data =
            Value::decode(&offer.data).map_err(|error| Error::new(Code::Internal, error.to_string()))?;
        let result = self.apply_event(Event::Offer { wait: offer.wait, data });
        let has_ended = self.get_status().is_ok_and(|status| status.has_ended());
        match &result {
            Ok(()) => self.pending.consumed_published.push(offer.message_id),
            Err(error) if error.code == Code::NotFound || has_ended => {
                self.pending.effects.push(Effect::StopAwaitingKey { wait: offer.wait });
            }
            Err(_) => self.holds.add_declined_topic(self.target, offer.topic.clone()),
        }
        result
    }
}
