//! One round: a new cluster, the bank at work in it, and a fault.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use futures_util::future::join_all;
use tassel_client::Client;
use tokio::time::Instant;

use super::anchors::Anchors;
use super::pulse::Pulse;
use super::report::{Report, Timing};
use super::site::LossyLoadBalancer;
use crate::support::*;
use tassel_bank::{Bank, Load, SeededRng};

pub const NODES: usize = 3;
pub const MOST_NODES: usize = 5;
const PULSES: usize = 6;
const PULSE_PERIOD: Duration = Duration::from_millis(100);
/// An unoptimised node takes about ten times as long over a transfer.
const PACE: Duration = Duration::from_millis(if cfg!(debug_assertions) { 400 } else { 150 });
const CROWD: usize = if cfg!(debug_assertions) { 8 } else { 24 };

/// How a round's cluster differs from three nodes on the shared PostgreSQL and etcd.
#[derive(Clone, Copy, PartialEq)]
pub enum Setting {
    Usual,
    OneNode,
    /// Peers reach each other through proxies.
    Firewalls,
    /// With this many members.
    OwnEtcd(usize),
    OwnPostgres,
    /// Each node's URL names its own PostgreSQL, and then that server's synchronous standby.
    SynchronousReplica,
    /// One node is two days ahead, and another two days behind.
    SkewedClocks,
    DyingWorkers,
    Sqlite,
}

/// The proxies around one node.
pub struct Links {
    pub address: String,
    pub store: Proxy,
    standby_address: Option<String>,
    pub etcd: Vec<Proxy>,
    pub from_peers: Proxy,
}

pub struct Round {
    pub rng: SeededRng,
    pub cluster: Cluster,
    /// Also for nodes that have not started yet.
    pub links: Vec<Links>,
    pub etcd: Vec<EtcdMember>,
    pub postgres: Option<PostgresServer>,
    pub standby: Option<PostgresServer>,
    /// It knows every address in `links`.
    pub client: Client,
    pub bank: Arc<Bank>,
    pub anchors: Anchors,
    pub report: Report,
    /// Whether no task may run twice.
    pub is_graceful: bool,
    setting: Setting,
    load_balancer: Arc<LossyLoadBalancer>,
    pulse: Pulse,
}

impl Round {
    pub async fn open(setting: Setting, seed: u64) -> Self {
        let mut etcd = EtcdMember::cluster(if let Setting::OwnEtcd(size) = setting { size } else { 0 });
        join_all(etcd.iter_mut().map(EtcdMember::start)).await;
        let (store, postgres) = open_store(setting).await;
        let standby = match (setting, &postgres) {
            (Setting::SynchronousReplica, Some(primary)) => Some(primary.start_synchronous_standby().await),
            _ => None,
        };
        let mut links = Vec::new();
        for _ in 0..if setting == Setting::OneNode { MOST_NODES } else { NODES } {
            links.push(Links::new(&store, standby.as_ref(), &etcd).await);
        }
        // The test's own sessions follow a failover too.
        let store = match (store, &standby) {
            (Store::Postgres(url), Some(standby)) => {
                let url = url.replace(authority(&url), &format!("{},{}", authority(&url), standby.address));
                Store::Postgres(format!("{url}?target_session_attrs=read-write"))
            }
            (store, _) => store,
        };
        let (rng, mut cluster) = (SeededRng::new(seed), Cluster::empty(store).await);
        let nodes = if matches!(setting, Setting::OneNode | Setting::Sqlite) { 1 } else { NODES };
        for links in &links[..nodes] {
            links.add_node(&mut cluster, setting, &rng).await;
        }
        cluster.balanced().await;
        let load_balancer = Arc::new(LossyLoadBalancer::new(cluster.store.session().await, seed));
        load_balancer.list(&cluster.addresses());
        let load = Load {
            duration: Duration::from_secs(3600),
            pace: PACE,
            crowd: CROWD,
            timeout_after_load: TEST_TIMEOUT,
            workers_die: setting == Setting::DyingWorkers,
            long_task: rng.millis(0..4000),
            floods: false,
        };
        let bank = bounded("the bank opens", Bank::open(load_balancer.clone(), seed, load)).await.unwrap();
        let client = connect(&Vec::from_iter(links.iter().map(|it| &*it.address)).join(",")).await;
        let owners = full_owners(&cluster).await;
        let counters = (0..PULSES).map(|n| owners.id_on(n % nodes, &format!("counter-{n}"))).collect();
        let (anchors, pulse) =
            (Anchors::new(&client).await, Pulse::start(&client, counters, PULSE_PERIOD).await);
        let (report, is_graceful) = Default::default();
        Self {
            rng,
            cluster,
            links,
            etcd,
            postgres,
            standby,
            client,
            bank,
            anchors,
            report,
            is_graceful,
            setting,
            load_balancer,
            pulse,
        }
    }

