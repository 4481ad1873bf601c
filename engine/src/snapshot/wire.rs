//! The stored format, from `proto/tassel/engine/v1`.
//!
//! A field of `values` packs any number of values, each after one of the markers below.

pub use self::row::Body;

include!(concat!(env!("OUT_DIR"), "/tassel.engine.v1.rs"));

pub const UNWRITTEN: u8 = 0;
/// Followed by the value.
pub const INLINE: u8 = 1;
/// Format 1 only: followed by a chunk's number, in eight bytes from the lowest.
pub const IN_CHUNK: u8 = 2;

impl Form {
    /// The bytes that a value already holds as one text.
    pub fn find_text(value: &crate::Value) -> Option<(Form, &str)> {
        value.as_json_text().map(|json| (Form::Json, json)).or(value.as_str().map(|text| (Form::Text, text)))
    }
}
