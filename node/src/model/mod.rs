//! The types that all layers share. They know nothing of gRPC, the store or the lanes.

mod command;
mod error;
mod ids;
mod panic;
mod policy;
mod request_digest;
mod response;
mod summary;
mod target;
mod task;

pub use command::*;
pub use error::*;
pub use ids::*;
pub use panic::*;
pub use policy::*;
pub use response::*;
pub use summary::*;
pub use target::*;
pub use task::*;
