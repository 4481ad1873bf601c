//! The gRPC transport, against a node on loopback.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use futures_util::stream;
use futures_util::{FutureExt, StreamExt};
use tassel_engine::Time;
use tassel_proto::peer::converse_response::Reply;
use tassel_proto::peer::exchange_request::Subject;
use tassel_proto::peer::peer_service_client::PeerServiceClient;
use tassel_proto::peer::{Calls, CollectRequest, ConverseRequest, ExchangeRequest};
use tokio::net::TcpListener;
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};

use crate::Node;
use crate::admission::{Admission, MemoryBudget};
use crate::model::{Call, Command, InstanceId, Response, Start, Watch};
use crate::peer::{GrpcTransport, MAX_STREAMED_BYTES, PeerError, Transport, codec};
use crate::store::Sqlite;

/// Ends with the message that it is sent, unless it has an input.
const ECHO: &str = "{name: w, do: {if: 'input == null', then: [{receive: q, into: got}, {return: '${got}'}]}, output: '${input}'}";

struct Peer {
    node: Node,
    address: String,
    serving: JoinHandle<std::io::Result<()>>,
}

impl Peer {
    async fn at(address: &str) -> Self {
        let node = Node::builder(Arc::new(Sqlite::in_memory())).start().await.unwrap();
        let catalog = &node.api.catalog;
        let program = catalog.check_all(&[("w", ECHO)]).await.unwrap().remove(0);
        catalog.install_all(vec![(program, ECHO)], Time(0)).await.unwrap();
        let listener = TcpListener::bind(address).await.unwrap();
        let address = listener.local_addr().unwrap().to_string();
        Self { serving: tokio::spawn(node.serve(listener)), node, address }
    }

    async fn start() -> Self {
        Self::at("127.0.0.1:0").await
    }

    fn request(&self, id: &str, command: Command) -> ExchangeRequest {
        let api = &self.node.api;
        ExchangeRequest {
            cluster_id: api.store.cluster_id().to_owned(),
            node_id: api.node.id.to_string(),
            sender_id: api.node.id.to_string(),
            subject: Some(Subject::Calls(Calls {
                calls: vec![codec::encode_call(&Call::new(InstanceId::from(id), command))],
            })),
        }
    }

    async fn send_call(
        &self,
        transport: &GrpcTransport,
        id: &str,
        command: Command,
    ) -> Result<String, PeerError> {
        let mut response = transport.exchange(&self.address, self.request(id, command)).await?;
        match codec::decode_response(response.responses.remove(0)).unwrap() {
            Response::Outcome { outcome, .. } => Ok(outcome.output_json),
            _ => Ok(String::new()),
        }
    }

    fn admission(&self) -> &Admission {
        &self.node.api.admission
    }
}

fn start_and_wait(input_json: &str) -> Command {
    let start = Start { workflow: "w".into(), version: 0, input_json: input_json.to_owned() };
    Command::Start { start, watch: Some(Watch::default()) }
}

fn create_text(bytes: usize) -> String {
    format!("\"{}\"", "x".repeat(bytes))
}

async fn wait_until_in_use(budget: &MemoryBudget, is_in_use: bool) {
    let wait = async {
        while budget.is_in_use() != is_in_use {
            sleep(Duration::from_millis(5)).await;
        }
    };
    timeout(Duration::from_secs(30), wait).await.unwrap();
}

#[tokio::test]
async fn exchanges_of_every_size_return_whole_to_their_callers() {
    let (peer, transport) = (Peer::start().await, GrpcTransport::default());
    let around_the_limit = (MAX_STREAMED_BYTES - 200..MAX_STREAMED_BYTES + 20).step_by(10);
    let exchanges = (0..1000).chain(around_the_limit).chain([2 << 20]).map(async |bytes| {
        let output = peer
            .send_call(&transport, &bytes.to_string(), start_and_wait(&create_text(bytes)))
            .await
            .unwrap();
        assert!(output == create_text(bytes), "{bytes} bytes");
    });
    join_all(exchanges).await;
    wait_until_in_use(&peer.admission().responses, false).await;
}

