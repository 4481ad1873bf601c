//! Which chunks an instance's state refers to, and the writing of values that have none yet.

use std::collections::BTreeMap;

use super::chunk_numbers::{Lifetime, Reference, list_permanent};
use super::deltas::DeltaEncoder;
use super::value_reader::ValueReader;
use super::{compression, encode, wire};
use crate::value::{LARGE_VALUE_BYTES, PartRole};
use crate::{Chunk, Saved, StoredValue, Value};

/// A list or map with more items than this was built at once, and will hardly share them with another.
const MAX_SHARED_ITEMS: usize = 64;
/// So its items stay in its own chunk up to this size, which keeps the count of rows low.
const UNSHARED_ITEM_BYTES: usize = 32 << 10;

/// A table's position among the tables, and a page of it.
pub(super) type PageId = (usize, u64);

#[derive(Default)]
pub(crate) struct Chunks {
    pub(super) last_serial: u64,
    values: BTreeMap<Reference, ValueChunk>,
    /// By a value's identity. A value that reaches the history after it was stored is written once more.
    references: BTreeMap<(usize, Lifetime), Reference>,
    transient_value_count: usize,
    pub(super) pages: BTreeMap<PageId, Page>,
    /// What the snapshot itself refers to.
    pub(super) in_snapshot: Vec<Reference>,
    /// Values that were written for the history since the last save. They are remembered until then.
    pub(super) in_history: Vec<Reference>,
    /// What the next save reports.
    pub(super) changes: Saved,
    deltas: DeltaEncoder,
}

struct ValueChunk {
    reference_count: usize,
    parts: Vec<Reference>,
    /// Held so that no other value gets its identity.
    value: Value,
}

pub(super) struct Page {
    pub number: u64,
    pub values: Vec<Reference>,
}

/// Where a value is being written: its bytes, and the references that they hold.
pub(super) struct Output<'a> {
    pub bytes: &'a mut Vec<u8>,
    pub references: &'a mut Vec<Reference>,
    pub lifetime: Lifetime,
}

impl Chunks {
    pub(super) fn count_transient(&self) -> usize {
        self.transient_value_count + self.pages.len()
    }

    /// The memory that it holds beside the state's.
    pub(crate) fn size(&self) -> usize {
        let keyframe =
            self.deltas.keyframe.as_ref().filter(|keyframe| !self.values.contains_key(&keyframe.reference));
        keyframe.map_or(0, |keyframe| keyframe.value.size())
    }

    pub(crate) fn store_for_history(&mut self, value: &Value) -> StoredValue {
        let (mut bytes, mut references) = (Vec::new(), Vec::new());
        self.write_value(
            value,
            &mut Output { bytes: &mut bytes, references: &mut references, lifetime: Lifetime::Permanent },
        );
        self.in_history.extend(&references);
        StoredValue { bytes, references: list_permanent(&references) }
    }

    /// Writes a small value in place, and a large one as a reference. Each reference is counted until it is released.
    pub(super) fn write_value(&mut self, value: &Value, output: &mut Output) {
        self.write_part(value, PartRole::Item(1), output);
    }

    fn write_part(&mut self, value: &Value, role: PartRole, output: &mut Output) {
        let Some(identity) = value.identity().filter(|_| value.size() >= LARGE_VALUE_BYTES) else {
            return value.encode(output.bytes);
        };
        let find = |lifetime| self.references.get(&(identity, lifetime)).copied();
        let stored = find(Lifetime::Permanent).or_else(|| find(output.lifetime));
        let Some(reference) = stored.or_else(|| self.write_new_part(value, role, output)) else { return };
        self.values.get_mut(&reference).expect("it is indexed").reference_count += 1;
        output.references.push(reference);
        Value::encode_reference(reference.0, output.bytes);
    }

