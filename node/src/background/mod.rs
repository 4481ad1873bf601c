//! Work that follows commits and needs no caller. The store holds all of it, so a crash loses none.

mod outbox_relay;
mod purge;
mod reconciler;
mod topic_matcher;

pub(crate) use outbox_relay::OutboxRelay;
pub(crate) use purge::{PURGE_PERIOD, run_purges};
pub(crate) use reconciler::run_reconciler;
pub(crate) use topic_matcher::TopicMatcher;
