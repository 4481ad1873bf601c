//! Puts a node together, starts it and stops it.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use tassel_engine::{Entry, Registry};
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio::time::timeout;

use crate::admission::Admission;
use crate::api::{Api, ApiState, Ops};
use crate::background::{OutboxRelay, TopicMatcher, run_purges, run_reconciler};
use crate::catalog::Catalog;
use crate::cluster::{Balancer, Cluster, ClusterServices, Membership, SingleNodeMembership, StoreClock};
use crate::environment::{Clock, Entropy, SystemEntropy};
use crate::instance::InstanceReader;
use crate::lane::{CoreServices, LaneConfig, LaneDriver, LaneServices, Lanes};
use crate::model::{Code, Error, Namespace, NodeAddress, Result};
use crate::peer::{Condition, NoPeers, PeerClient, Transport};
use crate::routing::Router;
use crate::security::{Access, ServerTls};
use crate::services::{EventService, ServiceHost, Services, WorkService};
use crate::store::Store;
use crate::tasks::{Dispatcher, TaskHandler};
use crate::telemetry::Metrics;
use crate::workers::{WorkerServices, Workers, serve_handler};

const LEAVE_TIMEOUT: Duration = Duration::from_secs(10);

/// Serves one `TaskHandler`.
type HandlerLoop = Box<dyn FnOnce(Arc<Workers>) -> BoxFuture<'static, ()> + Send + Sync>;

/// Configures a [`Node`].
pub struct Builder {
    store: Arc<dyn Store>,
    address: String,
    membership: Arc<dyn Membership>,
    transport: Arc<dyn Transport>,
    pub(crate) clock: Option<Arc<dyn Clock>>,
    pub(crate) entropy: Arc<dyn Entropy>,
    registry: Registry,
    services: Services,
    handler_loops: Vec<HandlerLoop>,
    lanes: usize,
    pub(crate) min_pipelined_batch_size: usize,
    cache_bytes: usize,
    access: Access,
    tls: Option<ServerTls>,
}

impl Builder {
    /// Where peers reach this node, as `host:port`.
    pub fn advertise(self, address: impl Into<String>) -> Self {
        Self { address: address.into(), ..self }
    }

    /// Shares the store with other nodes. Without this, the node takes every partition by force.
    pub fn cluster(self, membership: Arc<dyn Membership>, transport: Arc<dyn Transport>) -> Self {
        Self { membership, transport, ..self }
    }

    /// Who may call the node's port. By default, any program on this machine.
    pub fn access(self, access: Access) -> Self {
        Self { access, ..self }
    }

    /// Serves TLS, and nothing in the clear.
    pub fn tls(self, tls: ServerTls) -> Self {
        Self { tls: Some(tls), ..self }
    }

    /// Registers custom activities. Every node of a cluster needs the same ones.
    pub fn activities(mut self, register: impl FnOnce(&mut Registry)) -> Self {
        register(&mut self.registry);
        self
    }

    pub fn event_service(mut self, name: &str, service: Arc<dyn EventService>) -> Self {
        self.registry.event_service(name);
        self.services.events.insert(name.into(), service);
        self
    }

    pub fn work_service(mut self, name: &str, service: Arc<dyn WorkService>) -> Self {
        self.services.work.insert(name.into(), service.clone());
        self.registry.work_service(name, Arc::new(move |items| service.must_commit(items)));
        self
    }

    /// Serves the task `name` inside the node, up to `slots` at once.
    pub fn task_handler(mut self, name: &str, slots: u32, handler: impl TaskHandler) -> Self {
        let (name, slots) = (name.into(), slots.max(1));
        self.handler_loops
            .push(Box::new(move |workers| Box::pin(serve_handler(workers, name, slots, Arc::new(handler)))));
        self
    }

