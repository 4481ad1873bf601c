//! Work between instances. The node keeps outbox messages in its outbox, and delivers each once, in order.

use std::sync::Arc;

use prost::Message;

use super::{Fault, RestoreError};
use crate::Value;
use crate::snapshot::wire::{Address, OutboxMessage as Wire, OutboxMessageKind as Kind};

#[derive(Clone, Debug, PartialEq)]
pub enum OutboxMessage {
    /// The node calls `Instance::start`, or `bounce` if the id is taken.
    Start {
        workflow: String,
        version: u32,
        input: Value,
        parent: Option<Parent>,
    },
    Message {
        sender: Sender,
        queue: String,
        data: Value,
    },
    /// Only that parent's own child accepts it.
    Cancel(Parent),
    /// Only that parent's own child accepts it.
    Terminate(Parent),
    ChildEnded {
        parent: Parent,
        result: Result<Value, Fault>,
    },
    /// A message came back. Even a sender that has ended adds that to its history.
    Undelivered {
        sender: Sender,
        to: String,
        queue: String,
        reason: String,
    },
}

/// The `call` that waits for a child.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Parent {
    pub id: Arc<str>,
    pub incarnation: u128,
    pub wait: u64,
    /// How many instances wait above the child, this one included.
    pub depth: u32,
}

/// The `send` that a message came from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sender {
    pub id: Arc<str>,
    pub incarnation: u128,
    pub step: u32,
}

impl OutboxMessage {
    /// Only these can be delayed by a full inbox.
    pub fn is_message(&self) -> bool {
        matches!(self, OutboxMessage::Message { .. })
    }

    /// What to send back, and to whom, when `receiver` cannot take this outbox message. `None` if nobody needs to know.
    pub fn bounce(&self, receiver: &str, reason: &str) -> Option<(Arc<str>, OutboxMessage)> {
        match self {
            OutboxMessage::Start { parent: Some(parent), .. } => {
                let fault =
                    Fault::new(Fault::CHILD, format!("the child `{receiver}` did not start: {reason}"));
                Some((
                    parent.id.clone(),
                    OutboxMessage::ChildEnded { parent: parent.clone(), result: Err(fault) },
                ))
            }
            OutboxMessage::Message { sender, queue, .. } => {
                let (to, queue, reason) = (receiver.into(), queue.clone(), reason.into());
                Some((
                    sender.id.clone(),
                    OutboxMessage::Undelivered { sender: sender.clone(), to, queue, reason },
                ))
            }
            _ => None,
        }
    }

    pub fn encode(&self) -> Vec<u8> {
        let of = |kind: Kind| Wire { kind: kind.into(), ..Wire::default() };
        let between = |kind: Kind, parent: &Parent| Wire { parent: Some(parent.into()), ..of(kind) };
        let from = |kind: Kind, sender: &Sender, queue: &str| Wire {
            sender: Some(sender.into()),
            name: queue.into(),
            ..of(kind)
        };
        let wire = match self {
            OutboxMessage::Start { workflow, version, input, parent } => Wire {
                name: workflow.clone(),
                version: *version,
                value: input.to_bytes(),
                parent: parent.as_ref().map(Into::into),
                ..of(Kind::Start)
            },
            OutboxMessage::Message { sender, queue, data } => {
                Wire { value: data.to_bytes(), ..from(Kind::Message, sender, queue) }
            }
            OutboxMessage::Cancel(parent) => between(Kind::Cancel, parent),
            OutboxMessage::Terminate(parent) => between(Kind::Terminate, parent),
            OutboxMessage::ChildEnded { parent, result: Ok(output) } => {
                Wire { value: output.to_bytes(), ..between(Kind::ChildCompleted, parent) }
            }
            OutboxMessage::ChildEnded { parent, result: Err(fault) } => Wire {
                name: fault.kind.clone(),
                reason: fault.message.clone(),
                value: fault.data.to_bytes(),
                ..between(Kind::ChildFailed, parent)
            },
            OutboxMessage::Undelivered { sender, to, queue, reason } => {
                Wire { to: to.clone(), reason: reason.clone(), ..from(Kind::Undelivered, sender, queue) }
            }
        };
        wire.encode_to_vec()
    }

