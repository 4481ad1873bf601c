//! An instance as bytes: a flat protobuf snapshot, and immutable chunks for what is large.
//!
//! A large value is a compressed chunk of its own, written once however often the snapshot, other values and the
//! history hold it. Rows are in the snapshot while they are few. When they are many, they are sealed into a chunk for
//! each page, and only pages that change come back.
//! A chunk says which rows it holds, so the snapshot lists none, and stays small however many there are.

mod chunk_numbers;
mod chunks;
mod compression;
mod deltas;
mod read;
mod value_reader;
pub(crate) mod wire;
mod write;

use prost::Message;

use crate::RestoreError;
pub use chunk_numbers::TRANSIENT_CHUNKS;
pub(crate) use chunks::Chunks;
pub(crate) use read::restore;
pub use value_reader::{ChunkSearch, ValueReader};
pub(crate) use write::{Stored, save};

/// Raise it for any change that an older node would misread. Format 2 only adds to format 1.
const FORMAT: u32 = 2;

/// The key of field 15 as a `fixed32`, which ends every snapshot and chunk.
const CHECKSUM_KEY: u8 = 15 << 3 | 5;

fn checksum(bytes: &[u8]) -> [u8; 5] {
    let [a, b, c, d, ..] = xxhash_rust::xxh3::xxh3_64(bytes).to_le_bytes();
    [CHECKSUM_KEY, a, b, c, d]
}

fn encode(message: &impl Message) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(message.encoded_len() + 5);
    message.encode_raw(&mut bytes);
    bytes.extend(checksum(&bytes));
    bytes
}

fn decode<M: Message + Default>(bytes: &[u8]) -> Result<M, RestoreError> {
    match bytes.split_last_chunk() {
        Some((body, sum)) if *sum == checksum(body) => M::decode(body).map_err(RestoreError::corrupt),
        _ => Err(RestoreError::corrupt("its checksum is wrong")),
    }
}

pub(crate) fn size_with_chunks(snapshot: &[u8]) -> usize {
    wire::Header::decode(snapshot).map_or(0, |header| header.size as usize)
}

pub(crate) fn has_transient_chunks(snapshot: &[u8]) -> bool {
    wire::Header::decode(snapshot).is_ok_and(|header| header.chunk_count > 0)
}
