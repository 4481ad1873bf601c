//! The store's logic, written once in the SQL that SQLite and PostgreSQL share.
//!
//! A [`Database`] only runs what it is given. Every `Database` is a [`Store`](super::Store).

mod control;
mod dialect;
pub mod format;
mod listing;
mod partition;
mod query;
mod statements;
mod work;
pub mod writes;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;

pub use dialect::Dialect;
pub use query::{Cell, Param, Query, Row, Rows};
pub use statements::{check_parameters, check_rows};

use super::{Commit, Fence, Statement, StoreResult};

#[async_trait]
pub trait Database: Send + Sync + 'static {
    const DIALECT: Dialect;

    fn id(&self) -> &str;

    /// Implements `ControlStore::get_time`.
    async fn read_time(&self) -> StoreResult<Duration>;

    /// Runs the queries on one snapshot, and returns the rows of each.
    async fn read(&self, pace: Pace, queries: Vec<Query>) -> StoreResult<Vec<Rows>>;

    /// Runs the queries in one durable transaction, and returns the rows of each.
    async fn change(&self, change: Change) -> StoreResult<Vec<Rows>>;

    /// Commits the user's statements, if any, with the state.
    async fn write(&self, fence: &Fence, statements: Vec<Statement>, commit: Commit) -> StoreResult<()>;
}

/// Each pace has its own connections, so that a read never queues behind a slower kind.
#[derive(Debug, Clone, Copy)]
pub enum Pace {
    /// Reads by key, which a lane waits for.
    Lookup,
    /// Searches for work.
    Search,
    /// Lists and counts, which a person waits for.
    Report,
}

/// A write other than a commit.
#[derive(Debug, Default)]
pub struct Change {
    /// If set, it runs after every other exclusive change, and after the commits in flight of these lanes.
    pub exclusive: Option<Vec<Arc<str>>>,
    pub fence: Option<Fence>,
    pub queries: Vec<Query>,
}
