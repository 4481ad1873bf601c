//! Arguments that several commands take.

use std::fmt::{self, Display};
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use clap::builder::{NonEmptyStringValueParser, PossibleValuesParser, TypedValueParser};
use serde_json::value::RawValue;
use tassel_client::api::{InstanceFilter, Status};
use tassel_engine::{Value, limits};

const SECRET_BYTES: usize = 1 << 20;

/// A mistake in the arguments that clap cannot see. The exit status is 2.
#[derive(Debug)]
pub struct BadUsage(pub String);

impl Display for BadUsage {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.0)
    }
}

impl std::error::Error for BadUsage {}

/// A valid payload, in compact form.
pub type Json = Box<RawValue>;

/// Parses `JSON`, `@FILE` or `-`.
pub fn json(argument: &str) -> Result<Json, String> {
    // Indentation may make a file larger than its value.
    let most = 4 * limits::PAYLOAD_BYTES;
    let text = match argument.strip_prefix('@') {
        Some(path) => read_text(Path::new(path), most),
        None if argument == "-" => read_text(Path::new(argument), most),
        None => Ok(argument.to_owned()),
    };
    let text = text.map_err(|error| format!("{error:#}"))?;
    compact(&text).map_err(|error| match text.starts_with(char::is_alphabetic) {
        true => format!("{error}; text needs quotes of its own, as in '\"yes\"'"),
        false => error,
    })
}

/// Checks JSON text against the engine's rules and limits.
pub fn compact(text: &str) -> Result<Json, String> {
    let value = Value::from_json(text).map_err(|error| error.to_string())?;
    RawValue::from_string(value.to_json()).map_err(|error| error.to_string())
}

/// An id or a name. An empty one, as from an unset shell variable, must not be taken for "none given".
pub fn name(argument: &str) -> Result<String, String> {
    limits::check_name("value", argument).map(|()| argument.to_owned())
}

pub fn read_definition(path: &Path) -> Result<String> {
    read_text(path, limits::DEFINITION_BYTES)
}

/// A token, password or URL, without what an editor or `echo` puts around it.
pub fn read_secret(path: &Path) -> Result<String> {
    let text = read_text(path, SECRET_BYTES).map_err(|error| BadUsage(format!("{error:#}")))?;
    let secret = text.trim_start_matches('\u{feff}').trim();
    ensure!(!secret.is_empty(), BadUsage(format!("{} is empty", path.display())));
    Ok(secret.to_owned())
}

/// Reads a file, or standard input for `-`.
fn read_text(path: &Path, most_bytes: usize) -> Result<String> {
    let read = || {
        let reader: Box<dyn Read> =
            if path == "-" { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
        let mut bytes = Vec::new();
        reader.take(most_bytes as u64 + 1).read_to_end(&mut bytes)?;
        ensure!(bytes.len() <= most_bytes, "it is larger than the limit of {} MiB", most_bytes >> 20);
        String::from_utf8(bytes).context("it is not UTF-8 text")
    };
    read().with_context(|| format!("cannot read {}", path.display()))
}

/// Selects instances.
#[derive(clap::Args)]
#[command(next_help_heading = "Filters")]
pub struct Filters {
    /// Only instances of this workflow
    #[arg(long, value_name = "NAME", value_parser = name)]
    workflow: Option<String>,
    /// Only instances with one of these statuses. `incident` includes paused ones with an open incident
    #[arg(long, value_delimiter = ',', value_parser = status())]
    status: Vec<Status>,
    /// Only instances whose id starts with this
    #[arg(long, value_name = "TEXT", value_parser = name)]
    prefix: Option<String>,
    /// Only failures and incidents with this fault type
    #[arg(long, value_name = "TYPE", value_parser = NonEmptyStringValueParser::new())]
    cause: Option<String>,
}

fn status() -> impl TypedValueParser<Value = Status> {
    PossibleValuesParser::new([
        "running",
        "incident",
        "paused",
        "completed",
        "failed",
        "cancelled",
        "terminated",
    ])
    .map(|word| Status::from_str_name(&format!("STATUS_{}", word.to_uppercase())).unwrap_or_default())
}

impl From<Filters> for InstanceFilter {
    fn from(filters: Filters) -> Self {
        Self {
            workflow: filters.workflow.unwrap_or_default(),
            statuses: filters.status.into_iter().map(i32::from).collect(),
            id_prefix: filters.prefix.unwrap_or_default(),
            cause: filters.cause.unwrap_or_default(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_saved_file_equals_typed_json() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "\u{feff}{\r\n  \"n\": 9007199254740993\r\n}\r\n").unwrap();
        assert_eq!(json(&format!("@{}", file.path().display())).unwrap().get(), r#"{"n":9007199254740993}"#);
    }

    #[test]
    fn bad_json_names_its_cause() {
        assert!(json("yes").unwrap_err().contains("needs quotes"));
        assert!(json("@no-such-file.json").unwrap_err().contains("no-such-file.json"));
    }
}
