//! Rows under ascending keys, which remember the pages that changed. Whatever can grow in an instance is one.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Index;

use crate::snapshot::Stored;

const PAGE_ROWS: u64 = 32;

pub(crate) trait Row: Stored {
    /// The bytes of data that it holds.
    fn size(&self) -> usize;
}

pub(crate) struct Table<T> {
    rows: BTreeMap<u64, Box<T>>,
    /// Keys start at 1, and are never used again.
    last_key: u64,
    bytes: usize,
    /// The pages that are not in a chunk as they are now. `None` until the first is sealed: then all are open.
    open_pages: Option<BTreeSet<u64>>,
}

pub(crate) fn page_of(key: u64) -> u64 {
    key / PAGE_ROWS
}

impl<T> Default for Table<T> {
    fn default() -> Table<T> {
        Table { rows: BTreeMap::new(), last_key: 0, bytes: 0, open_pages: None }
    }
}

impl<T: Row> Table<T> {
    pub fn push(&mut self, row: T) -> u64 {
        self.last_key += 1;
        self.insert(self.last_key, row);
        self.last_key
    }

    pub fn insert(&mut self, key: u64, row: T) {
        self.touch(key);
        self.bytes += row.size();
        self.rows.insert(key, Box::new(row));
    }

    pub fn remove(&mut self, key: u64) -> Option<T> {
        let row = self.rows.remove(&key)?;
        self.touch(key);
        self.bytes -= row.size();
        Some(*row)
    }

    /// Removes every row, oldest first.
    pub fn drain(&mut self) -> impl Iterator<Item = T> {
        std::iter::from_fn(|| self.remove(self.first()?.0))
    }

    pub fn get(&self, key: u64) -> Option<&T> {
        self.rows.get(&key).map(Box::as_ref)
    }

    /// Whoever changes the row's size tells [`Table::resized`].
    pub fn edit(&mut self, key: u64) -> &mut T {
        self.touch(key);
        self.edit_unsaved(key)
    }

    /// For what a row holds that is derived, and not saved.
    pub fn edit_unsaved(&mut self, key: u64) -> &mut T {
        self.rows.get_mut(&key).expect("keys that are held name live rows")
    }

    pub fn resized(&mut self, freed: usize, added: usize) {
        self.bytes = self.bytes + added - freed;
    }

    pub fn first(&self) -> Option<(u64, &T)> {
        self.iter().next()
    }

    pub fn iter(&self) -> impl Iterator<Item = (u64, &T)> {
        self.rows.iter().map(|(key, row)| (*key, row.as_ref()))
    }

    fn touch(&mut self, key: u64) {
        if let Some(open) = &mut self.open_pages {
            open.insert(page_of(key));
        }
    }
}

impl<T: Row> Index<u64> for Table<T> {
    type Output = T;

    fn index(&self, key: u64) -> &T {
        self.get(key).expect("keys that are held name live rows")
    }
}

/// A table as the snapshot sees it.
pub(crate) trait AnyTable {
    fn len(&self) -> usize;
    fn bytes(&self) -> usize;
    fn last_key(&self) -> u64;
    fn set_last_key(&mut self, key: u64);
    /// Whether the keys that it gives next are above those of its rows, and far from overflowing.
    fn has_new_keys(&self) -> bool;
    /// Visits the rows of the open pages in order.
    fn open_rows(&self, visit: &mut dyn FnMut(u64, &dyn Stored));
    /// Gives the open pages, whose chunks are out of date, and forgets those that are now empty.
    fn review_open_pages(&mut self) -> Vec<u64>;
    /// Declares that all pages but `open` are in chunks.
    fn seal_except(&mut self, open: BTreeSet<u64>);
}

fn keys_of(page: u64) -> std::ops::RangeInclusive<u64> {
    page * PAGE_ROWS..=page * PAGE_ROWS + (PAGE_ROWS - 1)
}

impl<T: Row> AnyTable for Table<T> {
    fn len(&self) -> usize {
        self.rows.len()
    }

    fn bytes(&self) -> usize {
        self.bytes
    }

    fn last_key(&self) -> u64 {
        self.last_key
    }

    fn set_last_key(&mut self, key: u64) {
        self.last_key = key;
    }

    fn has_new_keys(&self) -> bool {
        self.last_key < u64::MAX / 2 && self.rows.keys().next_back().is_none_or(|key| *key <= self.last_key)
    }

    fn open_rows(&self, visit: &mut dyn FnMut(u64, &dyn Stored)) {
        let mut visit_range = |keys| self.rows.range(keys).for_each(|(key, row)| visit(*key, row.as_ref()));
        match &self.open_pages {
            None => visit_range(0..=u64::MAX),
            Some(pages) => pages.iter().map(|page| keys_of(*page)).for_each(visit_range),
        }
    }

    fn review_open_pages(&mut self) -> Vec<u64> {
        let Some(open) = &mut self.open_pages else { return Vec::new() };
        let pages = open.iter().copied().collect();
        open.retain(|page| self.rows.range(keys_of(*page)).next().is_some());
        pages
    }

    fn seal_except(&mut self, open: BTreeSet<u64>) {
        self.open_pages = Some(open);
    }
}