    /// The workflow and version of an encoded `Start`, without decoding its input.
    pub fn find_started_workflow(bytes: &[u8]) -> Option<(String, u32)> {
        let wire = Wire::decode(bytes).ok().filter(|wire| wire.kind == i32::from(Kind::Start))?;
        Some((wire.name, wire.version))
    }

    pub fn decode(bytes: &[u8]) -> Result<OutboxMessage, RestoreError> {
        let wire = Wire::decode(bytes).map_err(RestoreError::corrupt)?;
        let missing = || RestoreError::corrupt("an outbox message lacks its address");
        let parent = wire.parent.map(Parent::from).ok_or_else(missing);
        let sender = wire.sender.map(Sender::from).ok_or_else(missing);
        let value = || Value::decode(&wire.value).map_err(RestoreError::corrupt);
        Ok(match Kind::try_from(wire.kind).map_err(RestoreError::corrupt)? {
            Kind::Start => OutboxMessage::Start {
                workflow: wire.name,
                version: wire.version,
                input: value()?,
                parent: parent.ok(),
            },
            Kind::Message => OutboxMessage::Message { sender: sender?, queue: wire.name, data: value()? },
            Kind::Cancel => OutboxMessage::Cancel(parent?),
            Kind::Terminate => OutboxMessage::Terminate(parent?),
            Kind::ChildCompleted => OutboxMessage::ChildEnded { parent: parent?, result: Ok(value()?) },
            Kind::ChildFailed => {
                let fault = Fault { kind: wire.name, message: wire.reason, data: value()? };
                OutboxMessage::ChildEnded { parent: parent?, result: Err(fault) }
            }
            Kind::Undelivered => OutboxMessage::Undelivered {
                sender: sender?,
                to: wire.to,
                queue: wire.name,
                reason: wire.reason,
            },
        })
    }
}

impl Address {
    fn new(id: &str, incarnation: u128) -> Address {
        let (incarnation_high, incarnation_low) = ((incarnation >> 64) as u64, incarnation as u64);
        Address { id: id.into(), incarnation_high, incarnation_low, ..Address::default() }
    }

    fn incarnation(&self) -> u128 {
        u128::from(self.incarnation_high) << 64 | u128::from(self.incarnation_low)
    }
}

impl From<&Parent> for Address {
    fn from(parent: &Parent) -> Address {
        Address { wait: parent.wait, depth: parent.depth, ..Address::new(&parent.id, parent.incarnation) }
    }
}

impl From<Address> for Parent {
    fn from(address: Address) -> Parent {
        Parent {
            incarnation: address.incarnation(),
            id: address.id.into(),
            wait: address.wait,
            depth: address.depth,
        }
    }
}

impl From<&Sender> for Address {
    fn from(sender: &Sender) -> Address {
        Address { step: sender.step, ..Address::new(&sender.id, sender.incarnation) }
    }
}

impl From<Address> for Sender {
    fn from(address: Address) -> Sender {
        Sender { incarnation: address.incarnation(), id: address.id.into(), step: address.step }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_message_survives_the_outbox() {
        let parent = Parent { id: "p".into(), incarnation: u128::MAX - 7, wait: 3, depth: 2 };
        let sender = Sender { id: "s".into(), incarnation: 9 << 70, step: 4 };
        let start =
            |parent| OutboxMessage::Start { workflow: "w".into(), version: 2, input: "in".into(), parent };
        let message = OutboxMessage::Message { sender, queue: "q".into(), data: 1.into() };
        let outbox_messages = [
            start(None),
            start(Some(parent.clone())),
            start(Some(parent.clone())).bounce("c", "taken").unwrap().1,
            message.bounce("r", "missing").unwrap().1,
            message,
            OutboxMessage::Cancel(parent.clone()),
            OutboxMessage::Terminate(parent.clone()),
            OutboxMessage::ChildEnded { parent, result: Ok(Value::Null) },
        ];
        for outbox_message in outbox_messages {
            assert_eq!(OutboxMessage::decode(&outbox_message.encode()), Ok(outbox_message));
        }
    }
}
