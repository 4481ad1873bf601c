//! Workers and watchers that do not read what they are sent or are very many, and uploads that stall.

use futures_util::future::{join_all, select_all};
use futures_util::{StreamExt, TryStreamExt, stream};
use tassel_client::api::work_request::Hello;
use tassel_client::api::worker_service_client::WorkerServiceClient;
use tassel_client::api::*;
use tassel_client::{Code, Context, Failure, Worker};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tonic::transport::Channel;
use tonic::{Request, Streaming};

use crate::support::*;

/// A connection that takes only a little of each answer until that is read.
async fn narrow_connection(cluster: &Cluster) -> Channel {
    let endpoint = Channel::from_shared(format!("http://{}", cluster.nodes[0].address)).unwrap();
    endpoint.initial_stream_window_size(1024).connect().await.unwrap()
}

/// Makes a call, and never reads its answer. `None` if it was refused.
async fn never_read<R: prost::Message + 'static>(
    channel: Channel,
    method: &str,
    request: R,
) -> Option<Streaming<()>> {
    let mut grpc = tonic::client::Grpc::new(channel);
    grpc.ready().await.unwrap();
    let path = format!("/tassel.v1.InstanceService/{method}").parse().unwrap();
    let answer = grpc.server_streaming(Request::new(request), path, tonic_prost::ProstCodec::default()).await;
    answer.ok().map(tonic::Response::into_inner)
}

#[tokio::test]
async fn a_worker_that_reads_nothing_holds_up_only_the_tasks_that_it_got() {
    let cluster = Cluster::capped(Store::sqlite(), 1).await;
    let client = cluster.deploy(["{name: w, do: {task: t, input: '${input}'}}"]).await;
    let latency_probe = LatencyProbe::of(&cluster).await;
    let hello = Some(Hello { tasks: vec!["t".into()], slots: 10_000, ..Default::default() });
    let (connected, hangs_up) = tokio::sync::oneshot::channel::<()>();
    let requests = stream::iter([WorkRequest { hello, ..Default::default() }]);
    let requests = requests.chain(stream::pending()).take_until(hangs_up);
    let stalled = WorkerServiceClient::new(narrow_connection(&cluster).await).work(requests).await.unwrap();
    let (tasks, bytes) = sized_for_release((24, MIB / 2), (1200, MIB));
    for n in 0..tasks {
        client.call(start_with("w", format!("job-{n}"), json_text(n, bytes))).await.unwrap();
    }
    latency_probe.is_served().await;

    let task = async |_: Context, _: serde::de::IgnoredAny| Ok::<_, Failure>(());
    tokio::spawn(Worker::new(&client).slots(4).task("t", task).run());
    let completed =
        format!("select count(*) from tassel.instances where status = {}", Status::Completed as i32);
    wait_until("the other worker does the rest", async || cluster.sql.number(&completed).await >= tasks - 12)
        .await;
    assert_eq!(status(&client, "job-0").await, Status::Running);
    drop((stalled, connected));
    wait_until("it does those too", async || cluster.sql.number(&completed).await == tasks).await;
    latency_probe.assert_unaffected().await;
}

#[tokio::test]
async fn watchers_that_read_nothing_hold_up_nobody() {
    let cluster = Cluster::capped(Store::sqlite(), 1).await;
    let client = cluster.deploy(["{name: w, do: {receive: q}, output: '${input}'}"]).await;
    let (latency_probe, channel) = (LatencyProbe::of(&cluster).await, narrow_connection(&cluster).await);
    let (watchers, json) = sized_for_release((40, json_text("", MIB)), (100, json_text("", 15 * MIB)));
    client.call(start_with("w", "a", &json)).await.unwrap();
    let result = GetResultRequest { instance_id: "a".into(), stop_at_incident: false };
    let waiters = Vec::from_iter(
        (0..watchers).map(|_| tokio::spawn(never_read(channel.clone(), "GetResult", result.clone()))),
    );
    latency_probe.is_served().await;
    client.instance("a").send("q", &()).await.unwrap();
    let follow = GetHistoryRequest { instance_id: "a".into(), wait: true, ..Default::default() };
    let followers =
        join_all((0..watchers).map(|_| never_read(channel.clone(), "GetHistory", follow.clone())));
    let unread =
        bounded("all are answered or refused", async { tokio::join!(join_all(waiters), followers) }).await;

    assert!(unread.1.iter().any(Option::is_none) || unread.0.iter().any(|it| matches!(it, Ok(None))));

    latency_probe.is_served().await;
    client.instance("b").send("q", &()).or_start("w", &7).await.unwrap();
    assert_eq!(
        (output(&client, "b").await, history(&client, "b", "completed").await),
        (7.into(), vec![7.into()])
    );
    drop(unread);
    assert!(
        bounded("the room is free again", client.instance("a").outcome()).await.unwrap().output_json == json
    );
    latency_probe.assert_unaffected().await;
}

