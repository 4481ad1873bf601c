//! Checks what requests hold, and turns the model's types into the API's.

use prost_types::Timestamp;
use tassel_engine::{Time, limits};
use tassel_proto::v1;

use crate::model::{Code, Error, JsonFault, JsonOutcome, Response, Result, Summary};

const DEFAULT_PAGE_SIZE: usize = 100;
pub(super) const MAX_PAGE_SIZE: usize = 1000;

impl From<Error> for tonic::Status {
    fn from(error: Error) -> Self {
        let code = match error.code {
            Code::NotFound => tonic::Code::NotFound,
            Code::Invalid => tonic::Code::InvalidArgument,
            Code::Taken => tonic::Code::AlreadyExists,
            Code::WrongState | Code::Unmatched => tonic::Code::FailedPrecondition,
            Code::Exhausted => tonic::Code::ResourceExhausted,
            Code::Unavailable | Code::Unsupported => tonic::Code::Unavailable,
            Code::Internal => tonic::Code::Internal,
        };
        Self::new(code, fit_in_header(error.message))
    }
}

/// A status message travels percent-encoded in a header, and clients drop headers past 8 kB.
fn fit_in_header(mut message: String) -> String {
    const BUDGET: usize = 7000;
    let mut used = 0;
    let past_budget = message.char_indices().find(|(_, character)| {
        used += if character.is_ascii_alphanumeric() { 1 } else { 3 * character.len_utf8() };
        used > BUDGET
    });
    if let Some((end, _)) = past_budget {
        message.replace_range(end.., "…");
    }
    message
}

pub(super) fn check_name(what: &str, name: String) -> Result<String> {
    limits::check_name(what, &name).map_err(Error::invalid)?;
    Ok(name)
}

/// Empty text is no name.
pub(super) fn check_optional_name(what: &str, text: String) -> Result<Option<String>> {
    (!text.is_empty()).then(|| check_name(what, text)).transpose()
}

/// Refuses an oversized payload before it is queued or forwarded. Its owner reads it.
pub(super) fn check_payload(what: &str, json: String) -> Result<String> {
    check_payload_size(what, json.len()).map(|()| json)
}

pub(super) fn check_payload_size(what: &str, bytes: usize) -> Result<()> {
    if bytes > limits::PAYLOAD_BYTES {
        let limit = limits::PAYLOAD_BYTES >> 20;
        return Err(Error::invalid(format!("the {what} has {bytes} bytes, past the limit of {limit} MiB")));
    }
    Ok(())
}

pub(super) fn page_size(asked: u32) -> usize {
    if asked == 0 { DEFAULT_PAGE_SIZE } else { (asked as usize).min(MAX_PAGE_SIZE) }
}

/// Cuts `size + 1` items down to a page, and returns the token of the next one if there is any.
pub(super) fn next_page<T>(items: &mut Vec<T>, size: usize, token: impl Fn(&T) -> String) -> String {
    let has_more = items.len() > size;
    items.truncate(size);
    items.last().filter(|_| has_more).map(token).unwrap_or_default()
}

/// `None` past the year 9999, where protobuf's timestamps end.
pub(super) fn timestamp(time: Time) -> Option<Timestamp> {
    time.timestamp()?;
    Some(Timestamp { seconds: time.0.div_euclid(1000), nanos: time.0.rem_euclid(1000) as i32 * 1_000_000 })
}

pub(super) fn encode_fault(fault: impl Into<JsonFault>) -> v1::Fault {
    let JsonFault { kind, message, data_json } = fault.into();
    v1::Fault { r#type: kind, message, data_json }
}

/// Also returns whether the call created the instance.
pub(super) fn encode_outcome(response: Response) -> (bool, Option<v1::Outcome>) {
    let Response::Outcome { is_created, outcome } = response else { return (false, None) };
    let JsonOutcome { status, output_json, fault } = *outcome;
    (is_created, Some(v1::Outcome { status: status as i32, output_json, error: fault.map(encode_fault) }))
}

pub(super) fn encode_summary(summary: &Summary) -> v1::InstanceSummary {
    v1::InstanceSummary {
        id: summary.id.to_string(),
        workflow: summary.workflow.to_string(),
        version: summary.version,
        status: summary.status as i32,
        cause: summary.cause.as_deref().unwrap_or_default().to_owned(),
        create_time: timestamp(summary.created_at),
        update_time: timestamp(summary.updated_at),
        causes: summary.causes().map(str::to_owned).collect(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_api_numbers_statuses_as_the_engine_does() {
        for status in tassel_engine::Status::ALL {
            let name = v1::Status::try_from(status as i32).unwrap().as_str_name();
            assert_eq!(name, format!("STATUS_{}", status.as_str().to_uppercase()));
        }
    }

    #[test]
    fn a_long_message_is_cut_between_characters() {
        assert_eq!(fit_in_header("short 😀".to_owned()), "short 😀");
        assert_eq!(fit_in_header("😀".repeat(1000)), "😀".repeat(7000 / 12) + "…");
    }
}
