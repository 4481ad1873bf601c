//! Tells instances with keyed waits when the oldest message of each topic was published, so that they take events in
//! the order of their times.
//!
//! This only reads. The matcher alone hands messages out, so an instance that finds an older one is held until that is
//! offered to it.

use std::collections::{BTreeMap, BTreeSet};

use tassel_engine::{Effect, Instance, Moment};

use super::cache::Cache;
use super::slot::{Slot, SlotState};
use super::{Context, Job, Now, VolatileState};
use crate::model::{Call, Command, Target, Topic};

/// The queues and keys that each instance asks about.
pub(super) struct TopicQuestions(Vec<(Target, Vec<tassel_engine::Topic>)>);

fn get_unblocked_instance(slot: &mut Slot) -> Option<&mut Instance> {
    match &mut slot.state {
        SlotState::Loaded(loaded) if slot.block.is_none() => Some(&mut loaded.instance),
        _ => None,
    }
}

/// Whether the store may still lack a message that this instance has published.
fn is_publishing(slot: &Slot, completed_commit_count: u64) -> bool {
    let mut effects = slot.pending.iter().flat_map(|pending| &pending.effects);
    slot.publish_commit_number > completed_commit_count
        || effects.any(|effect| matches!(effect, Effect::Publish { .. }))
}

impl TopicQuestions {
    /// Also returns the jobs' targets that have keyed waits.
    pub fn for_jobs(
        jobs: &[Job],
        cache: &mut Cache,
        completed_commit_count: u64,
        now: Now,
    ) -> (Vec<Target>, Self) {
        let mut offered_waits = BTreeMap::<Target, Vec<u64>>::new();
        for job in jobs {
            let instance = cache.get_mut(job.target.as_key()).and_then(get_unblocked_instance);
            if instance.is_some_and(|instance| instance.has_keyed_waits()) {
                let waits = offered_waits.entry(job.target.clone()).or_default();
                if let Some(Call { command: Command::Offer(offer), .. }) = job.as_call() {
                    waits.push(offer.wait);
                }
            }
        }
        let questions = Vec::from_iter(offered_waits.iter().filter_map(|(target, waits)| {
            let slot =
                cache.get_mut(target.as_key()).filter(|slot| !is_publishing(slot, completed_commit_count))?;
            let topics = get_unblocked_instance(slot)?.topics_in_question(now.time, waits);
            Some((target.clone(), Vec::from_iter(topics)))
        }));
        (offered_waits.into_keys().collect(), Self(questions))
    }

    pub fn list_topics(&self) -> Vec<Topic> {
        let topics = self.0.iter().flat_map(|(_, topics)| topics).map(|(queue, key)| Topic::new(queue, key));
        Vec::from_iter(BTreeSet::from_iter(topics))
    }

    pub fn answer(self, cache: &mut Cache, heads: &BTreeMap<Topic, Moment>) {
        for (target, topics) in self.0 {
            let answers = topics.into_iter().map(|topic| {
                let moment = heads.get(&Topic::new(&topic.0, &topic.1)).copied();
                (topic, moment)
            });
            if let Some(instance) = cache.get_mut(target.as_key()).and_then(get_unblocked_instance) {
                instance.learn(answers.collect());
            }
        }
    }
}

impl VolatileState {
    /// The heads are stale once their round is over.
    pub(super) fn forget_topic_heads(&mut self, context: &Context, target: &Target) {
        if let Some(Slot { state: SlotState::Loaded(loaded), .. }) = self.cache.get_mut(target.as_key()) {
            loaded.instance.learn(BTreeMap::new());
            self.hold_for_offer(context, target);
        }
    }

    /// Holds the instance if its last turn stopped for an offer.
    pub(super) fn hold_for_offer(&mut self, context: &Context, target: &Target) {
        if let Some(loaded) = self.cache.get(target.as_key()).and_then(|slot| slot.state.as_loaded())
            && let Some((queue, key)) = loaded.instance.awaited_offer()
        {
            self.sources.holds.add_hold(target, Topic::new(queue, key), context.now);
        }
    }
}
