//! Stores a text as its difference from an earlier one, since a task's result often resembles its input.
//!
//! Every difference is from a keyframe, which is whole. So reading a value takes at most two chunks.

use super::chunk_numbers::{Lifetime, Reference};
use super::compression::{compress, decompress};
use super::wire::{Chunk, Form};
use crate::Value;
use crate::value::count_common_affixes;

/// At the level in use, zstd indexes no more of a base than this.
const MAX_KEYFRAME_BYTES: usize = 256 << 10;
/// After each failure, twice as many texts are not tried, up to 2 to this power.
const MAX_BACKOFF_EXPONENT: u32 = 4;

pub(super) struct Keyframe {
    pub reference: Reference,
    pub value: Value,
    pub compressed_size: usize,
    /// The bytes before and after the base: the part of its text that was last stored by itself, such as `input.order`.
    margins: (usize, usize),
}

impl Keyframe {
    /// Only a permanent chunk is sure to outlive its differences.
    pub fn new(reference: Reference, value: &Value, compressed_size: usize) -> Option<Keyframe> {
        let is_eligible =
            reference.get_lifetime() == Lifetime::Permanent && value.size() <= MAX_KEYFRAME_BYTES;
        is_eligible.then(|| Keyframe { reference, value: value.clone(), compressed_size, margins: (0, 0) })
    }
}

#[derive(Default)]
pub(super) struct DeltaEncoder {
    pub keyframe: Option<Keyframe>,
    failure_count: u32,
    texts_to_skip: u32,
}

impl DeltaEncoder {
    /// Returns the content of the chunk `reference`, without its form. `text` is that of `value`.
    pub fn compress(&mut self, value: &Value, text: &str, reference: Reference) -> Chunk {
        if let Some(delta) = self.try_delta(text) {
            return delta;
        }
        let frame = compress(text.as_bytes(), "");
        // A small value between two versions of a large one must not displace their keyframe.
        if self.keyframe.as_ref().is_none_or(|keyframe| 2 * text.len() >= keyframe.value.size()) {
            self.keyframe = Keyframe::new(reference, value, frame.len()).or(self.keyframe.take());
        }
        Chunk { compressed: frame, ..Chunk::default() }
    }

    fn try_delta(&mut self, text: &str) -> Option<Chunk> {
        let keyframe = self.keyframe.as_mut()?;
        let (_, whole) = Form::find_text(&keyframe.value)?;
        // Reading a value must not cost much more than its own size.
        if text.len() > 2 * whole.len() || whole.len() > 2 * text.len() {
            return None;
        }
        if self.texts_to_skip > 0 {
            self.texts_to_skip -= 1;
            return None;
        }
        if let Some(range) = whole.substr_range(text) {
            keyframe.margins = (range.start, whole.len() - range.end);
        }
        let (leading_bytes, trailing_bytes) = keyframe.margins;
        let base = &whole[leading_bytes..whole.len() - trailing_bytes];
        let (prefix_bytes, suffix_bytes) = count_common_affixes(base, text);
        let [base, text] = [base, text].map(|text| &text[prefix_bytes..text.len() - suffix_bytes]);
        let delta = compress(text.as_bytes(), base);
        if 2 * delta.len() <= keyframe.compressed_size {
            self.failure_count = 0;
            return Some(Chunk {
                compressed: delta,
                references: vec![keyframe.reference.0],
                prefix_bytes: prefix_bytes as u32,
                suffix_bytes: suffix_bytes as u32,
                leading_bytes: leading_bytes as u32,
                trailing_bytes: trailing_bytes as u32,
                ..Chunk::default()
            });
        }
        self.texts_to_skip = (1 << self.failure_count.min(MAX_BACKOFF_EXPONENT)) - 1;
        self.failure_count = self.failure_count.saturating_add(1);
        None
    }
}

/// `keyframe` is empty if the chunk has none. `None` if the chunk is corrupt.
pub(super) fn restore_text(chunk: &Chunk, keyframe: &str) -> Option<String> {
    let base = keyframe
        .get(chunk.leading_bytes as usize..keyframe.len().checked_sub(chunk.trailing_bytes as usize)?)?;
    let (prefix, rest) = base.split_at_checked(chunk.prefix_bytes as usize)?;
    let (replaced, suffix) = rest.split_at_checked(rest.len().checked_sub(chunk.suffix_bytes as usize)?)?;
    let mut text = String::from_utf8(decompress(&chunk.compressed, replaced)?).ok()?;
    text.insert_str(0, prefix);
    Some(text + suffix)
}
