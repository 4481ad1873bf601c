//! Tassel's workflow language and scheduler. Nothing here does I/O, reads a clock or draws a random number.

pub mod activity;
mod compile;
pub mod expr;
mod grammar;
mod instance;
pub mod limits;
mod protocol;
mod snapshot;
pub mod source;
mod time;
pub mod value;

pub use activity::{Activity, EventActivity};
pub use compile::{Program, Registry, StepInfo};
pub use grammar::json_schema;
pub use instance::{Catalog, Identity, Instance, ProgramLookup, TaskQueue, Topic, Turn};
pub use protocol::*;
pub use snapshot::{ChunkSearch, TRANSIENT_CHUNKS, ValueReader};
pub use source::{Diagnostic, Diagnostics, Node, NodeKind, Source, Span};
pub use time::{Moment, Time, Timestamp, parse_duration};
pub use value::{Decimal, List, Map, Value, ValueError};
