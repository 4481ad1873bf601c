//! Nodes take their time from the store.

use std::time::{Duration, SystemTime};

use super::{COUNTER, increment};
use crate::support::*;

#[tokio::test]
async fn a_wrong_clock_repeats_no_call_loses_no_message_and_moves_no_timer() {
    let mut cluster = Cluster::postgres(1).await;
    let receiver = "{name: receiver, do: [{receive: paid, key: '${instance.id}'}, {sleep: 10ms}]}";
    let client = cluster.deploy([COUNTER, receiver, "{name: sleeper, do: [{sleep: 1d}]}"]).await;
    let ids = Vec::from_iter((0..24).map(|index| index.to_string()));
    concurrently(&ids, async |id| {
        increment(&client, &format!("counter-{id}"), "payment").await;
        client.publish("paid", id, &()).await.unwrap();
        client.start("sleeper", &()).id(format!("sleeper-{id}")).await.unwrap();
    })
    .await;

    for offset in ["+2d", "-2d"] {
        let node = cluster.add_with(cluster.serve().skew_clock(offset)).await;
        node.process.says("clock differs from the store's").await;
    }
    cluster.nodes[0].stop().await;
    cluster.balanced().await;
    let client = cluster.client().await;
    concurrently(&ids, async |id| {
        assert_eq!(increment(&client, &format!("counter-{id}"), "payment").await, 1);
        let () = bounded("the message arrives", client.start("receiver", &()).id(id).result()).await.unwrap();
        let create_time = client.instance(id).get().await.unwrap().instance.unwrap().create_time.unwrap();
        assert!(SystemTime::try_from(create_time).unwrap().elapsed().unwrap() < Duration::from_secs(3600));
        assert_eq!(client.instance(format!("sleeper-{id}")).get().await.unwrap().waits.len(), 1);
    })
    .await;
}
