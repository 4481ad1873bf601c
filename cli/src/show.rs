//! The API's values as people read them, and as `--json` prints them.

use std::collections::BTreeMap;

use anyhow::Result;
use console::Style;
use serde::Serialize;
use serde_json::value::RawValue;
use tassel_client::api::{Fault, InstanceSummary, Status};

use crate::terminal::{self, brief, plain};

/// A JSON object whose values keep their text, and so every digit.
pub type Object<'a> = BTreeMap<&'a str, &'a RawValue>;

/// A payload of the API, to embed in JSON output.
pub fn payload(json: &str) -> Result<&RawValue> {
    Ok(if json.is_empty() { RawValue::NULL } else { serde_json::from_str(json)? })
}

pub fn print_payload(json: &str) -> Result<()> {
    terminal::print(plain(payload(json)?.get()))
}

/// `STATUS_RUNNING` as `running`, and `WAIT_KIND_TASK` as `task`.
pub fn word(enum_name: &str) -> String {
    enum_name.rsplit('_').next().unwrap_or_default().to_lowercase()
}

pub fn status(status: Status) -> String {
    let style = match status {
        Status::Running => Style::new().cyan(),
        Status::Completed => Style::new().green(),
        Status::Incident | Status::Failed => Style::new().red(),
        Status::Paused => Style::new().yellow(),
        _ => Style::new().dim(),
    };
    style.apply_to(word(status.as_str_name())).to_string()
}

/// RFC 3339, in UTC, with milliseconds.
pub fn time(time: Option<prost_types::Timestamp>) -> Option<String> {
    let since_epoch = time.map(|time| jiff::SignedDuration::new(time.seconds, time.nanos))?;
    let time = tassel_engine::Timestamp::from_epoch(since_epoch)?;
    Some(format!("{time:.3}"))
}

pub fn fault(fault: &Fault) -> String {
    let mut text = plain(&fault.r#type).into_owned();
    if !fault.message.is_empty() {
        text += &format!(": {}", plain(&fault.message));
    }
    if !matches!(fault.data_json.as_str(), "" | "null") {
        text += &format!(" {}", brief(&fault.data_json));
    }
    text
}

pub fn unless_empty(text: &str) -> Option<&str> {
    (!text.is_empty()).then_some(text)
}

#[derive(Serialize)]
pub struct FaultJson<'a> {
    r#type: &'a str,
    message: &'a str,
    data: &'a RawValue,
}

pub fn fault_json(fault: Option<&Fault>) -> Result<Option<FaultJson<'_>>> {
    let Some(fault) = fault else { return Ok(None) };
    Ok(Some(FaultJson { r#type: &fault.r#type, message: &fault.message, data: payload(&fault.data_json)? }))
}

#[derive(Serialize)]
pub struct SummaryJson<'a> {
    id: &'a str,
    workflow: &'a str,
    version: u32,
    status: String,
    cause: Option<&'a str>,
    causes: &'a [String],
    created: Option<String>,
    updated: Option<String>,
}

pub fn summary_json(instance: &InstanceSummary) -> SummaryJson<'_> {
    SummaryJson {
        id: &instance.id,
        workflow: &instance.workflow,
        version: instance.version,
        status: word(instance.status().as_str_name()),
        cause: unless_empty(&instance.cause),
        causes: &instance.causes,
        created: time(instance.create_time),
        updated: time(instance.update_time),
    }
}

/// Prints a JSON array as its items come, one on each line.
#[derive(Default)]
pub struct JsonArray {
    /// Printed many lines at a time. The last is held back until it is known whether a comma follows.
    lines: String,
}

impl JsonArray {
    const BUFFER_BYTES: usize = 64 << 10;

    pub fn add(&mut self, item: &impl Serialize) -> Result<()> {
        let item = serde_json::to_string(item)?;
        match self.lines.len() {
            0 => self.lines.push('['),
            1..Self::BUFFER_BYTES => self.lines.push_str(",\n "),
            _ => terminal::print(std::mem::replace(&mut self.lines, " ".to_owned()) + ",")?,
        }
        self.lines.push_str(&plain(&item));
        Ok(())
    }

    pub fn finish(self) -> Result<()> {
        terminal::print(if self.lines.is_empty() { "[]".to_owned() } else { self.lines + "]" })
    }
}
