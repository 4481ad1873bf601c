//! One run of an activity, and the tree that they form.

use std::collections::BTreeSet;
use std::ops::Index;

use super::table::{Row, Table};
use super::waits::Wait;
use crate::activity::ActivityId;
use crate::{Program, Value};

/// Ids ascend in the order in which executions start.
pub(crate) type ExecutionId = u64;

pub(crate) const ROOT: ExecutionId = 1;
/// The root's parent.
pub(crate) const NOBODY: ExecutionId = 0;

pub(crate) struct Execution {
    pub activity: ActivityId,
    pub parent: ExecutionId,
    pub phase: Phase,
    /// What follows, once the children that it cancelled have unwound and their work is undone.
    pub then: Option<Then>,
    /// An undo record is running as its child.
    pub is_compensating: bool,
    /// Its `cancel` hook has been called. From here on nothing interrupts it.
    pub is_cleaning: bool,
    pub is_skipped: bool,
    /// Its timers and queues stay subscribed, but wake it only when it listens again.
    pub is_suspended: bool,
    /// In the outermost execution of a `task` step: the attempts so far.
    pub attempts: u32,
    /// Likewise: the last attempt succeeded after it was cancelled, so its `undo` replaces `on_abort`.
    pub has_late_undo: bool,
    /// The highest attempt among the children with a fixed id that have ended inside it.
    pub ended_child_attempt: u32,
    /// The value of `ended_child_attempt` when it was last retried. New children inside it count on from there.
    pub retried_child_attempt: u32,
    /// `None` until written.
    pub variables: Vec<Option<Value>>,
    pub registers: Vec<Value>,
    pub waits: Vec<Wait>,
    /// Derived.
    pub children: usize,
    /// Derived.
    pub incident: Option<u64>,
}

