use std::fmt;

use super::Fault;
use crate::{Time, Value};

/// The numbers are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Status {
    Running = 1,
    Incident,
    Paused,
    Completed,
    Failed,
    Cancelled,
    Terminated,
}

impl Status {
    pub const ALL: [Status; 7] = [
        Status::Running,
        Status::Incident,
        Status::Paused,
        Status::Completed,
        Status::Failed,
        Status::Cancelled,
        Status::Terminated,
    ];

    pub fn has_ended(self) -> bool {
        self >= Status::Completed
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Status::Running => "running",
            Status::Incident => "incident",
            Status::Paused => "paused",
            Status::Completed => "completed",
            Status::Failed => "failed",
            Status::Cancelled => "cancelled",
            Status::Terminated => "terminated",
        }
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

/// An instance as people see it. Every step is an index into `Program::outline`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct View {
    /// Top-level variables come first.
    pub variables: Vec<VariableView>,
    /// Oldest first.
    pub waits: Vec<WaitView>,
    /// Oldest first.
    pub incidents: Vec<IncidentView>,
    /// Each step that is running, and how many times at once.
    pub active_steps: Vec<(u32, u32)>,
    /// The steps that have completed at least once.
    pub finished_steps: Vec<u32>,
    /// Each queue that holds messages, and how many.
    pub unread: Vec<(String, u32)>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct VariableView {
    pub name: String,
    pub value: Value,
    /// The run of a step list that holds it; 0 for the top level.
    pub scope: u64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct WaitView {
    pub step: u32,
    pub since: Time,
    pub on: WaitingOn,
}

#[derive(Clone, Debug, PartialEq)]
pub enum WaitingOn {
    Task {
        name: String,
        attempt: u32,
        lost_deliveries: u32,
        /// The end of the backoff after a lost delivery.
        redelivery_time: Option<Time>,
        /// The end of its `cancel_timeout`, once its step is cancelled.
        cancel_deadline: Option<Time>,
    },
    Queue {
        name: String,
        key: Option<String>,
    },
    Bookmark(String),
    Timer(Time),
    Child(String),
}

#[derive(Clone, Debug, PartialEq)]
pub struct IncidentView {
    pub id: u64,
    pub step: u32,
    pub fault: Fault,
    pub since: Time,
}
