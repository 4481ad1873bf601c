//! Cost follows the change, not the size of the store. Run with `--nocapture` to see the times.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use tassel_engine::{Status, Time};
use xxhash_rust::xxh3::xxh3_128;

use super::fixture::{Backend, Fixture};
use super::rows::*;
use tassel_node::testing::model::*;
use tassel_node::testing::store::*;

const BATCH: usize = 250;

fn size() -> usize {
    if std::env::var_os("TASSEL_TEST_FULL").is_some() { 1_000_000 } else { 20_000 }
}

fn id(number: usize) -> InstanceId {
    uuid::Uuid::from_u128(xxh3_128(&number.to_le_bytes())).to_string().into()
}

fn waiting(number: usize) -> InstanceRow {
    let mut row = InstanceRow { snapshot: vec![1; 200], history: vec![2; 20], ..instance(&id(number)) };
    row.summary.created_at = Time(1_900_000_000_000 + number as i64 / 10);
    row
}

fn waiting_instances(numbers: Range<usize>) -> Commit {
    Commit { inserted: numbers.map(waiting).collect(), ..Commit::default() }
}

async fn fill(store: &Fixture, numbers: Range<usize>, commit: impl Fn(Range<usize>) -> Commit) {
    for start in numbers.step_by(5000) {
        store.write(commit(start..start + 5000)).await;
    }
}

/// Runs a batch of workflows of ten steps each.
async fn steps(store: &Fixture, first: usize) {
    let mut rows: Vec<_> =
        (first..first + BATCH).map(|n| InstanceRow { active: true, ..waiting(n) }).collect();
    let ids: Vec<_> = rows.iter().map(|row| row.summary.id.clone()).collect();
    assert_eq!(store.load(&ids, &[]).await.unwrap().instances, []);
    store.write(Commit { inserted: rows.clone(), ..Commit::default() }).await;
    for step in 1..=10 {
        for row in &mut rows {
            row.history.extend([step; 65]);
            if step == 10 {
                (row.summary.status, row.active) = (Status::Completed, false);
            }
        }
        store.write(Commit { updated: rows.clone(), ..Commit::default() }).await;
    }
}

/// Makes each call that must not depend on the size of the store.
async fn lookups(store: &Fixture, first: usize) {
    let (all, topic, name) = (everywhere(), Topic::new("q", &id(first)), id(first));
    timed("2,750 row writes", steps(store, first)).await;
    for filter in [
        Filter::default(),
        Filter { workflow: Some("order".into()), statuses: vec![Status::Completed], ..Filter::default() },
        Filter { id_prefix: Some(name[..1].into()), workflow: Some("order".into()), ..Filter::default() },
    ] {
        let page = timed("list", store.list_instances(&filter, None, 5)).await.unwrap();
        let after = Cursor { created_at: page[4].created_at, id: page[4].id.to_string() };
        assert_ne!(timed("next page", store.list_instances(&filter, Some(&after), 5)).await.unwrap(), []);
    }
    store.write(work(first..first + 1)).await;
    let loaded = timed("load", store.load(&[id(first)], &[request(&name, "r", 0).key])).await.unwrap();
    assert_eq!((loaded.instances.len(), loaded.requests.len()), (1, 1));
    let selection = vec![(&*name, ChunkSelection::Numbers(Vec::from_iter(0..10)))];
    assert_eq!(timed("values", store.select_chunks(selection)).await.unwrap()[0].len(), 1);
    assert_eq!(timed("chunks", store.read_chunks(&name, 0..=9, 5)).await.unwrap().len(), 1);
    timed("wakes", store.list_timers(&all, Some(&(Time(0), name.clone().into())), 5)).await.unwrap();
    timed("active", store.list_active_instances(&all, &name, 5)).await.unwrap();
    timed("backlog", store.list_backlog_instances(&all, "task", 5)).await.unwrap();
    timed("receivers", store.list_outbox_receivers(&all, "", 5)).await.unwrap();
    timed("purge", store.purge(Time(0))).await.unwrap();
    let outbox_messages = timed("outbox", store.read_outbox(&all, &query_outbox_of(&[&name]))).await.unwrap();
    let oldest = store.find_oldest_published(std::slice::from_ref(&topic), Time(0));
    assert_eq!(timed("oldest_published", oldest).await.unwrap().len(), 1);
    let messages =
        timed("matches", store.list_matches(&[topic], Time(0), 5)).await.unwrap().remove(0).messages;
    assert!(timed("published", store.get_published(messages[0])).await.unwrap().is_some());
    let removals = Commit {
        deleted: vec![id(first + 1)],
        dropped_chunks: vec![(name.clone(), 1)],
        dropped_subscribers: vec![(name.clone(), 1)],
        dropped_backlog: vec![("task".into(), name)],
        consumed_outbox_rows: vec![outbox_messages[0].id],
        consumed_published: messages,
        ..Commit::default()
    };
    timed("removals", store.write(removals)).await;
}

