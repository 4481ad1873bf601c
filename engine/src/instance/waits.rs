//! What executions wait for, and which wait an event ends.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::context::{Context, Subscriber};
use super::execution::{Execution, ExecutionId};
use super::scheduler::{Hook, Job, Scheduler, Work};
use super::tasks::Attempt;
use crate::activity::{ActivityId, Flow, Wakeup};
use crate::limits::check_name;
use crate::{Effect, EntryKind, Fault, Moment, Subscription, Task, TaskId, Time, Topic, Value};

/// Something that an activity can wait for.
#[derive(Clone, Debug, PartialEq)]
pub enum WaitFor {
    Time(Time),
    /// The oldest message of one of the instance's queues.
    Message {
        queue: Arc<str>,
    },
    Published {
        queue: Arc<str>,
        key: Arc<str>,
    },
    Bookmark(Arc<str>),
    /// Like `Message`, while an event service is subscribed with `data` and puts its items into the queue.
    Service {
        service: Arc<str>,
        queue: Arc<str>,
        data: Value,
    },
}

#[derive(PartialEq)]
pub(crate) enum Awaited {
    Event(WaitFor),
    /// A timer that also gets through to a loop that never waits.
    Deadline(Time),
    Task(Attempt),
    Child(Arc<str>),
}

pub(crate) struct Wait {
    /// Ascends with the time at which waiting began.
    pub id: u64,
    /// The event activity that it is for.
    pub source: Option<ActivityId>,
    pub since: Time,
    pub on: Awaited,
}

/// Who asks for a wait.
#[derive(Clone, Copy, Default)]
pub(super) struct Origin {
    source: Option<ActivityId>,
    /// Whether an equal wait of the execution hides this one.
    can_be_hidden: bool,
}

/// Orders by how long it has waited.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct WaitKey {
    pub wait: u64,
    pub execution: ExecutionId,
}

impl Wait {
    pub fn size(&self) -> usize {
        match &self.on {
            Awaited::Task(Attempt { input: data, .. }) | Awaited::Event(WaitFor::Service { data, .. }) => {
                data.size()
            }
            _ => 0,
        }
    }

    pub fn due(&self) -> Option<Time> {
        match &self.on {
            Awaited::Event(WaitFor::Time(due)) | Awaited::Deadline(due) => Some(*due),
            Awaited::Task(attempt) => attempt.get_next_timer(),
            _ => None,
        }
    }

    pub fn queue(&self) -> Option<&Arc<str>> {
        match &self.on {
            Awaited::Event(WaitFor::Message { queue } | WaitFor::Service { queue, .. }) => Some(queue),
            _ => None,
        }
    }

    pub fn topic(&self) -> Option<Topic> {
        let Awaited::Event(WaitFor::Published { queue, key }) = &self.on else { return None };
        Some((queue.clone(), key.clone()))
    }

    pub fn task(&self) -> Option<Task> {
        Some(self.as_attempt()?.to_task(self.since))
    }

    pub fn subscription(&self) -> Option<Subscription> {
        let Awaited::Event(WaitFor::Service { service, queue, data }) = &self.on else { return None };
        Some(Subscription {
            id: self.id,
            service: service.clone(),
            queue: queue.to_string(),
            data: data.clone(),
        })
    }
}

/// Indexes of the waits, which themselves are in their executions.
#[derive(Default)]
pub(crate) struct Waits {
    pub last_id: u64,
    /// Not saved. Waits with a higher id began in this turn.
    pub last_id_before_turn: u64,
    /// These two hold only the waits of executions that are listening.
    timers: BTreeSet<(Time, WaitKey)>,
    queues: BTreeSet<(Arc<str>, WaitKey)>,
    pub bookmarks: BTreeMap<Arc<str>, WaitKey>,
    pub tasks: BTreeMap<TaskId, WaitKey>,
    pub services: BTreeSet<WaitKey>,
    /// Those for published messages.
    pub keyed: BTreeSet<WaitKey>,
    /// Those that the node knows by their id: for published messages and for children.
    pub numbered: BTreeMap<u64, WaitKey>,
}