#[tokio::test]
async fn a_crowd_of_watchers_holds_up_nobody_and_all_see_the_end() {
    let cluster = Cluster::capped(Store::sqlite(), 1).await;
    let client = cluster.deploy(["{name: w, do: {receive: q}, output: '${input}'}"]).await;
    let latency_probe = LatencyProbe::of(&cluster).await;
    let (followers, waiters, json) =
        sized_for_release((200, 8, json_text("", MIB / 4)), (10_000, 100, json_text("", 15 * MIB)));
    client.start("w", &()).id("followed").await.unwrap();
    client.call(start_with("w", "awaited", &json)).await.unwrap();
    let mut followers = Vec::from_iter((0..followers).map(|_| client.instance("followed").follow()));
    concurrently(&mut followers, async |entries| entries.try_next().await.unwrap()).await;
    let followers = followers.into_iter().map(|rest| tokio::spawn(rest.try_collect::<Vec<_>>()));
    let followers = Vec::from_iter(followers);
    let wait = async || client.instance("awaited").outcome().await.unwrap().output_json == json;
    let end_both = async {
        for _ in 0..sized_for_release(2, 100) {
            latency_probe.is_served().await;
        }
        client.instance("followed").send("q", &()).await.unwrap();
        for rest in bounded("the followers see the end", join_all(followers)).await {
            assert_eq!(rest.unwrap().unwrap().last().unwrap().kind, "completed");
        }
        client.instance("awaited").send("q", &()).await.unwrap();
    };
    let (results, ()) =
        tokio::join!(bounded("the results", join_all((0..waiters).map(|_| wait()))), end_both);
    assert!(results.iter().all(|is_whole| *is_whole));
    latency_probe.assert_unaffected().await;
}

#[tokio::test]
async fn stalled_uploads_keep_out_only_other_large_requests() {
    let cluster = Cluster::capped(Store::sqlite(), 1).await;
    let (client, latency_probe) =
        (cluster.deploy(["{name: w, do: []}"]).await, LatencyProbe::of(&cluster).await);
    let head = "POST /v1/Instance/Start HTTP/1.1\r\nhost: localhost\r\ncontent-type: application/json";
    let beginning = format!("{head}\r\ncontent-length: {}\r\n\r\n{}", 32 * MIB, " ".repeat(16 * 1024 + 1));
    let mut uploads = join_all((0..3).map(async |_| {
        let mut upload = TcpStream::connect(&cluster.nodes[0].address).await.unwrap();
        upload.write_all(beginning.as_bytes()).await.unwrap();
        upload
    }))
    .await;
    let status_lines = uploads.iter_mut().map(|upload| {
        Box::pin(async {
            let mut line = [0; 12];
            upload.read_exact(&mut line).await.map(|_| line).unwrap()
        })
    });
    assert_eq!(&bounded("the third is refused", select_all(status_lines)).await.0, b"HTTP/1.1 429");

    let large = || client.call(start_with("missing", "a", json_text("", 16 * MIB + 1)));
    is_refused(large(), Code::ResourceExhausted, "large requests").await;
    client.call(start_with("w", "smaller", json_text("", MIB))).await.unwrap();
    drop(uploads);
    wait_until("the room is free again", async || refusal(large()).await == Code::InvalidArgument).await;
    latency_probe.assert_unaffected().await;
}
