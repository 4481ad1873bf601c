//! The time that workflows see: the store's, so that all nodes agree whatever their own clocks say.

use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Duration;

use tassel_engine::Time;
use tokio::time::Instant;

use crate::environment::{Clock, get_system_time};
use crate::store::{ControlStore, StoreResult};

/// A larger correction is logged.
const NOTABLE_CORRECTION: Duration = Duration::from_secs(1);

/// A monotonic clock plus an offset, which each sample of the store's time corrects.
pub(crate) struct StoreClock {
    origin: Instant,
    /// The store's time at `origin`, in microseconds since the Unix epoch.
    offset_micros: AtomicI64,
}

impl StoreClock {
    /// Starts from the system's clock. A node claims no partition before its first sample.
    pub fn new() -> Self {
        Self { origin: Instant::now(), offset_micros: AtomicI64::new(get_system_time().as_micros() as i64) }
    }

    pub async fn synchronize(&self, store: &dyn ControlStore) -> StoreResult<()> {
        let sent_at = self.origin.elapsed();
        let store_time = store.get_time().await?;
        self.apply_sample(store_time, sent_at, self.origin.elapsed());
        Ok(())
    }

    /// The store read its clock between `sent_at` and `received_at`. The offset moves only as far as it must to fit
    /// that, so a slow response cannot disturb it, and its error is at most the fastest round trip.
    fn apply_sample(&self, store_time: Duration, sent_at: Duration, received_at: Duration) {
        let get_offset = |elapsed: Duration| store_time.as_micros() as i64 - elapsed.as_micros() as i64;
        let previous = self.offset_micros.load(Ordering::Relaxed);
        let corrected = previous.clamp(get_offset(received_at), get_offset(sent_at));
        self.offset_micros.store(corrected, Ordering::Relaxed);
        if Duration::from_micros(corrected.abs_diff(previous)) > NOTABLE_CORRECTION {
            let correction_ms = (corrected - previous) / 1000;
            tracing::warn!(correction_ms, "this node's clock differs from the store's, which it follows");
        }
    }
}

impl Clock for StoreClock {
    fn now(&self) -> Time {
        Time((self.offset_micros.load(Ordering::Relaxed) + self.origin.elapsed().as_micros() as i64) / 1000)
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn the_error_is_at_most_the_fastest_round_trip_since_the_store_clock_last_jumped() {
        let (clock, mut random) = (StoreClock::new(), StdRng::seed_from_u64(1));
        for _ in 0..50 {
            let store_offset = Duration::from_secs(random.random_range(1_000_000_000..3_000_000_000));
            let mut min_round_trip = Duration::MAX;
            for _ in 0..20 {
                let [outward, back] = [(); 2].map(|()| Duration::from_millis(random.random_range(0..500)));
                let sent_at = clock.origin.elapsed();
                tokio::time::advance(outward + back).await;
                clock.apply_sample(store_offset + sent_at + outward, sent_at, clock.origin.elapsed());
                min_round_trip = min_round_trip.min(outward + back);
                let expected = Time(0) + (store_offset + clock.origin.elapsed());
                assert!(u128::from(clock.now().0.abs_diff(expected.0)) <= min_round_trip.as_millis());
            }
        }
    }
}
