//! Reads the values that chunks hold, and finds the chunks that they need.

use std::collections::{BTreeMap, BTreeSet};

use prost::Message;

use super::chunk_numbers::Reference;
use super::compression::decompress;
use super::deltas::{Keyframe, restore_text};
use super::wire::Form;
use super::{decode, wire};
use crate::{Chunk, RestoreError, Value};

/// The permanent chunks that some stored bytes need, directly or through other chunks.
///
/// Read the chunks that [`take_missing`](Self::take_missing) names and [`add`](Self::add) them, until it names none.
/// Permanent chunks never change, so the reads need not be of one moment.
#[derive(Default)]
pub struct ChunkSearch {
    seen: BTreeSet<u64>,
    missing: Vec<u64>,
    pub chunks: Vec<Chunk>,
}

impl ChunkSearch {
    pub fn for_snapshot(snapshot: &[u8]) -> ChunkSearch {
        ChunkSearch::for_references(wire::Header::decode(snapshot).unwrap_or_default().references)
    }

    /// Takes the `references` of [`StoredValue`](crate::StoredValue)s.
    pub fn for_references(references: impl IntoIterator<Item = u64>) -> ChunkSearch {
        let mut search = ChunkSearch::default();
        search.follow(references);
        search
    }

    pub fn add(&mut self, chunk: Chunk) {
        self.follow(wire::ChunkHeader::decode(&*chunk.bytes).unwrap_or_default().references);
        self.chunks.push(chunk);
    }

    /// Chunk numbers. Each is named once.
    pub fn take_missing(&mut self) -> Vec<u64> {
        std::mem::take(&mut self.missing)
    }

    fn follow(&mut self, references: impl IntoIterator<Item = u64>) {
        let numbers = references.into_iter().map(|reference| Reference(reference).to_number());
        self.missing.extend(numbers.filter(|number| self.seen.insert(*number)));
    }
}

/// The values of some chunks, which other stored bytes refer to.
#[derive(Default)]
pub struct ValueReader {
    /// Each with the references that it holds.
    pub(super) values: BTreeMap<Reference, (Value, Vec<Reference>)>,
    /// The newest that could serve as one.
    pub(super) keyframe: Option<Keyframe>,
    /// The other chunks, by number.
    pub(super) pages: Vec<(u64, Vec<wire::Row>)>,
}

impl ValueReader {
    /// Takes the chunks of a finished [`ChunkSearch`], in any order.
    pub fn new(chunks: &[Chunk]) -> Result<ValueReader, RestoreError> {
        let (mut reader, mut chunks) = (ValueReader::default(), Vec::from_iter(chunks));
        chunks.sort_by_key(|chunk| Reference::from_number(chunk.number));
        for Chunk { number, bytes } in chunks {
            let chunk: wire::Chunk = decode(bytes)?;
            if !chunk.rows.is_empty() {
                reader.pages.push((*number, chunk.rows));
                continue;
            }
            let (reference, mut parts) = (Reference::from_number(*number), Vec::new());
            let value = reader.read_chunk(reference, &chunk, &mut parts);
            let value = value.ok_or_else(|| {
                RestoreError::corrupt(format!("chunk {number} or one that it needs is unreadable"))
            })?;
            reader.values.insert(reference, (value, parts));
        }
        Ok(reader)
    }

    /// Takes the `bytes` of a [`StoredValue`](crate::StoredValue).
    pub fn read(&self, bytes: &[u8]) -> Result<Value, RestoreError> {
        Value::decode_with(bytes, &mut |reference| self.resolve(Reference(reference), &mut Vec::new()))
            .map_err(RestoreError::corrupt)
    }

    /// Gives a value, and adds its reference to `resolved`.
    pub(super) fn resolve(&self, reference: Reference, resolved: &mut Vec<Reference>) -> Option<Value> {
        let (value, _) = self.values.get(&reference)?;
        resolved.push(reference);
        Some(value.clone())
    }

    fn read_chunk(
        &mut self,
        reference: Reference,
        chunk: &wire::Chunk,
        parts: &mut Vec<Reference>,
    ) -> Option<Value> {
        if chunk.compressed.is_empty() {
            return Value::decode(&chunk.value).ok();
        }
        let form = Form::try_from(chunk.form).ok()?;
        if form == Form::Binary {
            let bytes = decompress(&chunk.compressed, "")?;
            return Value::decode_with(&bytes, &mut |part| self.resolve(Reference(part), parts)).ok();
        }
        let base = match chunk.references.first() {
            Some(base) => Form::find_text(&self.values.get(&Reference(*base))?.0)?.1,
            None => "",
        };
        let text = restore_text(chunk, base)?;
        let value = if form == Form::Json { Value::from_json(&text) } else { Value::text(&text) }.ok()?;
        if chunk.references.is_empty() {
            self.keyframe = Keyframe::new(reference, &value, chunk.compressed.len()).or(self.keyframe.take());
        }
        Some(value)
    }
}
