//! Shared storage: SQLite for one node, or PostgreSQL for a cluster.

pub(crate) mod commit;
pub(crate) mod control;
pub(crate) mod error;
pub(crate) mod partition;
mod postgres;
pub(crate) mod records;
pub(crate) mod sql;
mod sqlite;
pub(crate) mod visibility;

pub use commit::Statement;
pub(crate) use commit::*;
pub(crate) use control::ControlStore;
pub use error::OpenError;
pub(crate) use error::{StoreError, StoreResult};
pub(crate) use partition::PartitionStore;
pub use postgres::Postgres;
pub(crate) use records::*;
pub use sqlite::Sqlite;
pub(crate) use visibility::VisibilityStore;

/// A database that a node can run on.
pub trait Store: ControlStore + PartitionStore + VisibilityStore {}

impl<T: ControlStore + PartitionStore + VisibilityStore> Store for T {}
