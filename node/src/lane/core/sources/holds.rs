//! Instances that wait for an offer. Each gets a turn now and then, in case another receiver has taken its message.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use tokio::time::Instant;

use super::{Deadline, JobSource, POLL_PERIOD, PollContext, Query};
use crate::lane::core::ownership::PartitionSet;
use crate::lane::core::{Action, Job, JobKind, Now};
use crate::model::{Target, Topic};

#[derive(Default)]
pub struct Holds {
    targets: BTreeSet<Target>,
    next_poll_at: Option<Instant>,
    /// The topics that an instance has declined or waits for. They are matched again once it has changed.
    declined_topics: FxHashMap<Target, BTreeSet<Topic>>,
}

impl Holds {
    pub fn add_hold(&mut self, target: &Target, topic: Topic, now: Now) {
        self.add_declined_topic(target, topic);
        self.next_poll_at.get_or_insert(now.instant + POLL_PERIOD);
        self.targets.insert(target.clone());
    }

    pub fn add_declined_topic(&mut self, target: &Target, topic: Topic) {
        self.declined_topics.entry(target.clone()).or_default().insert(topic);
    }

    pub fn take_declined_topics(&mut self, target: &Target) -> impl Iterator<Item = Topic> + use<> {
        self.declined_topics.remove(target).into_iter().flatten()
    }
}

impl JobSource for Holds {
    fn get_next_deadline(&self) -> Option<Deadline> {
        self.next_poll_at.map(Deadline::AtInstant)
    }

    fn poll_jobs(&mut self, context: &mut PollContext) -> Option<Query> {
        self.next_poll_at.take_if(|due| *due <= context.now.instant)?;
        for target in std::mem::take(&mut self.targets) {
            context.actions.push(Action::MatchTopics(self.take_declined_topics(&target).collect()));
            context.jobs.push_back(Job::new(target, JobKind::Continue));
        }
        None
    }

    fn retain_partitions(&mut self, partitions: &PartitionSet) {
        self.targets.retain(|target| partitions.contains_key(target.as_key()));
        self.declined_topics.retain(|target, _| partitions.contains_key(target.as_key()));
    }
}
