//! Bounds the time and memory of an evaluation. Work is paid for before it is done, and counted, never timed, so
//! that an expression has the same outcome on every machine.

use std::sync::Arc;

use super::failure::{Failure, Outcome};
use crate::limits::{EXPRESSION_STEPS, PAYLOAD_BYTES};
use crate::value::{Value, ValueError};

const STEP_BYTES: usize = 32;

#[derive(Default)]
pub struct Meter {
    bytes: usize,
    /// The regular expressions used so far.
    pub patterns: Vec<Arc<str>>,
}

impl Meter {
    pub fn steps(&mut self, steps: usize) -> Outcome<()> {
        self.bytes(steps.saturating_mul(STEP_BYTES))
    }

    pub fn bytes(&mut self, bytes: usize) -> Outcome<()> {
        self.bytes = self.bytes.saturating_add(bytes);
        if self.bytes > EXPRESSION_STEPS * STEP_BYTES { Err(exhausted()) } else { Ok(()) }
    }

    /// Pays for text that is about to be built.
    pub fn reserve(&mut self, length: usize) -> Outcome<()> {
        check_size(length)?;
        self.bytes(length)
    }

    /// Pays for comparing two values, which ends with the smaller.
    pub fn comparison(&mut self, a: &Value, b: &Value) -> Outcome<()> {
        self.bytes(4 + a.size().min(b.size()))
    }

    /// Appends a value as `${…}` shows it.
    pub fn append(&mut self, text: &mut String, value: &Value) -> Outcome<()> {
        check_size(text.len() + value.size().saturating_sub(2))?;
        match value {
            Value::Text(part, _) => self.bytes(part.len()).map(|()| text.push_str(part)),
            // Writing JSON is slower than copying it.
            _ => self.bytes(value.size() * 4).map(|()| text.push_str(&value.to_text())),
        }
    }

    pub fn spent(&self) -> usize {
        (self.bytes / STEP_BYTES).min(EXPRESSION_STEPS)
    }
}

/// Stops a value that is still being built as soon as it is too large.
pub fn check_size(size: usize) -> Outcome<()> {
    if size > PAYLOAD_BYTES { Err(ValueError::TooLarge.into()) } else { Ok(()) }
}

#[cold]
fn exhausted() -> Failure {
    Failure::Limit(format!("the evaluation takes more than the limit of {EXPRESSION_STEPS} steps"))
}
