//! `ControlStore`, over any database.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use tassel_engine::Time;

use super::query::{results, select, take_only_row};
use super::{Change, Database, Pace, Param, Query, Row};
use crate::model::NodeAddress;
use crate::store::{ControlStore, Definition, Owner, StoreResult};

/// The most rows that one purge removes from a table.
const PURGE_ROWS: usize = 2000;

pub(super) const SERIAL: &str =
    "coalesce((select serial from tassel.definitions order by serial desc limit 1), 0)";
const OWNS_NOTHING: &str = "lane not in (select lane from tassel.partitions where lane is not null)";
const DEFINITIONS: &str = "select serial, name, version, text, deployed_at from tassel.definitions d";

#[async_trait]
impl<D: Database> ControlStore for D {
    fn cluster_id(&self) -> &str {
        self.id()
    }

    async fn get_time(&self) -> StoreResult<Duration> {
        self.read_time().await
    }

    async fn list_owners(&self) -> StoreResult<Vec<Owner>> {
        // Every node asks several times a second, so a lane takes one row.
        let sql = "select l.lane, l.node_id, l.address, p.list from tassel.lanes l join (
                select lane, string_agg(cast(partition as text), ',') as list from tassel.partitions group by lane
            ) p on p.lane = l.lane";
        let lanes = select(self, Pace::Lookup, Query::new(sql, []), |row| {
            let (lane, node): (Arc<str>, _) =
                (row.take()?, NodeAddress { id: row.take()?, address: row.take()? });
            let owner = |partition| Owner { partition, lane: lane.clone(), node: node.clone() };
            Ok(Vec::from_iter(row.take::<Arc<str>>()?.split(',').flat_map(str::parse).map(owner)))
        });
        let mut owners = lanes.await?.concat();
        owners.sort_unstable_by_key(|owner| owner.partition);
        Ok(owners)
    }

    async fn list_nodes(&self) -> StoreResult<Vec<NodeAddress>> {
        let query = Query::new("select distinct node_id, address from tassel.lanes", []);
        let node = |row: &mut Row| Ok(NodeAddress { id: row.take()?, address: row.take()? });
        let mut nodes = select(self, Pace::Lookup, query, node).await?;
        nodes.sort();
        Ok(nodes)
    }

    async fn forget_nodes(&self, nodes: &[NodeAddress]) -> StoreResult<()> {
        let idle = format!("where node_id {} and {OWNS_NOTHING}", D::DIALECT.among("$1"));
        let ids = Param::texts(nodes.iter().map(|node| &node.id));
        let queries = vec![Query::new(D::DIALECT.delete_some("tassel.lanes", &idle), [ids])];
        // Exclusive, so that no claim falls between the look at the map and the removal.
        self.change(Change { exclusive: Some(Vec::new()), fence: None, queries }).await.map(drop)
    }

    async fn deploy_all(&self, texts: &[(&str, &str)], now: Time) -> StoreResult<Vec<(Definition, bool)>> {
        let newest = "where name = $1 order by version desc limit 1";
        let insert = format!(
            "insert into tassel.definitions (serial, name, version, text, deployed_at)
             select {SERIAL} + 1, $1, coalesce((select version from tassel.definitions {newest}), 0) + 1, $2, $3
             where not coalesce((select text = $2 from tassel.definitions {newest}), false) returning serial"
        );
        let queries = texts.iter().flat_map(|&(name, text)| {
            [
                Query::new(&insert, [Param::text(name), Param::Bytes(Some(text.into())), Param::Int(now.0)]),
                Query::new(format!("{DEFINITIONS} {newest}"), [Param::text(name)]),
            ]
        });
        // PostgreSQL waits for a synchronous replica only after a write. An unchanged text must wait too, since an
        // earlier try may have stored it without that wait.
        let write = Query::new("update tassel.meta set value = value where name = 'format'", []);
        let change =
            Change { exclusive: Some(Vec::new()), fence: None, queries: queries.chain([write]).collect() };
        let mut rows = self.change(change).await?.into_iter();
        let read_next = |_| {
            let [inserted, newest] = results(rows.by_ref().take(2).collect());
            Ok((definition(&mut take_only_row(newest)?)?, !inserted.is_empty()))
        };
        texts.iter().map(read_next).collect()
    }

    async fn purge(&self, now: Time) -> StoreResult<bool> {
        let expired = format!("where expires_at < $1 order by expires_at limit {PURGE_ROWS}");
        let deposed = format!("where token is null and {OWNS_NOTHING}");
        let queries =
            [("tassel.requests", &*expired), ("tassel.published", &expired), ("tassel.lanes", &deposed)]
                .map(|(table, rows)| Query::new(D::DIALECT.delete_some(table, rows), [Param::Int(now.0)]));
        let removed = self.change(Change { queries: queries.into(), ..Change::default() }).await?;
        Ok(removed.iter().any(|rows| rows.len() >= PURGE_ROWS))
    }

    async fn list_definitions_since(&self, after: u64) -> StoreResult<Vec<Definition>> {
        let sql = format!(
            "{DEFINITIONS} where serial > $1
             and version = (select max(version) from tassel.definitions where name = d.name) order by serial"
        );
        select(self, Pace::Lookup, Query::new(sql, [Param::number(after)]), definition).await
    }

    async fn get_definition(&self, name: &str, version: u32) -> StoreResult<Option<Definition>> {
        let sql = format!("{DEFINITIONS} where name = $1 and version = $2");
        let query = Query::new(sql, [Param::text(name), Param::number(version)]);
        Ok(select(self, Pace::Lookup, query, definition).await?.pop())
    }
}

fn definition(row: &mut Row) -> StoreResult<Definition> {
    Ok(Definition {
        serial: row.take()?,
        name: row.take()?,
        version: row.take()?,
        text: String::from_utf8_lossy(&row.take::<Vec<u8>>()?).into(),
        deployed_at: row.take()?,
    })
}
