//! Lists and histories come whole and in order, however they are cut into pages.

use futures_util::TryStreamExt;
use tassel_client::api::*;
use tassel_client::{Client, Code};

use crate::support::*;

on_both_stores! {
    lists_are_paged_and_filtered,
    a_long_history_is_paged_from_any_entry,
    a_history_of_big_values_is_paged_by_size,
}

async fn list(client: &Client, filter: InstanceFilter) -> Vec<InstanceSummary> {
    let (mut all, mut page_token) = (Vec::new(), String::new());
    loop {
        let request = ListInstancesRequest { filter: Some(filter.clone()), page_size: 7, page_token };
        let page = client.call(request).await.unwrap();
        assert!(page.instances.len() == 7 || page.instances.len() < 7 && page.next_page_token.is_empty());
        all.extend(page.instances);
        page_token = page.next_page_token;
        if page_token.is_empty() {
            return all;
        }
    }
}

async fn lists_are_paged_and_filtered(cluster: Cluster) {
    let mixed = "{name: mixed, do: [{if: input % 3 == 0, then: [{throw: third}]}, {if: input % 3 == 1, then: [{receive: q}]}]}";
    let client = cluster.deploy([mixed, "{name: other, do: [{log: hi}]}"]).await;
    // Instances of one commit share their time of creation, and `%` and `_` are wildcards in SQL.
    concurrently(0..60, async |n| client.start("mixed", &n).id(format!("m%_{n:02}")).await.unwrap()).await;
    concurrently(0..10, async |n| client.start("other", &n).id(format!("mo_{n}")).await.unwrap()).await;

    let all = list(&client, InstanceFilter::default()).await;
    assert!(all.is_sorted_by_key(|it| it.create_time.map(|time| (-time.seconds, -time.nanos))));
    let ids = |instances: Vec<InstanceSummary>| Vec::from_iter(instances.into_iter().map(|it| it.id));
    assert_eq!((all.len(), std::collections::BTreeSet::from_iter(ids(all)).len()), (70, 70));

    let by_prefix = InstanceFilter { id_prefix: "m%_".into(), ..Default::default() };
    let every = |step| Vec::from_iter((0..60).step_by(step).map(|n| format!("m%_{n:02}")));
    assert_eq!(ids(list(&client, by_prefix.clone()).await), every(1));
    assert_eq!(ids(list(&client, InstanceFilter { cause: "third".into(), ..by_prefix }).await), every(3));
    let statuses = vec![Status::Running.into(), Status::Completed.into()];
    assert_eq!(
        list(&client, InstanceFilter { workflow: "mixed".into(), statuses, ..Default::default() })
            .await
            .len(),
        40
    );

    let groups = client.count(InstanceFilter::default()).await.unwrap();
    let mut groups =
        Vec::from_iter(groups.iter().map(|it| (&*it.workflow, it.status(), &*it.cause, it.count)));
    groups.sort();
    let expected = [
        ("mixed", Status::Running, "", 20),
        ("mixed", Status::Completed, "", 20),
        ("mixed", Status::Failed, "third", 20),
        ("other", Status::Completed, "", 10),
    ];
    assert_eq!(groups, expected);
    let garbled = ListInstancesRequest { page_token: "no token".into(), ..Default::default() };
    assert_eq!(refusal(client.call(garbled)).await, Code::InvalidArgument);
}

async fn page(client: &Client, after: u64, page_size: u32) -> GetHistoryResponse {
    client.call(GetHistoryRequest { instance_id: "a".into(), after, page_size, wait: false }).await.unwrap()
}

async fn a_long_history_is_paged_from_any_entry(cluster: Cluster) {
    let chatty = "
name: chatty
do:
  - for: n
    in: range(3000)
    do:
      - log: line ${n}
      - {if: n % 70 == 0, then: [persist]}
      - {if: n == 1500, then: [{receive: go-on}]}
";
    let client = cluster.deploy([chatty]).await;
    client.start("chatty", &()).id("a").await.unwrap();
    let followed = tokio::spawn(client.instance("a").follow().try_collect::<Vec<_>>());
    wait_until_waiting(&client, "a", "go-on").await;
    client.instance("a").send("go-on", &()).await.unwrap();
    let entries = bounded("the history ends", followed).await.unwrap().unwrap();

    assert!(entries.iter().map(|entry| entry.number).eq(1..=entries.len() as u64));
    assert_eq!((&*entries[0].kind, &*entries.last().unwrap().kind), ("started", "completed"));
    assert_eq!(history(&client, "a", "log").await, Vec::from_iter((0..3000).map(|n| format!("line {n}"))));
    for after in (0..entries.len()).step_by(211).chain([entries.len() - 1, entries.len()]) {
        let page = page(&client, after as u64, 150).await;
        assert_eq!(page.entries, entries[after..entries.len().min(after + 150)], "after {after}");
        assert_eq!((page.last_number, page.status()), (entries.len() as u64, Status::Completed));
    }
    assert_eq!(page(&client, 0, 0).await.entries.len(), 100);
    assert_eq!(page(&client, 0, u32::MAX).await.entries.len(), 1000);
    assert_eq!(page(&client, u64::MAX, 0).await.entries, []);
}

async fn a_history_of_big_values_is_paged_by_size(cluster: Cluster) {
    let client = cluster.deploy(["{name: reader, do: [{for: n, in: range(14), do: [{receive: q}]}]}"]).await;
    let values = Vec::from_iter(('a'..).take(14).map(|letter| letter.to_string().repeat(100_000)));
    client.start("reader", &()).id("a").await.unwrap();
    for value in &values {
        client.instance("a").send("q", value).await.unwrap();
    }
    // `assert_eq!` would print megabytes.
    assert!(history(&client, "a", "message_received").await == values);
    assert_eq!(page(&client, 0, 1000).await.entries.len(), 12, "the start, and 11 values to pass 1 MiB");
}
