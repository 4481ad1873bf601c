//! A run's figures, under the keys that the peers' harness in `tests/load` prints.

use anyhow::Result;
use rustix::time::{ClockId, clock_gettime};
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use super::load::Measured;
use crate::table::Table;
use crate::terminal::{self, plain};

/// This process's role. It cannot see the nodes' use of CPU and memory.
const ROLE: &str = "worker+load";

/// Figures in the order in which they were added.
#[derive(Default)]
pub struct Report(Vec<(String, Value)>);

impl Serialize for Report {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(key, value)| (key, value)))
    }
}

impl Report {
    pub fn set(&mut self, key: &str, value: impl Into<Value>) {
        self.0.retain(|(known, _)| known != key);
        self.0.push((key.to_owned(), value.into()));
    }

    pub fn number(&mut self, key: &str, value: f64, decimals: i32) {
        self.set(key, round(value, decimals));
    }

    /// For a run of many workflows.
    pub fn throughput(&mut self, measured: &Measured) {
        self.set("workflows", measured.latencies_ms.len());
        self.number("wall_s", measured.wall_s, 3);
        self.number("per_second", per_second(measured), 1);
        self.percentiles("", &measured.latencies_ms);
        self.percentiles("late_", &measured.lateness_ms);
        if !measured.by_minute.is_empty() {
            self.set("workflows_by_minute", measured.by_minute.clone());
        }
    }

    /// For a few large workflows: the median one's time, which it also returns.
    pub fn wall_time(&mut self, measured: &Measured) -> f64 {
        let ms = &measured.latencies_ms;
        let median_s = (ms[(ms.len() - 1) / 2] + ms[ms.len() / 2]) / 2e3;
        self.set("workflows", ms.len());
        self.number("wall_s", median_s, 3);
        median_s
    }

    pub fn percentiles(&mut self, prefix: &str, sorted_ms: &[f64]) {
        for (name, per_mille) in [("p50", 500), ("p90", 900), ("p99", 990), ("p999", 999), ("max", 1000)] {
            if let Some(ms) = sorted_ms.get(sorted_ms.len() * per_mille / 1000).or(sorted_ms.last()) {
                self.number(&format!("{prefix}{name}_ms"), *ms, 2);
            }
        }
    }

    pub fn own_usage(&mut self, cpu_s: f64, workflows: usize) {
        self.set("cpu_s", json!({ROLE: round(cpu_s, 2)}));
        self.set("cpu_s_per_1000", json!({ROLE: round(cpu_s * 1000.0 / workflows as f64, 3)}));
        if let Some(kilobytes) = peak_memory_kb() {
            self.set("rss_mb", json!({ROLE: kilobytes / 1024}));
        }
    }

    pub fn print(&self) -> Result<()> {
        let mut table = Table::new(["FIGURE", "VALUE"]);
        for (key, value) in &self.0 {
            table.add(match value {
                Value::String(text) => [key.clone(), plain(text).into()],
                Value::Object(roles) => [format!("{key} of bench"), roles[ROLE].to_string()],
                value => [key.clone(), value.to_string()],
            })?;
        }
        table.flush()
    }

    pub fn print_json(&self) -> Result<()> {
        terminal::print_json(self)
    }
}

pub fn per_second(measured: &Measured) -> f64 {
    measured.latencies_ms.len() as f64 / measured.wall_s
}

pub fn cpu_seconds() -> f64 {
    let time = clock_gettime(ClockId::ProcessCPUTime);
    time.tv_sec as f64 + time.tv_nsec as f64 / 1e9
}

/// Known on Linux only.
fn peak_memory_kb() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    status.split_once("VmHWM:")?.1.split_whitespace().next()?.parse().ok()
}

fn round(value: f64, decimals: i32) -> f64 {
    (value * 10_f64.powi(decimals)).round() / 10_f64.powi(decimals)
}

#[test]
fn percentiles_index_the_sorted_latencies() {
    let mut report = Report::default();
    report.percentiles("", &(0..200).map(f64::from).collect::<Vec<_>>());
    report.percentiles("late_", &[]);
    let expected = r#"{"p50_ms":100.0,"p90_ms":180.0,"p99_ms":198.0,"p999_ms":199.0,"max_ms":199.0}"#;
    assert_eq!(serde_json::to_string(&report).unwrap(), expected);
}
