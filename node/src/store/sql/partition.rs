//! `PartitionStore`, over any database.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use async_trait::async_trait;
use tassel_engine::{Moment, Time};

use super::control::SERIAL;
use super::query::{decode, results, select, take_only_row};
use super::writes::request_key;
use super::{Change, Database, Dialect, Pace, Param, Query, Row, listing, statements, work};
use crate::model::{InstanceId, NodeAddress, Partition, Target, Topic};
use crate::store::*;

#[async_trait]
impl<D: Database> PartitionStore for D {
    async fn open_lane(&self, fence: &Fence, node: &NodeAddress) -> StoreResult<Vec<Partition>> {
        let lane = Param::text(&fence.lane);
        let queries = vec![
            Query::new(
                "insert into tassel.lanes (lane, token, node_id, address) values ($1, $2, $3, $4)
                 on conflict (lane) do update set token = $2, node_id = $3, address = $4",
                [lane.clone(), Param::Int(fence.token), Param::text(&node.id), Param::text(&node.address)],
            ),
            Query::new("select partition from tassel.partitions where lane = $1 order by partition", [lane]),
        ];
        let change = Change { exclusive: Some(vec![fence.lane.clone()]), fence: None, queries };
        let [_, owned] = results(self.change(change).await?);
        decode(owned, Row::take)
    }

    async fn claim(&self, fence: &Fence, claims: &[Claim]) -> StoreResult<Vec<Handover>> {
        let mut by_owner = BTreeMap::<Arc<str>, Vec<Partition>>::new();
        for claim in claims {
            by_owner.entry(claim.from.clone().unwrap_or_default()).or_default().push(claim.partition);
        }
        let taken = format!("partition {} and coalesce(lane, '') = $2", D::DIALECT.among("$1"));
        let steps = [
            format!("select partition, note from tassel.partitions where {taken}"),
            format!(
                "update tassel.lanes set token = null
                 where lane = $2 and lane <> $3 and exists (select 1 from tassel.partitions where {taken})"
            ),
            format!("update tassel.partitions set lane = $3, note = null where {taken}"),
        ];
        let mut queries = Vec::new();
        for (owner, partitions) in &by_owner {
            let params = [Param::partitions(partitions), Param::text(owner), Param::text(&fence.lane)];
            queries.extend(steps.iter().map(|sql| Query::new(sql, params.clone())));
        }
        let exclusive = Some(by_owner.into_keys().collect());
        let rows = self.change(Change { exclusive, fence: Some(fence.clone()), queries }).await?;
        let rows = rows.into_iter().flatten().collect();
        let mut taken = decode(rows, |row| Ok(Handover { partition: row.take()?, note: row.take()? }))?;
        taken.sort_by_key(|handover| handover.partition);
        Ok(taken)
    }

    async fn release(&self, fence: &Fence, new_token: i64, partitions: &[Handover]) -> StoreResult<()> {
        let lane = Param::text(&fence.lane);
        let replace = "update tassel.lanes set token = $2 where lane = $1";
        let mut queries = vec![Query::new(replace, [lane.clone(), Param::Int(new_token)])];
        queries.extend(partitions.iter().map(|handover| {
            Query::new(
                "update tassel.partitions set lane = null, note = $3 where lane = $1 and partition = $2",
                [lane.clone(), Param::number(handover.partition), Param::Bytes(handover.note.clone())],
            )
        }));
        let exclusive = Some(vec![fence.lane.clone()]);
        self.change(Change { exclusive, fence: Some(fence.clone()), queries }).await.map(drop)
    }

    async fn check_fence(&self, fence: &Fence) -> StoreResult<Committed> {
        let sql = "select 1 from tassel.lanes where lane = $1 and token = $2";
        let query = Query::new(sql, [Param::text(&fence.lane), Param::Int(fence.token)]);
        select(self, Pace::Lookup, query, |_| Ok(Committed(()))).await?.pop().ok_or(StoreError::Fenced)
    }

    async fn commit(&self, fence: &Fence, commit: Commit) -> StoreResult<Committed> {
        self.commit_with(fence, Vec::new(), commit).await
    }

