//! The calendar and randomness, behind traits so that scenarios and simulations run the real runtime.
//! Timeouts and leases use tokio's clock, which tests can pause.

use std::time::{Duration, SystemTime};

use futures_util::future::BoxFuture;
use tassel_engine::Time;

/// The time that workflows see.
pub trait Clock: Send + Sync + 'static {
    fn now(&self) -> Time;

    /// May end early.
    fn sleep_until(&self, time: Time) -> BoxFuture<'static, ()> {
        // The calendar can jump, so a long sleep is taken in parts.
        Box::pin(tokio::time::sleep(time.since(self.now()).min(Duration::from_secs(1))))
    }
}

/// This host's time since the Unix epoch. Workflows see the store's instead.
pub(crate) fn get_system_time() -> Duration {
    SystemTime::now().duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default()
}

/// The source of ids and tokens.
pub trait Entropy: Send + Sync + 'static {
    fn next(&self) -> u128;

    /// A random id that sorts by time.
    fn create_id(&self, now: Time) -> String {
        let random = self.next().to_le_bytes();
        let random = random.first_chunk().expect("16 bytes hold 10");
        uuid::Builder::from_unix_timestamp_millis(now.0 as u64, random).into_uuid().to_string()
    }
}

pub struct SystemEntropy;

impl Entropy for SystemEntropy {
    fn next(&self) -> u128 {
        rand::random()
    }
}

/// Gives the same numbers in every run.
pub struct SeededEntropy(parking_lot::Mutex<rand::rngs::StdRng>);

impl SeededEntropy {
    pub fn new(seed: u64) -> Self {
        Self(parking_lot::Mutex::new(rand::SeedableRng::seed_from_u64(seed)))
    }
}

impl Entropy for SeededEntropy {
    fn next(&self) -> u128 {
        rand::RngExt::random(&mut *self.0.lock())
    }
}