    /// Keeps the bank open for as long as `fault` takes. An error is the verdict of the bank's checker.
    pub async fn run(mut self, fault: impl AsyncFnOnce(&mut Self)) -> Result<Report> {
        let bank = self.bank.clone();
        let script = async {
            self.rng.wait(1000..2000).await;
            fault(&mut self).await;
            self.links.iter().for_each(|links| links.store.release());
            self.settle().await;
            self.rng.wait(200..700).await;
            self.anchors.finish(&self.client).await;
            let pulses = self.pulse.stop().await;
            bank.close_in(Duration::ZERO);
            Ok(pulses)
        };
        let (record, (calls, pause)) = tokio::try_join!(bank.run(), script)?;
        assert!(self.report.in_flight.is_some(), "the fault hit nothing in flight");
        for id in &self.anchors.ids {
            ensure!(self.has_entry(id).await, "{id} has lost its entry");
        }
        if self.is_graceful {
            record.check_no_task_ran_twice()?;
            let runs = self.anchors.gate.arrivals();
            ensure!(runs.len() == self.anchors.ids.len(), "an anchor's task ran twice: {runs:?}");
        }
        self.report.pause.taken = pause;
        self.report.transfers = record.transfers.len();
        self.report.calls += self.load_balancer.calls() + calls as u64;
        self.cluster.nodes.clear();
        if let (Store::Postgres(url), None) = (&self.cluster.store, &self.postgres) {
            Store::remove(url).await;
        }
        Ok(self.report)
    }

    pub fn pick_victim(&self) -> usize {
        self.rng.roll(0..self.cluster.nodes.len() as u64) as usize
    }

    pub async fn add_node(&mut self) {
        self.links[self.cluster.nodes.len()].add_node(&mut self.cluster, self.setting, &self.rng).await;
    }

    /// Waits until the nodes that are up own fair shares, and lists them with the load balancer.
    pub async fn settle(&self) {
        self.load_balancer.list(&self.cluster.addresses());
        self.cluster.balanced().await;
    }

    /// Waits until calls to every node's instances succeed, and reports the longest such wait of the round.
    pub async fn recover(&mut self, since: Instant, goal: Option<Duration>) {
        let taken = self.pulse.recovery(since).await.max(self.report.recovery.taken);
        self.report.recovery = Timing { taken, goal };
    }
}

/// Who owns what, at a moment when every partition has an owner and every node that is up has some.
pub async fn full_owners(cluster: &Cluster) -> Owners {
    wait_for_value("no partition is on the move", async || {
        let owners = cluster.owners().await;
        let distinct = HashSet::<_>::from_iter(&owners.0);
        (!distinct.contains(&None) && distinct.len() == cluster.addresses().len()).then_some(owners)
    })
    .await
}

async fn open_store(setting: Setting) -> (Store, Option<PostgresServer>) {
    match setting {
        Setting::Sqlite => (Store::sqlite(), None),
        Setting::OwnPostgres | Setting::SynchronousReplica => {
            let mut server = PostgresServer::create().await;
            server.start().await;
            (Store::Postgres(server.url.clone()), Some(server))
        }
        _ => (Store::postgres().await, None),
    }
}

/// The `HOST:PORT` in a URL.
fn authority(url: &str) -> &str {
    url.split('/').nth(2).and_then(|part| part.rsplit('@').next()).unwrap()
}

impl Links {
    async fn new(store: &Store, standby: Option<&PostgresServer>, own_etcd: &[EtcdMember]) -> Self {
        let address = free_address();
        let etcd = match own_etcd {
            [] => vec![Proxy::to(authority(&service("TASSEL_TEST_ETCD"))).await],
            members => join_all(members.iter().map(|member| Proxy::to(&member.address))).await,
        };
        let store = match store {
            Store::Postgres(url) => Proxy::to(authority(url)).await,
            Store::Sqlite(_) => Proxy::to(&address).await,
        };
        let standby_address = standby.map(|server| server.address.clone());
        Self { store, standby_address, etcd, from_peers: Proxy::to(&address).await, address }
    }

    async fn add_node(&self, cluster: &mut Cluster, setting: Setting, rng: &SeededRng) {
        let serve = cluster.serve().args(["--cache-mb", rng.pick(&["0", "16", "16"])]);
        let serve = if cluster.store.is_postgres() {
            let url = cluster.store.url_with(&format!("application_name={}", cluster.nodes.len()));
            let etcd = Vec::from_iter(self.etcd.iter().map(|proxy| format!("http://{}", proxy.address)));
            let hosts =
                Vec::from_iter([&self.store.address].into_iter().chain(&self.standby_address).cloned());
            let serve = serve.env("TASSEL_STORE", url.replace(authority(&url), &hosts.join(",")));
            serve.env("TASSEL_ETCD", etcd.join(",")).args(["--lanes", rng.pick(&["1", "1", "2"])])
        } else {
            // A write past the limit on a file's size then fails, as on a full disk, and does not kill it.
            serve.prelude("trap '' XFSZ")
        };
        let serve = match (setting, cluster.nodes.len()) {
            (Setting::SkewedClocks, 1) => serve.skew_clock("+2d"),
            (Setting::SkewedClocks, 2) => serve.skew_clock("-2d"),
            _ => serve,
        };
        let advertised = if setting == Setting::Firewalls { &self.from_peers.address } else { &self.address };
        cluster.add_at(serve, &self.address, advertised).await;
    }
}
