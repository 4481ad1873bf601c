//! The stored form of a history, from `proto/tassel/store/v1`.

use prost::Message;
use tassel_proto::store::HistoryPage;

use crate::model::{Code, Error, Result};

/// A page's chunk number is this plus the number of its last entry.
pub const PAGE_CHUNKS: u64 = 1 << 62;

/// Fills in what each entry shares with the one before it.
pub fn decode_page(bytes: &[u8]) -> Result<HistoryPage> {
    let mut page = HistoryPage::decode(bytes).map_err(create_unreadable_error)?;
    for index in 1..page.entries.len() {
        if let [previous, entry, ..] = &mut page.entries[index - 1..]
            && entry.repeats_subject
        {
            (entry.step, entry.name, entry.attempt) =
                (previous.step, previous.name.clone(), previous.attempt);
        }
    }
    Ok(page)
}

pub fn get_last_number(page: &HistoryPage) -> u64 {
    page.before + page.entries.len() as u64
}

pub fn create_unreadable_error(cause: impl std::fmt::Display) -> Error {
    Error::new(Code::Internal, format!("the history is unreadable: {cause}"))
}
