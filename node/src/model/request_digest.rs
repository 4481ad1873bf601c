//! The hash of a command that is stored with its request id, so that reuse with other content is refused.
//!
//! It is XXH3-64 of the encoding below, which is part of the stored format. The command is one field, whose value is its
//! own fields in the order given. A field is the varint `8 * number`, then a varint; or the varint `8 * number + 2`,
//! then a length and that many bytes. An empty text, a zero and a false are left out, unless they are optional.

use prost::encoding::encode_varint;

use super::{Command, Operation};

#[derive(Default)]
struct Fields(Vec<u8>);

impl Fields {
    fn add_optional(mut self, number: u64, value: Option<u64>) -> Self {
        if let Some(value) = value {
            encode_varint(8 * number, &mut self.0);
            encode_varint(value, &mut self.0);
        }
        self
    }

    fn add_bytes(mut self, number: u64, bytes: Option<&[u8]>) -> Self {
        if let Some(bytes) = bytes {
            encode_varint(8 * number + 2, &mut self.0);
            encode_varint(bytes.len() as u64, &mut self.0);
            self.0.extend(bytes);
        }
        self
    }

    fn add_number(self, number: u64, value: u64) -> Self {
        self.add_optional(number, Some(value).filter(|value| *value != 0))
    }

    fn add_text(self, number: u64, text: &str) -> Self {
        self.add_bytes(number, Some(text.as_bytes()).filter(|bytes| !bytes.is_empty()))
    }
}

impl Command {
    /// `None` for a command that is idempotent by itself, and takes no request id.
    pub fn compute_digest(&self) -> Option<i64> {
        self.encode_for_digest().map(|bytes| xxhash_rust::xxh3::xxh3_64(&bytes) as i64)
    }

    fn encode_for_digest(&self) -> Option<Vec<u8>> {
        let fields = Fields::default();
        let (number, fields) = match self {
            Self::Send { queue, data_json, wait, start } => {
                let start = start.as_ref().map(|start| {
                    let fields =
                        Fields::default().add_text(1, &start.workflow).add_number(2, start.version.into());
                    fields.add_text(3, &start.input_json).0
                });
                let fields = fields.add_text(1, queue).add_text(2, data_json).add_number(3, (*wait).into());
                (5, fields.add_bytes(4, start.as_deref()))
            }
            Self::Resume { bookmark, data_json } => (6, fields.add_text(1, bookmark).add_text(2, data_json)),
            Self::Publish { data_json, ttl_millis } => {
                (7, fields.add_text(1, data_json).add_number(2, *ttl_millis))
            }
            Self::Operate(operation) => (9, encode_operation(operation)),
            Self::Delete => (10, fields),
            Self::Start { .. }
            | Self::Watch(_)
            | Self::FinishTask { .. }
            | Self::RenewLease { .. }
            | Self::AssignLease { .. }
            | Self::ReleaseTask { .. }
            | Self::Deliver(_)
            | Self::Offer(_)
            | Self::MatchTopic => return None,
        };
        Some(Fields::default().add_bytes(number, Some(&fields.0)).0)
    }
}

fn encode_operation(operation: &Operation) -> Fields {
    let start_fields = |kind| Fields::default().add_number(1, kind);
    match operation {
        Operation::Cancel => start_fields(1),
        Operation::Terminate => start_fields(2),
        Operation::Pause => start_fields(3),
        Operation::Unpause => start_fields(4),
        Operation::Retry { incident, cause } => start_fields(5).add_optional(2, *incident).add_text(6, cause),
        Operation::Skip { incident, cause, value_json } => {
            start_fields(6).add_optional(2, *incident).add_text(5, value_json).add_text(6, cause)
        }
        Operation::Set { variable, scope, value_json } => {
            start_fields(7).add_text(3, variable).add_optional(4, *scope).add_text(5, value_json)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Start;

    #[test]
    fn commands_are_encoded_as_in_store_format_3() {
        let start = Some(Box::new(Start { workflow: "w".into(), version: 0, input_json: "2".into() }));
        let (incident, cause, value_json) = (Some(0), String::new(), "1".to_owned());
        let cases: [(Command, &[u8]); 7] = [
            (
                Command::Send { queue: "q".into(), data_json: "1".into(), wait: true, start },
                b"\x2a\x10\x0a\x01q\x12\x011\x18\x01\x22\x06\x0a\x01w\x1a\x012",
            ),
            (Command::Resume { bookmark: "b".into(), data_json: String::new() }, b"\x32\x03\x0a\x01b"),
            (Command::Publish { data_json: "1".into(), ttl_millis: 300 }, b"\x3a\x06\x0a\x011\x10\xac\x02"),
            (Command::Operate(Operation::Unpause), b"\x4a\x02\x08\x04"),
            (
                Command::Operate(Operation::Skip { incident, cause, value_json: value_json.clone() }),
                b"\x4a\x07\x08\x06\x10\x00\x2a\x011",
            ),
            (
                Command::Operate(Operation::Set { variable: "v".into(), scope: Some(3), value_json }),
                b"\x4a\x0a\x08\x07\x1a\x01v\x20\x03\x2a\x011",
            ),
            (Command::Delete, b"\x52\x00"),
        ];
        for (command, expected) in cases {
            assert_eq!(command.encode_for_digest().unwrap(), expected, "{command:?}");
        }
    }
}
