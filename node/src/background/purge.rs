//! Removes expired requests and published messages. One node does it for all.

use std::sync::Arc;
use std::time::Duration;

use tassel_engine::Time;

use crate::environment::Clock;
use crate::lane::Lanes;
use crate::store::ControlStore;

pub(crate) const PURGE_PERIOD: Duration = Duration::from_secs(60);

pub(crate) async fn run_purges(store: Arc<dyn ControlStore>, clock: Arc<dyn Clock>, lanes: Arc<Lanes>) {
    loop {
        tokio::time::sleep(PURGE_PERIOD).await;
        // A message that has only just expired may be on its way to a subscriber.
        let expired_before = Time(clock.now().0 - PURGE_PERIOD.as_millis() as i64);
        while lanes.is_elected() && store.purge(expired_before).await.unwrap_or(false) {}
    }
}