    async fn commit_with(
        &self,
        fence: &Fence,
        statements: Vec<Statement>,
        commit: Commit,
    ) -> StoreResult<Committed> {
        statements.iter().try_for_each(statements::check_verb)?;
        self.write(fence, statements, commit).await.map(Committed)
    }

    async fn load(&self, instances: &[InstanceId], requests: &[RequestKey]) -> StoreResult<Loaded> {
        let keys: HashMap<Arc<str>, _> = requests.iter().map(|key| (request_key(key).into(), key)).collect();
        let among = D::DIALECT.among("$1");
        let mut queries = vec![Query::new(format!("select {SERIAL}"), [])];
        if !instances.is_empty() {
            queries.push(build_instances_query(D::DIALECT, instances));
        }
        if !keys.is_empty() {
            let sql =
                format!("select key, digest, answer, expires_at from tassel.requests where key {among}");
            queries.push(Query::new(sql, [Param::texts(keys.keys())]));
        }
        let mut rows = self.read(Pace::Lookup, queries).await?;
        let requests = decode(rows.pop_if(|_| !keys.is_empty()).unwrap_or_default(), |row| {
            let key = keys[&row.take::<Arc<str>>()?].clone();
            Ok(RequestRow { key, digest: row.take()?, response: row.take()?, expires_at: row.take()? })
        })?;
        let [serial, instances] = results(rows);
        Ok(Loaded {
            instances: decode(instances, instance)?,
            requests,
            serial: take_only_row(serial)?.take()?,
        })
    }

    async fn load_with_chunks(
        &self,
        id: &str,
        numbers: ChunkRange,
    ) -> StoreResult<Option<(InstanceRow, Vec<ChunkRow>)>> {
        let queries = vec![
            build_instances_query(D::DIALECT, &[id.into()]),
            build_chunks_query(id, numbers, usize::MAX),
        ];
        let [instances, chunks] = results(self.read(Pace::Lookup, queries).await?);
        Ok(decode(instances, instance)?.pop().zip(Some(decode(chunks, chunk)?)))
    }

    async fn select_chunks(
        &self,
        selections: Vec<(&str, ChunkSelection)>,
    ) -> StoreResult<Vec<Vec<ChunkRow>>> {
        let among = D::DIALECT.among("$2");
        let sql = format!("select number, bytes from tassel.chunks where instance = $1 and number {among}");
        let queries = selections.into_iter().map(|(instance, selection)| match selection {
            ChunkSelection::Range { numbers, max_count } => build_chunks_query(instance, numbers, max_count),
            ChunkSelection::Numbers(numbers) => Query::new(
                &sql,
                [Param::text(instance), Param::Ints(numbers.iter().map(|it| *it as i64).collect())],
            ),
        });
        self.read(Pace::Lookup, queries.collect())
            .await?
            .into_iter()
            .map(|rows| decode(rows, chunk))
            .collect()
    }

    async fn list_timers(
        &self,
        partitions: &[Partition],
        after: Option<&(Time, Target)>,
        limit: usize,
    ) -> StoreResult<Vec<(Time, Target)>> {
        let query = work::wakes(D::DIALECT, partitions, after, limit);
        select(self, Pace::Search, query, |row| Ok((row.take()?, row.take()?))).await
    }

    async fn list_active_instances(
        &self,
        partitions: &[Partition],
        after: &str,
        limit: usize,
    ) -> StoreResult<Vec<InstanceId>> {
        select(self, Pace::Search, work::active(D::DIALECT, partitions, after, limit), Row::take).await
    }

    async fn list_backlogs(&self, partitions: &[Partition]) -> StoreResult<Vec<BacklogSize>> {
        select(self, Pace::Search, work::backlogs(D::DIALECT, partitions), |row| {
            Ok(BacklogSize { task: row.take()?, tasks: row.take()?, since: row.take()? })
        })
        .await
    }

    async fn list_backlog_instances(
        &self,
        partitions: &[Partition],
        task: &str,
        limit: usize,
    ) -> StoreResult<Vec<InstanceId>> {
        select(self, Pace::Search, work::backlog(D::DIALECT, partitions, task, limit), Row::take).await
    }

