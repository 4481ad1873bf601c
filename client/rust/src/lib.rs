//! The Rust client and worker for Tassel.
//!
//! A [`Client`] starts and steers workflow instances, and a [`Worker`] runs their tasks. Inputs and results
//! are any types that serde can turn into JSON.
//!
//! ```no_run
//! use tassel_client::{Client, Worker};
//!
//! # async fn example() -> Result<(), tassel_client::Error> {
//! let client = Client::connect("127.0.0.1:7700").await?;
//! client.deploy("{name: double, do: [{task: double, input: '${input}', into: n}], output: '${n}'}").await?;
//!
//! let worker = Worker::new(&client).task("double", |_context, n: i64| async move { Ok(n * 2) });
//! tokio::spawn(worker.run());
//!
//! let answer: i64 = client.start("double", &21).id("double-21").result().await?;
//! assert_eq!(answer, 42);
//! # Ok(())
//! # }
//! ```

mod call;
mod client;
mod environment;
mod error;
mod finite;
mod instance;
mod json;
mod nodes;
mod rpc;
mod tls;
mod worker;

pub use call::Call;
pub use client::{Client, ClientBuilder};
pub use error::Error;
pub use instance::Instance;
pub use rpc::{Repeatable, Rpc};
/// The API's messages.
pub use tassel_proto::v1 as api;
pub use tonic::Code;
pub use worker::{Context, Failure, Worker};
