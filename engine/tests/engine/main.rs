//! The engine through its public API. What single steps do is in `tests/scenarios`, which `tassel test` runs.

mod cost;
mod custom;
mod events;
mod fuzzing;
mod generate;
mod golden;
mod limits;
mod payloads;
mod properties;
mod repairs;
mod schema;
mod snapshots;
mod support;
mod targets;
