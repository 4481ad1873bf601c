//! Pairs published messages with the keyed `receive`s that wait for them.
//!
//! Both are rows, and whoever commits one then looks for the other, so at least one side sees the pair. The
//! topic's owner offers each message to one subscriber at a time, and the commit that takes it deletes it.

use std::sync::Arc;
use std::time::Duration;

use super::reconciler::{NextRun, Reconciler};
use crate::environment::Clock;
use crate::lane::{Lanes, WorkQueue};
use crate::model::{Call, Code, Command, Offer, Result, Topic};
use crate::routing::Router;
use crate::store::{Match, PartitionStore, StoreResult};

const ROWS_PER_TOPIC: usize = 256;
const RETRY_DELAY: Duration = Duration::from_millis(50);

pub(crate) struct TopicMatcher {
    pub store: Arc<dyn PartitionStore>,
    pub clock: Arc<dyn Clock>,
    pub lanes: Arc<Lanes>,
    pub router: Arc<Router>,
}

impl TopicMatcher {
    /// Looks ever further down the subscribers while all decline, since one behind them may be held for this offer.
    async fn match_topic(&self, mut found: Match) -> Result<bool> {
        let (topic, mut limit) = ([found.topic.clone()], ROWS_PER_TOPIC);
        loop {
            let may_have_more = found.subscribers.len() == limit;
            let progressed = self.offer_messages(found).await?;
            if progressed || !may_have_more {
                return Ok(progressed);
            }
            limit *= 4;
            let Some(more) = self.store.list_matches(&topic, self.clock.now(), limit).await?.pop() else {
                return Ok(false);
            };
            found = more;
        }
    }

    /// Returns whether a row went away, so that another read may find more.
    async fn offer_messages(&self, Match { topic, messages, subscribers }: Match) -> Result<bool> {
        let mut messages = messages.into_iter().peekable();
        let mut progressed = false;
        for subscriber in subscribers {
            let Some(&message) = messages.peek() else { break };
            // Read for each offer: a repeated one may have been declined because its first try was taken.
            let Some(data) = self.store.get_published(message).await? else { return Ok(true) };
            let offer =
                Offer { topic: topic.clone(), wait: subscriber.wait, message_id: message, data: data.into() };
            match self.router.send_call(Call::new(subscriber.instance, Command::Offer(offer))).await {
                Ok(_) => _ = messages.next(),
                Err(error) if error.code == Code::NotFound => {}
                Err(error) if error.code == Code::Unavailable => return Err(error),
                // Not now. Its lane queues the topic again when the instance has changed.
                Err(_) => continue,
            }
            progressed = true;
        }
        Ok(progressed)
    }
}

impl Reconciler for TopicMatcher {
    type Key = Topic;
    type Work = Match;

    fn get_queue(&self) -> &WorkQueue<Topic> {
        &self.lanes.topics
    }

    async fn find_work(&self, topics: Vec<Topic>) -> StoreResult<Vec<(Topic, Match)>> {
        let mut matches = self.store.list_matches(&topics, self.clock.now(), ROWS_PER_TOPIC).await?;
        // The oldest is offered first, since one `listen` may wait on several of these topics.
        matches.sort_by_key(|found| found.messages.first().copied());
        Ok(matches.into_iter().map(|found| (found.topic.clone(), found)).collect())
    }

    async fn reconcile(&self, topic: &Topic, found: Match) -> NextRun {
        let is_owner = self.lanes.is_owner(topic);
        let progressed = if is_owner {
            self.match_topic(found).await
        } else {
            self.router.send_call(Call::new(topic.clone(), Command::MatchTopic)).await.map(|_| false)
        };
        match progressed {
            Ok(true) => NextRun::Now,
            Ok(false) => NextRun::WhenQueued,
            Err(_) => NextRun::After(RETRY_DELAY),
        }
    }
}
