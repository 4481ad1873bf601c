//! The hosts, the processes that run on them, and the faults that they are in.

use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use rustc_hash::FxHasher;
use tassel_engine::Time;
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;

use super::database::Sabotage;
use super::etcd::Leases;
use tassel_bank::SeededRng;
use tassel_node::Node;
use tassel_node::testing::SeededEntropy;
use tassel_node::testing::store::Sqlite;

/// 2030-01-01T00:00:00Z.
const START: Time = Time(1_893_456_000_000);

pub type Host = usize;

/// Something that is wrong for a while.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum InjectedFault {
    /// Nothing goes in or out. The node's timers still run, as if they had all fired on waking.
    Frozen(Host),
    /// No process runs, and nothing answers in its place.
    PoweredOff(Host),
    NoStore(Host),
    NoEtcd(Host),
    /// Packets from the first host to the second vanish.
    Dropped(Host, Host),
    /// A firewall refuses the first host's connections to the second.
    Refused(Host, Host),
}

/// How many in a thousand go wrong.
#[derive(Debug, Default, Clone, Copy)]
pub struct Odds {
    pub reads: u64,
    pub writes: u64,
    pub messages: u64,
    /// Of the moments just before and after a write, those at which the process dies.
    pub crashes: u64,
}

/// What becomes of a request.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum RequestOutcome {
    Served,
    Lost,
    AnswerLost,
    /// Its sender is told that it failed, and it arrives afterwards.
    Late,
}

pub struct World {
    pub rng: SeededRng,
    pub sqlite: Arc<Sqlite>,
    pub leases: Leases,
    pub odds: Mutex<Odds>,
    pub sabotage: Option<Sabotage>,
    /// The most milliseconds that a hop usually takes.
    pub latency: u64,
    pub began: Instant,
    pub processes: Mutex<BTreeMap<Host, Arc<Process>>>,
    /// How many writes were no commit, such as claims and new tokens.
    pub changes: Mutex<u64>,
    faults: Mutex<BTreeMap<InjectedFault, Instant>>,
    fingerprint: Mutex<FxHasher>,
}

/// One run of a node. It is that node's store, transport and membership.
pub struct Process {
    pub world: Arc<World>,
    pub host: Host,
    pub node: Mutex<Weak<Node>>,
    pub skew: Mutex<i64>,
    pub terminated: CancellationToken,
    pub killed: CancellationToken,
}

pub fn address_of(host: Host) -> String {
    format!("host-{host}")
}

impl World {
    pub fn new(seed: u64, sabotage: Option<Sabotage>) -> Arc<Self> {
        let rng = SeededRng::new(seed);
        Arc::new(Self {
            latency: rng.pick(&[3, 10, 30]),
            rng,
            sqlite: Arc::new(Sqlite::in_memory()),
            leases: Leases::default(),
            odds: Mutex::default(),
            sabotage,
            began: Instant::now(),
            processes: Mutex::default(),
            changes: Mutex::default(),
            faults: Mutex::default(),
            fingerprint: Mutex::default(),
        })
    }

    pub fn inject_fault(&self, fault: InjectedFault, time: Duration) {
        tracing::info!("{fault:?} for {time:?}");
        self.faults.lock().insert(fault, Instant::now() + time);
    }

    pub fn has(&self, fault: InjectedFault) -> bool {
        self.end_of(fault).is_some()
    }

    pub async fn outlast(&self, fault: InjectedFault) {
        while let Some(end) = self.end_of(fault) {
            sleep_until(end).await;
        }
    }

    fn end_of(&self, fault: InjectedFault) -> Option<Instant> {
        self.faults.lock().get(&fault).copied().filter(|end| Instant::now() < *end)
    }

    pub fn happens(&self, odds: fn(Odds) -> u64) -> bool {
        self.rng.roll(0..1000) < odds(*self.odds.lock())
    }

    pub fn outcome(&self, odds: fn(Odds) -> u64) -> RequestOutcome {
        if self.happens(odds) {
            self.rng.pick(&[RequestOutcome::Lost, RequestOutcome::AnswerLost, RequestOutcome::Late])
        } else {
            RequestOutcome::Served
        }
    }

    /// Takes as long as a hop does, which now and then is far longer than usual.
    pub async fn travel(&self) {
        let slowdown = if self.happens(|odds| odds.messages) { 30 } else { 1 };
        self.rng.wait(0..self.latency * slowdown).await;
    }

    /// Adds an event and its time to the run's fingerprint, and returns that.
    pub fn witness(&self, event: impl Hash) -> u64 {
        let mut fingerprint = self.fingerprint.lock();
        (self.began.elapsed(), event).hash(&mut *fingerprint);
        fingerprint.finish()
    }

    pub fn process(&self, host: Host) -> Option<Arc<Process>> {
        self.processes.lock().get(&host).cloned()
    }
}

/// How a host runs its node.
#[derive(Debug, Clone)]
pub struct Setup {
    pub advertise: String,
    pub lanes: usize,
    pub cache_bytes: usize,
}

impl Process {
    pub fn new(world: &Arc<World>, host: Host) -> Arc<Self> {
        let (node, skew, terminated, killed) = Default::default();
        Arc::new(Self { world: world.clone(), host, node, skew, terminated, killed })
    }

    /// Keeps a node running on a host. It ends only if a part of the node fails.
    pub async fn supervise(world: Arc<World>, host: Host, setup: Setup) -> tassel_node::Error {
        loop {
            world.outlast(InjectedFault::PoweredOff(host)).await;
            let process = Self::new(&world, host);
            world.processes.lock().insert(host, process.clone());
            if let Some(Err(error)) = process.killed.run_until_cancelled(process.live(&setup)).await {
                return error;
            }
            process.killed.cancel();
            tracing::info!(host, "stopped");
            world.rng.wait(50..1500).await;
        }
    }

    async fn live(self: &Arc<Self>, setup: &Setup) -> tassel_node::Result<()> {
        let builder = Node::builder(self.clone())
            .advertise(&setup.advertise)
            .cluster(self.clone(), self.clone())
            .entropy(Arc::new(SeededEntropy::new(self.world.rng.roll(0..u64::MAX))))
            .lanes(setup.lanes)
            .min_pipelined_batch_size(self.world.rng.pick(&[2, 2, 48]))
            .cache_bytes(setup.cache_bytes);
        let Ok(node) = builder.start().await.map(Arc::new) else { return Ok(()) };
        tracing::info!(host = self.host, "started");
        *self.node.lock() = Arc::downgrade(&node);
        if let Some(error) = self.terminated.run_until_cancelled(node.failed()).await {
            return Err(error);
        }
        node.drain().await;
        self.world.rng.wait(0..300).await;
        node.shutdown().await;
        Ok(())
    }

    /// The node, if its port is open.
    pub fn listening(&self) -> Option<Arc<Node>> {
        self.node.lock().upgrade().filter(|_| !self.killed.is_cancelled())
    }

    /// Returns once the process can act: after a freeze, and never after its death.
    pub async fn awake(&self) {
        self.world.outlast(InjectedFault::Frozen(self.host)).await;
        if self.killed.is_cancelled() {
            std::future::pending().await
        }
    }

    pub fn get_store_time(&self) -> Time {
        Time((START + self.world.began.elapsed()).0 + *self.skew.lock())
    }
}
