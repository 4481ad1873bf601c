//! A running workflow: a tree of executions, a stack of work for them, and what they wait for.
//!
//! [`State`] is all that an instance is. A [`Scheduler`] changes it for one turn, and each file here adds one
//! concern to the scheduler and to the [`Context`] that activities see.

pub(crate) mod batch;
mod context;
pub(crate) mod execution;
pub(crate) mod faults;
pub(crate) mod inbox;
mod inspect;
pub(crate) mod intake;
mod lifecycle;
mod operator;
mod published;
pub(crate) mod records;
pub(crate) mod scheduler;
pub(crate) mod state;
pub(crate) mod table;
pub(crate) mod tasks;
mod unwind;
pub(crate) mod variables;
pub(crate) mod waits;
mod work_outside;

use std::sync::Arc;

use crate::snapshot::{self, Chunks};
use crate::{
    BatchItem, Chunk, Effect, Event, EventError, Fault, Parent, Program, RestoreError, Saved, Status,
    StoredValue, Task, Time, Value,
};
pub(crate) use batch::Outgoing;
pub use context::{Context, Subscriber};
pub use published::Topic;
use scheduler::Scheduler;
use state::{Outcome, State};
pub use waits::WaitFor;

/// The newest version of each workflow, so that `call` and `start` can fault at once.
pub trait Catalog {
    /// `None` if the workflow is not deployed.
    fn find_newest_version(&self, workflow: &str) -> Option<(u32, ProgramLookup)>;
}

pub enum ProgramLookup {
    Compiled(Arc<Program>),
    /// The compile error.
    Failed(String),
    /// The definition needs a newer node. The one that starts the instance checks its input.
    Newer,
}

/// The node's queue of tasks, so that a cancel need not wait for an attempt that no worker has received.
pub trait TaskQueue {
    /// Returns true only if `task` certainly reached no worker, and is now withheld from all of them. `is_new` means
    /// that it was scheduled in this turn. False is always safe: [`Effect::RecallTask`] follows.
    fn try_recall(&self, instance: &Identity, task: &Task, is_new: bool) -> bool;
}

/// What an instance is given for one turn. It appends to `effects`, in order.
pub struct Turn<'a> {
    pub now: Time,
    /// The [`rank`](crate::Moment::rank) of what arrives in it.
    pub rank: u64,
    pub catalog: &'a dyn Catalog,
    pub task_queue: &'a dyn TaskQueue,
    pub effects: &'a mut Vec<Effect>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Identity {
    pub id: Arc<str>,
    pub version: u32,
    /// Random. It seeds `uuid()` and the ids of children, and tells this instance from an earlier one of its id.
    pub incarnation: u128,
}

/// The same events at the same times, with the same messages published and tasks recalled, always give the same
/// effects, wherever it is saved and restored between them.
pub struct Instance {
    program: Arc<Program>,
    state: State,
    chunks: Chunks,
}

impl Instance {
    /// Checks the input, then runs until the instance waits.
    pub fn start(
        program: Arc<Program>,
        identity: Identity,
        input: Value,
        parent: Option<Parent>,
        turn: &mut Turn,
    ) -> Result<Instance, EventError> {
        let mut instance = Instance::unstarted(program, identity, input, parent, turn)?;
        Scheduler::new(&instance.program, &mut instance.state, turn).run();
        Ok(instance)
    }

    /// Like [`Instance::start`], but no activity runs before [`Event::Wake`].
    pub fn unstarted(
        program: Arc<Program>,
        identity: Identity,
        input: Value,
        parent: Option<Parent>,
        turn: &mut Turn,
    ) -> Result<Instance, EventError> {
        program.check_input(&input).map_err(EventError::Invalid)?;
        let mut state = State::new(identity, input, parent);
        Scheduler::new(&program, &mut state, turn).begin();
        Ok(Instance { program, state, chunks: Chunks::default() })
    }

    /// Fires the timers that are due, takes the event, and runs until nothing can run, the budget of steps is
    /// spent, a batch needs its result, or a published message may have to go first: see [`Instance::learn`].
    ///
    /// An instance that is stopped or paused keeps the event, and takes it in order when nothing else can run.
    /// One that stopped for its budget or a `persist` goes on only at [`Event::Wake`], so commit before sending that.
    /// A refusal means that the event changed nothing, though timers may have fired.
    pub fn apply(&mut self, event: Event, turn: &mut Turn) -> Result<(), EventError> {
        Scheduler::new(&self.program, &mut self.state, turn).apply(event)
    }

