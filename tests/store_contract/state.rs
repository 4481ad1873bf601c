//! What is written is read back unchanged.

use futures_util::future::join_all;
use tassel_engine::{Status, Time};

use super::fixture::Fixture;
use super::rows::*;
use tassel_node::testing::model::*;
use tassel_node::testing::store::*;

super::contract! {
    an_update_keeps_workflow_version_and_creation_time,
    large_values_come_back_whole,
    chunks_are_immutable_and_ordered,
    requests_are_replaced_and_kept_apart,
    purging_removes_only_what_has_expired,
    deploying_the_newest_text_makes_no_version,
    concurrent_deployments_get_distinct_numbers,
    a_name_with_nul_finds_nothing,
}

async fn an_update_keeps_workflow_version_and_creation_time(store: &Fixture) {
    let mut row = instance(&long_name(1));
    row.summary.workflow = long_name(2).into();
    store.write(Commit { inserted: vec![row.clone()], ..Commit::default() }).await;
    let changes: [fn(&mut InstanceRow); 7] = [
        |row| (row.snapshot, row.history, row.summary.updated_at) = (vec![], vec![0; 900], Time(30)),
        |row| row.wake_at = Some(Time(i64::MAX)),
        |row| row.active = true,
        |row| row.summary.status = Status::Incident,
        |row| row.summary.cause = Some(long_name(3).into()),
        |row| (row.wake_at, row.summary.cause) = (None, None),
        |_| {},
    ];
    for change in changes {
        change(&mut row);
        let mut sent = row.clone();
        (sent.summary.workflow, sent.summary.version, sent.summary.created_at) =
            ("other".into(), 9, Time(99));
        store.write(Commit { updated: vec![sent], ..Commit::default() }).await;
        assert_eq!(store.get(&row.summary.id).await.as_ref(), Some(&row));
    }
}

async fn large_values_come_back_whole(store: &Fixture) {
    let bytes = |kibibytes| long_name(1).into_bytes().repeat(kibibytes);
    let row = InstanceRow { snapshot: bytes(2048), ..instance("a") };
    let chunk = ChunkRow { number: (1 << 63) - 1, bytes: bytes(17 * 1024) };
    let chunks = vec![("a".into(), chunk.clone())];
    store.write(Commit { inserted: vec![row.clone()], chunks, ..Commit::default() }).await;
    assert!(store.get("a").await == Some(row));
    assert!(store.read_chunks("a", 0..=u64::MAX, usize::MAX).await.unwrap() == [chunk]);
}

async fn chunks_are_immutable_and_ordered(store: &Fixture) {
    let chunk = |number, byte| ChunkRow { number, bytes: vec![byte] };
    let mut chunks: Vec<_> = [10, 2, 1, 3].map(|number| ("a".into(), chunk(number, 1))).into();
    chunks.push(("b".into(), chunk(3, 1)));
    store.write(Commit { chunks, ..Commit::default() }).await;
    let (chunks, dropped_chunks) = (vec![("a".into(), chunk(2, 9))], vec![("a".into(), 3), ("b".into(), 2)]);
    store.write(Commit { chunks, dropped_chunks, ..Commit::default() }).await;
    assert_eq!(store.read_chunks("a", 2..=10, 9).await.unwrap(), [chunk(2, 1), chunk(10, 1)]);
    assert_eq!(store.read_chunks("a", 0..=10, 1).await.unwrap(), [chunk(1, 1)]);
    let selections = vec![
        ("a", ChunkSelection::Numbers(vec![10, 3, 10])),
        ("missing", ChunkSelection::Range { numbers: 0..=10, max_count: 9 }),
    ];
    assert_eq!(store.select_chunks(selections).await.unwrap(), [vec![chunk(10, 1)], vec![]]);
    assert_eq!(store.read_chunks("b", 0..=10, 9).await.unwrap(), [chunk(3, 1)]);
}

