//! The data and the steps of `records`, `slow` and `agent`.
//!
//! `tests/load/peers` compiles this file too, through a symbolic link, so that every engine runs the same
//! code. It may therefore depend on `serde` and `tokio` only.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// The approximate size of a `Line` as JSON.
const LINE_BYTES: usize = 125;
const MESSAGE_BYTES: usize = 1000;

#[derive(Serialize, Deserialize)]
pub struct Order {
    pub edits: u64,
    step_ms: u64,
    lines: Vec<Line>,
}

#[derive(Serialize, Deserialize)]
struct Line {
    sku: String,
    name: String,
    quantity: u64,
    price: f64,
    tags: Vec<String>,
    status: String,
}

#[derive(Serialize, Deserialize)]
pub struct Message {
    role: String,
    content: String,
}

/// Returns `length` pseudorandom hexadecimal digits that depend on `seed` alone.
fn generate_hex(seed: impl Hash, length: usize) -> String {
    let hash_word = |index: usize| {
        let mut hasher = DefaultHasher::new();
        (&seed, index).hash(&mut hasher);
        format!("{:016x}", hasher.finish())
    };
    let mut text: String = (0..length.div_ceil(16)).map(hash_word).collect();
    text.truncate(length);
    text
}

/// The suffix is distributed like a random UUID, so that inserts spread over the store's index.
pub fn format_hashed_id(prefix: &str, index: u64) -> String {
    format!("{prefix}-{}", generate_hex(index, 32))
}

impl Order {
    /// An order of about `bytes` bytes as JSON, with at least one line. Each edit of it takes `step_ms`.
    pub fn new(seed: u64, bytes: usize, step_ms: u64) -> Self {
        let build_line = |index: usize| Line {
            sku: generate_hex((seed, index), 12),
            name: generate_hex((index, seed, 1), 24),
            quantity: index as u64 % 9 + 1,
            price: (seed % 900 + index as u64) as f64 + 0.25,
            tags: vec!["new".into(), "eu".into()],
            status: "open".into(),
        };
        let line_count = bytes.div_ceil(LINE_BYTES).max(1);
        Self { edits: 0, step_ms, lines: (0..line_count).map(build_line).collect() }
    }

    /// Returns the whole order, with the status of its next line changed.
    pub async fn edit_line(mut self) -> Self {
        if self.step_ms > 0 {
            tokio::time::sleep(Duration::from_millis(self.step_ms)).await;
        }
        let index = self.edits as usize % self.lines.len();
        self.lines[index].status = "done".into();
        self.edits += 1;
        self
    }
}

/// Returns the next message, which depends on the total length of `conversation`.
pub fn generate_answer(conversation: &[Message]) -> Message {
    let byte_count: usize = conversation.iter().map(|message| message.content.len()).sum();
    Message { role: "assistant".into(), content: generate_hex(byte_count, MESSAGE_BYTES) }
}