impl Waits {
    pub fn index(&mut self, execution: ExecutionId, wait: &Wait, is_listening: bool) {
        let key = WaitKey { wait: wait.id, execution };
        match &wait.on {
            Awaited::Event(WaitFor::Bookmark(name)) => _ = self.bookmarks.insert(name.clone(), key),
            Awaited::Event(WaitFor::Service { .. }) => _ = self.services.insert(key),
            Awaited::Event(WaitFor::Published { .. }) => {
                self.keyed.insert(key);
                self.numbered.insert(wait.id, key);
            }
            Awaited::Child(_) => _ = self.numbered.insert(wait.id, key),
            Awaited::Task(attempt) => _ = self.tasks.insert(attempt.id, key),
            _ => {}
        }
        if is_listening {
            self.timers.extend(wait.due().map(|due| (due, key)));
            self.queues.extend(wait.queue().map(|queue| (queue.clone(), key)));
        }
    }

    pub fn unindex(&mut self, execution: ExecutionId, wait: &Wait) {
        let key = WaitKey { wait: wait.id, execution };
        match &wait.on {
            Awaited::Event(WaitFor::Bookmark(name)) => _ = self.bookmarks.remove(name),
            Awaited::Event(WaitFor::Service { .. }) => _ = self.services.remove(&key),
            Awaited::Event(WaitFor::Published { .. }) => {
                self.keyed.remove(&key);
                self.numbered.remove(&wait.id);
            }
            Awaited::Child(_) => _ = self.numbered.remove(&wait.id),
            Awaited::Task(attempt) => _ = self.tasks.remove(&attempt.id),
            _ => {}
        }
        wait.due().map(|due| self.timers.remove(&(due, key)));
        wait.queue().map(|queue| self.queues.remove(&(queue.clone(), key)));
    }

    /// At the same instant, the one that was set first.
    pub fn next_timer(&self) -> Option<(Time, WaitKey)> {
        self.timers.first().copied()
    }

    pub fn timers(&self) -> impl Iterator<Item = (Time, WaitKey)> {
        self.timers.iter().copied()
    }

    pub fn longest_waiting_on(&self, queue: &Arc<str>) -> Option<WaitKey> {
        let first = (queue.clone(), WaitKey { wait: 0, execution: 0 });
        self.queues.range(first..).next().filter(|(name, _)| name == queue).map(|(_, key)| *key)
    }
}

/// Of an execution's events at one instant, which goes first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Readiness {
    FellDue,
    Queued(u64),
    DueWhenSet(Time),
}

impl super::state::State {
    pub(super) fn wait(&self, key: WaitKey) -> Option<&Wait> {
        self.executions.get(key.execution)?.waits.iter().find(|wait| wait.id == key.wait)
    }

    /// `None` also if the wait's result has been accepted, and waits for its turn.
    pub(super) fn get_unanswered_wait(&self, key: WaitKey) -> Option<&Wait> {
        self.wait(key).filter(|_| !self.arrivals.answered.contains(&key.wait))
    }
}

