//! Rows that were damaged in the store.

use futures_util::TryStreamExt;
use tassel_client::Code;
use tassel_client::api::Status;
use tassel_node::testing::model::get_partition;

use crate::support::*;

on_both_stores!(a_corrupt_row_is_one_incident_and_its_partition_goes_on);

async fn a_corrupt_row_is_one_incident_and_its_partition_goes_on(mut cluster: Cluster) {
    let client = cluster
        .deploy(["{name: w, do: {parallel: [{task: t}, {receive: q}], until: 'true'}, output: 1}"])
        .await;
    let in_one_partition = (0..).map(|n| format!("i-{n}")).filter(|id| get_partition(id) == 7);
    let ids = Vec::from_iter(in_one_partition.take(6));
    for id in &ids {
        // Large enough for a chunk.
        client.call(start_with("w", id, json_text("", 5000))).await.unwrap();
    }
    cluster.nodes[0].stop().await;
    let garbage = if cluster.store.is_postgres() { r"'\xff00ff'" } else { "x'ff00ff'" };
    let damages = [
        format!("update tassel.instances set snapshot = {garbage} where id"),
        "update tassel.instances set snapshot = substr(snapshot, 1, 20) where id".to_owned(),
        format!("update tassel.instances set history = {garbage} where id"),
        format!("update tassel.chunks set bytes = {garbage} where instance"),
        "delete from tassel.chunks where instance".to_owned(),
    ];
    for (damage, id) in damages.iter().zip(&ids) {
        cluster.sql.run(&format!("{damage} = '{id}'")).await;
    }
    cluster.nodes[0].restart().await;
    let (client, latency_probe) = (cluster.client().await, LatencyProbe::of(&cluster).await);

    let (sound, damaged) = ids.split_last().unwrap();
    for id in damaged {
        let instance = client.instance(id);
        is_refused(instance.send("q", &()), Code::FailedPrecondition, "unreadable").await;
        let fault = wait_for_status(&client, id, Status::Incident).await.error.unwrap();
        assert!(fault.r#type == "tassel.internal" && fault.message.contains("unreadable"), "{id}: {fault:?}");
        is_refused(instance.retry(), Code::Internal, "unreadable").await;
    }
    client.instance(sound).send("q", &()).await.unwrap();
    assert_eq!(output(&client, sound).await, 1);
    let entries: Vec<_> = client.instance(&ids[0]).history().try_collect().await.unwrap();
    assert_eq!(entries.last().unwrap().kind, "incident_opened");
    for id in damaged {
        client.instance(id).terminate().await.unwrap();
        assert_eq!(status(&client, id).await, Status::Terminated);
        client.instance(id).delete().await.unwrap();
    }
    latency_probe.assert_unaffected().await;
}
