//! What each job does to its slot.

mod calls;
mod messages;
mod operations;
mod requests;
mod tasks;

use std::collections::VecDeque;

use tassel_engine::{Effect, Entry, EntryKind, Event, Identity, Instance, Parent, Status, Value};

pub(super) use self::operations::collect_causes;
pub(super) use self::requests::ReplyAddress;
use super::loads::{LoadResult, ProgramKey};
use super::long_turns::was_turn_long;
use super::pipeline::OpenBatch;
use super::slot::{LoadedInstance, PendingChanges, SlotState};
use super::sources::Holds;
use super::waiters::Waiters;
use super::{CoreServices, JobKind, Now, Output};
use crate::instance::history::History;
use crate::instance::{INTERNAL_FAULT, is_quarantined};
use crate::model::{Code, Error, Result, Summary, Target, catch_panic};

/// A turn pays a step for about this many bytes that it builds, records or sends.
pub(super) const BYTES_PER_STEP: usize = 32;

/// One job's access to its slot, which is not blocked.
pub(super) struct CommandContext<'a> {
    pub services: &'a CoreServices,
    pub now: Now,
    pub output: &'a mut Output,
    pub loaded: &'a LoadResult,
    pub target: &'a Target,
    pub state: &'a mut SlotState,
    pub pending: &'a mut PendingChanges,
    pub consumed_outbox_rows: &'a mut VecDeque<i64>,
    pub batch: &'a mut OpenBatch,
    pub waiters: &'a mut Waiters,
    pub holds: &'a mut Holds,
    /// The engine steps that the job has taken.
    pub step_count: usize,
    /// Set once the instance has panicked, after which its memory cannot be trusted.
    pub panic_message: Option<String>,
}

impl CommandContext<'_> {
    pub fn run_job(&mut self, kind: JobKind) {
        // A job that nobody waits for is refused only if its instance is gone or cannot run.
        match kind {
            JobKind::Call(call, responder) => self.serve_call(&call, responder),
            JobKind::Wake if self.is_past_retention() => self.pending.is_deleted = true,
            JobKind::Wake | JobKind::Continue => _ = self.apply_event(Event::Wake),
            JobKind::Recover => self.pending.is_recovering = true,
            JobKind::Refill(name) => self.pending.refills.push(name),
            JobKind::TaskReport(token) => self.apply_task_report(token),
            JobKind::RejectWorkBatch(reason) => _ = self.apply_event(Event::BatchResult(Err(reason))),
            // An earlier job has loaded the slot without the message.
            JobKind::Quarantine(message) if matches!(self.state, SlotState::Loaded(_)) => {
                self.panic_message = Some(message)
            }
            // Its load has quarantined the slot.
            JobKind::Quarantine(_) => {}
        }
        self.batch.bytes += self.step_count * BYTES_PER_STEP;
    }

    fn get_id(&self) -> &str {
        self.target.as_key()
    }

    fn get_instance(&self) -> Result<&Instance> {
        match &*self.state {
            SlotState::Loaded(loaded) => Ok(&loaded.instance),
            SlotState::Quarantined(quarantined) => {
                let message =
                    format!("instance `{}` cannot run: {}", self.get_id(), quarantined.fault.message);
                Err(Error::new(Code::WrongState, message))
            }
            _ => Err(Error::no_instance(self.get_id())),
        }
    }

    fn get_status(&self) -> Result<Status> {
        match &*self.state {
            SlotState::Quarantined(quarantined) => Ok(quarantined.row.summary.status),
            _ => self.get_instance().map(Instance::status),
        }
    }

    fn is_quarantined_before_end(&self) -> bool {
        matches!(&*self.state, SlotState::Quarantined(quarantined) if !quarantined.row.summary.status.has_ended())
    }

    fn apply_event(&mut self, event: Event) -> Result<()> {
        let SlotState::Loaded(loaded) = self.state else { return self.get_instance().map(drop) };
        let mut turn = self.services.create_turn(self.now.time, &mut self.pending.effects);
        // Until it is woken, an instance that has used up its budget only queues an event.
        loaded.is_slow &= !matches!(event, Event::Wake);
        let result = catch_panic(|| loaded.instance.apply(event, &mut turn));
        loaded.is_slow |= was_turn_long(&loaded.instance);
        self.step_count += loaded.instance.last_turn_cost();
        Ok(result.inspect_err(|panic| self.panic_message = Some(panic.message.clone()))??)
    }

    /// The slot is `Missing`.
    fn create_instance(
        &mut self,
        program_key: ProgramKey,
        input: Value,
        parent: Option<Parent>,
    ) -> Result<()> {
        let (id, now) = (self.target.as_instance().expect("only an instance is missing"), self.now.time);
        let (version, program) =
            self.loaded.programs.get(&program_key).expect("the round has loaded it").clone()?;
        let incarnation = self.services.entropy.next();
        let create_identity = || Identity { id: id.clone().into(), version, incarnation };
        let mut effects = Vec::new();
        let mut turn = self.services.create_turn(now, &mut effects);
        let started = catch_panic(|| {
            Instance::start(program.clone(), create_identity(), input.clone(), parent.clone(), &mut turn)
        });
        // Quarantine needs a commit to go back to. The instance gets one, and panics again at its next turn.
        let instance = started.or_else(|_| {
            turn.effects.clear();
            catch_panic(|| Instance::unstarted(program, create_identity(), input, parent, &mut turn))
        })??;
        self.step_count += instance.last_turn_cost();
        self.pending.effects.append(&mut effects);
        let summary = Summary {
            id: id.clone(),
            workflow: program_key.0,
            version,
            status: Status::Running,
            cause: None,
            other_causes: Vec::new(),
            created_at: now,
            updated_at: now,
        };
        let (history, is_slow) =
            (History::new(now, self.pending.causes.start(id, &summary.workflow)), was_turn_long(&instance));
        let loaded = LoadedInstance {
            instance,
            history,
            summary,
            wake_at: None,
            active: false,
            is_new: true,
            is_slow,
        };
        *self.state = SlotState::Loaded(Box::new(loaded));
        Ok(())
    }

    /// An ended instance has no timer but that of its `retention`.
    fn is_past_retention(&self) -> bool {
        let (summary, wake_at) = match &*self.state {
            SlotState::Loaded(loaded) => (&loaded.summary, loaded.wake_at),
            SlotState::Quarantined(quarantined) => (&quarantined.row.summary, quarantined.row.wake_at),
            _ => return false,
        };
        summary.status.has_ended() && wake_at.is_some_and(|due| due <= self.now.time)
    }

    pub fn open_quarantine_incident(&mut self) {
        if let SlotState::Quarantined(quarantined) = self.state
            && !quarantined.row.summary.status.has_ended()
            && !is_quarantined(&quarantined.row.summary)
        {
            let data = quarantined.fault.message.as_str().into();
            self.set_quarantined_status(Status::Incident, EntryKind::IncidentOpened, Some(data), "");
        }
    }

    fn set_quarantined_status(&mut self, status: Status, kind: EntryKind, data: Option<Value>, actor: &str) {
        let SlotState::Quarantined(quarantined) = self.state else { return };
        let row = &mut quarantined.row;
        (row.summary.status, row.summary.cause) = (status, Some(INTERNAL_FAULT.into()));
        row.summary.other_causes.clear();
        (row.wake_at, row.active, quarantined.is_changed) = (None, false, true);
        let (name, actor) = (Some(INTERNAL_FAULT.into()), Some(actor.into()));
        let entry = Entry { time: self.now.time, kind, step: None, name, data, attempt: 0, actor };
        self.pending.effects.push(Effect::History(entry));
    }
}
