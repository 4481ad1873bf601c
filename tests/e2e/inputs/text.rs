//! Odd text in payloads and ids. `http.rs` has these ids over HTTP, and `tests/sdk/` in every client.

use futures_util::TryStreamExt;
use serde_json::{Value, json};
use tassel_client::api::{InstanceFilter, SendRequest, Status};
use tassel_client::{Code, Context, Failure, Worker};

use crate::support::*;

on_both_stores! {
    nul_comes_back_unchanged_and_a_lone_surrogate_is_refused_alone,
    odd_ids_work_up_to_their_limit,
}

const NUL: &str = "a\0b\0";

async fn nul_comes_back_unchanged_and_a_lone_surrogate_is_refused_alone(cluster: Cluster) {
    let client = cluster
        .deploy([
            "{name: w, do: [{receive: q, into: got}, {log: '${got}'}, {task: t, input: '${got}', into: out,
                retry: {attempts: 1}}], output: '${out}'}",
        ])
        .await;
    let latency_probe = LatencyProbe::of(&cluster).await;
    let task = async |task: Context, text: String| match &*task.instance_id {
        "typed" => Err(Failure::typed("declined", &text).with_data(&text)),
        "untyped" => Err(Failure::new(text)),
        _ => Ok(json!({&text: text})),
    };
    tokio::spawn(Worker::new(&client).task("t", task).run());

    for id in ["result", "typed", "untyped"] {
        client.start("w", &()).id(id).await.unwrap();
        let (instance_id, data_json) = (id.to_owned(), r#""\ud800""#.to_owned());
        let lone = SendRequest { instance_id, queue: "q".into(), data_json, ..Default::default() };
        // Sent together, so that they are likely to share a commit.
        let refused = is_refused(client.call(lone), Code::InvalidArgument, "surrogate");
        tokio::join!(refused, client.instance(id).send("q", &NUL).into_future()).1.unwrap();
    }
    assert_eq!(output(&client, "result").await, json!({NUL: NUL}));
    assert_eq!(cluster.tassel(["result", "result"]).json().await, json!({NUL: NUL}));
    assert_eq!(history(&client, "result", "log").await, [NUL]);
    let fault = wait_for_status(&client, "typed", Status::Failed).await.error.unwrap();
    assert_eq!((&*fault.message, fault.data_json), (NUL, json!(NUL).to_string()));
    assert_eq!(wait_for_status(&client, "untyped", Status::Incident).await.error.unwrap().message, NUL);
    assert_eq!(history(&client, "untyped", "task_failed").await[0]["message"], NUL);
    latency_probe.assert_unaffected().await;
}

async fn odd_ids_work_up_to_their_limit(cluster: Cluster) {
    let client = cluster
        .deploy(["{name: w, output: '${[instance.id, seen]}', do: [{receive: '${instance.id}'},
                {bookmark: '${instance.id}'}, {receive: '${instance.id}', key: '${instance.id}'},
                {task: t, into: seen}]}"])
        .await;
    let latency_probe = LatencyProbe::of(&cluster).await;
    let _worker =
        cluster.tassel(["worker", "t", "--", "sh", "-c", r#"printf '"%s"' "$TASSEL_INSTANCE_ID""#]).spawn();
    // Text that compresses would hide a limit on the size of an index entry.
    let longest = String::from_iter((0..256).map(|n| char::from_u32(0x1F300 + n * 7919 % 761).unwrap()));
    for id in ["a/b#c?d%2F&e=+ f", " 🧵 ", "%", &longest] {
        let (instance, expected) = (client.instance(id), json!([id, id]));
        assert_eq!(client.start("w", &()).id(id).await.unwrap().instance_id, id);
        instance.send(id, &()).request_id(id).await.unwrap();
        instance.resume(id, &()).await.unwrap();
        client.publish(id, id, &()).request_id(id).await.unwrap();
        assert_eq!(output(&client, id).await, expected);
        let listed = client.list(InstanceFilter { id_prefix: id.into(), ..Default::default() });
        assert_eq!(listed.map_ok(|it| it.id).try_collect::<Vec<_>>().await.unwrap(), [id]);
        instance.delete().await.unwrap();

        assert_eq!(cluster.tassel(["start", "w", "--id", id]).succeeds().await, format!("{id}\n"));
        for command in ["send", "resume", "publish"] {
            cluster.tassel([command, id, id]).succeeds().await;
        }
        assert_eq!(cluster.tassel(["result", id]).json().await, expected);
        assert_eq!(cluster.tassel(["get", id, "--json"]).json().await["id"], id);
        assert!(cluster.tassel(["history", id]).succeeds().await.contains("completed"));
        cluster.tassel(["delete", id]).succeeds().await;
    }

    for (id, words) in [(longest + "a", "limit of 1024"), ("a\tb".into(), "control character")] {
        let invalid = Code::InvalidArgument;
        is_refused(client.start("w", &()).id(&id), invalid, words).await;
        is_refused(client.instance(&id).send("q", &()).or_start("w", &()), invalid, words).await;
        is_refused(client.instance("a").send(&id, &()).or_start("w", &()), invalid, words).await;
        is_refused(client.instance("a").send("q", &()).or_start("w", &()).request_id(&id), invalid, words)
            .await;
        is_refused(client.publish("q", &id, &Value::Null), invalid, words).await;
        cluster.tassel(["start", "w", "--id", &id]).fails(2, &[words]).await;
    }
    assert_eq!(cluster.sql.number("select count(*) from tassel.instances where workflow = 'w'").await, 0);
    assert_eq!(cluster.sql.number("select count(*) from tassel.published").await, 0);
    latency_probe.assert_unaffected().await;
}
