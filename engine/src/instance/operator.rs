//! What an operator can do to an instance.

use std::collections::BTreeSet;

use super::Instance;
use super::batch::Stop;
use super::execution::{ExecutionId, NOBODY, ROOT};
use super::intake::Arrival;
use super::scheduler::Scheduler;
use super::variables::Place;
use super::waits::Awaited;
use crate::value::excerpt;
use crate::{Action, Entry, EntryKind, EventError, Fault, Time, Value};

impl Instance {
    /// The id, fault and opening time of each open incident, oldest first.
    pub fn incidents(&self) -> impl Iterator<Item = (u64, &Fault, Time)> {
        self.state.incidents.table.iter().map(|(id, incident)| (id, &incident.fault, incident.since))
    }
}

impl Scheduler<'_> {
    pub(super) fn operate(&mut self, action: Action, actor: &str) -> Result<(), EventError> {
        self.require_live()?;
        let entry = |kind| self.entry(kind).by(actor);
        match action {
            Action::Cancel => self.request_cancel(actor),
            Action::Terminate => self.terminate(actor, true),
            Action::Pause => self.set_paused(true, entry(EntryKind::Paused)),
            Action::Unpause => self.set_paused(false, entry(EntryKind::Unpaused)),
            Action::Retry { incident } => self.repair(self.list_incident_ids(incident), None, actor)?,
            Action::Skip { incident, value } => {
                self.repair(self.list_incident_ids(incident), Some(value), actor)?
            }
            Action::RetryEach { incidents } => self.repair(incidents, None, actor)?,
            Action::SkipEach { incidents, value } => self.repair(incidents, Some(value), actor)?,
            Action::Set { name, scope, value } => self.set(&name, scope, &value, actor)?,
        }
        if self.state.stack.is_empty() {
            self.run();
        }
        Ok(())
    }

    pub(super) fn request_cancel(&mut self, actor: &str) {
        if self.state.outcome.is_none() && self.state.arrivals.cancel.is_none() {
            self.record(self.entry(EntryKind::CancelRequested).by(actor));
            self.arrive(Arrival::Cancel);
            self.cancel_past_rejected_work();
        }
    }

    fn set_paused(&mut self, is_paused: bool, entry: Entry) {
        if std::mem::replace(&mut self.state.is_paused, is_paused) != is_paused {
            self.record(entry);
        }
    }

    /// The given incident, or all that are open, oldest first.
    fn list_incident_ids(&self, incident: Option<u64>) -> Vec<u64> {
        incident.map_or_else(|| self.state.incidents.table.iter().map(|(id, _)| id).collect(), |id| vec![id])
    }

    /// Skips the incidents with `skip_value`, or else retries them. If none can be repaired, the first says why.
    fn repair(
        &mut self,
        incidents: Vec<u64>,
        skip_value: Option<Value>,
        actor: &str,
    ) -> Result<(), EventError> {
        let arrivals = self.state.arrivals.table.iter();
        let queued = BTreeSet::from_iter(arrivals.filter_map(|(_, arrived)| match arrived.arrival {
            Arrival::Retry { incident } | Arrival::Skip { incident, .. } => Some(incident),
            _ => None,
        }));
        let (mut accepted, mut first_reason) = (Vec::new(), None);
        for id in incidents {
            match self.check_repair(id, &queued) {
                Ok(step) => accepted.push((id, step)),
                Err(reason) => _ = first_reason.get_or_insert(reason),
            }
        }
        if accepted.is_empty() {
            let reason = first_reason.unwrap_or_else(|| "the instance has no open incident".into());
            return Err(EventError::Conflict(reason));
        }
        let entry = match &skip_value {
            Some(value) => self.entry(EntryKind::IncidentSkipped).with(value),
            None => self.entry(EntryKind::IncidentRetried),
        };
        for (id, step) in accepted {
            self.record(entry.clone().by(actor).at(step));
            let arrival = match &skip_value {
                Some(value) => Arrival::Skip { incident: id, value: value.clone() },
                None => Arrival::Retry { incident: id },
            };
            // Rejected work stops the whole instance, so its incident cannot wait for a turn.
            if matches!(self.state.batch.stop, Some(Stop::Rejected { incident }) if incident == id) {
                self.take(arrival);
                self.run();
            } else {
                self.keep(arrival);
            }
        }
        Ok(())
    }

    /// Returns the incident's step, or why a repair would have no effect. `queued` are the incidents that have one.
    fn check_repair(&self, id: u64, queued: &BTreeSet<u64>) -> Result<u32, String> {
        let Some(incident) = self.state.incidents.table.get(id) else {
            return Err(format!("the instance has no open incident {id}"));
        };
        let preceding_event = match queued.contains(&id) {
            true => Some("an earlier retry or skip"),
            false => self.find_queued_cancellation(incident.execution),
        };
        let when = if self.state.is_paused { "when it is unpaused" } else { "at its next turn" };
        preceding_event.map_or(Ok(incident.step), |event| {
            Err(format!("incident {id} will be closed by {event}, which the instance applies {when}"))
        })
    }

    /// Names the queued event that will cancel the execution, if there is one.
    fn find_queued_cancellation(&self, id: ExecutionId) -> Option<&'static str> {
        if id == NOBODY {
            return None;
        }
        for (id, execution) in self.state.executions.lineage(id) {
            if self.vertex(id).is_protected() || execution.is_cancelled() || execution.is_cleaning {
                return None;
            }
            if execution.waits.iter().any(|wait| matches!(wait.on, Awaited::Deadline(due) if due <= self.now))
            {
                return Some("an expired timeout");
            }
        }
        (self.state.arrivals.cancel.is_some() && self.state.outcome.is_none()).then_some("an earlier cancel")
    }

    /// Records a queued retry or skip whose step ended first, as when an earlier message caused a jump.
    pub(super) fn record_unused_repair(&mut self, arrival: &Arrival) {
        let build_entry = |incident: &u64| self.entry(EntryKind::RepairUnused).named(incident.to_string());
        match arrival {
            Arrival::Retry { incident } => self.record(build_entry(incident)),
            Arrival::Skip { incident, value } => self.record(build_entry(incident).with(value)),
            _ => {}
        }
    }

    fn set(&mut self, name: &str, scope: Option<u64>, value: &Value, actor: &str) -> Result<(), EventError> {
        let (place, current) = self.find_variable(name, scope)?;
        let value = value
            .restore_types(&current)
            .map_err(|error| EventError::Invalid(format!("the value is refused: {error}")))?;
        if value.size() > current.size() {
            self.has_room(value.size() - current.size()).map_err(EventError::Full)?;
        }
        self.record(self.entry(EntryKind::VariableSet).by(actor).named(name).with(&value));
        self.replace_queued_skip_values(place, &value);
        // At once, so that it shows in a paused instance; but a rollback must not take it back.
        let set = Arrival::Set { place, value };
        if self.state.batch.transaction.is_some() {
            self.keep(set)
        } else {
            self.take(set)
        }
        Ok(())
    }

    /// A queued skip whose `into` is `place` would overwrite this later assignment, so it gets the same value.
    fn replace_queued_skip_values(&mut self, place: Place, new_value: &Value) {
        let find_target = |arrival: &Arrival| {
            let Arrival::Skip { incident, .. } = arrival else { return None };
            let incident = self.state.incidents.table.get(*incident).filter(|it| it.execution != NOBODY)?;
            let skipped = self.find_skipped_execution(incident.execution);
            self.place_of(self.program.step(self.vertex(skipped).step).into?, skipped)
        };
        let skips =
            self.state.arrivals.table.iter().filter(|(_, it)| find_target(&it.arrival) == Some(place));
        for key in Vec::from_iter(skips.map(|(key, _)| key)) {
            let table = &mut self.state.arrivals.table;
            if let Arrival::Skip { value, .. } = &mut table.edit(key).arrival {
                let freed = std::mem::replace(value, new_value.clone()).size();
                table.resized(freed, new_value.size());
            }
        }
    }

    /// Where the variable is, and its value.
    fn find_variable(&self, name: &str, scope: Option<u64>) -> Result<(Place, Value), EventError> {
        let mut named = self.state.variables(self.program).filter(|(place, info, _)| {
            info.name == name && !info.is_read_only && scope.is_none_or(|scope| scope == scope_of(*place))
        });
        match (named.next(), named.next()) {
            (Some((place, _, value)), second) if second.is_none() || place.0 == ROOT => {
                Ok((place, value.clone()))
            }
            (Some(_), _) => Err(EventError::Conflict(format!(
                "several live variables are named `{name}`: give the scope"
            ))),
            _ => Err(EventError::NotFound(format!(
                "the instance has no variable `{}` that can be set",
                excerpt(name)
            ))),
        }
    }
}

/// The number by which people know the execution that holds a variable.
pub(super) fn scope_of((execution, _): Place) -> u64 {
    if execution == ROOT { 0 } else { execution }
}
