use std::ffi::OsStr;

use rustix::process::Signal;
use tassel_client::Client;
use tassel_node::testing::model::{PARTITIONS, get_partition};

use super::store::service;
use super::{Command, Process, Session, Store, free_address, tassel, wait_until};

/// A store and its nodes. Nodes that have ended keep their place in `nodes`.
pub struct Cluster {
    pub nodes: Vec<Node>,
    /// The test's own connection to the store.
    pub sql: Session,
    pub store: Store,
}

impl Cluster {
    /// One node on a new data directory.
    pub async fn sqlite() -> Self {
        let mut cluster = Self::empty(Store::sqlite()).await;
        cluster.add().await;
        cluster
    }

    /// Nodes on a new database, each with its fair share.
    pub async fn postgres(nodes: usize) -> Self {
        let mut cluster = Self::empty(Store::postgres().await).await;
        for _ in 0..nodes {
            cluster.add().await;
        }
        cluster.balanced().await;
        cluster
    }

    pub async fn empty(store: Store) -> Self {
        Self { nodes: Vec::new(), sql: store.session().await, store }
    }

    /// `tassel serve` on this store. That is set by variables, so a flag can override it.
    pub fn serve(&self) -> Command {
        let serve = tassel(["serve"]);
        match &self.store {
            Store::Sqlite(directory) => serve.env("TASSEL_DATA", directory.path()),
            Store::Postgres(url) => {
                serve.env("TASSEL_STORE", url).env("TASSEL_ETCD", service("TASSEL_TEST_ETCD"))
            }
        }
    }

    pub async fn add(&mut self) -> &mut Node {
        self.add_with(self.serve()).await
    }

    /// Adds a node with further flags or variables: `cluster.add_with(cluster.serve().args(…))`.
    pub async fn add_with(&mut self, serve: Command) -> &mut Node {
        let address = free_address();
        self.add_at(serve, &address, &address).await
    }

    /// Adds a node that listens on one address, and tells its peers another.
    pub async fn add_at(&mut self, serve: Command, address: &str, advertised: &str) -> &mut Node {
        let serve = if address == advertised { serve } else { serve.args(["--advertise", advertised]) };
        self.nodes.push_mut(Node::start(serve, address.to_owned(), advertised.to_owned()).await)
    }

    /// The addresses of the nodes that are neither frozen nor stopped.
    pub fn addresses(&self) -> Vec<&str> {
        self.nodes.iter().filter(|node| node.is_up).map(|node| &*node.address).collect()
    }

    /// A client of the nodes that are up now.
    pub async fn client(&self) -> Client {
        connect(&self.addresses().join(",")).await
    }

    /// Deploys the definitions, and returns the client that did.
    pub async fn deploy(&self, definitions: impl IntoIterator<Item = &str>) -> Client {
        let client = self.client().await;
        for definition in definitions {
            client.deploy(definition).await.unwrap_or_else(|error| panic!("{error}"));
        }
        client
    }

    /// A client command for the nodes that are up now.
    pub fn tassel(&self, arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> Command {
        tassel(arguments).env("TASSEL_ADDRESS", self.addresses().join(","))
    }

    /// For each partition, the index of the node that the store gives it to.
    pub async fn owners(&self) -> Owners {
        let sql =
            "select address from tassel.partitions left join tassel.lanes using (lane) order by partition";
        let index = |address: &String| self.nodes.iter().position(|node| node.advertised == *address);
        Owners(self.sql.rows(sql).await.iter().map(index).collect())
    }

    /// Waits until the nodes that are up own everything, in fair shares.
    pub async fn balanced(&self) {
        let up = Vec::from_iter((0..self.nodes.len()).filter(|index| self.nodes[*index].is_up));
        let all = usize::from(PARTITIONS);
        wait_until("the nodes own fair shares", async || {
            let owners = self.owners().await;
            let shares = Vec::from_iter(up.iter().map(|node| owners.partitions(*node).len()));
            let fair = all / up.len()..=all.div_ceil(up.len());
            shares.iter().sum::<usize>() == all && shares.iter().all(|share| fair.contains(share))
        })
        .await;
    }
}

/// Who owned what at one moment. A node is named by its index in [`Cluster::nodes`].
pub struct Owners(pub Vec<Option<usize>>);

impl Owners {
    /// The owner of an instance.
    pub fn of(&self, id: &str) -> usize {
        self.0[usize::from(get_partition(id))].unwrap_or_else(|| panic!("no node owns `{id}`"))
    }

    pub fn partitions(&self, node: usize) -> Vec<usize> {
        (0..self.0.len()).filter(|partition| self.0[*partition] == Some(node)).collect()
    }

    /// An SQL condition: the row's `partition` is the node's.
    pub fn condition(&self, node: usize) -> String {
        format!("partition = any(array{:?}::smallint[])", self.partitions(node))
    }

    /// An instance id that starts with `prefix` and belongs to the node.
    pub fn id_on(&self, node: usize, prefix: &str) -> String {
        (0..10_000)
            .map(|n| format!("{prefix}-{n}"))
            .find(|id| self.of(id) == node)
            .expect("the node owns nothing")
    }
}

pub struct Node {
    pub address: String,
    pub process: Process,
    advertised: String,
    serve: Command,
    is_up: bool,
}

impl Node {
    async fn start(serve: Command, address: String, advertised: String) -> Self {
        let mut process = serve.clone().args(["--listen", &address]).spawn();
        process.says("listening on").await;
        Self { address, process, advertised, serve, is_up: true }
    }

    /// A client of this node alone.
    pub async fn client(&self) -> Client {
        connect(&self.address).await
    }

    /// `kill -9`.
    pub async fn kill(&mut self) {
        self.signal(Signal::KILL);
        self.process.exit().await;
    }

    /// Sends SIGTERM, and expects a clean exit.
    pub async fn stop(&mut self) {
        self.signal(Signal::TERM);
        self.process.exits_with(0).await;
    }

    /// Starts a node that has ended again, with the same settings and address.
    pub async fn restart(&mut self) {
        *self = Self::start(self.serve.clone(), self.address.clone(), self.advertised.clone()).await;
    }

    pub fn freeze(&mut self) {
        self.signal(Signal::STOP);
    }

    pub fn thaw(&mut self) {
        self.signal(Signal::CONT);
    }

    pub fn signal(&mut self, signal: Signal) {
        self.is_up = signal == Signal::CONT;
        self.process.signal(signal);
    }
}

/// A client that waits as long as a test does.
pub async fn connect(addresses: &str) -> Client {
    let connect =
        async || Client::builder(addresses).timeout(super::waiting::TEST_TIMEOUT).connect().await.ok();
    super::wait_for_value(&format!("a node at {addresses} answers"), connect).await
}
