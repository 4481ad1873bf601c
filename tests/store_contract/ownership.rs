//! Only the lane that the store names may write.

use futures_util::future::join_all;
use tassel_engine::Time;

use super::fixture::Fixture;
use super::rows::*;
use tassel_node::testing::model::*;
use tassel_node::testing::store::*;

super::contract! {
    a_new_token_fences_every_call_under_the_old,
    a_claim_deposes_only_the_expected_owner,
    a_note_reaches_the_next_owner_once,
    each_partition_goes_to_one_of_many_claimers,
    of_two_lanes_that_depose_each_other_one_wins,
    nothing_commits_after_a_takeover,
    purging_keeps_lanes_that_own_or_live,
    a_node_is_listed_until_it_is_forgotten,
}

async fn a_new_token_fences_every_call_under_the_old(store: &Fixture) {
    let new = store.lane("main", 2).await;
    for stale in [&store.fence, &fence("unknown", 2)] {
        assert_fenced(store.commit(stale, insert(&["a"])).await);
        assert_fenced(store.commit_with(stale, vec![sql("select 1", "[]")], insert(&["a"])).await);
        assert_fenced(store.check_fence(stale).await);
        assert_fenced(store.claim(stale, &[claim(1, None)]).await);
        assert_fenced(store.release(stale, 3, &[]).await);
    }
    assert_eq!((store.get("a").await, store.list_owners().await.unwrap()), (None, vec![]));
    store.commit(&new, insert(&["a"])).await.unwrap();
}

async fn a_claim_deposes_only_the_expected_owner(store: &Fixture) {
    let other = store.lane("other", 5).await;
    assert_eq!(store.claim(&store.fence, &[claim(255, None), claim(0, None)]).await.unwrap().len(), 2);
    let mistaken = [claim(0, None), claim(7, Some("main")), claim(255, Some("gone"))];
    assert_eq!(store.claim(&other, &mistaken).await.unwrap(), []);
    assert_eq!(store.claim(&store.fence, &[claim(0, Some("main"))]).await.unwrap().len(), 1);
    store.check_fence(&store.fence).await.unwrap();

    let taken = store.claim(&other, &[claim(0, Some("main"))]).await.unwrap();
    assert_eq!(taken, [Handover { partition: 0, note: None }]);
    assert_fenced(store.check_fence(&store.fence).await);
    let owner = |partition, name: &str| Owner { partition, lane: name.into(), node: node(name) };
    assert_eq!(store.list_owners().await.unwrap(), [owner(0, "other"), owner(255, "main")]);
    assert_eq!(store.open_lane(&fence("main", 2), &node("main")).await.unwrap(), [255]);
}

async fn a_note_reaches_the_next_owner_once(store: &Fixture) {
    let other = store.lane("other", 5).await;
    store.claim(&store.fence, &[claim(1, None), claim(2, None)]).await.unwrap();
    store.claim(&other, &[claim(3, None)]).await.unwrap();
    let note = |partition| Handover { partition, note: Some(vec![0, 1]) };
    store.release(&store.fence, 2, &[note(1), note(3)]).await.unwrap();
    assert_fenced(store.check_fence(&store.fence).await);

    assert_eq!(store.claim(&other, &[claim(1, None), claim(3, None)]).await.unwrap(), [note(1)]);
    let back = store.claim(&fence("main", 2), &[claim(1, Some("other"))]).await.unwrap();
    assert_eq!(back, [Handover { partition: 1, note: None }]);
}

async fn each_partition_goes_to_one_of_many_claimers(store: &Fixture) {
    let claimers = (0..8).map(|number| async move {
        let lane = store.lane(&format!("lane-{number}"), number).await;
        let claims: Vec<_> = (0..PARTITIONS).skip(number as usize * 8).map(|p| claim(p, None)).collect();
        store.claim(&lane, &claims).await.unwrap()
    });
    let mut taken: Vec<_> = join_all(claimers).await.concat().iter().map(|taken| taken.partition).collect();
    taken.sort();
    assert_eq!(taken, everywhere());
}

async fn of_two_lanes_that_depose_each_other_one_wins(store: &Fixture) {
    for round in 0..10 {
        let (a, b) = (store.lane("a", round.into()).await, store.lane("b", round.into()).await);
        store.claim(&a, &[claim(round, None)]).await.unwrap();
        store.claim(&b, &[claim(round + 100, None)]).await.unwrap();
        let (from_b, from_a) = ([claim(round + 100, Some("b"))], [claim(round, Some("a"))]);
        let (first, second) = tokio::join!(store.claim(&a, &from_b), store.claim(&b, &from_a));
        assert_fenced(if first.is_ok() { second } else { second.and(first) });
    }
}

async fn nothing_commits_after_a_takeover(store: &Fixture) {
    let other = store.lane("other", 5).await;
    store.claim(&store.fence, &[claim(1, None)]).await.unwrap();
    let total = async || {
        store.count_instances(&Filter::default()).await.unwrap().iter().map(|c| c.count).sum::<u64>()
    };
    let writers = (0..6).map(|writer| async move {
        let mut acknowledged = 0;
        loop {
            tokio::task::yield_now().await;
            match store.commit(&store.fence, insert(&[&format!("{writer}-{acknowledged}")])).await {
                Ok(_) => acknowledged += 1,
                Err(StoreError::Fenced) => break acknowledged,
                Err(error) => panic!("{error}"),
            }
        }
    });
    let takeover = async {
        while total().await < 30 {
            tokio::task::yield_now().await;
        }
        store.claim(&other, &[claim(1, Some("main"))]).await.unwrap();
        total().await
    };
    let (acknowledged, seen) = tokio::join!(join_all(writers), takeover);
    assert_eq!((acknowledged.iter().sum::<u64>(), total().await), (seen, seen));
}

async fn purging_keeps_lanes_that_own_or_live(store: &Fixture) {
    let (idle, loser) = (store.lane("idle", 1).await, store.lane("loser", 1).await);
    store.claim(&loser, &[claim(1, None), claim(2, None)]).await.unwrap();
    store.claim(&store.fence, &[claim(1, Some("loser"))]).await.unwrap();
    store.purge(Time(0)).await.unwrap();
    assert_eq!(store.list_owners().await.unwrap()[1].node, node("loser"));

    store.claim(&store.fence, &[claim(2, Some("loser"))]).await.unwrap();
    store.purge(Time(0)).await.unwrap();
    store.check_fence(&idle).await.unwrap();
    assert_fenced(store.check_fence(&loser).await);
}

async fn a_node_is_listed_until_it_is_forgotten(store: &Fixture) {
    let (left, owner) = (store.lane("left", 1).await, store.lane("owner", 1).await);
    store.open_lane(&fence("left-2", 1), &node("left")).await.unwrap();
    store.claim(&owner, &[claim(1, None)]).await.unwrap();
    assert_eq!(store.list_nodes().await.unwrap(), ["left", "main", "owner"].map(node));

    store.forget_nodes(&["left", "owner", "unknown"].map(node)).await.unwrap();
    assert_eq!(store.list_nodes().await.unwrap(), ["main", "owner"].map(node));
    store.check_fence(&owner).await.unwrap();
    assert_fenced(store.claim(&left, &[claim(2, None)]).await);

    store.lane("left", 2).await;
    assert!(store.list_nodes().await.unwrap().contains(&node("left")));
}
