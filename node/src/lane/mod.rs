//! A lane owns some partitions, and is the only writer of their targets, so it needs no locks.
//!
//! `core` decides, without I/O or a clock. `driver` feeds it, and performs the reads and commits that it asks for.

mod core;
mod driver;
mod extensions;
mod handle;
mod loader;
mod work_batch;
mod work_queue;
mod write_health;

pub(crate) use self::core::{CoreServices, LaneConfig};
pub(crate) use self::driver::{LaneDriver, LaneServices};
pub(crate) use self::extensions::Extensions;
pub(crate) use self::handle::{Lanes, Progress};
pub(crate) use self::work_queue::WorkQueue;
pub(crate) use self::write_health::STORE_FAILURE_TIMEOUT;
