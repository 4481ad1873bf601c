use std::fmt;

use crate::{Value, ValueError};

/// Something that went wrong in a workflow. A `catch` sees it as `error`.
#[derive(Clone, Debug, PartialEq)]
pub struct Fault {
    /// The `type` of the language.
    pub kind: String,
    pub message: String,
    pub data: Value,
}

impl Fault {
    pub const EXPRESSION: &str = "tassel.expression";
    pub const TASK: &str = "tassel.task";
    pub const TIMEOUT: &str = "tassel.timeout";
    pub const WORKER_LOST: &str = "tassel.worker_lost";
    pub const SQL: &str = "tassel.sql";
    pub const CHILD: &str = "tassel.child";
    pub const BOOKMARK: &str = "tassel.bookmark";
    pub const STUCK: &str = "tassel.stuck";
    pub const LIMIT: &str = "tassel.limit";

    pub(crate) const ENGINE_KINDS: [&str; 9] = [
        Self::EXPRESSION,
        Self::TASK,
        Self::TIMEOUT,
        Self::WORKER_LOST,
        Self::SQL,
        Self::CHILD,
        Self::BOOKMARK,
        Self::STUCK,
        Self::LIMIT,
    ];

    /// A fault without data.
    pub fn new(kind: &str, message: impl Into<String>) -> Fault {
        Fault { kind: kind.into(), message: message.into(), data: Value::Null }
    }

    /// A value that is not what the step needs.
    pub fn expression(message: impl Into<String>) -> Fault {
        Fault::new(Fault::EXPRESSION, message)
    }

    pub(crate) fn is_engine_kind(kind: &str) -> bool {
        kind.starts_with("tassel.")
    }

    /// `{type, message, data}`. If that would pass the limits of a value, it has no data and a shortened message.
    pub fn to_value(&self) -> Value {
        let brief = |_| Fault::new(&self.kind, crate::value::excerpt(&self.message)).try_to_value();
        self.try_to_value().or_else(brief).unwrap_or_default()
    }

    pub(crate) fn try_to_value(&self) -> Result<Value, ValueError> {
        Value::map([
            ("type".into(), self.kind.as_str().into()),
            ("message".into(), self.message.as_str().into()),
            ("data".into(), self.data.clone()),
        ])
    }

    pub(crate) fn from_value(value: &Value) -> Fault {
        let text = |key| value.get(key).map(Value::to_text).unwrap_or_default();
        Fault {
            kind: text("type"),
            message: text("message"),
            data: value.get("data").cloned().unwrap_or_default(),
        }
    }

    /// The bytes of its type, message and data.
    pub fn size(&self) -> usize {
        self.kind.len() + self.message.len() + self.data.size()
    }
}

impl From<ValueError> for Fault {
    fn from(error: ValueError) -> Fault {
        Fault::new(if error.is_limit() { Fault::LIMIT } else { Fault::EXPRESSION }, error.to_string())
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.message.as_str() {
            "" => f.write_str(&self.kind),
            message => write!(f, "{}: {message}", self.kind),
        }
    }
}
