//! Reads a part of a history.

use rustc_hash::FxHashMap;
use tassel_engine::{ChunkSearch, Entry, EntryKind, Time, Value, ValueReader};
use tassel_proto::store::{HistoryEntry, HistoryPage};

use super::page::{PAGE_CHUNKS, create_unreadable_error, decode_page, get_last_number};
use crate::instance::chunk_loading::complete_search;
use crate::instance::{InstanceReader, run_sized_work};
use crate::model::{Code, Result};
use crate::store::{ChunkSelection, InstanceRow};

const PAGES_PER_READ: usize = 32;
const MAX_RESPONSE_BYTES: usize = 1 << 20;

pub(crate) struct Excerpt {
    /// Each with its number.
    pub entries: Vec<(u64, Entry)>,
    pub last_number: u64,
}

impl InstanceReader {
    /// Reads up to `limit` entries after the number `after`, as of `row`.
    pub async fn read_history(&self, row: &InstanceRow, after: u64, limit: usize) -> Result<Excerpt> {
        let excerpt = read_entries(self, row, after, limit).await;
        if excerpt.as_ref().is_err_and(|error| error.code == Code::Internal) {
            self.check_not_deleted(row).await?;
        }
        excerpt
    }
}

async fn read_entries(
    reader: &InstanceReader,
    row: &InstanceRow,
    after: u64,
    limit: usize,
) -> Result<Excerpt> {
    let tail = decode_page(&row.history)?;
    let last_number = get_last_number(&tail);
    let stored = read_stored_entries(reader, row, tail, after, limit).await?;
    let stored_bytes = stored.iter().map(get_stored_size).sum();
    let _permit = reader.admission.acquire_read_permit(stored_bytes).await;
    let (store, id) = (&*reader.store, &*row.summary.id);
    let whole_values = match Vec::from_iter(stored.iter().filter_map(|entry| entry.data_chunk)) {
        numbers if numbers.is_empty() => Vec::new(),
        numbers => store.select_chunks(vec![(id, ChunkSelection::Numbers(numbers))]).await?.remove(0),
    };
    let search =
        ChunkSearch::for_references(stored.iter().flat_map(|entry| entry.references.iter().copied()));
    let (chunks, origin) = (complete_search(store, id, search, Vec::new()).await?, row.summary.created_at);
    let decode_entries = move || {
        let values = EntryValues {
            reader: ValueReader::new(&chunks).map_err(create_unreadable_error)?,
            whole: whole_values.into_iter().map(|chunk| (chunk.number, chunk.bytes)).collect(),
        };
        let (mut entries, mut bytes) = (Vec::new(), 0);
        for (number, stored) in (after.saturating_add(1)..=last_number).zip(stored) {
            let entry = decode_entry(stored, origin, &values)?;
            bytes += entry.data.as_ref().map_or(0, Value::size);
            entries.push((number, entry));
            // As JSON they may be several times as large as they are stored.
            if bytes >= MAX_RESPONSE_BYTES {
                break;
            }
        }
        Ok(Excerpt { entries, last_number })
    };
    run_sized_work(stored_bytes, decode_entries).await?
}

/// The entries that follow the number `after`, as far as they fit in one response.
async fn read_stored_entries(
    reader: &InstanceReader,
    row: &InstanceRow,
    tail: HistoryPage,
    mut after: u64,
    limit: usize,
) -> Result<Vec<HistoryEntry>> {
    let (mut entries, mut bytes) = (Vec::new(), 0);
    while after < get_last_number(&tail) {
        let pages = if after < tail.before {
            let numbers = PAGE_CHUNKS + after + 1..=PAGE_CHUNKS + tail.before;
            let selection = ChunkSelection::Range { numbers, max_count: PAGES_PER_READ };
            let chunks = reader.store.select_chunks(vec![(&row.summary.id, selection)]).await?.remove(0);
            chunks.into_iter().map(|chunk| chunk.bytes).collect()
        } else {
            vec![row.history.clone()]
        };
        let before = after;
        for page in pages {
            let page = decode_page(&page)?;
            let seen =
                after.checked_sub(page.before).ok_or_else(|| create_unreadable_error("a page is missing"))?;
            for entry in page.entries.into_iter().skip(seen as usize) {
                (after, bytes) = (after + 1, bytes + get_stored_size(&entry));
                entries.push(entry);
                if entries.len() >= limit || bytes >= MAX_RESPONSE_BYTES {
                    return Ok(entries);
                }
            }
        }
        if after == before {
            return Err(create_unreadable_error("a page is missing"));
        }
    }
    Ok(entries)
}

fn get_stored_size(entry: &HistoryEntry) -> usize {
    entry.data.len() + entry.chunk_bytes as usize
}

/// The chunks that some entries' data need.
#[derive(Default)]
pub(super) struct EntryValues {
    reader: ValueReader,
    /// By `data_chunk`.
    whole: FxHashMap<u64, Vec<u8>>,
}

pub(super) fn decode_entry(stored: HistoryEntry, origin: Time, values: &EntryValues) -> Result<Entry> {
    let bytes = match stored.data_chunk {
        Some(number) => {
            values.whole.get(&number).ok_or_else(|| create_unreadable_error("a value is missing"))?
        }
        None => &stored.data,
    };
    let text = |text: String| (!text.is_empty()).then(|| text.into());
    Ok(Entry {
        time: Time(origin.0.saturating_add(stored.age)),
        kind: EntryKind::from_number(stored.kind)
            .ok_or_else(|| create_unreadable_error("an entry's kind is unknown"))?,
        step: stored.step,
        data: (!bytes.is_empty())
            .then(|| values.reader.read(bytes))
            .transpose()
            .map_err(create_unreadable_error)?,
        name: text(stored.name),
        attempt: stored.attempt,
        actor: text(stored.actor),
    })
}
