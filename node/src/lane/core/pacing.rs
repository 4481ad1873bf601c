//! Keeps the commits of a busy lane large. Each has a fixed cost in the node and the store, and without pacing the
//! instances of a cluster drift apart into ever smaller batches.

use std::time::Duration;

use tokio::time::Instant;

/// Counts from the start of the previous commit.
const MAX_DELAY: Duration = Duration::from_millis(4);
/// Larger jobs cost more than their commit. Waiting for all of them would stop workers, node and store from overlapping.
const MAX_BYTES_PER_JOB: usize = 48 << 10;

pub(super) struct Pacer {
    /// A lane whose recent batches were all smaller than this never waits.
    min_size: usize,
    /// A batch this large never waits.
    max_size: usize,
    /// The size of the largest recent batch, which decays with each commit.
    expected_size: usize,
    last_started_at: Option<Instant>,
}

impl Pacer {
    pub fn new(min_pipelined_batch_size: usize) -> Self {
        let (min_size, max_size) = (min_pipelined_batch_size / 4, min_pipelined_batch_size * 4 / 3);
        Self { min_size, max_size, expected_size: 0, last_started_at: None }
    }

    pub fn record_commit(&mut self, batch_size: usize, batch_bytes: usize, now: Instant) {
        self.expected_size = if batch_bytes > batch_size * MAX_BYTES_PER_JOB {
            0
        } else {
            batch_size.max(self.expected_size * 7 / 8).min(self.max_size)
        };
        self.last_started_at = Some(now);
    }

    /// Until when a batch of `job_count` jobs waits for more.
    pub fn get_deadline(&self, job_count: usize) -> Option<Instant> {
        let is_paced = self.expected_size >= self.min_size && (1..self.expected_size).contains(&job_count);
        Some(self.last_started_at.filter(|_| is_paced)? + MAX_DELAY)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_small_batch_after_a_large_one_waits_and_not_for_long() {
        let (mut pacer, now) = (Pacer::new(48), Instant::now());
        pacer.record_commit(11, 0, now);
        assert_eq!(pacer.get_deadline(1), None);
        pacer.record_commit(5000, 0, now);
        assert_eq!(pacer.get_deadline(1), Some(now + MAX_DELAY));
        assert_eq!(pacer.get_deadline(64), None);
        (0..12).for_each(|_| pacer.record_commit(1, 0, now));
        assert_eq!(pacer.get_deadline(1), None);
    }

    #[test]
    fn a_batch_of_large_jobs_ends_pacing() {
        let (mut pacer, now) = (Pacer::new(48), Instant::now());
        pacer.record_commit(16, 16 * 4000, now);
        assert!(pacer.get_deadline(1).is_some());
        pacer.record_commit(16, 16 * 100_000, now);
        assert_eq!(pacer.get_deadline(1), None);
    }
}
