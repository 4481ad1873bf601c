//! From a definition to a [`Program`]: a checked, immutable tree of activities with its names resolved.

mod check;
mod enclosure;
mod fields;
mod layout;
mod names;
mod program;
mod registry;
mod setting;
mod step;

pub use check::Check;
pub(crate) use enclosure::Enclosure;
pub use fields::Fields;
pub use names::Variable;
pub(crate) use names::VariableInfo;
pub use program::{ActivityId, Program, StepInfo};
pub(crate) use program::{ListKind, Role, Vertex};
pub use registry::{Registry, WorkHandle};
pub use setting::{Setting, parse};