impl Scheduler<'_> {
    pub(super) fn add_wait(&mut self, id: ExecutionId, source: Option<ActivityId>, on: Awaited) -> u64 {
        self.state.waits.last_id += 1;
        let wait = Wait { id: self.state.waits.last_id, source, since: self.now, on };
        self.effects.extend(wait.subscription().map(Effect::Subscribe));
        if let Awaited::Event(WaitFor::Published { queue, key }) = &wait.on {
            self.effects.push(Effect::AwaitKey {
                wait: wait.id,
                queue: queue.to_string(),
                key: key.to_string(),
            });
        }
        self.state.executions.table.resized(0, wait.size());
        let execution = self.state.executions.edit(id);
        self.state.waits.index(id, &wait, execution.is_listening());
        execution.waits.reserve_exact(usize::from(execution.waits.is_empty()));
        execution.waits.push(wait);
        self.state.waits.last_id
    }

    /// Takes out the chosen waits, and tells the node of those that it watches.
    pub(super) fn remove_waits(&mut self, id: ExecutionId, chosen: impl Fn(&Wait) -> bool) -> Vec<Wait> {
        if !self.state.executions[id].waits.iter().any(&chosen) {
            return Vec::new();
        }
        let removed: Vec<Wait> =
            self.state.executions.edit(id).waits.extract_if(.., |wait| chosen(wait)).collect();
        for wait in &removed {
            self.state.executions.table.resized(wait.size(), 0);
            self.state.waits.unindex(id, wait);
            self.effects.extend(wait.subscription().map(Effect::Unsubscribe));
            if let Awaited::Event(WaitFor::Published { .. }) = wait.on {
                self.effects.push(Effect::StopAwaitingKey { wait: wait.id });
            }
        }
        removed
    }

    /// Gives up the chosen waits: workers and event activities are told.
    pub(super) fn withdraw(&mut self, id: ExecutionId, chosen: impl Fn(&Wait) -> bool) {
        let mut told = None;
        for wait in self.remove_waits(id, chosen) {
            self.cancel_task(id, &wait);
            if let Some(source) = wait.source.filter(|source| told.replace(*source) != Some(*source))
                && let Some(event) = &self.program.vertex(source).event
            {
                event.unsubscribe(&mut Subscriber { cx: self.context(id), origin: Origin::default() });
            }
        }
    }

    /// Changes whether the execution listens.
    pub(super) fn change_hearing(&mut self, id: ExecutionId, change: impl FnOnce(&mut Execution)) {
        let execution = self.state.executions.edit(id);
        change(execution);
        for wait in &execution.waits {
            self.state.waits.unindex(id, wait);
            self.state.waits.index(id, wait, execution.is_listening());
        }
        self.poll_if_ready(id);
    }

    /// The wait that can end right now. A timer that fell due while it was set is left to the scheduler's loop,
    /// which fires timers in order, and anything younger waits behind it.
    fn ready_wait(&self, id: ExecutionId) -> Option<&Wait> {
        let execution = self.state.executions.get(id).filter(|execution| execution.is_listening())?;
        let readiness = |wait: &Wait| match wait.due() {
            Some(due) if due <= wait.since => Some((wait.since, Readiness::DueWhenSet(due))),
            Some(due) => (due <= self.now).then_some((due, Readiness::FellDue)),
            None => {
                let (key, message) = self.state.inbox.oldest(wait.queue()?)?;
                Some((message.moment.time.min(self.now), Readiness::Queued(key)))
            }
        };
        let ready = execution.waits.iter().filter_map(|wait| Some((readiness(wait)?, wait)));
        let ((_, readiness), wait) = ready.min_by(|(a, _), (b, _)| a.cmp(b))?;
        (readiness != Readiness::FellDue).then_some(wait)
    }

    /// The last moment at which a published message goes before the wait that can end right now.
    pub(super) fn ready_since(&self, id: ExecutionId) -> Option<Moment> {
        let wait = self.ready_wait(id)?;
        let queued = wait.queue().and_then(|queue| self.state.inbox.oldest(queue));
        Some(queued.map_or(Moment::end_of(wait.since), |(_, message)| message.moment))
    }

    fn is_about_to_poll(&self, id: ExecutionId) -> bool {
        matches!(self.state.stack.last(), Some(Work { execution, job: Job::Poll }) if *execution == id)
    }

    /// Keeps one poll on top of the stack, exactly if it would find something.
    fn poll_if_ready(&mut self, id: ExecutionId) {
        match (self.is_about_to_poll(id), self.ready_wait(id).is_some()) {
            (false, true) => self.push(id, Job::Poll),
            (true, false) => _ = self.state.stack.pop(),
            _ => {}
        }
    }

    pub(super) fn poll(&mut self, id: ExecutionId) {
        let Some(wait) = self.ready_wait(id) else { return };
        let key = WaitKey { wait: wait.id, execution: id };
        match wait.queue().cloned() {
            Some(queue) => self.hand_over_message(&queue, key),
            None => self.resume(key, Value::Null, None),
        }
    }

    /// Ends a wait for an event, with the others of the same event activity.
    pub(super) fn resume(&mut self, key: WaitKey, data: Value, request: Option<u64>) {
        let Some(wait) = self.state.wait(key) else { return };
        if wait.as_attempt().is_some() {
            return self.handle_task_timer(key);
        }
        let (source, step) = (wait.source, self.step_of(key.execution, wait));
        let entry = match &wait.on {
            Awaited::Event(WaitFor::Bookmark(name)) => Some((EntryKind::BookmarkResumed, name)),
            Awaited::Event(WaitFor::Published { queue, .. }) => Some((EntryKind::MessageReceived, queue)),
            _ => wait.queue().map(|queue| (EntryKind::MessageReceived, queue)),
        };
        let entry = match entry {
            Some((kind, name)) => Some(self.entry(kind).named(name.clone()).with(&data)),
            None => (wait.due() > Some(wait.since)).then(|| self.entry(EntryKind::TimerFired)),
        };
        if let Some(entry) = entry {
            self.record(entry.at(step));
        }
        self.withdraw(key.execution, |wait| {
            wait.id == key.wait || (source.is_some() && wait.source == source)
        });
        self.poll_if_ready(key.execution);
        self.push(key.execution, Job::Call(Hook::Resumed(Wakeup { data, source, request })));
    }

    fn step_of(&self, id: ExecutionId, wait: &Wait) -> u32 {
        self.program.vertex(wait.source.unwrap_or(self.state.executions[id].activity)).step
    }
}

