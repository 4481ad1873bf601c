//! Runs the turns of a slow instance on another thread, one instance at a time.
//!
//! A turn cannot stop inside an expression, so one may take a hundred times its budget. A loop of those would keep every
//! other instance of the lane waiting.

use hashlink::LinkedHashSet;
use tassel_engine::{Effect, Event, Instance, Time};

use super::commands::BYTES_PER_STEP;
use super::ownership::PartitionSet;
use super::slot::{BlockReason, LoadedInstance, SlotState};
use super::{Action, Context, CoreServices, VolatileState};
use crate::model::{Result, Target, catch_panic};

/// Three times the engine's budget.
const LONG_TURN_STEPS: usize = 300_000;

pub(super) fn was_turn_long(instance: &Instance) -> bool {
    instance.last_turn_cost() > LONG_TURN_STEPS
}

#[derive(Default)]
pub(super) struct LongTurns {
    is_running: bool,
    /// Whose turn that is, unless its partition has left.
    target: Option<Target>,
    waiting: LinkedHashSet<Target>,
}

pub struct LongTurn {
    loaded: Box<LoadedInstance>,
    now: Time,
    /// The error is a panic.
    effects: Result<Vec<Effect>>,
}

impl LongTurn {
    pub fn run(mut self, services: &CoreServices) -> Self {
        let mut effects = Vec::new();
        let result = catch_panic(|| {
            self.loaded.instance.apply(Event::Wake, &mut services.create_turn(self.now, &mut effects))
        });
        self.loaded.is_slow = was_turn_long(&self.loaded.instance);
        Self { effects: result.map(|_| effects), ..self }
    }
}

impl LongTurns {
    /// The next owner repeats the turn, from the last commit.
    pub fn retain_partitions(&mut self, partitions: &PartitionSet) {
        self.target.take_if(|target| !partitions.contains_key(target.as_key()));
    }
}

impl VolatileState {
    /// Takes over the instance's next turn if its last was long. Returns whether it did.
    pub(super) fn start_long_turn(&mut self, context: &mut Context, target: &Target) -> bool {
        let slot = self.cache.get_mut(target.as_key()).expect("the round has loaded it");
        let is_slow = slot.state.as_loaded().is_some_and(|loaded| loaded.is_slow);
        if !is_slow || slot.pending.is_some() || slot.block.is_some() {
            return false;
        }
        if self.long_turns.is_running {
            self.long_turns.waiting.replace(target.clone());
        } else if let SlotState::Loaded(loaded) = std::mem::replace(&mut slot.state, SlotState::Detached) {
            slot.block_jobs(BlockReason::LongTurn);
            (self.long_turns.is_running, self.long_turns.target) = (true, Some(target.clone()));
            let turn = LongTurn { loaded, now: context.now.time, effects: Ok(Vec::new()) };
            context.output.actions.push(Action::RunLongTurn(turn));
        }
        true
    }

    pub(super) fn finish_long_turn(&mut self, context: &Context, LongTurn { loaded, effects, .. }: LongTurn) {
        let LongTurns { target, waiting, .. } = std::mem::take(&mut self.long_turns);
        self.sources.continuations.add_targets(Vec::from_iter(waiting));
        let Some(target) = target else { return };
        let effects = match effects {
            Ok(effects) => effects,
            Err(panic) => return self.discard_instance(&target, panic.message),
        };
        let slot = self.cache.get_mut(target.as_key()).expect("a blocked slot is not evicted");
        self.pipeline.add_job(&target, slot).bytes += loaded.instance.last_turn_cost() * BYTES_PER_STEP;
        slot.pending.get_or_insert_default().effects = effects;
        slot.state = SlotState::Loaded(loaded);
        self.unblock_slot(target.as_key());
        self.forget_topic_heads(context, &target);
    }
}
