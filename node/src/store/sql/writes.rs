//! A commit as a list of writes, each to one table and in columns.

use std::borrow::Cow;

use super::listing::encode_causes;
use crate::model::get_partition;
use crate::store::{Commit, InstanceRow, RequestKey, StoreError};

pub struct Write<'a> {
    pub verb: Verb,
    pub table: &'static str,
    pub rows: usize,
    pub columns: Vec<(&'static str, Column<'a>)>,
    /// What is wrong if a row cannot be written. Without it, such a row is passed over.
    pub conflict: Option<&'static str>,
}

#[derive(Clone, Copy)]
pub enum Verb {
    /// Deletes the rows that match in all columns.
    Delete,
    Insert {
        on_conflict: &'static str,
    },
    /// Finds each row by the first column. The next `indexed` columns seldom change.
    Update {
        indexed: usize,
    },
}

#[derive(Debug)]
pub enum Column<'a> {
    Ints(Vec<Option<i64>>),
    Bools(Vec<bool>),
    Texts(Vec<Cow<'a, str>>),
    Bytes(Vec<&'a [u8]>),
}

impl Write<'_> {
    pub fn names(&self) -> Vec<&'static str> {
        self.columns.iter().map(|(name, _)| *name).collect()
    }

    pub fn conflict_error(&self) -> Option<StoreError> {
        self.conflict.map(|what| StoreError::Conflict(what.into()))
    }
}

/// The writes that have rows, in the order in which they apply.
pub fn writes(commit: &Commit) -> Vec<Write<'_>> {
    every_write(commit).into_iter().filter(|write| write.rows > 0).collect()
}

/// Also those without rows, so the list is the same for every commit.
pub fn every_write(commit: &Commit) -> Vec<Write<'_>> {
    let mut writes = Vec::with_capacity(32);
    removals(commit, &mut writes);
    state(commit, &mut writes);
    pending_work(commit, &mut writes);
    writes
}

/// How a request is found. A long one is hashed, since a PostgreSQL index entry holds at most 2,704 bytes.
pub fn request_key(key: &RequestKey) -> String {
    let plain = format!("{}:{}{}", key.target.as_key().len(), key.target.as_key(), key.id);
    if plain.len() <= 256 && !plain.contains('\0') {
        return plain;
    }
    hex::encode(ring::digest::digest(&ring::digest::SHA256, plain.as_bytes()))
}

fn removals<'a>(commit: &'a Commit, writes: &mut Vec<Write<'a>>) {
    for (table, column) in
        [("instances", "id"), ("chunks", "instance"), ("backlog", "instance"), ("subscribers", "instance")]
    {
        delete(table, &commit.deleted).text(column, |id| &**id).add_to(writes);
    }
    for (table, column, rows) in
        [("chunks", "number", &commit.dropped_chunks), ("subscribers", "wait", &commit.dropped_subscribers)]
    {
        delete(table, rows).text("instance", |row| &*row.0).int(column, |row| row.1 as i64).add_to(writes);
    }
    delete("backlog", &commit.dropped_backlog)
        .text("instance", |row| &*row.1)
        .text("task", |row| &*row.0)
        .add_to(writes);
    for (table, ids, conflict) in [
        ("outbox", &commit.consumed_outbox_rows, "an outbox row was already consumed"),
        ("published", &commit.consumed_published, "a published message was already consumed"),
    ] {
        delete(table, ids).int("id", |id| *id).or_conflict(conflict).add_to(writes);
    }
}