impl Context<'_> {
    /// Begins to wait. `Activity::resumed` follows.
    pub fn wait(&mut self, event: WaitFor) -> Flow {
        self.wait_as(Origin::default(), event)
    }

    pub(super) fn wait_as(&mut self, origin: Origin, mut event: WaitFor) -> Flow {
        if self.scheduler.state.batch.transaction.is_some() {
            return Err(Fault::expression("a step inside a `transaction` cannot wait"));
        }
        match &mut event {
            WaitFor::Time(_) => Ok(()),
            WaitFor::Message { queue } => check_name("queue's name", queue),
            WaitFor::Published { queue, key } => {
                check_name("queue's name", queue).and(check_name("key", key))
            }
            WaitFor::Bookmark(name) => check_name("bookmark's name", name),
            WaitFor::Service { queue, data, .. } => {
                self.make_room(data.size())?;
                *data = data.outgoing();
                check_name("queue's name", queue)
            }
        }
        .map_err(Fault::expression)?;
        let on = Awaited::Event(event);
        if origin.can_be_hidden && self.execution().waits.iter().any(|wait| wait.on == on) {
            return Ok(());
        }
        if let Awaited::Event(WaitFor::Bookmark(name)) = &on
            && self.scheduler.state.waits.bookmarks.contains_key(name)
        {
            return Err(Fault::new(Fault::BOOKMARK, format!("the bookmark `{name}` already exists")));
        }
        self.scheduler.add_wait(self.id, origin.source, on);
        self.scheduler.poll_if_ready(self.id);
        Ok(())
    }

    pub fn is_waiting(&self) -> bool {
        !self.execution().waits.is_empty()
    }

    /// Withdraws all its waits.
    pub fn stop_waiting(&mut self) {
        self.scheduler.withdraw(self.id, |_| true);
    }

    pub(crate) fn set_deadline(&mut self, due: Time) {
        self.scheduler.add_wait(self.id, None, Awaited::Deadline(due));
    }

    /// Waits for the event of a branch or a step.
    pub(crate) fn subscribe(&mut self, event: ActivityId) -> Flow {
        self.subscribe_as(event, false)
    }

    /// Leaves out the waits that equal one it already has.
    pub(crate) fn subscribe_unless_hidden(&mut self, event: ActivityId) -> Flow {
        self.subscribe_as(event, true)
    }

    fn subscribe_as(&mut self, source: ActivityId, can_be_hidden: bool) -> Flow {
        let Some(event) = &self.scheduler.program.vertex(source).event else { return Ok(()) };
        let origin = Origin { source: Some(source), can_be_hidden };
        event.subscribe(&mut Subscriber { cx: self.scheduler.context(self.id), origin })
    }

    pub(crate) fn unsubscribe(&mut self, event: ActivityId) {
        self.scheduler.withdraw(self.id, |wait| wait.source == Some(event));
    }

    pub(crate) fn is_subscribed(&self, event: ActivityId) -> bool {
        self.execution().waits.iter().any(|wait| wait.source == Some(event))
    }

    /// Keeps its waits, and takes none of their events until it listens again.
    pub(crate) fn stop_listening(&mut self) {
        self.scheduler.change_hearing(self.id, |execution| execution.is_suspended = true);
    }

    pub(crate) fn listen(&mut self) {
        self.scheduler.change_hearing(self.id, |execution| execution.is_suspended = false);
    }

    pub(crate) fn is_listening(&self) -> bool {
        self.execution().is_listening()
    }
}
