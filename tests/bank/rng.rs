//! Seeded choices.

use std::ops::Range;
use std::sync::Mutex;
use std::time::Duration;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

pub struct SeededRng(Mutex<StdRng>);

impl SeededRng {
    pub fn new(seed: u64) -> Self {
        Self(Mutex::new(StdRng::seed_from_u64(seed)))
    }

    pub fn roll(&self, range: Range<u64>) -> u64 {
        self.0.lock().unwrap().random_range(range)
    }

    pub fn percent(&self, chance: u64) -> bool {
        self.roll(0..100) < chance
    }

    pub fn pick<T: Clone>(&self, items: &[T]) -> T {
        items[self.roll(0..items.len() as u64) as usize].clone()
    }

    pub fn millis(&self, range: Range<u64>) -> Duration {
        Duration::from_millis(self.roll(range))
    }

    pub async fn wait(&self, millis: Range<u64>) {
        tokio::time::sleep(self.millis(millis)).await;
    }
}
