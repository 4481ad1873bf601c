//! Keeps the place in time of published messages, which wait in the store and not in the instance.
//!
//! Before the instance takes an event, it must know whether an older message waits for one of its keyed waits,
//! the event's *rivals*. It stops until the node has told it, and if one does, until that is offered or gone.

use std::collections::{BTreeMap, BTreeSet};
use std::iter::successors;
use std::sync::Arc;

use super::Instance;
use super::context::Context;
use super::execution::{ExecutionId, NOBODY};
use super::intake::Arrival;
use super::scheduler::{Job, Scheduler};
use super::state::State;
use super::waits::WaitKey;
use crate::activity::ActivityId;
use crate::{EventError, Moment, Time, Value};

/// With more keyed waits than this, only those of related steps are rivals, so that an event's cost is bounded.
const FEW_KEYS: usize = 32;
/// For how many coming events of each kind such an instance asks at once.
const EVENTS_AHEAD: usize = 256;

/// The queue and key of a published message.
pub type Topic = (Arc<str>, Arc<str>);

/// What the node has just read in the store. None of it is saved.
#[derive(Default)]
pub(crate) struct TopicHeads {
    /// When each topic's oldest message was published, if it has one.
    oldest: BTreeMap<Topic, Option<Moment>>,
    /// The topic whose offer must come before anything else.
    pub awaited: Option<Topic>,
}

impl TopicHeads {
    pub fn forget(&mut self, queue: &str, key: &str) {
        if !self.oldest.is_empty() {
            self.oldest.remove(&(queue.into(), key.into()));
        }
    }
}

/// What the instance would do next if nothing were published.
#[derive(Clone, Copy)]
struct Contender {
    /// A message published up to here goes first.
    moment: Moment,
    execution: ExecutionId,
}

impl State {
    fn keyed_waits_of(&self, id: ExecutionId) -> impl Iterator<Item = (WaitKey, Topic)> {
        let waits = self.executions.get(id).into_iter().flat_map(|execution| &execution.waits);
        waits.filter_map(move |wait| Some((WaitKey { wait: wait.id, execution: id }, wait.topic()?)))
    }

    /// The keyed waits that compete with an event for `id`: all of a few, or else those around and inside it.
    fn keyed_waits_near(&self, id: ExecutionId) -> Vec<(WaitKey, Topic)> {
        let executions: BTreeSet<ExecutionId> = if self.waits.keyed.len() <= FEW_KEYS {
            self.waits.keyed.iter().map(|key| key.execution).collect()
        } else {
            let inside = successors(Some(id), |id| self.executions.children(*id).next());
            self.executions.lineage(id).map(|(id, _)| id).chain(inside).collect()
        };
        executions.into_iter().flat_map(|id| self.keyed_waits_of(id)).collect()
    }

    /// In the middle of its work, an instance chooses only among the branches of one step.
    fn rivals(&self, id: ExecutionId) -> Vec<(WaitKey, Topic)> {
        let mut rivals =
            if self.stack.is_empty() { self.keyed_waits_near(id) } else { self.keyed_waits_of(id).collect() };
        rivals.retain(|(key, _)| self.executions[key.execution].is_listening());
        rivals
    }

    fn receiver_of(&self, arrival: &Arrival) -> ExecutionId {
        let wait = match arrival {
            Arrival::Message(message) => self.waits.longest_waiting_on(&message.queue),
            Arrival::Resume { bookmark, .. } => self.waits.bookmarks.get(bookmark).copied(),
            Arrival::Result { wait, .. } | Arrival::Recall { wait } => Some(*wait),
            _ => None,
        };
        wait.map_or(NOBODY, |wait| wait.execution)
    }
}

