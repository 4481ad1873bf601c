//! A commit happens whole or not at all, and alone in failing.

use futures_util::future::join_all;
use tassel_engine::Time;

use super::fixture::Fixture;
use super::rows::*;
use tassel_node::testing::model::*;
use tassel_node::testing::store::*;

super::contract! {
    a_conflict_writes_nothing,
    a_conflict_spares_concurrent_commits,
    deleting_takes_all_but_requests_and_outbox_rows,
    removals_come_before_additions,
}

/// A row for every table.
fn everything(id: &str) -> Commit {
    let topic = Topic::new("paid", id);
    Commit {
        chunks: vec![(id.into(), ChunkRow { number: 1, bytes: vec![1] })],
        requests: vec![request(id, "r", 100)],
        outbox_messages: vec![outbox_message(0, id, true, "hello")],
        published: vec![message(&topic, "data", 100)],
        subscribers: vec![subscriber(&topic, id, 1)],
        backlog: vec![backlog(id, id, 1, 1)],
        ..insert(&[id])
    }
}

/// How many instances, chunks, matches, backlog rows, requests and outbox messages are left of `everything`.
async fn traces(store: &Fixture, id: &str) -> [usize; 6] {
    let loaded = store.load(&[id.into()], &[request(id, "r", 0).key]).await.unwrap();
    [
        loaded.instances.len(),
        store.read_chunks(id, 0..=u64::MAX, 9).await.unwrap().len(),
        store.list_matches(&[Topic::new("paid", id)], Time(0), 9).await.unwrap().len(),
        store.list_backlog_instances(&everywhere(), id, 9).await.unwrap().len(),
        loaded.requests.len(),
        store.read_outbox(&[0], &query_outbox_of(&[id])).await.unwrap().len(),
    ]
}

async fn a_conflict_writes_nothing(store: &Fixture) {
    store.write(everything("old")).await;
    for conflicting in [
        Commit { inserted: vec![instance("new"), instance("old")], ..everything("new") },
        Commit { updated: vec![instance("old"), instance("missing")], ..everything("new") },
        Commit { consumed_outbox_rows: vec![999], deleted: vec!["old".into()], ..everything("new") },
        Commit { consumed_published: vec![999], ..everything("new") },
    ] {
        for statements in [vec![], vec![sql("select 1", "[]")]] {
            let outcome = store.commit_with(&store.fence, statements, conflicting.clone()).await;
            assert!(matches!(outcome, Err(StoreError::Conflict(_))), "{outcome:?}");
            assert_eq!((traces(store, "new").await, traces(store, "old").await), ([0; 6], [1; 6]));
        }
    }
}

async fn a_conflict_spares_concurrent_commits(store: &Fixture) {
    let commits = (0..30).map(|number| async move {
        let (id, fails) = (number.to_string(), number % 3 == 1);
        let updated = if fails { vec![instance("missing")] } else { vec![] };
        assert_eq!(store.commit(&store.fence, Commit { updated, ..everything(&id) }).await.is_err(), fails);
        assert_eq!(traces(store, &id).await, [usize::from(!fails); 6]);
    });
    join_all(commits).await;
}

async fn deleting_takes_all_but_requests_and_outbox_rows(store: &Fixture) {
    let (gone, kept) = (long_name(1), long_name(2));
    store.write(everything(&gone)).await;
    store.write(everything(&kept)).await;
    store.write(Commit { deleted: vec![(*gone).into(), "missing".into()], ..Commit::default() }).await;
    assert_eq!((traces(store, &gone).await, traces(store, &kept).await), ([0, 0, 0, 0, 1, 1], [1; 6]));
}

async fn removals_come_before_additions(store: &Fixture) {
    store.write(everything("a")).await;
    store.write(Commit { deleted: vec!["a".into()], ..everything("a") }).await;
    let again = Commit {
        inserted: vec![],
        dropped_chunks: vec![("a".into(), 1)],
        dropped_subscribers: vec![("a".into(), 1)],
        dropped_backlog: vec![("a".into(), "a".into())],
        ..everything("a")
    };
    store.write(again).await;
    assert_eq!(traces(store, "a").await, [1, 1, 1, 1, 1, 3]);
}