    /// Tells `observer` of each history entry that this node commits, with its instance's id. It runs on a lane,
    /// so it must not block, and it misses the entries of a commit whose outcome the node never learns.
    pub fn observe(mut self, observer: impl Fn(&str, &Entry) + Send + Sync + 'static) -> Self {
        self.services.observer = Some(Box::new(observer));
        self
    }

    /// How many lanes run instances side by side. Each keeps about one core and one connection busy.
    pub fn lanes(self, lanes: usize) -> Self {
        Self { lanes: lanes.max(1), ..self }
    }

    /// The budget for cached instances. With 0, an instance is read again after every commit.
    pub fn cache_bytes(self, cache_bytes: usize) -> Self {
        Self { cache_bytes, ..self }
    }

    /// Waits for etcd, joins the cluster and claims what is free. A lone node then owns everything.
    pub async fn start(self) -> Result<Node> {
        let (store, entropy, store_clock) = (self.store, self.entropy, Arc::new(StoreClock::new()));
        let node = NodeAddress {
            id: format!("{:016x}", entropy.next() as u64).into(),
            address: self.address.into(),
        };
        let clock = self.clock.unwrap_or_else(|| store_clock.clone());
        let (admission, metrics, dispatcher) = <(Arc<Admission>, Arc<Metrics>, Arc<Dispatcher>)>::default();
        let catalog = Arc::new(Catalog::new(store.clone(), self.registry));
        let reader =
            InstanceReader { store: store.clone(), catalog: catalog.clone(), admission: admission.clone() };
        let (lanes, inboxes) = Lanes::new(self.lanes);
        let (cluster_id, node_id) = (store.cluster_id().to_owned(), node.id.clone());
        let peers = Arc::new(PeerClient { cluster_id, node_id, transport: self.transport });
        let router = Arc::new(Router::new(lanes.clone(), peers.clone(), admission.clone()));
        let workers = Workers::new(WorkerServices {
            dispatcher: dispatcher.clone(),
            router: router.clone(),
            peers: peers.clone(),
            lanes: lanes.clone(),
            store: store.clone(),
            entropy: entropy.clone(),
            metrics: metrics.clone(),
        });
        let cluster_services = ClusterServices {
            node: node.clone(),
            store: store.clone(),
            catalog: catalog.clone(),
            lanes: lanes.clone(),
            router: router.clone(),
            peers: peers.clone(),
            metrics: metrics.clone(),
        };
        let cluster = Cluster::new(cluster_services, self.membership);
        let api = Api(Arc::new(ApiState {
            node,
            namespace: Namespace::default(),
            clock,
            entropy,
            admission,
            metrics,
            store,
            catalog,
            reader,
            lanes,
            peers,
            router,
            workers,
            cluster,
            stopping: Default::default(),
            history_followers: Arc::default(),
        }));

        let config = LaneConfig {
            cache_bytes: self.cache_bytes / self.lanes,
            min_pipelined_batch_size: self.min_pipelined_batch_size,
            has_observer: self.services.observer.is_some(),
        };
        let (lane_services, mut tasks) =
            (create_lane_services(&api, dispatcher.clone(), self.services), JoinSet::new());
        for (number, inbox) in inboxes.into_iter().enumerate() {
            tasks.spawn(LaneDriver::new(lane_services.clone(), config, number, inbox).run());
        }
        spawn_background_tasks(&api, &mut tasks);
        api.cluster.wait_until_joined().await?;
        let mut balancer = Balancer::new(api.cluster.clone(), store_clock);
        balancer.run_first_round().await?;
        tasks.spawn(balancer.run());
        for create_loop in self.handler_loops {
            tasks.spawn(create_loop(api.workers.clone()));
        }
        Ok(Node { api, dispatcher, access: Arc::new(self.access), tls: self.tls, tasks: Mutex::new(tasks) })
    }
}

