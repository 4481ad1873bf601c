//! The queries that find work in a lane's partitions.
//!
//! `id || ''` and `tasks >= 0` tie a query to its index: see PostgreSQL's first migration.

use tassel_engine::Time;

use super::{Dialect, Param, Query};
use crate::model::{Partition, Target, Topic};
use crate::store::OutboxQuery;

/// Starts a query whose `$1` is the partitions, and `MINE` the condition that a row is in them.
fn within(dialect: Dialect, partitions: &[Partition], sql: &str, params: &[Param]) -> Query {
    // The sum keeps planners from choosing an index for this condition, which would not give the order.
    let mine = format!("partition + 0 {}", dialect.among("$1"));
    Query::new(sql.replace("MINE", &mine), [&[Param::partitions(partitions)], params].concat())
}

/// Clauses for the oldest rows whose `column` is `item.value`. With `=`, PostgreSQL may walk the whole table
/// in the order of its ids.
fn oldest(column: &str, condition: &str, limit: &str) -> String {
    format!(
        "where {column} between item.value and item.value and {condition} order by {column}, id limit {limit}"
    )
}

pub fn wakes(
    dialect: Dialect,
    partitions: &[Partition],
    after: Option<&(Time, Target)>,
    limit: usize,
) -> Query {
    let (time, id) = after.map_or((i64::MIN, ""), |(time, id)| (time.0, id.as_key()));
    let sql = "select wake_at, id from tassel.instances
        where wake_at is not null and (wake_at, id) > ($2, $3) and MINE order by wake_at, id limit $4";
    within(dialect, partitions, sql, &[Param::Int(time), Param::text(id), Param::number(limit)])
}

pub fn active(dialect: Dialect, partitions: &[Partition], after: &str, limit: usize) -> Query {
    let sql =
        "select id from tassel.instances where active and id || '' > $2 and MINE order by id || '' limit $3";
    within(dialect, partitions, sql, &[Param::text(after), Param::number(limit)])
}

pub fn backlogs(dialect: Dialect, partitions: &[Partition]) -> Query {
    let sql = "select task, sum(tasks), min(since) from tassel.backlog
        where tasks >= 0 and MINE group by task order by task";
    within(dialect, partitions, sql, &[])
}

pub fn backlog(dialect: Dialect, partitions: &[Partition], task: &str, limit: usize) -> Query {
    let sql = "select instance from tassel.backlog
        where task = $2 and tasks >= 0 and MINE order by since, instance limit $3";
    within(dialect, partitions, sql, &[Param::text(task), Param::number(limit)])
}

/// Hops from one receiver to the next, however many rows each has.
pub fn receivers(dialect: Dialect, partitions: &[Partition], after: &str, limit: usize) -> Query {
    let next = |after: &str| format!("where receiver > {after} and MINE order by receiver limit 1");
    let sql = format!(
        "with recursive hops(receiver, hop) as (
             select * from (select receiver, 1 from tassel.outbox {}) head
             union all select found.receiver, hop + 1 from hops {} where hop < $3)
         select receiver from hops order by hop limit $3",
        next("$2"),
        dialect.lateral("tassel.outbox", &next("hops.receiver")),
    );
    within(dialect, partitions, &sql, &[Param::text(after), Param::number(limit)])
}

/// Chooses the rows by their lengths, and only then reads their bodies.
pub fn outbox(dialect: Dialect, partitions: &[Partition], query: &OutboxQuery) -> Query {
    let condition = if query.skip_messages { "MINE and not is_message" } else { "MINE" };
    let sql = format!(
        "select found.id, found.partition, found.receiver, found.is_message, found.body
         from (select found.id, sum(length(found.body)) over (partition by found.receiver order by found.id)
                   - length(found.body) as earlier
               from {} {}) chosen {}
         where chosen.earlier <= $4",
        dialect.items("$2"),
        dialect.lateral("tassel.outbox", &oldest("receiver", condition, "$3")),
        dialect.lateral("tassel.outbox", "where id = chosen.id limit 1"),
    );
    let params = [Param::texts(&query.receivers), Param::number(query.rows), Param::number(query.bytes)];
    within(dialect, partitions, &sql, &params)
}

/// The topics' oldest live messages, and their oldest subscribers.
pub fn matches(dialect: Dialect, topics: &[Topic], now: Time, limit: usize) -> [Query; 2] {
    let params = [Param::texts(topics), Param::number(limit), Param::Int(now.0)];
    [
        ("found.id", "tassel.published", "expires_at + 0 > $3"),
        ("found.instance, found.wait", "tassel.subscribers", "true"),
    ]
    .map(|(columns, table, condition)| {
        let (items, rows) = (dialect.items("$1"), dialect.lateral(table, &oldest("topic", condition, "$2")));
        Query::new(
            format!("select found.topic, {columns} from {items} {rows} order by found.id"),
            params.clone(),
        )
    })
}

pub fn oldest_published(dialect: Dialect, topics: &[Topic], now: Time) -> Query {
    let items = dialect.items("$1");
    let rows = dialect.lateral("tassel.published", &oldest("topic", "expires_at + 0 > $2", "1"));
    Query::new(
        format!("select found.topic, found.published_at, found.rank from {items} {rows}"),
        [Param::texts(topics), Param::Int(now.0)],
    )
}

pub fn matchable(dialect: Dialect, now: Time) -> Query {
    let subscriber = dialect.lateral("tassel.subscribers", "where topic = live.topic limit 1");
    let sql = format!(
        "select live.topic from (select distinct topic from tassel.published where expires_at > $1) live
         {subscriber} order by 1"
    );
    Query::new(sql, [Param::Int(now.0)])
}
