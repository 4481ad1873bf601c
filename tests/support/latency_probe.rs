//! An instance on each node that is asked again and again while a test does something hard beside it.
//!
//! Its latency is printed, never asserted. To measure a release build:
//!
//! ```sh
//! TASSEL_BIN=$PWD/target/release/tassel tests/run --full --test e2e -- --nocapture --test-threads 1 inputs:: limits::
//! ```

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use tassel_client::Client;

use super::sizes::MEMORY_CAP;
use super::{Cluster, MIB, connect, sized_for_release, wait_until};

const ECHO: &str = "{name: neighbour, do: {while: 'true', do: [{receive: ask, into: n}, {reply: '${n}'}]}}";

pub struct LatencyProbe {
    shared: Arc<Shared>,
    /// A thread of its own, so that the test's work is no part of its latency.
    asker: JoinHandle<Vec<Duration>>,
    quiet_answers: usize,
    processes: Vec<u32>,
    since: Instant,
}

#[derive(Default)]
struct Shared {
    answers: AtomicUsize,
    stops: AtomicBool,
}

impl LatencyProbe {
    /// Returns once it has been served for a while with nothing else going on.
    pub async fn of(cluster: &Cluster) -> Self {
        cluster.deploy([ECHO]).await;
        let (owners, shared) = (cluster.owners().await, Arc::<Shared>::default());
        let homes = cluster.nodes.iter().enumerate();
        let homes = Vec::from_iter(homes.map(|(at, it)| (it.address.clone(), owners.id_on(at, "neighbour"))));
        let asker = std::thread::spawn({
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
            let shared = shared.clone();
            move || runtime.block_on(keep_asking(homes, shared))
        });
        let processes = cluster.nodes.iter().map(|node| node.process.id()).collect();
        let latency_probe = Self { shared, asker, quiet_answers: 0, processes, since: Instant::now() };
        let quiet_answers = latency_probe.answered(sized_for_release(3, 50)).await;
        Self { quiet_answers, since: Instant::now(), ..latency_probe }
    }

    /// Waits until each node has answered a question that was asked after now.
    pub async fn is_served(&self) {
        self.answered(self.processes.len() + 1).await;
    }

    /// Checks that every question got its answer and that no node passed the memory cap, and prints the figures.
    pub async fn assert_unaffected(self) {
        self.is_served().await;
        self.shared.stops.store(true, Ordering::Relaxed);
        wait_until("the neighbour stops", async || self.asker.is_finished()).await;
        let mut quiet = self.asker.join().unwrap();
        let during = quiet.split_off(self.quiet_answers);
        let peak = self.processes.iter().map(|id| peak_memory(*id)).max().unwrap();
        println!(
            "neighbour of {}: quiet {}; during {}; for {:.1?}; peak {} MiB",
            std::thread::current().name().unwrap_or_default(),
            figures(quiet),
            figures(during),
            self.since.elapsed(),
            peak / MIB
        );
        assert!(peak < MEMORY_CAP, "a node has held {} MiB", peak / MIB);
    }

    async fn answered(&self, more: usize) -> usize {
        let answers = || self.shared.answers.load(Ordering::Relaxed);
        let enough = answers() + more;
        wait_until("the neighbour is served", async || {
            assert!(!self.asker.is_finished(), "the neighbour was refused");
            answers() >= enough
        })
        .await;
        answers()
    }
}

async fn keep_asking(homes: Vec<(String, String)>, shared: Arc<Shared>) -> Vec<Duration> {
    let mut clients: Vec<(Client, String)> = Vec::new();
    for (address, id) in homes {
        let client = connect(&address).await;
        client.start("neighbour", &()).id(&id).await.unwrap();
        clients.push((client, id));
    }
    let mut latencies = Vec::new();
    for (client, id) in clients.iter().cycle() {
        // A test that fails only drops its handle.
        let is_over = async || shared.stops.load(Ordering::Relaxed) || Arc::strong_count(&shared) == 1;
        let (asked, question) = (Instant::now(), latencies.len());
        tokio::select! {
            answer = client.instance(id).send("ask", &question).reply::<usize>() => {
                assert_eq!(answer.unwrap(), question);
            }
            () = wait_until("the neighbour's answer", is_over) => break,
        }
        latencies.push(asked.elapsed());
        shared.answers.fetch_add(1, Ordering::Relaxed);
        tokio::time::sleep(Duration::from_millis(sized_for_release(40, 5))).await;
    }
    latencies
}

fn figures(mut latencies: Vec<Duration>) -> String {
    latencies.sort();
    let ms = |at: usize| latencies[at].as_secs_f64() * 1000.0;
    format!("p50 {:.1} ms, worst {:.1} ms", ms(latencies.len() / 2), ms(latencies.len() - 1))
}

fn peak_memory(process: u32) -> usize {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).expect("the node is alive");
    line.trim_end_matches("kB").trim().parse::<usize>().unwrap() << 10
}
