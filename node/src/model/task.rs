//! What identifies an attempt at a task, and what workers report of it.

use std::fmt;

use tassel_engine::{TaskId, Time};

use super::{Error, InstanceId, JsonFault, Result};

/// Identifies one attempt. A deleted id can be used again, and its new incarnation must not take the old one's results.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TaskToken {
    pub instance: InstanceId,
    pub incarnation: u128,
    pub task: TaskId,
}

impl TaskToken {
    pub fn new(instance: &InstanceId, incarnation: u128, task: TaskId) -> Self {
        Self { instance: instance.clone(), incarnation, task }
    }

    pub fn parse(text: &str) -> Result<Self> {
        let parse_parts = || {
            let (incarnation, rest) = text.split_once('-')?;
            let (run, rest) = rest.split_once('-')?;
            let (attempt, instance) = rest.split_once('-')?;
            tassel_engine::limits::check_name("instance id", instance).ok()?;
            Some(Self {
                instance: instance.into(),
                incarnation: u128::from_str_radix(incarnation, 16).ok()?,
                task: TaskId { run: run.parse().ok()?, attempt: attempt.parse().ok()? },
            })
        };
        parse_parts()
            .ok_or_else(|| Error::invalid("a task's token is malformed: send it back exactly as it came"))
    }

    /// The token as `incarnation-run-attempt-instance`.
    pub fn to_text(&self) -> String {
        let mut text = String::with_capacity(64 + self.instance.len());
        _ = fmt::write(
            &mut text,
            format_args!("{:x}-{}-{}-", self.incarnation, self.task.run, self.task.attempt),
        );
        text + &self.instance
    }

    /// The part of a token's text that all attempts of one run share.
    pub fn get_idempotency_key(text: &str) -> &str {
        text.match_indices('-').nth(1).map_or(text, |(end, _)| &text[..end])
    }
}

/// Tasks of one name are served in this order, from memory and from the backlog.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct QueueOrder {
    pub scheduled_at: Time,
}

#[derive(Debug, Clone, PartialEq)]
pub enum TaskResult {
    OutputJson(String),
    Failure(JsonFault),
}

impl TaskResult {
    pub fn get_size(&self) -> usize {
        match self {
            Self::OutputJson(json) => json.len(),
            Self::Failure(fault) => fault.kind.len() + fault.message.len() + fault.data_json.len(),
        }
    }
}

/// The worker that holds a lease, and the id of the node that it is connected to.
#[derive(Debug, Clone, PartialEq)]
pub struct LeaseHolder {
    /// Empty if the worker gave no name.
    pub worker: String,
    pub node: String,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_keeps_its_parts_and_attempts_share_a_key() {
        for attempt in [1, 2] {
            let token = TaskToken::new(&"a-b/😀".into(), 0xfe, TaskId { run: 7, attempt });
            assert_eq!(token.to_text(), format!("fe-7-{attempt}-a-b/😀"));
            assert_eq!(TaskToken::parse(&token.to_text()).unwrap(), token);
            assert_eq!(TaskToken::get_idempotency_key(&token.to_text()), "fe-7");
        }
        assert!(
            ["", "x", "1-2-3-", "g-2-3-id", "1-2-3-\0"].iter().all(|text| TaskToken::parse(text).is_err())
        );
    }
}
