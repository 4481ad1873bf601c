//! Undo records: who holds them, and running them newest first.
//!
//! An execution holds the records of what has completed inside it, and hands them to its parent when it ends.
//! Those of abandoned work go to the canceller instead, which runs them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::context::Context;
use super::execution::{Execution, ExecutionId, ROOT};
use super::scheduler::{Job, Scheduler};
use super::table::{Row, Table};
use crate::activity::{ActivityId, Variable};
use crate::compile::ListKind;
use crate::{EntryKind, Value};

pub(crate) struct Record {
    pub undo: ActivityId,
    /// One for each variable that the `undo` captures.
    pub values: Vec<Value>,
    /// The execution that first held it, and that one's ancestors. The first that is live holds it now, so handing
    /// records up rewrites none of them.
    pub owner_chain: Arc<[ExecutionId]>,
    pub is_abandoned: bool,
}

impl Row for Record {
    fn size(&self) -> usize {
        self.values.iter().map(Value::size).sum::<usize>() + size_of_val(&*self.owner_chain)
    }
}

/// An execution's records come in two undo groups: `true` for the abandoned ones.
type UndoGroup = (ExecutionId, bool);

#[derive(Default)]
pub(crate) struct Records {
    pub table: Table<Record>,
    undo_groups: BTreeMap<UndoGroup, BTreeSet<u64>>,
}

impl Records {
    pub fn index(&mut self, undo_group: UndoGroup, key: u64) {
        self.undo_groups.entry(undo_group).or_default().insert(key);
    }

    fn take(&mut self, undo_group: UndoGroup) -> BTreeSet<u64> {
        self.undo_groups.remove(&undo_group).unwrap_or_default()
    }

    /// Adds the smaller set to the larger, so that a record moves only a few times however often it is handed up.
    fn give(&mut self, undo_group: UndoGroup, mut keys: BTreeSet<u64>) {
        if !keys.is_empty() {
            let held = self.undo_groups.entry(undo_group).or_default();
            if held.len() < keys.len() {
                std::mem::swap(held, &mut keys);
            }
            held.extend(keys);
        }
    }

    fn discard(&mut self, keys: impl IntoIterator<Item = u64>) {
        keys.into_iter().for_each(|key| drop(self.table.remove(key)));
    }

    pub fn clear(&mut self) {
        self.undo_groups.clear();
        self.table.drain().for_each(drop);
    }
}

