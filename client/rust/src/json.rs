use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::Error;
use crate::api::{Outcome, Status};
use crate::finite::FiniteCheck;

/// Writes a payload, and refuses NaN and the infinities.
pub(crate) fn encode(value: &impl Serialize) -> serde_json::Result<String> {
    let text = serde_json::to_string(value)?;
    if text.contains("null") {
        value.serialize(FiniteCheck)?;
    }
    Ok(text)
}

/// Reads a payload of the API, where empty text means null.
pub(crate) fn decode<T: DeserializeOwned>(text: &str) -> serde_json::Result<T> {
    serde_json::from_str(if text.is_empty() { "null" } else { text })
}

pub(crate) fn output<T: DeserializeOwned>(id: &str, outcome: Outcome) -> Result<T, Error> {
    match outcome.status() {
        Status::Completed => Ok(decode(&outcome.output_json)?),
        _ => Err(Error::not_completed(id, outcome)),
    }
}