fn create_lane_services(api: &Api, dispatcher: Arc<Dispatcher>, services: Services) -> Arc<LaneServices> {
    let (catalog, entropy, metrics) = (api.catalog.clone(), api.entropy.clone(), api.metrics.clone());
    Arc::new(LaneServices {
        node: api.node.clone(),
        core: Arc::new(CoreServices {
            catalog,
            dispatcher,
            entropy,
            metrics,
            published_count: Default::default(),
        }),
        reader: api.reader.clone(),
        clock: api.clock.clone(),
        lanes: api.lanes.clone(),
        extensions: Arc::new(ServiceHost { services, router: api.router.clone() }),
    })
}

fn spawn_background_tasks(api: &Api, tasks: &mut JoinSet<()>) {
    let ApiState { store, clock, lanes, router, workers, cluster, .. } = &**api;
    tasks.spawn(run_reconciler(OutboxRelay {
        store: store.clone(),
        lanes: lanes.clone(),
        router: router.clone(),
    }));
    let matcher = TopicMatcher {
        store: store.clone(),
        clock: clock.clone(),
        lanes: lanes.clone(),
        router: router.clone(),
    };
    tasks.spawn(run_reconciler(matcher));
    tasks.spawn(workers.clone().run_sweeps());
    tasks.spawn(run_purges(store.clone(), clock.clone(), lanes.clone()));
    tasks.spawn(cluster.clone().run_node_purges());
    tasks.spawn(cluster.clone().refresh_routes());
    tasks.spawn(cluster.clone().maintain_lease());
}

/// A running node. Dropping it stops it abruptly, as a crash would.
pub struct Node {
    pub(crate) api: Api,
    pub(crate) dispatcher: Arc<Dispatcher>,
    access: Arc<Access>,
    tls: Option<ServerTls>,
    tasks: Mutex<JoinSet<()>>,
}

impl Node {
    pub fn builder(store: Arc<dyn Store>) -> Builder {
        Builder {
            store,
            address: String::new(),
            membership: Arc::new(SingleNodeMembership),
            transport: Arc::new(NoPeers),
            clock: None,
            entropy: Arc::new(SystemEntropy),
            registry: Registry::default(),
            services: Services::default(),
            handler_loops: Vec::new(),
            lanes: 1,
            min_pipelined_batch_size: LaneConfig::MIN_PIPELINED_BATCH_SIZE,
            cache_bytes: 16 << 20,
            access: Access::default(),
            tls: None,
        }
    }

    /// Makes `ops` report on this node.
    pub fn attach_ops(&self, ops: &Ops) {
        ops.attach(self.api.clone());
    }

    /// Serves gRPC and HTTP until [`shutdown`](Self::shutdown).
    pub fn serve(&self, listener: TcpListener) -> impl Future<Output = io::Result<()>> + Send + use<> {
        self.api.clone().serve(listener, self.access.clone(), self.tls.clone())
    }

    /// Ends only if one of the node's parts has panicked. The process should then exit, so that its
    /// partitions are taken over.
    pub async fn failed(&self) -> Error {
        let ended = std::future::poll_fn(|context| self.tasks.lock().poll_join_next(context)).await;
        // A panic's message may quote a payload.
        let cause = if matches!(ended, Some(Err(_))) { "it panicked" } else { "it has stopped" };
        Error::new(Code::Internal, format!("a part of the node failed: {cause}"))
    }

    /// Turns unready, hands its partitions over, and sends its workers to other nodes. It still forwards calls.
    pub async fn drain(&self) {
        if timeout(LEAVE_TIMEOUT, self.api.cluster.leave()).await.is_err() {
            tracing::warn!("could not hand over in time: peers will take over");
        }
        self.api.workers.close().await;
    }

    /// Drains the node if that is still to do, and stops it.
    pub async fn shutdown(&self) {
        if *self.api.cluster.condition.borrow() != Condition::Leaving {
            self.drain().await;
        }
        self.api.stopping.cancel();
        let mut tasks = std::mem::take(&mut *self.tasks.lock());
        tasks.shutdown().await;
    }
}
