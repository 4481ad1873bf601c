//! What lists show of an instance.

use std::sync::Arc;

use tassel_engine::{Status, Time};

use super::{Error, InstanceId, Result, WorkflowName};

#[derive(Debug, Clone, PartialEq)]
pub struct Summary {
    pub id: InstanceId,
    pub workflow: WorkflowName,
    pub version: u32,
    pub status: Status,
    /// The fault type of a failure or of the oldest open incident. See [`to_cause`].
    pub cause: Option<Arc<str>>,
    /// The distinct causes of the other open incidents, sorted, without `cause`.
    pub other_causes: Vec<Arc<str>>,
    pub created_at: Time,
    pub updated_at: Time,
}

impl Summary {
    pub fn causes(&self) -> impl Iterator<Item = &str> {
        self.cause.iter().chain(&self.other_causes).map(|cause| &**cause)
    }
}

/// A fault type as it is stored and filtered: no control characters, and at most 1,024 bytes. A worker chooses the
/// type, and an indexed text column takes neither NUL nor any length.
pub fn to_cause(fault_type: &str) -> String {
    fault_type.chars().filter(|c| !c.is_control()).take(256).collect()
}

/// A status has the same number in the store, the API and the peer protocol.
pub fn parse_status(number: i32) -> Result<Status> {
    let status = Status::ALL.into_iter().find(|status| *status as i32 == number);
    status.ok_or_else(|| Error::invalid(format!("{number} is no status")))
}
