//! The tasks of this node's instances, from their commit to their result.
//!
//! A task waits in its owner's [`Dispatcher`], which also holds its lease. Tasks that do not fit there wait in the
//! [backlog](Backlogs). Both serve them in their `QueueOrder`.

mod backlog;
mod dispatcher;
mod handler;
mod inherited_leases;
mod task;
mod worker_slots;

use std::time::Duration;

pub(crate) use backlog::{Backlogs, OfferReason, SpillBudget};
pub(crate) use dispatcher::{Consumer, Dispatcher, QueueStats, TaskReport, WorkerStats};
pub use handler::{TaskContext, TaskHandler};
pub(crate) use inherited_leases::{InheritedLeases, Leases};
pub(crate) use task::{ReadyTask, TaskInput, TaskOptions};
pub(crate) use worker_slots::WorkerSlots;

/// How long a task stays with a worker that does not renew it.
pub(crate) const LEASE: Duration = Duration::from_secs(5);
