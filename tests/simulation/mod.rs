//! Real nodes on virtual time, in a world whose store, network and etcd fail as a seed decides.
//!
//! Everything runs on one thread, and every choice comes from the seed, so a run repeats exactly.

mod database;
mod etcd;
mod nemesis;
mod network;
mod run;
mod task_tests;
mod tests;
mod world;

pub(crate) use database::steady_store;
