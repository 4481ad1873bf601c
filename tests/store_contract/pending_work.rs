//! A lane finds the work of its own partitions, in order.

use tassel_engine::Time;

use super::fixture::Fixture;
use super::rows::*;
use tassel_node::testing::model::*;
use tassel_node::testing::store::*;

super::contract! {
    wakes_and_active_instances_are_paged,
    a_backlog_row_keeps_its_place,
    outbox_rows_come_in_order_and_within_limits,
    an_outbox_row_is_consumed_once,
    live_messages_meet_the_oldest_subscribers,
}

fn names(names: &[&str]) -> Vec<InstanceId> {
    names.iter().map(|name| (*name).into()).collect()
}

async fn wakes_and_active_instances_are_paged(store: &Fixture) {
    let row = |(id, wake_at): (&str, Option<i64>)| InstanceRow {
        wake_at: wake_at.map(Time),
        active: wake_at != Some(0),
        ..instance(id)
    };
    let inserted =
        [("b", Some(5)), ("a", Some(5)), ("c", Some(0)), ("d", None), ("theirs", Some(1))].map(row);
    store.write(Commit { inserted: inserted.into(), ..Commit::default() }).await;
    let mine = ["a", "b", "c", "d"].map(get_partition);

    let first = store.list_timers(&mine, None, 2).await.unwrap();
    assert_eq!(first, [(Time(0), Target::Instance("c".into())), (Time(5), Target::Instance("a".into()))]);
    assert_eq!(
        store.list_timers(&mine, first.last(), 2).await.unwrap(),
        [(Time(5), Target::Instance("b".into()))]
    );
    assert_eq!(store.list_timers(&[], None, 2).await.unwrap(), []);
    assert_eq!(store.list_active_instances(&mine, "", 2).await.unwrap(), names(&["a", "b"]));
    assert_eq!(store.list_active_instances(&mine, "b", 2).await.unwrap(), names(&["d"]));
}

async fn a_backlog_row_keeps_its_place(store: &Fixture) {
    let rows =
        [("x", "a", 1, 7), ("x", "b", 2, 5), ("x", "c", 1, 1), ("y", "c", 4, 9), ("x", "theirs", 1, 0)];
    let rows = rows.map(|(task, instance, tasks, since)| backlog(task, instance, tasks, since));
    store.write(Commit { backlog: rows.into(), ..Commit::default() }).await;
    let dropped_backlog = vec![("x".into(), "c".into())];
    store
        .write(Commit { backlog: vec![backlog("x", "b", 10, 99)], dropped_backlog, ..Commit::default() })
        .await;

    let mine = ["a", "b", "c"].map(get_partition);
    let size = |task: &str, tasks, since| BacklogSize { task: task.into(), tasks, since: Time(since) };
    assert_eq!(store.list_backlogs(&mine).await.unwrap(), [size("x", 11, 5), size("y", 4, 9)]);
    assert_eq!(store.list_backlog_instances(&mine, "x", 9).await.unwrap(), names(&["b", "a"]));
    assert_eq!(store.list_backlog_instances(&mine, "x", 1).await.unwrap(), names(&["b"]));
}

async fn outbox_rows_come_in_order_and_within_limits(store: &Fixture) {
    let first = vec![
        outbox_message(1, "b", true, "b1"),
        outbox_message(3, "a", true, "no"),
        outbox_message(2, "a", true, "a1"),
    ];
    let second = vec![
        outbox_message(1, "a", false, "a2"),
        outbox_message(1, "a", true, "a3"),
        outbox_message(3, "c", true, "no"),
    ];
    for outbox_messages in [first, second, vec![outbox_message(2, "d", true, "")]] {
        store.write(Commit { outbox_messages, ..Commit::default() }).await;
    }
    assert_eq!(store.list_outbox_receivers(&[1, 2], "", 2).await.unwrap(), names(&["a", "b"]));
    assert_eq!(store.list_outbox_receivers(&[1, 2], "b", 2).await.unwrap(), names(&["d"]));

    let all = query_outbox_of(&["a", "b", "a", "c"]);
    assert_eq!(store.read_outbox(&[2], &all).await.unwrap()[0].row, outbox_message(2, "a", true, "a1"));
    for (query, expected) in [
        (all.clone(), "b1a1a2a3"),
        (OutboxQuery { rows: 2, ..all.clone() }, "b1a1a2"),
        (OutboxQuery { bytes: 0, ..all.clone() }, "b1a1"),
        (OutboxQuery { bytes: 3, ..all.clone() }, "b1a1a2"),
        (OutboxQuery { skip_messages: true, rows: 1, ..all }, "a2"),
    ] {
        let found = store.read_outbox(&[1, 2], &query).await.unwrap();
        assert_eq!(
            found.into_iter().flat_map(|outbox_message| outbox_message.row.body).collect::<Vec<_>>(),
            expected.as_bytes()
        );
    }
}

async fn an_outbox_row_is_consumed_once(store: &Fixture) {
    let send = Commit { outbox_messages: vec![outbox_message(1, "a", true, "hello")], ..Commit::default() };
    store.write(send.clone()).await;
    let id = store.read_outbox(&[1], &query_outbox_of(&["a"])).await.unwrap()[0].id;
    let consume = Commit { consumed_outbox_rows: vec![id], ..Commit::default() };
    store.write(consume.clone()).await;
    store.write(send).await;
    assert!(matches!(store.commit(&store.fence, consume).await, Err(StoreError::Conflict(_))));
    assert!(store.read_outbox(&[1], &query_outbox_of(&["a"])).await.unwrap()[0].id > id);
}

async fn live_messages_meet_the_oldest_subscribers(store: &Fixture) {
    let both = Topic::new(&long_name(1), &long_name(2));
    let (unheard, expired) = (Topic::new("q", "unheard"), Topic::new("q", "expired"));
    let mut published: Vec<_> =
        [("old", 5), ("1", 99), ("2", 50), ("3", 99)].map(|(m, end)| message(&both, m, end)).into();
    published.extend([message(&unheard, "", 99), message(&expired, "", 5)]);
    let mut subscribers: Vec<_> =
        [("z", 2), ("z", 1), ("a", 9), ("b", 1)].map(|(id, n)| subscriber(&both, id, n)).into();
    subscribers.push(subscriber(&expired, "a", 1));
    store.write(Commit { published, subscribers, ..Commit::default() }).await;

    let topics = [unheard, both.clone(), expired];
    assert_eq!(store.list_matchable_topics(Time(5)).await.unwrap(), topics[1..2]);
    let oldest = [(&topics[0], ""), (&both, "1")].map(|(it, m)| (it.clone(), message(it, m, 99).moment));
    assert_eq!(store.find_oldest_published(&topics, Time(5)).await.unwrap(), oldest.into());
    let [found] = &store.list_matches(&topics, Time(5), 2).await.unwrap()[..] else {
        panic!("not one match")
    };
    assert_eq!(found.subscribers, [subscriber(&both, "z", 2).1, subscriber(&both, "z", 1).1]);
    assert_eq!(store.get_published(found.messages[0]).await.unwrap().unwrap(), b"1");

    let (consumed_published, dropped_subscribers) = (vec![found.messages[0]], vec![("z".into(), 2)]);
    store.write(Commit { consumed_published, dropped_subscribers, ..Commit::default() }).await;
    assert_eq!(store.get_published(found.messages[0]).await.unwrap(), None);
    let subscribers = vec![found.subscribers[1].clone()];
    let next = Match { topic: both, messages: vec![found.messages[1]], subscribers };
    assert_eq!(store.list_matches(&topics, Time(5), 1).await.unwrap(), [next]);
}
