use std::time::Duration;

use futures_util::{StreamExt, stream};
use tokio::time::{sleep, timeout};

/// Only a test that is going to fail waits this long.
pub const TEST_TIMEOUT: Duration = Duration::from_secs(150);
const POLL_INTERVAL: Duration = Duration::from_millis(25);

/// Awaits something that a fault could hold up for ever.
pub async fn bounded<T>(what: &str, future: impl IntoFuture<Output = T>) -> T {
    timeout(TEST_TIMEOUT, future).await.unwrap_or_else(|_| panic!("gave up waiting for this: {what}"))
}

/// Repeats `check` until it gives a value.
pub async fn wait_for_value<T>(what: &str, mut check: impl AsyncFnMut() -> Option<T>) -> T {
    let poll = async {
        loop {
            match check().await {
                Some(value) => return value,
                None => sleep(POLL_INTERVAL).await,
            }
        }
    };
    bounded(what, poll).await
}

pub async fn wait_until(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    wait_for_value(what, async || holds().await.then_some(())).await;
}

/// Maps the items, some dozens at a time, and keeps their order.
pub async fn concurrently<I, T>(items: impl IntoIterator<Item = I>, each: impl AsyncFn(I) -> T) -> Vec<T> {
    stream::iter(items).map(|item| each(item)).buffered(64).collect().await
}