fn state<'a>(commit: &'a Commit, writes: &mut Vec<Write<'a>>) {
    let changing = |builder: Builder<'a, InstanceRow>| {
        builder
            .text("id", |row| &*row.summary.id)
            .int("status", |row| row.summary.status as i64)
            .text("cause", |row| row.summary.cause.as_deref().unwrap_or_default())
            .text("other_causes", |row| encode_causes(&row.summary.other_causes))
            .int("wake_at", |row| row.wake_at.map(|time| time.0))
            .bool("active", |row| row.active)
            .int("updated_at", |row| row.summary.updated_at.0)
            .bytes("snapshot", |row| &row.snapshot)
            .bytes("history", |row| &row.history)
    };
    changing(insert("instances", &commit.inserted, ""))
        .int("partition", |row| i64::from(get_partition(&row.summary.id)))
        .text("workflow", |row| &*row.summary.workflow)
        .int("version", |row| i64::from(row.summary.version))
        .int("created_at", |row| row.summary.created_at.0)
        .or_conflict("an instance to insert exists")
        .add_to(writes);
    changing(Builder::new(Verb::Update { indexed: 5 }, "instances", &commit.updated))
        .or_conflict("an instance to update is missing")
        .add_to(writes);
    insert("chunks", &commit.chunks, "on conflict do nothing")
        .text("instance", |row| &*row.0)
        .int("number", |row| row.1.number as i64)
        .bytes("bytes", |row| &row.1.bytes)
        .add_to(writes);
    let replace = "on conflict (key) do update
        set digest = excluded.digest, answer = excluded.answer, expires_at = excluded.expires_at";
    insert("requests", &commit.requests, replace)
        .text("key", |row| request_key(&row.key))
        .int("digest", |row| row.digest)
        .bytes("answer", |row| &row.response)
        .int("expires_at", |row| row.expires_at.0)
        .add_to(writes);
}

fn pending_work<'a>(commit: &'a Commit, writes: &mut Vec<Write<'a>>) {
    insert("outbox", &commit.outbox_messages, "")
        .int("partition", |row| i64::from(row.partition))
        .text("receiver", |row| &*row.receiver)
        .bool("is_message", |row| row.is_message)
        .bytes("body", |row| &row.body)
        .add_to(writes);
    insert("published", &commit.published, "")
        .text("topic", |row| &*row.topic)
        .int("published_at", |row| row.moment.time.0)
        .int("rank", |row| row.moment.rank as i64)
        .int("expires_at", |row| row.expires_at.0)
        .bytes("data", |row| &row.data)
        .add_to(writes);
    insert("subscribers", &commit.subscribers, "on conflict do nothing")
        .text("topic", |row| &*row.0)
        .text("instance", |row| &*row.1.instance)
        .int("wait", |row| row.1.wait as i64)
        .add_to(writes);
    insert("backlog", &commit.backlog, "on conflict (instance, task) do update set tasks = excluded.tasks")
        .text("instance", |row| &*row.instance)
        .text("task", |row| &*row.task)
        .int("partition", |row| i64::from(get_partition(&row.instance)))
        .int("tasks", |row| i64::from(row.tasks))
        .int("since", |row| row.order.scheduled_at.0)
        .add_to(writes);
}

fn delete<'a, T>(table: &'static str, rows: &'a [T]) -> Builder<'a, T> {
    Builder::new(Verb::Delete, table, rows)
}

fn insert<'a, T>(table: &'static str, rows: &'a [T], on_conflict: &'static str) -> Builder<'a, T> {
    Builder::new(Verb::Insert { on_conflict }, table, rows)
}

struct Builder<'a, T> {
    rows: &'a [T],
    write: Write<'a>,
}

impl<'a, T> Builder<'a, T> {
    fn new(verb: Verb, table: &'static str, rows: &'a [T]) -> Self {
        Self { rows, write: Write { verb, table, rows: rows.len(), columns: Vec::new(), conflict: None } }
    }

    fn int<V: Into<Option<i64>>>(self, name: &'static str, get: impl Fn(&'a T) -> V) -> Self {
        self.column(name, Column::Ints, |row| get(row).into())
    }

    fn bool(self, name: &'static str, get: impl Fn(&'a T) -> bool) -> Self {
        self.column(name, Column::Bools, get)
    }

    fn text<V: Into<Cow<'a, str>>>(self, name: &'static str, get: impl Fn(&'a T) -> V) -> Self {
        self.column(name, Column::Texts, |row| get(row).into())
    }

    fn bytes(self, name: &'static str, get: impl Fn(&'a T) -> &'a [u8]) -> Self {
        self.column(name, Column::Bytes, get)
    }

    fn column<V>(
        mut self,
        name: &'static str,
        kind: fn(Vec<V>) -> Column<'a>,
        get: impl Fn(&'a T) -> V,
    ) -> Self {
        self.write.columns.push((name, kind(self.rows.iter().map(get).collect())));
        self
    }

    fn or_conflict(mut self, what: &'static str) -> Self {
        self.write.conflict = Some(what);
        self
    }

    fn add_to(self, writes: &mut Vec<Write<'a>>) {
        writes.push(self.write);
    }
}
