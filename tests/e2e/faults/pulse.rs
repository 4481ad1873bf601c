//! Steady calls through the Rust client, which show how a fault feels to a caller.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use tassel_client::Client;
use tokio::task::JoinSet;
use tokio::time::{Instant, MissedTickBehavior, interval};
use tokio_util::sync::CancellationToken;

use crate::support::{bounded, concurrently, output, wait_for_value};

const COUNTER: &str = "
name: counter
vars: {beats: 0, is_last: false}
do:
  - while: '!is_last'
    do: [{receive: beat, into: is_last}, {set: {beats: '${beats + 1}'}}]
output: ${beats}
";

/// When each call to one instance began and ended.
type Calls = Arc<Mutex<Vec<(Instant, Instant)>>>;

pub struct Pulse {
    calls: Vec<Calls>,
    callers: JoinSet<()>,
    stopping: CancellationToken,
}

impl Pulse {
    /// Calls all these new instances at once, in each period.
    pub async fn start(client: &Client, ids: Vec<String>, period: Duration) -> Self {
        client.deploy(COUNTER).await.unwrap();
        let mut pulse =
            Self { calls: Vec::new(), callers: JoinSet::new(), stopping: CancellationToken::new() };
        concurrently(&ids, async |id| client.start("counter", &()).id(id).await.unwrap()).await;
        for id in ids {
            let calls = pulse.calls.push_mut(Calls::default()).clone();
            pulse.callers.spawn(beat(client.clone(), id, period, calls, pulse.stopping.clone()));
        }
        pulse
    }

    /// Waits until every instance has answered a call that began after `since`, and returns how long that took.
    pub async fn recovery(&self, since: Instant) -> Duration {
        let answered = |calls: &Calls| Some(calls.lock().unwrap().iter().find(|call| call.0 >= since)?.1);
        let all = async || self.calls.iter().map(answered).collect::<Option<Vec<_>>>();
        wait_for_value("every instance answers", all).await.into_iter().max().unwrap() - since
    }

    /// Checks that no call failed and each counted once. Returns their number, and the time of the slowest.
    pub async fn stop(&mut self) -> (usize, Duration) {
        self.stopping.cancel();
        bounded("the last calls are answered", std::mem::take(&mut self.callers).join_all()).await;
        let calls = Vec::from_iter(self.calls.iter().flat_map(|calls| calls.lock().unwrap().clone()));
        (calls.len(), calls.iter().map(|(began, ended)| *ended - *began).max().unwrap())
    }
}

async fn beat(client: Client, id: String, period: Duration, calls: Calls, stopping: CancellationToken) {
    let (mut ticks, mut is_last) = (interval(period), false);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Skip);
    while !is_last {
        ticks.tick().await;
        is_last = stopping.is_cancelled();
        let began = Instant::now();
        client.instance(&id).send("beat", &is_last).await.expect("a client's call failed");
        calls.lock().unwrap().push((began, Instant::now()));
    }
    let acknowledged = calls.lock().unwrap().len();
    assert_eq!(output(&client, &id).await, acknowledged, "the calls that `{id}` has counted");
}
