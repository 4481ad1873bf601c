//! Why an evaluation failed. Messages stay short: they name types and keys, never whole operands.

use crate::source::did_you_mean;
use crate::value::{Map, Value, ValueError, excerpt};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct ExprError {
    is_limit: bool,
    message: String,
}

impl ExprError {
    /// Whether a value or the evaluation grew past a limit.
    pub fn is_limit(&self) -> bool {
        self.is_limit
    }

    /// The type of the fault to raise.
    pub fn fault_kind(&self) -> &'static str {
        if self.is_limit { "tassel.limit" } else { "tassel.expression" }
    }

    pub(super) fn not_a_condition(expression: &str, value: &Value) -> ExprError {
        Failure::invalid(format!("a condition must give a boolean, not {}", value.kind())).report(expression)
    }
}

pub type Outcome<T = Value> = Result<T, Failure>;

#[derive(Clone, Debug)]
pub enum Failure {
    Invalid(String),
    Limit(String),
    /// Worded only if it is reported, since `&&` and `||` may discard it.
    NoKey(Map, Value),
    /// A function does not take these types. Its caller knows the name and the arguments.
    Types,
}

impl Failure {
    pub fn invalid(message: impl Into<String>) -> Failure {
        Failure::Invalid(message.into())
    }

    pub fn overflow() -> Failure {
        Failure::invalid("overflow: the result is out of range")
    }

    /// Puts [`Failure::Types`] into words.
    pub fn calling(self, name: &str, arguments: &[Value]) -> Failure {
        let Failure::Types = self else { return self };
        let kinds: Vec<&str> = arguments.iter().take(4).map(Value::kind).collect();
        Failure::Invalid(format!("`{name}` does not apply to {}", kinds.join(" and ")))
    }

    pub fn report(self, expression: &str) -> ExprError {
        const MOST_KEYS_SEARCHED: usize = 1000;
        let is_limit = matches!(self, Failure::Limit(_));
        let message = match self {
            Failure::Invalid(message) | Failure::Limit(message) => message,
            Failure::Types => "an operand has the wrong type".into(),
            Failure::NoKey(map, key) => {
                let key = key.to_text();
                let help = did_you_mean(&key, map.iter().take(MOST_KEYS_SEARCHED).map(|(key, _)| key));
                format!(
                    "no such key `{}`{}",
                    excerpt(&key),
                    help.map(|help| format!(" ({help})")).unwrap_or_default()
                )
            }
        };
        let message = if expression.is_empty() { message } else { format!("{message}, in `{expression}`") };
        ExprError { is_limit, message }
    }
}

impl From<ValueError> for Failure {
    fn from(error: ValueError) -> Failure {
        if error.is_limit() { Failure::Limit(error.to_string()) } else { Failure::Invalid(error.to_string()) }
    }
}