    async fn list_outbox_receivers(
        &self,
        partitions: &[Partition],
        after: &str,
        limit: usize,
    ) -> StoreResult<Vec<InstanceId>> {
        select(self, Pace::Search, work::receivers(D::DIALECT, partitions, after, limit), Row::take).await
    }

    async fn read_outbox(
        &self,
        partitions: &[Partition],
        query: &OutboxQuery,
    ) -> StoreResult<Vec<StoredOutboxRow>> {
        let mut outbox_messages =
            select(self, Pace::Search, work::outbox(D::DIALECT, partitions, query), outbox_message).await?;
        outbox_messages.sort_by_key(|outbox_message| outbox_message.id);
        Ok(outbox_messages)
    }

    async fn list_matches(&self, topics: &[Topic], now: Time, limit: usize) -> StoreResult<Vec<Match>> {
        let queries = work::matches(D::DIALECT, topics, now, limit);
        let [messages, subscribers] = results(self.read(Pace::Lookup, queries.into()).await?);
        let mut found = BTreeMap::<Topic, (Vec<i64>, Vec<Subscriber>)>::new();
        for mut row in messages {
            found.entry(row.take::<Topic>()?).or_default().0.push(row.take()?);
        }
        for mut row in subscribers {
            if let Some((_, subscribers)) = found.get_mut(&row.take::<Topic>()?) {
                subscribers.push(Subscriber { instance: row.take()?, wait: row.take()? });
            }
        }
        let all =
            found.into_iter().map(|(topic, (messages, subscribers))| Match { topic, messages, subscribers });
        Ok(all.filter(|found| !found.subscribers.is_empty()).collect())
    }

    async fn find_oldest_published(
        &self,
        topics: &[Topic],
        now: Time,
    ) -> StoreResult<BTreeMap<Topic, Moment>> {
        if topics.is_empty() {
            return Ok(BTreeMap::new());
        }
        let rows = select(self, Pace::Lookup, work::oldest_published(D::DIALECT, topics, now), |row| {
            Ok((row.take::<Topic>()?, Moment { time: Time(row.take()?), rank: row.take()? }))
        });
        Ok(rows.await?.into_iter().collect())
    }

    async fn get_published(&self, id: i64) -> StoreResult<Option<Vec<u8>>> {
        let query = Query::new("select data from tassel.published where id = $1", [Param::Int(id)]);
        Ok(select(self, Pace::Lookup, query, Row::take).await?.pop())
    }

    async fn list_matchable_topics(&self, now: Time) -> StoreResult<Vec<Topic>> {
        select(self, Pace::Search, work::matchable(D::DIALECT, now), Row::take).await
    }
}

fn build_instances_query(dialect: Dialect, ids: &[InstanceId]) -> Query {
    let sql = format!(
        "select {}, wake_at, active, snapshot, history from tassel.instances found where id {}",
        listing::SUMMARY,
        dialect.among("$1")
    );
    Query::new(sql, [Param::texts(ids)])
}

fn build_chunks_query(instance: &str, numbers: ChunkRange, limit: usize) -> Query {
    Query::new(
        "select number, bytes from tassel.chunks
         where instance = $1 and number between $2 and $3 order by number limit $4",
        [
            Param::text(instance),
            Param::number(*numbers.start()),
            Param::number(*numbers.end()),
            Param::number(limit),
        ],
    )
}

fn instance(row: &mut Row) -> StoreResult<InstanceRow> {
    Ok(InstanceRow {
        summary: listing::summary(row)?,
        wake_at: row.take()?,
        active: row.take()?,
        snapshot: row.take()?,
        history: row.take()?,
    })
}

fn chunk(row: &mut Row) -> StoreResult<ChunkRow> {
    Ok(ChunkRow { number: row.take()?, bytes: row.take()? })
}

fn outbox_message(row: &mut Row) -> StoreResult<StoredOutboxRow> {
    Ok(StoredOutboxRow {
        id: row.take()?,
        row: OutboxRow {
            partition: row.take()?,
            receiver: row.take()?,
            is_message: row.take()?,
            body: row.take()?,
        },
    })
}
