//! What belongs to partitions: their fences, their commits, and the reads that find their instances and pending work.
//! No read waits for a commit.

use std::collections::BTreeMap;

use async_trait::async_trait;
use tassel_engine::{Moment, Time};

use super::*;
use crate::model::{InstanceId, NodeAddress, Partition, Target, Topic};

#[async_trait]
pub trait PartitionStore: Send + Sync + 'static {
    /// Registers a lane or replaces its token, and returns the partitions that the map gives it. Once this
    /// returns, no commit under an earlier token can still happen.
    async fn open_lane(&self, fence: &Fence, node: &NodeAddress) -> StoreResult<Vec<Partition>>;

    /// Takes each partition whose owner is still the expected one, and returns those. The losing lanes'
    /// tokens become stale in the same transaction, even if their node is frozen in mid-commit.
    async fn claim(&self, fence: &Fence, claims: &[Claim]) -> StoreResult<Vec<Handover>>;

    /// Gives up partitions, leaving each one's note for its next owner, and replaces the lane's token.
    async fn release(&self, fence: &Fence, new_token: i64, partitions: &[Handover]) -> StoreResult<()>;

    /// Checks the token without writing.
    async fn check_fence(&self, fence: &Fence) -> StoreResult<Committed>;

    /// Writes all of `commit` durably if the token is current, or nothing.
    async fn commit(&self, fence: &Fence, commit: Commit) -> StoreResult<Committed>;

    /// Runs the user's statements, in order, in the same transaction as `commit`. A slow statement holds up
    /// no other commit for long, and a deadlock is retried.
    async fn commit_with(
        &self,
        fence: &Fence,
        statements: Vec<Statement>,
        commit: Commit,
    ) -> StoreResult<Committed>;

    /// Reads what a lane needs for one batch, in one round trip.
    async fn load(&self, instances: &[InstanceId], requests: &[RequestKey]) -> StoreResult<Loaded>;

    /// An instance and its chunks with numbers in the range, in order, as of one commit.
    async fn load_with_chunks(
        &self,
        id: &str,
        numbers: ChunkRange,
    ) -> StoreResult<Option<(InstanceRow, Vec<ChunkRow>)>>;

    /// For each instance, its selected chunks. It takes one round trip.
    async fn select_chunks(&self, selections: Vec<(&str, ChunkSelection)>)
    -> StoreResult<Vec<Vec<ChunkRow>>>;

    /// Wake times with their targets, in that order, after the given pair.
    async fn list_timers(
        &self,
        partitions: &[Partition],
        after: Option<&(Time, Target)>,
        limit: usize,
    ) -> StoreResult<Vec<(Time, Target)>>;

    /// The instances marked `active`, by id, after the given one.
    async fn list_active_instances(
        &self,
        partitions: &[Partition],
        after: &str,
        limit: usize,
    ) -> StoreResult<Vec<InstanceId>>;

    /// Each task name that has backlog rows, with the sum of their `tasks` and their earliest `since`.
    async fn list_backlogs(&self, partitions: &[Partition]) -> StoreResult<Vec<BacklogSize>>;

    /// The instances with a backlog row for this task, in their `QueueOrder`.
    async fn list_backlog_instances(
        &self,
        partitions: &[Partition],
        task: &str,
        limit: usize,
    ) -> StoreResult<Vec<InstanceId>>;

    /// The distinct receivers of outbox rows that these partitions sent, in order, after the given one.
    async fn list_outbox_receivers(
        &self,
        partitions: &[Partition],
        after: &str,
        limit: usize,
    ) -> StoreResult<Vec<InstanceId>>;

    /// The oldest rows that these partitions sent to each receiver, by id.
    async fn read_outbox(
        &self,
        partitions: &[Partition],
        query: &OutboxQuery,
    ) -> StoreResult<Vec<StoredOutboxRow>>;

    /// For each topic that has both: its oldest live messages and its oldest subscribers, at most `limit` of
    /// each. Messages come without their data.
    async fn list_matches(&self, topics: &[Topic], now: Time, limit: usize) -> StoreResult<Vec<Match>>;

    /// When the oldest live message of each topic was published, for those that have one.
    async fn find_oldest_published(
        &self,
        topics: &[Topic],
        now: Time,
    ) -> StoreResult<BTreeMap<Topic, Moment>>;

    /// The data of a published message, unless it has been taken.
    async fn get_published(&self, id: i64) -> StoreResult<Option<Vec<u8>>>;

    /// Every topic, in any partition, that has both a live message and a subscriber.
    async fn list_matchable_topics(&self, now: Time) -> StoreResult<Vec<Topic>>;
}
