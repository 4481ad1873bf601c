//! What a round has measured. A missed goal fails no test, for the machine may be busy.

use std::fmt;
use std::time::Duration;

use super::anchors::InFlight;

#[derive(Default)]
pub struct Report {
    pub in_flight: Option<InFlight>,
    pub transfers: usize,
    pub calls: u64,
    /// The slowest call.
    pub pause: Timing,
    /// From the fault until calls succeed or the task runs again, or from its end if nothing can work meanwhile.
    pub recovery: Timing,
    pub remark: String,
}

#[derive(Default)]
pub struct Timing {
    pub taken: Duration,
    pub goal: Option<Duration>,
}

impl Timing {
    fn missed_goal(&self) -> Option<Duration> {
        self.goal.filter(|goal| self.taken > *goal)
    }
}

impl Report {
    pub fn misses_a_goal(&self) -> bool {
        self.pause.missed_goal().or(self.recovery.missed_goal()).is_some()
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let in_flight = self.in_flight.unwrap_or_default();
        write!(f, "hit {in_flight} | {:3} transfers {:5} calls", self.transfers, self.calls)?;
        for (name, timing) in [("longest pause", &self.pause), ("recovery", &self.recovery)] {
            write!(f, " | {name} {:5} ms", timing.taken.as_millis())?;
            if let Some(goal) = timing.missed_goal() {
                write!(f, " MISSES {goal:?}")?;
            }
        }
        if self.remark.is_empty() { Ok(()) } else { write!(f, " | {}", self.remark) }
    }
}
