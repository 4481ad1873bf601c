//! The modifiers. Each is an activity that wraps the rest of its step, its `body`.

mod catch;
mod finally;
mod meanwhile;
mod on_abort;
mod retry;
mod timeout;
mod undo;

pub(crate) use catch::Catch;
pub(crate) use finally::Finally;
pub(crate) use meanwhile::Meanwhile;
pub(crate) use on_abort::OnAbort;
pub(crate) use retry::Retry;
pub(crate) use timeout::Timeout;
pub(crate) use undo::Undo;