#[tokio::test]
async fn a_call_that_waits_holds_up_no_later_one() {
    let (peer, transport) = (Peer::start().await, GrpcTransport::default());
    let send = Command::Send { queue: "q".into(), data_json: "7".into(), wait: false, start: None };
    let (output, sent) = tokio::join!(biased; peer.send_call(&transport, "a", start_and_wait("")), peer.send_call(&transport, "a", send));
    assert_eq!((output.unwrap(), sent.unwrap()), ("7".to_owned(), String::new()));
}

#[tokio::test]
async fn a_caller_that_gives_up_frees_its_permit_at_the_peer() {
    let (peer, transport) = (Peer::start().await, GrpcTransport::default());
    tokio::select! {
        result = peer.send_call(&transport, "a", start_and_wait("")) => panic!("{result:?}"),
        () = wait_until_in_use(&peer.admission().waiting, true) => {}
    }
    wait_until_in_use(&peer.admission().waiting, false).await;
}

#[tokio::test]
async fn a_response_that_nobody_collects_is_dropped() {
    let peer = Peer::start().await;
    let mut client = PeerServiceClient::connect(format!("http://{}", peer.address)).await.unwrap();
    for withdraws in [true, false] {
        let request = Some(peer.request("a", start_and_wait(&create_text(MAX_STREAMED_BYTES))));
        let (go_on, going_on) = tokio::sync::oneshot::channel();
        // It either withdraws and stays, or leaves.
        let afterwards = async move {
            going_on.await.unwrap();
            let withdrawal =
                stream::iter([ConverseRequest { number: 1, request: None }]).chain(stream::pending());
            withdrawal.take(if withdraws { usize::MAX } else { 0 })
        };
        let requests =
            stream::iter([ConverseRequest { number: 1, request }]).chain(afterwards.flatten_stream());
        let mut replies = client.converse(requests).await.unwrap().into_inner();
        let Some(Reply::Handle(handle)) = replies.message().await.unwrap().unwrap().reply else { panic!() };
        assert!(peer.admission().responses.is_in_use());
        go_on.send(()).unwrap();
        wait_until_in_use(&peer.admission().responses, false).await;
        assert!(client.collect(CollectRequest { handle }).await.is_err());
    }
}

#[tokio::test]
async fn a_peer_that_stops_is_silent_and_then_gone_and_its_successor_is_reached() {
    let (peer, transport) = (Peer::start().await, GrpcTransport::default());
    let stop = async {
        wait_until_in_use(&peer.admission().waiting, true).await;
        peer.node.api.stopping.cancel();
    };
    let (result, ()) = tokio::join!(peer.send_call(&transport, "a", start_and_wait("")), stop);
    assert!(matches!(result, Err(PeerError::Silent(_))), "{result:?}");
    peer.serving.await.unwrap().unwrap();

    // The first try may still find the old connection.
    _ = transport.exchange(&peer.address, ExchangeRequest::default()).await;
    let result = transport.exchange(&peer.address, ExchangeRequest::default()).await;
    assert!(matches!(result, Err(PeerError::Gone(_))), "{result:?}");
    assert_eq!(
        Peer::at(&peer.address).await.send_call(&transport, "a", start_and_wait("1")).await.unwrap(),
        "1"
    );
}

#[tokio::test]
async fn more_callers_than_the_queue_holds_all_learn_that_a_peer_is_silent() {
    let (silent, transport) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), GrpcTransport::default());
    let address = silent.local_addr().unwrap().to_string();
    let request = ExchangeRequest { node_id: create_text(1000), ..Default::default() };
    let results = join_all((0..2000).map(|_| transport.exchange(&address, request.clone())));
    let results = timeout(Duration::from_secs(30), results).await.unwrap();
    assert!(results.iter().all(|result| matches!(result, Err(PeerError::Silent(_)))));
}
