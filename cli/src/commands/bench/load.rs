//! The load generator: a closed loop, or a fixed rate.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use anyhow::{Result, bail};
use indicatif::{ProgressBar, ProgressStyle};
use tassel_client::Client;
use tokio::task::JoinSet;
use tokio::time::{Instant, interval, sleep_until};

use super::flow::{Flow, Span};

/// How long a phase may go without any workflow finishing.
pub const TIMEOUT: Duration = Duration::from_secs(120);

/// Runs workflows whose ids start with `prefix`, until `duration` or `count` is reached. Those in
/// flight by then finish, and count.
#[derive(Clone)]
pub struct Phase {
    pub label: &'static str,
    pub prefix: String,
    pub flow: Flow,
    pub span: Span,
    pub in_flight: u64,
    pub duration: Duration,
    pub count: u64,
    /// Starts per second. Latencies then count from the intended start, so that a stall cannot hide.
    pub rate: Option<f64>,
    pub timeout: Duration,
}

#[derive(Default)]
pub struct Measured {
    pub wall_s: f64,
    /// One for each workflow, sorted.
    pub latencies_ms: Vec<f64>,
    /// One for each timer, sorted.
    pub lateness_ms: Vec<f64>,
    /// How many workflows finished in each whole minute.
    pub by_minute: Vec<u64>,
}

struct Running {
    phase: Phase,
    client: Client,
    begun: Instant,
    next: AtomicU64,
    finished: AtomicU64,
}

impl Phase {
    /// One workflow at a time, without end.
    pub fn new(label: &'static str, prefix: String, flow: Flow) -> Self {
        let (duration, count) = (Duration::MAX, u64::MAX);
        Self {
            label,
            prefix,
            flow,
            span: Span::Whole,
            in_flight: 1,
            duration,
            count,
            rate: None,
            timeout: TIMEOUT,
        }
    }

    pub async fn run(self, client: &Client) -> Result<Measured> {
        let (client, begun) = (client.clone(), Instant::now());
        let running = Arc::new(Running { phase: self, client, begun, next: 0.into(), finished: 0.into() });
        let mut lanes = JoinSet::new();
        for _ in 0..running.phase.in_flight.min(running.phase.count) {
            lanes.spawn(running.clone().lane());
        }
        let (mut all, mut by_minute) = (Measured::default(), Vec::new());
        let gather = async {
            while let Some(lane) = lanes.join_next().await {
                let lane = lane??;
                all.latencies_ms.extend(lane.latencies_ms);
                all.lateness_ms.extend(lane.lateness_ms);
            }
            anyhow::Ok(())
        };
        tokio::select! {
            result = gather => result?,
            result = running.watch(&mut by_minute) => result?,
        }
        let wall_s = begun.elapsed().as_secs_f64();
        all.latencies_ms.sort_unstable_by(f64::total_cmp);
        all.lateness_ms.sort_unstable_by(f64::total_cmp);
        Ok(Measured { wall_s, by_minute, ..all })
    }
}

impl Running {
    async fn lane(self: Arc<Self>) -> Result<Measured> {
        let Phase { prefix, flow, span, duration, count, rate, .. } = &self.phase;
        let mut measured = Measured::default();
        loop {
            let index = self.next.fetch_add(1, Relaxed);
            let offset = match rate {
                Some(rate) => Duration::try_from_secs_f64(index as f64 / rate)?,
                None => self.begun.elapsed(),
            };
            if index >= *count || index > 0 && offset >= *duration {
                return Ok(measured);
            }
            let start = self.begun + offset;
            if rate.is_some() && start > Instant::now() {
                sleep_until(start).await;
            }
            let instance_id = flow.format_instance_id(prefix, index);
            let lateness = flow.run(&self.client, instance_id, index, *span).await?;
            measured.latencies_ms.push(start.elapsed().as_secs_f64() * 1e3);
            measured.lateness_ms.extend(lateness);
            self.finished.fetch_add(1, Relaxed);
        }
    }

    /// Shows progress. Returns only if it stops.
    async fn watch(&self, by_minute: &mut Vec<u64>) -> Result<()> {
        let style = ProgressStyle::with_template("{msg}: {human_pos} workflows in {elapsed}, {per_sec:0}")?;
        let progress = ProgressBar::no_length().with_style(style).with_message(self.phase.label);
        let (mut ticks, mut moved_at) = (interval(Duration::from_millis(250)), self.begun);
        loop {
            let now = ticks.tick().await;
            let finished = self.finished.load(Relaxed);
            if finished > progress.position() {
                moved_at = now;
            }
            if now - moved_at > self.phase.timeout {
                bail!("no workflow finished for {:?}", self.phase.timeout);
            }
            progress.set_position(finished);
            if (now - self.begun).as_secs() / 60 > by_minute.len() as u64 {
                by_minute.push(finished - by_minute.iter().sum::<u64>());
            }
        }
    }
}