async fn requests_are_replaced_and_kept_apart(store: &Fixture) {
    let topic = Topic::new(&long_name(1), &long_name(2));
    let mut rows = vec![
        request(&topic, &long_name(3), 1),
        request(&topic, &long_name(4), 2),
        request("a", "bc", 3),
        request("ab", "c", 4),
    ];
    store.write(Commit { requests: rows.clone(), ..Commit::default() }).await;
    rows[0] = RequestRow { digest: i64::MIN, response: vec![], expires_at: Time(0), ..rows[0].clone() };
    store.write(Commit { requests: vec![rows[0].clone()], ..Commit::default() }).await;

    let keys: Vec<_> =
        rows.iter().chain(&rows).chain([&request("a", "b", 0)]).map(|row| row.key.clone()).collect();
    let mut loaded = store.load(&[], &keys).await.unwrap().requests;
    loaded.sort_by_key(|row| row.expires_at);
    assert_eq!(loaded, rows);
}

async fn purging_removes_only_what_has_expired(store: &Fixture) {
    let topic = Topic::new("q", "k");
    let requests: Vec<_> = (0..=2500).map(|number| request("a", &number.to_string(), number)).collect();
    let keys: Vec<_> = requests.iter().map(|row| row.key.clone()).collect();
    let published = vec![message(&topic, "old", 2499), message(&topic, "new", 2500)];
    let subscribers = vec![subscriber(&topic, "a", 1)];
    store.write(Commit { requests, published, subscribers, ..Commit::default() }).await;
    assert!(store.purge(Time(2500)).await.unwrap());
    assert!(!store.purge(Time(2500)).await.unwrap());
    assert_eq!(store.load(&[], &keys).await.unwrap().requests, [request("a", "2500", 2500)]);
    let left = store.list_matches(&[topic], Time(0), 9).await.unwrap().remove(0).messages;
    assert_eq!((left.len(), store.get_published(left[0]).await.unwrap().unwrap()), (1, b"new".into()));
}

async fn deploying_the_newest_text_makes_no_version(store: &Fixture) {
    assert_eq!(store.load(&[], &[]).await.unwrap().serial, 0);
    let (first, new) = store.deploy("a", "one \0 😀", Time(1)).await.unwrap();
    let text = "one \0 😀".into();
    assert_eq!(first, Definition { serial: 1, name: "a".into(), version: 1, text, deployed_at: Time(1) });
    assert!(new);
    assert_eq!(store.deploy("a", &first.text, Time(2)).await.unwrap(), (first.clone(), false));
    store.deploy("a", "two", Time(3)).await.unwrap();
    let (other, _) = store.deploy("b", "two", Time(4)).await.unwrap();
    let (third, _) = store.deploy("a", &first.text, Time(5)).await.unwrap();
    assert_eq!((other.version, third.version, third.serial), (1, 3, 4));

    assert_eq!(store.list_definitions_since(0).await.unwrap(), [other, third.clone()]);
    assert_eq!(store.list_definitions_since(3).await.unwrap(), [third]);
    assert_eq!(store.get_definition("a", 1).await.unwrap(), Some(first));
    assert_eq!(store.get_definition("a", u32::MAX).await.unwrap(), None);
    assert_eq!(store.load(&[], &[]).await.unwrap().serial, 4);
}

async fn concurrent_deployments_get_distinct_numbers(store: &Fixture) {
    let deploy = async |number: u64| store.deploy("a", &number.to_string(), Time(0)).await.unwrap().0;
    let mut numbers: Vec<_> =
        join_all((1..=10).map(deploy)).await.iter().map(|d| (d.serial, d.version)).collect();
    numbers.sort();
    assert_eq!(numbers, (1..=10).zip(1..=10).collect::<Vec<_>>());
}

async fn a_name_with_nul_finds_nothing(store: &Fixture) {
    store.write(insert(&["a"])).await;
    let loaded = store.load(&["a\0".into(), "a".into()], &[request("a", "\0", 0).key]).await.unwrap();
    assert_eq!(loaded.instances, [instance("a")]);
    assert_eq!(store.get_definition("\0", 1).await.unwrap(), None);
    let filter = Filter { id_prefix: Some("a\0".into()), ..Filter::default() };
    assert_eq!(store.list_instances(&filter, None, 9).await.unwrap(), []);
}
