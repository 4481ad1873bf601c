//! A Tassel node, as a library: all the I/O around the engine.
//!
//! A call goes from `api` through `routing` to a `lane`, which commits to the [`store`]. docs/architecture.md maps the
//! modules, and docs/extending.md shows what an embedding program can add.
//!
//! ```no_run
//! # async fn serve() -> Result<(), Box<dyn std::error::Error>> {
//! let store = tassel_node::store::Sqlite::open("data".as_ref())?;
//! let node = tassel_node::Node::builder(std::sync::Arc::new(store)).start().await?;
//! node.serve(tokio::net::TcpListener::bind("127.0.0.1:7700").await?).await?;
//! # Ok(()) }
//! ```

mod admission;
mod api;
mod background;
mod catalog;
pub mod cluster;
mod environment;
mod instance;
mod lane;
mod model;
mod node;
mod peer;
mod routing;
pub mod scenario;
pub mod security;
mod services;
pub mod store;
mod tasks;
pub mod telemetry;
#[cfg(feature = "testing")]
pub mod testing;
mod workers;

pub use api::Ops;
pub use model::{Code, Error, Result};
pub use node::{Builder, Node};
pub use peer::GrpcTransport;
pub use services::{BatchOutcome, EventService, Listener, WorkService};
pub use tasks::{TaskContext, TaskHandler};

/// What custom activities, services and task handlers use of the language.
pub mod engine {
    pub use tassel_engine::{
        Decimal, Entry, EntryKind, Fault, List, Map, Node, NodeKind, Registry, Span, TaskFailure, Time,
        Timestamp, Value, ValueError, activity,
    };
}