impl Scheduler<'_> {
    fn owner_chain(&self, id: ExecutionId) -> Arc<[ExecutionId]> {
        self.state.executions.lineage(id).map(|(id, _)| id).collect()
    }

    pub(super) fn hand_over_records(&mut self, id: ExecutionId, ended: &Execution) {
        let records = &mut self.state.records;
        if records.undo_groups.is_empty() {
            return;
        }
        let (mut standing, mut abandoned) = (records.take((id, false)), records.take((id, true)));
        if self.program.vertex(ended.activity).is_protected() {
            return records.discard(standing.into_iter().chain(abandoned));
        }
        let Some(canceller) = ended.canceller() else {
            records.give((ended.parent, false), standing);
            return records.give((ended.parent, true), abandoned);
        };
        if !canceller.keeps_records {
            abandoned.append(&mut standing);
        }
        records.give((ended.parent, false), standing);
        let is_superseded = self.state.executions[canceller.execution].is_cancelled();
        self.abandon(abandoned, if is_superseded { ended.parent } else { canceller.execution });
    }

    fn abandon(&mut self, keys: BTreeSet<u64>, runner: ExecutionId) {
        if keys.is_empty() {
            return;
        }
        let (owner_chain, records) = (self.owner_chain(runner), &mut self.state.records);
        for key in &keys {
            if let Some(record) = records.table.remove(*key) {
                records
                    .table
                    .insert(*key, Record { owner_chain: owner_chain.clone(), is_abandoned: true, ..record });
            }
        }
        records.give((runner, true), keys);
    }

    /// When the instance is cancelled or fails, also what has completed directly inside it is undone.
    pub(super) fn abandon_all_records(&mut self) {
        let standing = self.state.records.take((ROOT, false));
        self.abandon(standing, ROOT);
    }

    /// Starts the newest abandoned record that `id` holds, if there is one.
    pub(super) fn run_next_record(&mut self, id: ExecutionId) -> bool {
        let records = &mut self.state.records;
        let mut abandoned = records.take((id, true));
        let Some(record) = abandoned.pop_last().and_then(|key| records.table.remove(key)) else {
            return false;
        };
        records.give((id, true), abandoned);
        let undo = self.program.vertex(record.undo);
        self.record(self.entry(EntryKind::UndoStarted).at(undo.step));
        self.state.executions.edit(id).is_compensating = true;
        self.push(id, Job::Start(record.undo, undo.captures.iter().copied().zip(record.values).collect()));
        true
    }

    /// A compensation that has begun runs to its end, even if its runner has been cancelled since.
    pub(super) fn record_has_run(&mut self, runner: ExecutionId) {
        if !self.run_next_record(runner) {
            self.state.executions.edit(runner).is_compensating = false;
            self.settle(runner);
        }
    }

    /// The executions whose records a bare `compensate` or `confirm` covers.
    fn enclosing_holders(&self, id: ExecutionId) -> Vec<ExecutionId> {
        let mut holders = Vec::new();
        for (id, execution) in self.state.executions.lineage(id).skip(1) {
            holders.push(id);
            match self.program.vertex(execution.activity).list {
                None | Some(ListKind::Conditional) => {}
                Some(ListKind::OnAbort) => return vec![execution.parent],
                Some(_) => break,
            }
        }
        holders
    }

    /// The executions in this run of the nearest list that holds both `id` and `step`.
    fn holders_beside(&self, id: ExecutionId, step: ActivityId) -> BTreeSet<ExecutionId> {
        let (executions, program) = (&self.state.executions, self.program);
        let mut holders = BTreeSet::new();
        for (id, execution) in executions.lineage(id).skip(1) {
            holders.insert(id);
            let list = program.vertex(execution.activity).list;
            let holds_both = execution.activity != step && program.holds(execution.activity, step);
            if list == Some(ListKind::Undo) || (list.is_some() && holds_both) || id == ROOT {
                // Work that is being cancelled is its canceller's to undo.
                let is_relevant =
                    |it: &Execution| program.holds(it.activity, step) || program.holds(step, it.activity);
                holders.extend(executions.descendants(id, |it| it.is_running() && is_relevant(it)));
                break;
            }
        }
        holders
    }

    fn take_covered_records(&mut self, id: ExecutionId, step_id: Option<&str>) -> BTreeSet<u64> {
        let program = self.program;
        let step =
            step_id.and_then(|id| program.tree.steps_by_id.get(id)).map(|step| program.step(*step).outermost);
        let holders = match step {
            Some(step) => self.holders_beside(id, step).into_iter().collect(),
            None => self.enclosing_holders(id),
        };
        let mut covered = BTreeSet::new();
        for holder in holders {
            let is_cancelled = self.state.executions[holder].is_cancelled();
            let records = &mut self.state.records;
            for undo_group in [(holder, false), (holder, is_cancelled)] {
                let is_covered =
                    |key: &u64| step.is_none_or(|step| program.holds(step, records.table[*key].undo));
                if let Some(keys) = records.undo_groups.get_mut(&undo_group) {
                    covered.extend(keys.extract_if(.., is_covered));
                }
            }
        }
        covered
    }
}

impl Context<'_> {
    /// Records the step's `undo`, if it has one, in place of the records of the steps inside it.
    pub(crate) fn record_undo(&mut self) {
        self.add_record(None);
    }

    /// Records the `undo` of a task that succeeded after it was cancelled. Only the record sees `result`. It is
    /// abandoned from the start, so it runs also after a jump that keeps the records of completed steps.
    pub(crate) fn record_late_undo(&mut self, result: &Value) {
        let run = self.scheduler.find_run(self.id);
        self.scheduler.state.executions.edit(run).has_late_undo = self.add_record(Some(result));
    }

    /// Returns whether the step has an `undo`.
    fn add_record(&mut self, late_result: Option<&Value>) -> bool {
        let program = self.scheduler.program;
        let step = program.step(self.step());
        let Some(undo) = step.undo else { return false };
        let capture = |variable: &Variable| match late_result {
            Some(result) if step.into == Some(*variable) => result.clone(),
            _ => self.read(*variable),
        };
        let (values, is_abandoned) =
            (program.vertex(undo).captures.iter().map(capture).collect(), late_result.is_some());
        let record = Record { undo, values, owner_chain: self.scheduler.owner_chain(self.id), is_abandoned };
        let records = &mut self.scheduler.state.records;
        let replaced = records.take((self.id, false));
        records.discard(replaced);
        let key = records.table.push(record);
        records.index((self.id, is_abandoned), key);
        true
    }

    /// Runs the covered records. `Activity::unwound` follows.
    pub(crate) fn compensate(&mut self, step_id: Option<&str>) {
        let covered = self.scheduler.take_covered_records(self.id, step_id);
        self.scheduler.abandon(covered, self.id);
        self.cancel_children();
    }

    pub(crate) fn confirm(&mut self, step_id: Option<&str>) {
        let covered = self.scheduler.take_covered_records(self.id, step_id);
        self.scheduler.state.records.discard(covered);
    }
}
