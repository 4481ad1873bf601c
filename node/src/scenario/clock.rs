//! A clock that moves only when the script says so.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use tassel_engine::Time;
use tokio::sync::watch;

use crate::environment::Clock;

/// 2030-01-01T00:00:00Z.
const START: Time = Time(1_893_456_000_000);

pub(super) struct VirtualClock {
    now: watch::Sender<Time>,
    /// A sleeper holds the other reference to its time.
    sleepers: Mutex<Vec<Arc<Time>>>,
}

impl VirtualClock {
    pub fn new() -> Self {
        Self { now: watch::Sender::new(START), sleepers: Mutex::default() }
    }

    pub fn set(&self, time: Time) {
        self.now.send_replace(time);
    }

    /// The next time that anything sleeps until.
    pub fn next_alarm(&self) -> Option<Time> {
        let sleepers = self.sleepers.lock();
        let alarms = sleepers.iter().filter(|time| Arc::strong_count(time) > 1).map(|time| **time);
        alarms.filter(|time| *time > self.now()).min()
    }
}

impl Clock for VirtualClock {
    fn now(&self) -> Time {
        *self.now.borrow()
    }

    fn sleep_until(&self, time: Time) -> BoxFuture<'static, ()> {
        let (alarm, mut now) = (Arc::new(time), self.now.subscribe());
        let mut sleepers = self.sleepers.lock();
        sleepers.retain(|time| Arc::strong_count(time) > 1);
        sleepers.push(alarm.clone());
        Box::pin(async move { _ = now.wait_for(|now| *now >= *alarm).await })
    }
}