    /// Whether there is anything to save. A new instance has.
    pub fn is_changed(&self) -> bool {
        self.state.is_changed
    }

    /// Its cost follows the change since the last save: what is large and unchanged stays in its chunks.
    pub fn save(&mut self) -> Saved {
        self.state.is_changed = false;
        snapshot::save(&self.program, &mut self.state, &mut self.chunks)
    }

    /// Encodes a history entry's data. Its large parts are chunks that the state shares, and the next save adds them.
    pub fn store_for_history(&mut self, value: &Value) -> StoredValue {
        self.chunks.store_for_history(value)
    }

    /// `chunks` are all the [transient](crate::TRANSIENT_CHUNKS) ones that the saves so far have added and not
    /// dropped, and the permanent ones that a [search](crate::ChunkSearch) finds from there, in any order.
    pub fn restore(
        program: Arc<Program>,
        id: Arc<str>,
        version: u32,
        snapshot: &[u8],
        chunks: &[Chunk],
    ) -> Result<Instance, RestoreError> {
        let (state, chunks) = snapshot::restore(&program, id, version, snapshot, chunks)?;
        Ok(Instance { program, state, chunks })
    }

    /// Whether restoring this snapshot needs any transient chunk.
    pub fn has_transient_chunks(snapshot: &[u8]) -> bool {
        snapshot::has_transient_chunks(snapshot)
    }

    /// About the [size](Instance::size) of the instance that this snapshot would restore, or 0 if it needs no chunk.
    pub fn size_with_chunks(snapshot: &[u8]) -> usize {
        snapshot::size_with_chunks(snapshot)
    }

    pub fn program(&self) -> &Arc<Program> {
        &self.program
    }

    pub fn identity(&self) -> &Identity {
        &self.state.identity
    }

    pub fn incarnation(&self) -> u128 {
        self.state.identity.incarnation
    }

    pub fn input(&self) -> &Value {
        &self.state.input
    }

    pub fn parent(&self) -> Option<&Parent> {
        self.state.parent.as_ref()
    }

    pub fn status(&self) -> Status {
        self.state.status()
    }

    /// When it has completed.
    pub fn output(&self) -> Option<&Value> {
        if let Some(Outcome::Completed(output)) = &self.state.outcome { Some(output) } else { None }
    }

    /// The fault that it failed with, or else that of its oldest open incident.
    pub fn error(&self) -> Option<&Fault> {
        match &self.state.outcome {
            Some(Outcome::Failed(fault)) if self.state.has_ended => Some(fault),
            _ => self.state.incidents.table.first().map(|(_, incident)| &incident.fault),
        }
    }

    /// About the bytes that it holds in memory.
    pub fn size(&self) -> usize {
        size_of::<Instance>() + self.state.size() + self.chunks.size()
    }

    /// The work of its last turn, in the units of its budget. It is counted, so it is the same on every machine.
    pub fn last_turn_cost(&self) -> usize {
        self.state.spent
    }

    /// When to send [`Event::Wake`]: at the earliest timer, or at `Time(0)` if it has more to run.
    /// Never while it is paused or stopped at a batch.
    pub fn wake_at(&self) -> Option<Time> {
        if self.state.is_blocked() {
            None
        } else if self.state.has_work() {
            Some(Time(0))
        } else {
            self.state.waits.next_timer().map(|(due, _)| due)
        }
    }

    /// The batch that waits for [`Event::BatchResult`]; `None` while paused.
    ///
    /// Commit the instance as it is. Then apply `BatchResult(Ok)`, and commit that state with the batch's statements.
    /// If the database rejects them, restore the earlier snapshot and apply `BatchResult(Err)`.
    pub fn batch(&self) -> Option<&[BatchItem]> {
        (self.state.batch.awaits_result() && !self.state.is_paused).then(|| self.state.batch.items())
    }
}

impl std::fmt::Debug for Instance {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Instance({}, {})", self.state.identity.id, self.status())
    }
}
