//! `retry`: runs a failed step again, after a growing delay.

use std::sync::Arc;
use std::time::Duration;

use crate::Fault;
use crate::activity::{
    Activity, ActivityId, Check, Context, Fields, Flow, Raised, Register, Setting, WaitFor, Wakeup, parse,
};
use crate::grammar::keys::RETRY_KEYS;
use crate::grammar::list_names;

const FAILURES: Register<usize> = Register::new(0);

const DEFAULT_ATTEMPTS: usize = 20;
const DEFAULT_DELAY: Duration = Duration::from_secs(1);
const DEFAULT_BACKOFF: f64 = 2.0;
const DEFAULT_MAX_DELAY: Duration = Duration::from_secs(300);

pub(crate) struct Retry {
    body: ActivityId,
    attempts: Setting<usize>,
    delay: Setting<Duration>,
    backoff: Setting<f64>,
    max_delay: Option<Setting<Duration>>,
    covered: Vec<Arc<str>>,
}

impl Retry {
    /// `retry` is missing for a `task` that has the default one.
    pub fn check(check: &mut Check, step: &Fields, body: ActivityId) -> Retry {
        let fields = check.fields(&step["retry"], "`retry`", &list_names(RETRY_KEYS));
        check.current_step().max_deliveries = check.optional(&fields, "max_deliveries", parse::positive);
        if fields.get("max_deliveries").is_some() && step.get("task").is_none() {
            check.error(
                fields.span_of("max_deliveries"),
                "`max_deliveries` applies only to the `retry` of a `task` step",
            );
        }
        let backoff = check.optional(&fields, "backoff", |value| {
            value
                .as_float()
                .filter(|factor| *factor >= 1.0)
                .ok_or_else(|| parse::expected("a number from 1", value))
        });
        let mut covered = check.literal(&fields, "errors", parse::fault_kinds).unwrap_or_default();
        covered.push(Fault::TASK.into());
        covered.extend(step.get("retry").map(|_| Fault::TIMEOUT.into()));
        Retry {
            body,
            attempts: check
                .optional(&fields, "attempts", parse::positive)
                .unwrap_or(Setting::fixed(DEFAULT_ATTEMPTS)),
            delay: check.optional(&fields, "delay", parse::duration).unwrap_or(Setting::fixed(DEFAULT_DELAY)),
            backoff: backoff.unwrap_or(Setting::fixed(DEFAULT_BACKOFF)),
            max_delay: check.optional(&fields, "max_delay", parse::duration),
            covered,
        }
    }

    fn covers(&self, fault: &Fault) -> bool {
        self.covered.iter().any(|kind| **kind == *fault.kind)
    }

    fn next_delay(&self, cx: &mut Context) -> Result<Duration, Fault> {
        let first = cx.resolve(&self.delay)?;
        let longest = cx.resolve_optional(&self.max_delay)?.unwrap_or(first.max(DEFAULT_MAX_DELAY));
        let growth =
            cx.resolve(&self.backoff)?.powf(cx.load(FAILURES).saturating_sub(1) as f64).min(f64::MAX);
        // In milliseconds, which a double holds exactly.
        let delay = Duration::from_millis((first.as_millis() as f64 * growth).round() as u64);
        Ok(delay.min(longest))
    }
}

impl Activity for Retry {
    fn execute(&self, cx: &mut Context) -> Flow {
        cx.resolve(&self.attempts)?;
        cx.schedule(self.body)
    }

    fn would_retry(&self, cx: &mut Context, fault: &Fault) -> bool {
        self.covers(fault)
            && cx.resolve(&self.attempts).is_ok_and(|attempts| cx.load(FAILURES) + 1 < attempts)
    }

    fn catch(&self, cx: &mut Context, raised: &Raised) -> bool {
        let retries = self.would_retry(cx, &raised.fault);
        if retries {
            cx.store(FAILURES, cx.load(FAILURES) + 1);
            cx.withdraw_own_attempt();
            cx.cancel_children();
        }
        retries
    }

    fn unwound(&self, cx: &mut Context) -> Flow {
        let due = cx.now() + self.next_delay(cx)?;
        cx.wait(WaitFor::Time(due))
    }

    fn resumed(&self, cx: &mut Context, _timer: Wakeup) -> Flow {
        cx.advance_child_attempt();
        cx.schedule(self.body)
    }

    fn incident_retried(&self, cx: &mut Context, fault: &Fault) {
        if self.covers(fault) {
            cx.store(FAILURES, 0);
        }
    }
}
