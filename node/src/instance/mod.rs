//! Reads instances from the store: for the lane that will run them, and for any node that shows them.

mod chunk_loading;
pub(crate) mod history;
mod reader;

use tassel_engine::{Fault, Value};

pub(crate) use self::chunk_loading::load_snapshot_chunks;
pub(crate) use self::reader::{InstanceReader, run_sized_work};
use crate::model::Summary;

/// The cause of an incident in Tassel itself or in a custom activity: a panic, or an unreadable snapshot.
pub(crate) const INTERNAL_FAULT: &str = "tassel.internal";

pub(crate) const PANIC_MESSAGE: &str = "it panicked: see its history, then retry or terminate it";

/// Whether the instance is kept from running until an operator retries it.
pub(crate) fn is_quarantined(summary: &Summary) -> bool {
    summary.cause.as_deref() == Some(INTERNAL_FAULT)
}

pub(crate) fn create_internal_fault(message: String) -> Fault {
    Fault { kind: INTERNAL_FAULT.to_owned(), message, data: Value::Null }
}
