use std::sync::Arc;

use crate::{Time, Value};

/// One line of an instance's history. [`EntryKind`] says what `name` and `data` hold.
#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub time: Time,
    pub kind: EntryKind,
    /// An index into `Program::outline`.
    pub step: Option<u32>,
    pub name: Option<Arc<str>>,
    pub data: Option<Value>,
    /// A task's attempt, or 0.
    pub attempt: u32,
    pub actor: Option<Arc<str>>,
}

impl Entry {
    pub(crate) fn new(time: Time, kind: EntryKind) -> Entry {
        Entry { time, kind, step: None, name: None, data: None, attempt: 0, actor: None }
    }

    pub(crate) fn at(self, step: u32) -> Entry {
        Entry { step: Some(step), ..self }
    }

    pub(crate) fn named(self, name: impl Into<Arc<str>>) -> Entry {
        Entry { name: Some(name.into()), ..self }
    }

    pub(crate) fn with(self, data: &Value) -> Entry {
        Entry { data: Some(data.outgoing()), ..self }
    }

    pub(crate) fn about(self, fault: &super::Fault) -> Entry {
        self.with(&fault.to_value())
    }

    pub(crate) fn by(self, actor: &str) -> Entry {
        Entry { actor: (!actor.is_empty()).then(|| actor.into()), ..self }
    }
}

macro_rules! entry_kinds {
    ($($(#[$doc:meta])* $kind:ident = $number:literal $text:literal,)*) => {
        /// The numbers are stored. A fault is shown as `{type, message, data}`.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[repr(u8)]
        pub enum EntryKind {
            $($(#[$doc])* $kind = $number,)*
        }

        impl EntryKind {
            pub fn as_str(self) -> &'static str {
                match self {
                    $(EntryKind::$kind => $text,)*
                }
            }

            pub fn from_number(number: u32) -> Option<EntryKind> {
                match number {
                    $($number => Some(EntryKind::$kind),)*
                    _ => None,
                }
            }
        }
    };
}

entry_kinds! {
    Started = 1 "started",
    Completed = 2 "completed",
    /// The fault, at the step that raised it.
    Failed = 3 "failed",
    Cancelled = 4 "cancelled",
    Terminated = 5 "terminated",
    /// The line, as text.
    Log = 6 "log",
    /// The task's name and input.
    TaskScheduled = 7 "task_scheduled",
    /// The task's name and result.
    TaskCompleted = 8 "task_completed",
    /// The task's name and the fault.
    TaskFailed = 9 "task_failed",
    /// The task's name, and `{outcome: unknown}` if its `cancel_timeout` expired.
    TaskCancelled = 10 "task_cancelled",
    /// A step took a message: its queue and data.
    MessageReceived = 11 "message_received",
    /// The instance ended before any step took it: its queue and data.
    MessageUnread = 12 "message_unread",
    /// The queue, and the receiver's id.
    MessageSent = 13 "message_sent",
    /// The queue, and `{to, reason}`.
    MessageUndelivered = 14 "message_undelivered",
    /// The queue, and the key.
    MessagePublished = 15 "message_published",
    /// The bookmark and its data.
    BookmarkResumed = 16 "bookmark_resumed",
    /// It was accepted while the instance was busy, and its wait ended first: the bookmark and its data.
    ResumeUnused = 17 "resume_unused",
    TimerFired = 18 "timer_fired",
    /// The child's id, and its workflow.
    ChildStarted = 19 "child_started",
    /// The child's id and output.
    ChildCompleted = 20 "child_completed",
    /// The child's id and the fault.
    ChildFailed = 21 "child_failed",
    /// A `retry`, `catch` or `transaction` takes it: the fault.
    FaultCaught = 22 "fault_caught",
    /// The fault.
    IncidentOpened = 23 "incident_opened",
    IncidentRetried = 24 "incident_retried",
    /// The supplied value.
    IncidentSkipped = 25 "incident_skipped",
    /// A retry or skip was queued, and its step ended first: the incident's id, and a skip's value.
    RepairUnused = 40 "repair_unused",
    UndoStarted = 26 "undo_started",
    /// How many items the batch had.
    BatchCommitted = 27 "batch_committed",
    CancelRequested = 28 "cancel_requested",
    Paused = 29 "paused",
    Unpaused = 30 "unpaused",
    /// The variable and its new value.
    VariableSet = 31 "variable_set",
    /// The instance was too full for a task's or a child's result, so the step fails: the result, or its fault.
    ResultDropped = 32 "result_dropped",
    /// A lease ended without a result: the task's name, and `{worker, delivery}`.
    TaskLost = 33 "task_lost",
}
