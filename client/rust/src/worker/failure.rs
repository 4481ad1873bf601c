//! Why an attempt failed, and how an error chain becomes a failure's message.

use std::error::Error;
use std::fmt::{self, Display, Write};

use serde::Serialize;

use crate::api::task_result;
use crate::json;

/// A `source` chain can be cyclic.
const MAX_VISITED_ERRORS: usize = 1000;
const MAX_DESCRIBED_ERRORS: usize = 16;
const MAX_DESCRIPTION_BYTES: usize = 4096;

type BoxError = Box<dyn Error + Send + Sync>;

/// Why an attempt failed. `?` turns any error into a failure whose message includes the error's sources.
#[derive(Clone, Debug, PartialEq)]
pub struct Failure(pub(super) task_result::Failure);

impl Failure {
    /// An untyped failure, `tassel.task` in the workflow, which is retried by default.
    pub fn new(message: impl Into<String>) -> Self {
        Self::typed("", message)
    }

    /// A fault of the workflow's own, which `catch` matches by `kind`.
    pub fn typed(kind: impl Into<String>, message: impl Into<String>) -> Self {
        Self(task_result::Failure { r#type: kind.into(), message: message.into(), ..Default::default() })
    }

    /// Adds what a `catch` sees as `error.data`.
    pub fn with_data(self, data: &impl Serialize) -> Self {
        match json::encode(data) {
            Ok(data_json) => Self(task_result::Failure { data_json, ..self.0 }),
            Err(error) => Self::new(format!("cannot write the failure's data as JSON: {error}")),
        }
    }

    /// Appends `source`, and its own sources, to the message.
    pub fn with_source(mut self, source: impl Into<BoxError>) -> Self {
        append_description(&mut self.0.message, &Self::from(source).0.message);
        self
    }

    /// Converts it to an error that `anyhow` and other error types can wrap. When `?` turns such a wrapper into a
    /// `Failure`, that has this one's type and data.
    pub fn into_error(self) -> impl Error + Send + Sync + 'static {
        // Transparent wrappers hide an error's own type from `downcast_ref`, but not its source's.
        FailureError(FailureSource(self.0))
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct FailureError(#[source] FailureSource);

#[derive(Debug)]
struct FailureSource(task_result::Failure);

impl Error for FailureSource {}

impl Display for FailureSource {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = [&*self.0.r#type, &*self.0.message];
        formatter.write_str(&Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty())).join(": "))
    }
}

impl<E: Into<BoxError>> From<E> for Failure {
    fn from(error: E) -> Self {
        let error: BoxError = error.into();
        let chain = std::iter::successors(Some(&*error as &(dyn Error + 'static)), |&error| error.source());
        let chain = Vec::from_iter(chain.take(MAX_VISITED_ERRORS));
        let mut message = String::new();
        for (index, error) in chain.iter().enumerate() {
            // The last is the root cause, so it is always described.
            if index < MAX_DESCRIBED_ERRORS - 1 || index == chain.len() - 1 {
                let mut description = String::new();
                // Unlike `to_string`, this does not panic if `Display` fails.
                _ = write!(description, "{error}");
                description.truncate(description.floor_char_boundary(MAX_DESCRIPTION_BYTES));
                append_description(&mut message, &description);
            } else if index == MAX_DESCRIBED_ERRORS - 1 {
                append_description(&mut message, &format!("({} more)", chain.len() - MAX_DESCRIBED_ERRORS));
            }
        }
        let wrapped = chain.iter().find_map(|error| error.downcast_ref::<FailureSource>());
        Self(task_result::Failure { message, ..wrapped.map(|source| source.0.clone()).unwrap_or_default() })
    }
}

fn append_description(message: &mut String, description: &str) {
    // Many errors already end their own text with their source's.
    if message == description || message.strip_suffix(description).is_some_and(|rest| rest.ends_with(": ")) {
        return;
    }
    if !message.is_empty() {
        message.push_str(": ");
    }
    message.push_str(description);
}

#[cfg(test)]
mod tests {
    use anyhow::anyhow;

    use super::*;

    #[test]
    fn a_wrapped_failure_keeps_its_type_and_data() {
        let build_failure = |message| Failure::typed("declined", message).with_data(&7);
        let build_error = || build_failure("no funds").into_error();
        let expected = build_failure("declined: no funds");
        assert_eq!(Failure::from(build_error()), expected);
        assert_eq!(Failure::from(anyhow!(build_error())), expected);
        assert_eq!(Failure::from(std::io::Error::other(build_error())), expected);
        let wrapped = anyhow!(build_error()).context("charging");
        assert_eq!(Failure::from(wrapped), build_failure("charging: declined: no funds"));
        let source = anyhow!("reset").context("connecting");
        assert_eq!(
            build_failure("no funds").with_source(source),
            build_failure("no funds: connecting: reset")
        );
    }

    #[test]
    fn a_long_chain_is_abbreviated_and_keeps_its_root_cause() {
        let wrap = |error: anyhow::Error, depth| error.context(format!("{depth}{}", "é".repeat(5000)));
        let message = Failure::from((0..100).fold(anyhow!("root"), wrap)).0.message;
        assert!(message.starts_with("99é") && message.ends_with(": (85 more): root"));
        assert!(message.len() < MAX_DESCRIBED_ERRORS * MAX_DESCRIPTION_BYTES);
    }

    #[test]
    fn a_cyclic_chain_with_a_failing_display_ends() {
        #[derive(Debug)]
        struct Cycle;

        impl Display for Cycle {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                formatter.write_str("cycle").and(Err(fmt::Error))
            }
        }

        impl Error for Cycle {
            fn source(&self) -> Option<&(dyn Error + 'static)> {
                Some(self)
            }
        }

        assert_eq!(Failure::from(Cycle), Failure::new("cycle: (984 more): cycle"));
    }
}
