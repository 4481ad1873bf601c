//! An instance's history. The newest entries ride in its row, so a step adds no row; full pages become
//! chunks. Large values are in chunks that the engine writes, and shares with the snapshot.

mod excerpt;
mod page;

use std::sync::Arc;

use prost::Message;
use tassel_engine::{Entry, StoredValue, Time, Value};
use tassel_proto::store::{HistoryEntry, HistoryPage};

pub(crate) use self::excerpt::Excerpt;
use self::page::{PAGE_CHUNKS, decode_page, get_last_number};
use crate::model::Result;
use crate::store::{ChunkRow, InstanceRow};
use crate::telemetry::Trace;

/// Keeps the row below the 2 kB at which PostgreSQL would toast it.
const TAIL_BYTES: usize = 768;
const PAGE_BYTES: usize = 32 << 10;

/// The end of a history, open for more.
pub(crate) struct History {
    pub trace: Trace,
    origin: Time,
    count: u64,
    /// An encoded `HistoryPage`. Protobuf lets entries be appended to it as it is.
    tail: Vec<u8>,
    /// The step, name and attempt of the tail's last entry, if known.
    subject: Option<(Option<u32>, Option<Arc<str>>, u32)>,
}

impl History {
    pub fn new(created_at: Time, trace: Trace) -> Self {
        let tail = encode_empty_page(0, &trace);
        Self { trace, origin: created_at, count: 0, tail, subject: None }
    }

    pub fn restore(row: &InstanceRow) -> Result<Self> {
        let page = decode_page(&row.history)?;
        let trace = Trace::resume(&page.traceparent);
        Ok(Self {
            trace,
            count: get_last_number(&page),
            tail: row.history.clone(),
            ..Self::new(row.summary.created_at, Trace::default())
        })
    }

    /// Encodes the data of an instance that cannot run, and so cannot write chunks.
    pub fn store_inline(value: &Value) -> StoredValue {
        StoredValue { bytes: value.to_bytes(), references: Vec::new() }
    }

    pub fn append(
        &mut self,
        entry: Entry,
        store_value: impl FnOnce(&Value) -> StoredValue,
        chunks: &mut Vec<ChunkRow>,
    ) {
        let text = |text: &Option<Arc<str>>| text.as_deref().unwrap_or_default().to_owned();
        let subject = (entry.step, entry.name, entry.attempt);
        let mut stored = HistoryEntry {
            age: entry.time.0 - self.origin.0,
            kind: entry.kind as u32,
            actor: text(&entry.actor),
            repeats_subject: self.subject.as_ref() == Some(&subject),
            ..Default::default()
        };
        if !stored.repeats_subject {
            (stored.step, stored.name, stored.attempt) = (subject.0, text(&subject.1), subject.2);
            self.subject = Some(subject);
        }
        if let Some(data) = entry.data {
            StoredValue { bytes: stored.data, references: stored.references } = store_value(&data);
            stored.chunk_bytes = if stored.references.is_empty() { 0 } else { data.size() as u64 };
        }
        prost::encoding::message::encode(2, &stored, &mut self.tail);
        self.count += 1;
        self.seal_page_if_larger(PAGE_BYTES, chunks);
    }

    /// What the instance's row is to hold.
    pub fn save(&mut self, chunks: &mut Vec<ChunkRow>) -> Vec<u8> {
        self.seal_page_if_larger(TAIL_BYTES, chunks);
        self.tail.clone()
    }

    fn seal_page_if_larger(&mut self, bytes: usize, chunks: &mut Vec<ChunkRow>) {
        if self.tail.len() > bytes {
            self.subject = None;
            let next = encode_empty_page(self.count, &self.trace);
            let bytes = std::mem::replace(&mut self.tail, next);
            chunks.push(ChunkRow { number: PAGE_CHUNKS + self.count, bytes });
        }
    }
}

fn encode_empty_page(before: u64, trace: &Trace) -> Vec<u8> {
    HistoryPage { before, entries: Vec::new(), traceparent: trace.traceparent().to_owned() }.encode_to_vec()
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;
    use tassel_engine::{EntryKind, Status};

    use super::*;
    use crate::model::Summary;

    fn entry(step: Option<u32>, name: Option<&str>, attempt: u32) -> Entry {
        let (kind, name) = (EntryKind::TaskScheduled, name.map(Arc::from));
        Entry { time: Time(7), kind, step, name, data: None, attempt, actor: None }
    }

    fn row(history: Vec<u8>) -> InstanceRow {
        let (id, workflow, status) = ("i".into(), "w".into(), Status::Running);
        let summary = Summary {
            id,
            workflow,
            version: 1,
            status,
            cause: None,
            other_causes: Vec::new(),
            created_at: Time(0),
            updated_at: Time(0),
        };
        InstanceRow { summary, wake_at: None, active: false, snapshot: Vec::new(), history }
    }

    fn entries(page: &[u8]) -> impl Iterator<Item = Entry> + use<> {
        let decode_entry = |stored| excerpt::decode_entry(stored, Time(0), &Default::default()).unwrap();
        decode_page(page).unwrap().entries.into_iter().map(decode_entry)
    }

    #[test]
    fn each_page_gives_its_entries_whole_wherever_the_history_was_saved_or_restored() {
        let mut random = StdRng::seed_from_u64(1);
        let (mut history, mut chunks) = (History::new(Time(0), Trace::default()), Vec::new());
        let mut written = Vec::new();
        for _ in 0..5000 {
            let name = *[None, Some("a"), Some("b")].choose(&mut random).unwrap();
            let entry = entry(random.random_bool(0.8).then_some(0), name, random.random_range(0..2));
            written.push(entry.clone());
            history.append(entry, History::store_inline, &mut chunks);
            match random.random_range(0..20) {
                0 => history = History::restore(&row(history.save(&mut chunks))).unwrap(),
                1..5 => _ = history.save(&mut chunks),
                _ => {}
            }
        }
        let tail = history.save(&mut chunks);
        assert!(chunks.len() > 10);
        let pages = chunks.iter().map(|chunk| &chunk.bytes).chain([&tail]);
        assert_eq!(Vec::from_iter(pages.flat_map(|page| entries(page))), written);
    }

    #[test]
    fn a_name_is_stored_once_for_a_run_of_entries() {
        let mut history = History::new(Time(0), Trace::default());
        (0..3).for_each(|_| {
            history.append(entry(Some(1), Some("charge"), 1), History::store_inline, &mut Vec::new())
        });
        assert_eq!(String::from_utf8_lossy(&history.save(&mut Vec::new())).matches("charge").count(), 1);
    }
}
