//! What a commit adds to metrics and traces. Both are read off the history entries that it writes.

use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use opentelemetry::KeyValue;
use opentelemetry::trace::Status;
use rustc_hash::FxHashMap;
use tassel_engine::{Entry, EntryKind};
use tracing::Span;
use tracing_opentelemetry::OpenTelemetrySpanExt;

use super::metrics::{INSTANCE_EVENTS, Metrics, Names, TASK_EVENTS};
use super::trace::{Trace, span};
use crate::model::Summary;

/// As many as the SDK keeps by default.
const MAX_SPAN_EVENTS: usize = 128;

/// The traced calls that have reached an instance since its last commit.
#[derive(Default)]
pub(crate) struct Causes {
    /// That of the call or outbox message which is being applied.
    latest: Trace,
    calls: Vec<Trace>,
    start: Trace,
}

impl Causes {
    pub fn record(&mut self, cause: Trace) {
        if !cause.is_empty() {
            self.calls.push(cause.clone());
        }
        self.latest = cause;
    }

    /// Opens a new instance's first span, which ends with its first commit. Returns the trace context to store.
    pub fn start(&mut self, id: &str, workflow: &str) -> Trace {
        if !self.latest.is_empty() {
            self.calls.pop();
        }
        self.start = std::mem::take(&mut self.latest)
            .child(|| span!("start", otel.name = format!("start {workflow}"), tassel.instance = id));
        Trace::resume(self.start.traceparent())
    }
}

/// Counts by name, kept for one batch so that the shared counters are touched once.
struct Tally<const N: usize>(FxHashMap<Arc<str>, [u64; N]>);

impl<const N: usize> Default for Tally<N> {
    fn default() -> Self {
        Self(FxHashMap::default())
    }
}

impl<const N: usize> Tally<N> {
    fn add(&mut self, events: &[EntryKind; N], event: EntryKind, name: Option<&str>) {
        let (Some(index), Some(name)) = (events.iter().position(|it| *it == event), name) else { return };
        match self.0.get_mut(name) {
            Some(counts) => counts[index] += 1,
            None => self.0.entry(name.into()).or_insert([0; N])[index] += 1,
        }
    }

    fn publish(&self, events: &[EntryKind; N], names: &Names, metrics: &Metrics) {
        for (name, counts) in &self.0 {
            let label = names.label(name);
            // Zeros are added too: `rate` would miss a series' first failure if it began with that.
            for (event, count) in events.iter().zip(counts) {
                metrics.count(&label, *event, *count);
            }
        }
    }
}

/// Nothing is counted unless the commit is confirmed.
#[derive(Default)]
pub(crate) struct CommitReport {
    instances: u32,
    workflows: Tally<{ INSTANCE_EVENTS.len() }>,
    tasks: Tally<{ TASK_EVENTS.len() }>,
    spans: Vec<Trace>,
}

impl CommitReport {
    /// Adds an instance that is being written, whose trace context is `trace`.
    pub fn add(&mut self, summary: &Summary, entries: &[Entry], trace: &Trace, causes: Causes) {
        self.instances += 1;
        for entry in entries {
            self.workflows.add(&INSTANCE_EVENTS, entry.kind, Some(&summary.workflow));
            self.tasks.add(&TASK_EVENTS, entry.kind, entry.name.as_deref());
        }
        // An instance that is in no trace shows in that of its caller.
        let mut parents = Some(trace).filter(|trace| !trace.is_empty()).into_iter().chain(&causes.calls);
        let Some(parent) = parents.next() else { return };
        let commit = parent.child(|| commit_span(summary));
        let Some(span) = commit.span() else { return };
        parents.for_each(|cause| commit.link_to(cause));
        describe(span, summary, entries);
        self.spans.extend([commit, causes.start]);
    }

    pub fn confirm(mut self, metrics: &Metrics) {
        if self.instances > 0 {
            metrics.batch_size.observe(self.instances.into());
        }
        self.workflows.publish(&INSTANCE_EVENTS, &metrics.workflows, metrics);
        self.tasks.publish(&TASK_EVENTS, &metrics.tasks, metrics);
        self.spans.clear();
    }
}

impl Drop for CommitReport {
    fn drop(&mut self) {
        for span in self.spans.iter().filter_map(Trace::span) {
            span.set_status(Status::error("the commit was not confirmed"));
        }
    }
}

fn commit_span(summary: &Summary) -> Span {
    span!(
        "commit",
        otel.name = format!("commit {}", summary.workflow),
        tassel.instance = &*summary.id,
        tassel.version = i64::from(summary.version),
        tassel.status = summary.status.as_str(),
    )
}

/// Leaves out each entry's data, and the names that may be computed from data, such as a bookmark's.
fn describe(span: &Span, summary: &Summary, entries: &[Entry]) {
    for entry in entries.iter().take(MAX_SPAN_EVENTS) {
        let step = entry.step.map(|step| KeyValue::new("tassel.step", i64::from(step)));
        let task = entry.name.clone().filter(|_| TASK_EVENTS.contains(&entry.kind));
        let attributes =
            step.into_iter().chain(task.map(|task| KeyValue::new("tassel.task", task))).collect();
        let time = UNIX_EPOCH + Duration::from_millis(entry.time.0.try_into().unwrap_or_default());
        span.add_event_with_timestamp(entry.kind.as_str(), time, attributes);
    }
    if entries.iter().any(|entry| matches!(entry.kind, EntryKind::Failed | EntryKind::IncidentOpened)) {
        span.set_status(Status::error(summary.cause.as_deref().unwrap_or_default().to_owned()));
    }
}