impl Scheduler<'_> {
    fn contender(&self) -> Option<Contender> {
        let Some(work) = self.state.stack.last() else { return self.next_event() };
        let moment = match work.job {
            Job::Poll => self.ready_since(work.execution)?,
            Job::TakePublished(time) => Moment::end_of(time),
            _ => return None,
        };
        Some(Contender { moment, execution: work.execution })
    }

    fn next_event(&self) -> Option<Contender> {
        let timer = self
            .due_timer()
            .map(|(due, key)| Contender { moment: Moment::start_of(due), execution: key.execution });
        let arrived = self.state.arrivals.table.first().map(|(_, arrived)| Contender {
            moment: arrived.moment,
            execution: self.state.receiver_of(&arrived.arrival),
        });
        timer.into_iter().chain(arrived).min_by_key(|event| event.moment)
    }

    /// Whether the next work or event has a rival that goes first, or may.
    pub(super) fn yields_to_published(&mut self) -> bool {
        if self.state.waits.keyed.is_empty() {
            return false;
        }
        // A full instance takes no published message, so it must not wait for one.
        let Some(next) = self.contender().filter(|_| self.has_room(0).is_ok()) else { return false };
        let rivals = self.state.rivals(next.execution);
        self.is_outrun(rivals, |moment, _| moment <= next.moment)
    }

    /// Whether one of the rivals is unknown, or has a message that `goes_first`. Such a message is then awaited.
    fn is_outrun(
        &mut self,
        rivals: Vec<(WaitKey, Topic)>,
        goes_first: impl Fn(Moment, WaitKey) -> bool,
    ) -> bool {
        let topic_heads = &mut self.state.topic_heads;
        let mut ahead = Vec::new();
        for (key, topic) in rivals {
            let Some(oldest) = topic_heads.oldest.get(&topic) else { return true };
            ahead.extend(oldest.filter(|moment| goes_first(*moment, key)).map(|moment| (moment, topic)));
        }
        topic_heads.awaited = ahead.into_iter().min().map(|(_, topic)| topic);
        topic_heads.awaited.is_some()
    }

    pub(super) fn accept_offer(&mut self, wait: u64, data: Value) -> Result<(), EventError> {
        let key = self.state.waits.numbered.get(&wait).copied();
        let (key, topic) = key
            .and_then(|key| Some((key, self.state.wait(key)?.topic()?)))
            .ok_or_else(|| EventError::NotFound("the instance no longer waits for that key".into()))?;
        if !self.can_take_published(key, &topic) || !self.is_turn_of(key, &topic) {
            return Err(EventError::Conflict("the instance cannot take a published message now".into()));
        }
        self.state.topic_heads.awaited = None;
        self.state.topic_heads.oldest.remove(&topic);
        self.resume(key, data, None);
        self.run();
        Ok(())
    }

    /// A step that is choosing lets the offers of its topics through, also to a step that has waited longer.
    fn can_take_published(&self, key: WaitKey, topic: &Topic) -> bool {
        let waits_for_it =
            |next: Contender| self.state.keyed_waits_of(next.execution).any(|it| it.1 == *topic);
        let is_choosing = self.state.stack.is_empty() || self.contender().is_some_and(waits_for_it);
        is_choosing
            && !self.state.is_blocked()
            && self.state.executions[key.execution].is_listening()
            && self.has_room(0).is_ok()
    }

    /// Whether the topic's oldest message, which is the one on offer, is older than all else that could be taken.
    fn is_turn_of(&mut self, key: WaitKey, topic: &Topic) -> bool {
        let (next, mut rivals) = (self.contender(), self.state.rivals(key.execution));
        rivals.retain(|(rival, _)| *rival != key);
        if next.is_none() && rivals.is_empty() {
            return true;
        }
        let is_first = self.state.topic_heads.oldest.get(topic).copied().is_some_and(|oldest| {
            let offered = oldest.unwrap_or(Moment::end_of(self.now));
            next.is_none_or(|next| offered <= next.moment)
                && !self.is_outrun(rivals, |moment, rival| (moment, rival) < (offered, key))
        });
        // An instance at rest has no turn coming, after which it would be offered the message again.
        if !is_first && next.is_none() {
            self.state.topic_heads.awaited.get_or_insert_with(|| topic.clone());
        }
        is_first
    }
}

impl Context<'_> {
    /// If the event is keyed, all that has been published so far is taken before the work that is scheduled.
    pub(crate) fn take_published(&mut self, event: ActivityId) {
        if self.execution().waits.iter().any(|wait| wait.source == Some(event) && wait.topic().is_some()) {
            self.scheduler.push(self.id, Job::TakePublished(self.scheduler.now));
        }
    }
}

impl Instance {
    /// Whether it has a keyed wait. If not, it never needs to [`Instance::learn`] anything.
    pub fn has_keyed_waits(&self) -> bool {
        !self.state.waits.keyed.is_empty()
    }

    /// The queue and key of a keyed wait that is still open.
    pub fn awaited_key(&self, wait: u64) -> Option<Topic> {
        self.state.wait(*self.state.waits.numbered.get(&wait)?)?.topic()
    }

    /// The topics that it should [`Instance::learn`] of before its next events, and offers for these waits.
    pub fn topics_in_question(&self, now: Time, offered: &[u64]) -> BTreeSet<Topic> {
        let state = &self.state;
        let mut executions = BTreeSet::from([state.stack.last().map_or(NOBODY, |work| work.execution)]);
        if state.waits.keyed.len() > FEW_KEYS {
            let timers =
                state.waits.timers().take_while(|(due, _)| *due <= now).map(|(_, key)| key.execution);
            let arrivals = state.arrivals.table.iter().map(|(_, it)| state.receiver_of(&it.arrival));
            let offers = offered.iter().filter_map(|wait| Some(state.waits.numbered.get(wait)?.execution));
            executions.extend(timers.take(EVENTS_AHEAD).chain(arrivals.take(EVENTS_AHEAD)).chain(offers));
        }
        executions.into_iter().flat_map(|id| state.keyed_waits_near(id)).map(|(_, topic)| topic).collect()
    }

    /// Replaces what it knows of when each topic's oldest message was published. That holds only for events that
    /// came before the store was read, so call this again, with nothing, before a later one.
    pub fn learn(&mut self, oldest: BTreeMap<Topic, Option<Moment>>) {
        self.state.topic_heads.oldest = oldest;
    }

    /// The topic whose message its last turn stopped for. Waking it is of use only once that may be gone.
    pub fn awaited_offer(&self) -> Option<&Topic> {
        self.state.topic_heads.awaited.as_ref()
    }
}