fn work(numbers: Range<usize>) -> Commit {
    let mut commit = Commit::default();
    for name in numbers.map(id) {
        let topic = Topic::new("q", &name);
        commit.updated.push(InstanceRow { wake_at: Some(Time(0)), active: true, ..instance(&name) });
        commit.chunks.push((name.clone(), ChunkRow { number: 1, bytes: vec![] }));
        commit.requests.push(request(&name, "r", 9));
        commit.outbox_messages.push(outbox_message(0, &name, true, ""));
        commit.published.push(message(&topic, "", 9));
        commit.subscribers.push(subscriber(&topic, &name, 1));
        commit.backlog.push(backlog("task", &name, 1, 0));
    }
    commit
}

async fn timed<T>(what: &str, call: impl Future<Output = T>) -> T {
    let started = Instant::now();
    let outcome = call.await;
    println!("{what}: {:.1?}", started.elapsed());
    outcome
}

/// Calls everything on an empty store and on a full one. Returns the bytes that a waiting instance takes.
async fn grow(store: &Fixture, bytes: impl AsyncFn() -> usize) -> usize {
    lookups(store, size()).await;
    let before = bytes().await;
    fill(store, 0..size(), waiting_instances).await;
    let each = (bytes().await - before) / size();
    assert_eq!(store.list_active_instances(&everywhere(), "", 5).await.unwrap().len(), 1);
    assert_eq!(store.list_timers(&everywhere(), None, 5).await.unwrap().len(), 1);
    fill(store, 0..size().min(50_000), work).await;
    println!("with {} instances of {each} bytes each:", size());
    for round in 1..=3 {
        lookups(store, size() + round * BATCH).await;
    }
    each
}

#[tokio::test]
async fn sqlite_stays_small() {
    let store = Fixture::sqlite_file().await;
    let Backend::Sqlite(_, Some(directory)) = &store.backend else { unreachable!() };
    let file = rusqlite::Connection::open(directory.path().join("tassel.db")).unwrap();
    let pages = async || file.query_row("pragma page_count", [], |row| row.get::<_, u32>(0)).unwrap();
    assert!(grow(&store, async || pages().await as usize * 4096).await < 600);
    assert_eq!(timed("count", store.count_instances(&Filter::default())).await.unwrap().len(), 2);
}

#[tokio::test]
async fn sqlite_keeps_to_its_indexes() {
    let store = Fixture::sqlite_memory().await;
    let Backend::Sqlite(sqlite, _) = &store.backend else { unreachable!() };
    let instructions = Arc::new(AtomicU64::new(0));
    let counter = instructions.clone();
    sqlite.on_instruction(move || _ = counter.fetch_add(1, Ordering::Relaxed));
    let cost = async |first| {
        instructions.store(0, Ordering::Relaxed);
        lookups(&store, first).await;
        instructions.load(Ordering::Relaxed)
    };
    let empty = cost(20_000).await;
    fill(&store, 0..20_000, waiting_instances).await;
    fill(&store, 0..10_000, work).await;
    let full = cost(30_000).await;
    assert!(full < empty + 10_000, "{full} instructions, against {empty} on an empty store");
}

#[tokio::test]
async fn postgres_stays_small_and_keeps_to_its_indexes() {
    let fixture = Fixture::postgres().await;
    // The worst case for the planner: it learns that the tables are empty, and never learns better.
    for table in fixture.select("select tablename from pg_tables where schemaname = 'tassel'").await {
        fixture.script(&format!("alter table tassel.{table} set (autovacuum_enabled = false)")).await;
        fixture.script(&format!("vacuum analyze tassel.{table}")).await;
    }
    let bytes = async || {
        fixture.select("select pg_total_relation_size('tassel.instances')").await[0].parse().unwrap()
    };
    assert!(grow(&fixture, bytes).await < 600);
    assert_eq!(timed("count", fixture.count_instances(&Filter::default())).await.unwrap().len(), 2);

    // Sessions report what they read when they end.
    let ours = "from pg_stat_activity where datname = current_database() and application_name = 'tassel'";
    fixture.script(&format!("select pg_terminate_backend(pid, 10000) {ours}")).await;
    let reads =
        "select relname, n_tup_upd, n_tup_hot_upd, seq_tup_read + idx_tup_fetch from pg_stat_user_tables";
    for line in fixture.select(reads).await {
        println!("table|updates|HOT|rows read: {line}");
        let read: usize = line.rsplit('|').next().unwrap().parse().unwrap();
        // Counting reads each instance, and each update reads its row.
        let allowed = if line.starts_with("instances") { size() + size().min(50_000) + 15_000 } else { 1000 };
        assert!(read < allowed, "{line}");
    }
}