    /// Returns its new chunk, or `None` if it is written in place.
    fn write_new_part(&mut self, value: &Value, role: PartRole, output: &mut Output) -> Option<Reference> {
        let lifetime = output.lifetime;
        let min_chunk_bytes = match role {
            // It will be in the next version too, and must then cost only its reference.
            PartRole::Segment => 0,
            PartRole::Item(count) if count > MAX_SHARED_ITEMS => UNSHARED_ITEM_BYTES,
            PartRole::Item(_) | PartRole::LastSegment => LARGE_VALUE_BYTES,
        };
        if let Some((form, text)) = wire::Form::find_text(value).filter(|_| value.size() >= min_chunk_bytes) {
            let reference = self.allocate_reference(lifetime);
            let chunk = wire::Chunk { form: form.into(), ..self.deltas.compress(value, text, reference) };
            return Some(self.add_value(reference, &chunk, value, Vec::new()));
        }
        let (start, first_part) = (output.bytes.len(), output.references.len());
        let references = &mut *output.references;
        value.encode_with(output.bytes, &mut |part, role, bytes| {
            self.write_part(part, role, &mut Output { bytes, references, lifetime });
        });
        if output.bytes.len() - start < min_chunk_bytes {
            return None;
        }
        let (compressed, parts) =
            (compression::compress(&output.bytes[start..], ""), output.references.split_off(first_part));
        output.bytes.truncate(start);
        let chunk = wire::Chunk { compressed, references: list_permanent(&parts), ..wire::Chunk::default() };
        let reference = self.allocate_reference(lifetime);
        Some(self.add_value(reference, &chunk, value, parts))
    }

    fn allocate_reference(&mut self, lifetime: Lifetime) -> Reference {
        self.last_serial += 1;
        Reference::new(self.last_serial, lifetime)
    }

    fn add_value(
        &mut self,
        reference: Reference,
        chunk: &wire::Chunk,
        value: &Value,
        parts: Vec<Reference>,
    ) -> Reference {
        self.changes.new_chunks.push(Chunk { number: reference.to_number(), bytes: encode(chunk) });
        self.index_value(reference, ValueChunk { reference_count: 0, parts, value: value.clone() });
        reference
    }

    fn index_value(&mut self, reference: Reference, chunk: ValueChunk) {
        if let Some(identity) = chunk.value.identity() {
            self.references.insert((identity, reference.get_lifetime()), reference);
        }
        self.transient_value_count += usize::from(reference.get_lifetime() == Lifetime::Transient);
        self.values.insert(reference, chunk);
    }

    pub(super) fn add_page(&mut self, id: PageId, rows: Vec<wire::Row>, values: Vec<Reference>) {
        let number = self.allocate_reference(Lifetime::Transient).to_number();
        let chunk = wire::Chunk { rows, references: list_permanent(&values), ..wire::Chunk::default() };
        self.changes.new_chunks.push(Chunk { number, bytes: encode(&chunk) });
        self.pages.insert(id, Page { number, values });
    }

    /// Forgets each value that loses its last reference, and drops its chunk if that is transient.
    pub(super) fn release(&mut self, mut references: Vec<Reference>) {
        while let Some(reference) = references.pop() {
            let count = &mut self.values.get_mut(&reference).expect("it was counted").reference_count;
            *count -= 1;
            if *count > 0 {
                continue;
            }
            let ValueChunk { parts, value, .. } = self.values.remove(&reference).expect("it was just found");
            self.references.remove(&(value.identity().unwrap_or_default(), reference.get_lifetime()));
            references.extend(parts);
            if reference.get_lifetime() == Lifetime::Transient {
                self.transient_value_count -= 1;
                self.changes.dropped_chunks.push(reference.to_number());
            }
        }
    }

    /// Counts the references of the restored snapshot and pages, and keeps the values that they reach.
    pub(super) fn adopt_values(&mut self, mut reader: ValueReader) {
        self.deltas.keyframe = reader.keyframe.take();
        let in_pages = self.pages.values().flat_map(|page| &page.values);
        let mut references = Vec::from_iter(self.in_snapshot.iter().chain(in_pages).copied());
        while let Some(reference) = references.pop() {
            if let Some((value, parts)) = reader.values.remove(&reference) {
                references.extend(&parts);
                self.index_value(reference, ValueChunk { reference_count: 0, parts, value });
            }
            self.values.get_mut(&reference).expect("it was resolved").reference_count += 1;
        }
    }
}
