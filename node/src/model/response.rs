//! The result of a call that succeeded.

use tassel_engine::{Fault, Status};

#[derive(Debug, Clone, PartialEq)]
pub enum Response {
    Done,
    /// For a start or a watch.
    Outcome {
        is_created: bool,
        outcome: Box<JsonOutcome>,
    },
    /// The JSON of the workflow's reply to a message.
    Reply(String),
    /// Some outbox messages were not accepted, and must be delivered again later.
    Delayed,
}

#[derive(Debug, Clone, PartialEq)]
pub struct JsonOutcome {
    pub status: Status,
    /// Empty without an output.
    pub output_json: String,
    pub fault: Option<JsonFault>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct JsonFault {
    pub kind: String,
    pub message: String,
    pub data_json: String,
}

impl From<&Fault> for JsonFault {
    fn from(fault: &Fault) -> Self {
        Self { kind: fault.kind.clone(), message: fault.message.clone(), data_json: fault.data.to_json() }
    }
}
