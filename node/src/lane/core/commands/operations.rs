//! Operators' commands, and whether an instance still matches the selection of a bulk repair.

use std::collections::BTreeSet;
use std::sync::Arc;

use tassel_engine::{Action, EntryKind, Event, Instance, Status};

use super::CommandContext;
use crate::instance::history::History;
use crate::lane::core::slot::{LoadedInstance, SlotState};
use crate::model::{Call, Code, Error, Operation, Precondition, Result, parse_payload, to_cause};

/// The `cause` and `other_causes` of its summary.
pub fn collect_causes(instance: &Instance) -> (Option<Arc<str>>, Vec<Arc<str>>) {
    let Some(fault) = instance.error() else { return (None, Vec::new()) };
    let fault_types = BTreeSet::from_iter(instance.incidents().map(|(_, fault, _)| fault.kind.as_str()));
    let (cause, mut other_causes) =
        (to_cause(&fault.kind), BTreeSet::from_iter(fault_types.into_iter().map(to_cause)));
    other_causes.remove(&cause);
    (Some(cause.into()), other_causes.into_iter().map(Arc::from).collect())
}

fn build_unmatched_error() -> Error {
    Error::new(Code::Unmatched, "the instance no longer matches the selection")
}

impl CommandContext<'_> {
    pub(super) fn apply_operation(&mut self, operation: &Operation, call: &Call) -> Result<()> {
        let action = match operation {
            Operation::Cancel => Action::Cancel,
            Operation::Terminate => Action::Terminate,
            Operation::Pause => Action::Pause,
            Operation::Unpause => Action::Unpause,
            Operation::Retry { incident, .. } => Action::Retry { incident: *incident },
            Operation::Skip { incident, value_json, .. } => {
                Action::Skip { incident: *incident, value: parse_payload("value", value_json)? }
            }
            Operation::Set { variable, scope, value_json } => Action::Set {
                name: variable.clone(),
                scope: *scope,
                value: parse_payload("value", value_json)?,
            },
        };
        if self.is_quarantined_before_end() {
            match action {
                Action::Retry { .. } => return self.leave_quarantine(),
                // If it is readable, the engine ends it, and so tells its parent, children and workers.
                Action::Terminate if self.leave_quarantine().is_err() => {
                    self.set_quarantined_status(Status::Terminated, EntryKind::Terminated, None, &call.actor);
                    return Ok(());
                }
                _ => {}
            }
        }
        let action = match &call.precondition {
            Some(precondition) => self.restrict_to_selection(action, precondition)?,
            None => action,
        };
        self.apply_event(Event::Operator { action, actor: call.actor.clone() })
    }

    pub(super) fn delete_instance(&mut self) -> Result<()> {
        if !self.get_status()?.has_ended() {
            let message = format!("instance `{}` has not ended: cancel or terminate it first", self.get_id());
            return Err(Error::new(Code::WrongState, message));
        }
        self.pending.is_deleted = true;
        Ok(())
    }

    /// Fails if the instance is unreadable.
    fn leave_quarantine(&mut self) -> Result<()> {
        let SlotState::Quarantined(quarantined) = self.state else { return Ok(()) };
        quarantined.restored.as_ref().map_err(Error::clone)?;
        let history = History::restore(&quarantined.row)?;
        if let SlotState::Quarantined(quarantined) = std::mem::replace(self.state, SlotState::Detached) {
            *self.state =
                SlotState::Loaded(LoadedInstance::from_row(&quarantined.row, quarantined.restored?, history));
        }
        (self.pending.is_recovering, self.pending.is_restored) = (true, true);
        Ok(())
    }

    /// Checks the state in memory, which may be ahead of the summary as last written.
    pub(super) fn check_precondition(&self, expected: &Precondition) -> Result<()> {
        let (summary, (cause, other_causes)) = match &*self.state {
            SlotState::Loaded(loaded) => (&loaded.summary, collect_causes(&loaded.instance)),
            SlotState::Quarantined(quarantined) => {
                (&quarantined.row.summary, (quarantined.row.summary.cause.clone(), Vec::new()))
            }
            _ => return Err(build_unmatched_error()),
        };
        let status = self.get_status()?;
        let is_match = summary.created_at == expected.created_at
            && expected.statuses.contains(&status)
            && !(expected.paused_needs_incident && status == Status::Paused && cause.is_none())
            && (expected.cause.is_empty()
                || cause.iter().chain(&other_causes).any(|it| **it == expected.cause));
        is_match.then_some(()).ok_or_else(build_unmatched_error)
    }

    /// Restricts a retry or skip to the incidents that have the selection's cause, and were open when it was made.
    fn restrict_to_selection(&self, action: Action, expected: &Precondition) -> Result<Action> {
        let SlotState::Loaded(loaded) = &*self.state else { return Ok(action) };
        let select_incidents = || {
            let selected = loaded.instance.incidents().filter(|(_, fault, opened_at)| {
                *opened_at <= expected.selected_at
                    && (expected.cause.is_empty() || to_cause(&fault.kind) == expected.cause)
            });
            let ids = Vec::from_iter(selected.map(|(id, ..)| id));
            if ids.is_empty() { Err(build_unmatched_error()) } else { Ok(ids) }
        };
        Ok(match action {
            Action::Retry { .. } => Action::RetryEach { incidents: select_incidents()? },
            Action::Skip { value, .. } => Action::SkipEach { incidents: select_incidents()?, value },
            other => other,
        })
    }
}
