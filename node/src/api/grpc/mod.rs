//! The gRPC services.

mod bulk;
mod cluster;
mod convert;
mod filter;
mod heartbeats;
mod instances;
mod peer;
#[cfg(test)]
mod peer_tests;
mod queries;
mod workers;
mod workflows;

pub(super) use self::heartbeats::SessionHealth;
pub(super) use self::workers::MAX_TOKENS;
use super::{Api, Reply};
