//! Compresses a chunk with zstd, optionally as the difference from a text that it resembles.

use std::cell::RefCell;

use zstd_safe::{CCtx, DCtx};

use crate::limits::PAYLOAD_BYTES;

/// The fastest level that still has entropy coding.
const LEVEL: i32 = 1;
/// The binary form of a value takes at most three times the bytes of its JSON.
const MAX_CONTENT_BYTES: u64 = 4 * PAYLOAD_BYTES as u64;

thread_local! {
    // They hold only scratch memory, which would cost more to allocate than a small value does to compress.
    static COMPRESSOR: RefCell<CCtx<'static>> = RefCell::new(CCtx::create());
    static DECOMPRESSOR: RefCell<DCtx<'static>> = RefCell::new(DCtx::create());
}

/// `base` is UTF-8, so zstd never mistakes it for a trained dictionary, whose magic number is not. It may be empty.
pub fn compress(content: &[u8], base: &str) -> Vec<u8> {
    let mut frame = Vec::with_capacity(zstd_safe::compress_bound(content.len()));
    let result = COMPRESSOR
        .with_borrow_mut(|context| context.compress_using_dict(&mut frame, content, base.as_bytes(), LEVEL));
    result.expect("the buffer has room for any content");
    frame
}

/// `None` if the frame is corrupt.
pub fn decompress(frame: &[u8], base: &str) -> Option<Vec<u8>> {
    let size = zstd_safe::get_frame_content_size(frame).ok()?.filter(|size| *size <= MAX_CONTENT_BYTES)?;
    let mut content = Vec::with_capacity(size as usize);
    DECOMPRESSOR
        .with_borrow_mut(|context| context.decompress_using_dict(&mut content, frame, base.as_bytes()))
        .ok()?;
    Some(content)
}
