//! Why a call did not succeed.

use tassel_engine::{EventError, Value};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Code {
    NotFound,
    Invalid,
    /// An instance id or request id is in use with other content.
    Taken,
    WrongState,
    Exhausted,
    /// The target has another owner, or none just now. The call may have been applied.
    Unavailable,
    Internal,
    /// The target does not meet the call's precondition.
    Unmatched,
    /// The target's owner is too old to run it, and stored nothing. Clients see `UNAVAILABLE`.
    Unsupported,
}

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub code: Code,
    pub message: String,
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    pub(crate) fn new(code: Code, message: impl Into<String>) -> Self {
        Self { code, message: message.into() }
    }

    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Self::new(Code::Invalid, message)
    }

    #[doc(hidden)]
    pub fn unavailable(message: impl Into<String>) -> Self {
        Self::new(Code::Unavailable, message)
    }

    pub(crate) fn no_instance(id: &str) -> Self {
        Self::new(Code::NotFound, format!("there is no instance `{id}`"))
    }

    pub(crate) fn shutting_down() -> Self {
        Self::unavailable("the node is shutting down")
    }

    /// Whether it concerns this node and not the target, so that the same call may succeed later.
    pub(crate) fn is_transient(&self) -> bool {
        matches!(self.code, Code::Unavailable | Code::Unsupported)
    }
}

impl From<EventError> for Error {
    fn from(error: EventError) -> Self {
        match error {
            EventError::NotFound(message) => Self::new(Code::NotFound, message),
            EventError::Invalid(message) => Self::new(Code::Invalid, message),
            EventError::Conflict(message) => Self::new(Code::WrongState, message),
            EventError::Full(message) => Self::new(Code::Exhausted, message),
        }
    }
}

/// Reads the JSON of the field `field_name`. Empty text is null.
pub fn parse_payload(field_name: &str, json: &str) -> Result<Value> {
    if json.is_empty() {
        return Ok(Value::Null);
    }
    Value::from_json(json).map_err(|error| Error::invalid(format!("the {field_name} is refused: {error}")))
}