#[derive(Clone, PartialEq)]
pub(crate) enum Phase {
    Running,
    /// It is unwinding. Only the outermost of the executions that one cancel reaches has a `Canceller`.
    Cancelled(Option<Canceller>),
    /// A jump from inside is on its way out through it.
    Leaving,
    /// A jump is on its way to it, with this value.
    Landing(Option<Value>),
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Canceller {
    pub execution: ExecutionId,
    /// Whether completed work stands, instead of being undone.
    pub keeps_records: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Then {
    CallUnwound,
    End,
}

impl Execution {
    pub fn new(activity: ActivityId, parent: ExecutionId) -> Execution {
        Execution {
            activity,
            parent,
            phase: Phase::Running,
            then: None,
            is_compensating: false,
            is_cleaning: false,
            is_skipped: false,
            is_suspended: false,
            attempts: 0,
            has_late_undo: false,
            ended_child_attempt: 0,
            retried_child_attempt: 0,
            variables: Vec::new(),
            registers: Vec::new(),
            waits: Vec::new(),
            children: 0,
            incident: None,
        }
    }

    pub fn is_running(&self) -> bool {
        matches!(self.phase, Phase::Running)
    }

    pub fn is_cancelled(&self) -> bool {
        matches!(self.phase, Phase::Cancelled(_))
    }

    /// Whether its activity still decides what happens next.
    pub fn is_in_charge(&self) -> bool {
        self.is_running() || self.is_cleaning
    }

    pub fn is_listening(&self) -> bool {
        !self.is_suspended && self.incident.is_none()
    }

    pub fn canceller(&self) -> Option<Canceller> {
        if let Phase::Cancelled(canceller) = self.phase { canceller } else { None }
    }
}

/// What a variable or register counts for.
pub(crate) fn size_of_slot(value: Option<&Value>) -> usize {
    value.filter(|value| !value.is_null()).map_or(0, Value::size)
}

impl Row for Execution {
    fn size(&self) -> usize {
        let values =
            self.variables.iter().flatten().chain(&self.registers).map(|value| size_of_slot(Some(value)));
        values.chain(self.waits.iter().map(Wait::size)).sum()
    }
}

#[derive(Default)]
pub(crate) struct Executions {
    pub table: Table<Execution>,
    /// Each parent with each of its children.
    families: BTreeSet<(ExecutionId, ExecutionId)>,
    /// Each canceller with each execution that it waits for.
    awaited: BTreeSet<(ExecutionId, ExecutionId)>,
    live_steps: usize,
}

/// The second halves of the pairs whose first half is `owner`, from `first` on.
pub(crate) fn owned_by(
    pairs: &BTreeSet<(u64, u64)>,
    owner: u64,
    first: u64,
) -> impl DoubleEndedIterator<Item = u64> {
    pairs.range((owner, first)..=(owner, u64::MAX)).map(|(_, second)| *second)
}

impl Executions {
    pub fn add(&mut self, program: &Program, activity: ActivityId, parent: ExecutionId) -> ExecutionId {
        let id = self.table.push(Execution::new(activity, parent));
        self.index(program, id);
        id
    }

    /// Its parent must be in the table.
    pub fn index(&mut self, program: &Program, id: ExecutionId) {
        let execution = &self.table[id];
        let parent = execution.parent;
        self.live_steps += usize::from(program.vertex(execution.activity).is_whole_step());
        self.awaited.extend(execution.canceller().map(|canceller| (canceller.execution, id)));
        if parent != NOBODY {
            self.families.insert((parent, id));
            self.table.edit_unsaved(parent).children += 1;
        }
    }

    /// Its children must have gone first.
    pub fn remove(&mut self, program: &Program, id: ExecutionId) -> Execution {
        let execution = self.table.remove(id).expect("an execution ends once");
        self.live_steps -= usize::from(program.vertex(execution.activity).is_whole_step());
        if let Some(canceller) = execution.canceller() {
            self.awaited.remove(&(canceller.execution, id));
        }
        self.families.remove(&(execution.parent, id));
        self.table.edit_unsaved(execution.parent).children -= 1;
        execution
    }

    pub fn get(&self, id: ExecutionId) -> Option<&Execution> {
        self.table.get(id)
    }

    pub fn edit(&mut self, id: ExecutionId) -> &mut Execution {
        self.table.edit(id)
    }

    pub fn set_phase(&mut self, id: ExecutionId, phase: Phase) {
        let execution = self.table.edit(id);
        if let Some(canceller) = execution.canceller() {
            self.awaited.remove(&(canceller.execution, id));
        }
        execution.phase = phase;
        self.awaited.extend(execution.canceller().map(|canceller| (canceller.execution, id)));
    }

    /// In the order they started.
    pub fn children(&self, parent: ExecutionId) -> impl DoubleEndedIterator<Item = ExecutionId> {
        self.children_from(parent, 0)
    }

    pub fn children_from(
        &self,
        parent: ExecutionId,
        first: ExecutionId,
    ) -> impl DoubleEndedIterator<Item = ExecutionId> {
        owned_by(&self.families, parent, first)
    }

    /// Everything inside `id` that is reached through children which `enters` accepts, parents first.
    pub fn descendants(&self, id: ExecutionId, enters: impl Fn(&Execution) -> bool) -> Vec<ExecutionId> {
        let (mut found, mut parent) = (Vec::new(), Some(id));
        for visited in 0.. {
            let Some(id) = parent else { break };
            found.extend(self.children(id).filter(|child| enters(&self[*child])));
            parent = found.get(visited).copied();
        }
        found
    }

    /// `id` and its ancestors, innermost first.
    pub fn lineage(&self, id: ExecutionId) -> impl Iterator<Item = (ExecutionId, &Execution)> {
        let mut next = id;
        std::iter::from_fn(move || {
            let execution = self.get(next)?;
            Some((std::mem::replace(&mut next, execution.parent), execution))
        })
    }

    /// Whether something that it cancelled is still unwinding.
    pub fn awaits_any(&self, id: ExecutionId) -> bool {
        owned_by(&self.awaited, id, 0).next().is_some()
    }

    pub fn live_steps(&self) -> usize {
        self.live_steps
    }
}

impl Index<ExecutionId> for Executions {
    type Output = Execution;

    fn index(&self, id: ExecutionId) -> &Execution {
        &self.table[id]
    }
}
