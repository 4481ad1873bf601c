//! Sets a world up, runs something in it, and takes it down.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};
use tracing_subscriber::filter::LevelFilter;
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::fmt::time::FormatTime;

use super::database::Sabotage;
use super::nemesis;
use super::network::ClientNetwork;
use super::world::{Host, Process, Setup, World, address_of};
use tassel_bank::{Bank, Load, Record};

/// A world, with the nodes that it keeps running.
pub struct Simulation {
    pub world: Arc<World>,
    supervisors: JoinSet<tassel_node::Error>,
}

impl Simulation {
    /// Keeps a node running on the host, from after a delay.
    pub fn add_host(&mut self, host: Host, advertise: String, delay: Duration) {
        let rng = &self.world.rng;
        let setup = Setup {
            advertise,
            lanes: rng.pick(&[1, 1, 2, 3]),
            cache_bytes: rng.pick(&[0, 8 << 10, 16 << 20]),
        };
        tracing::info!(host, "{setup:?}");
        let supervise = Process::supervise(self.world.clone(), host, setup);
        self.supervisors.spawn(async move {
            sleep(delay).await;
            supervise.await
        });
    }

    /// Starts a cluster, and gives it time to share the partitions out.
    pub async fn add_hosts(&mut self, hosts: usize) {
        (0..hosts).for_each(|host| self.add_host(host, address_of(host), Duration::ZERO));
        sleep(Duration::from_secs(2)).await;
    }

    /// Runs the bank, while `faults` does its harm.
    pub async fn run_bank(
        &mut self,
        load: Load,
        faults: impl Future<Output = ()> + Send + 'static,
    ) -> Result<Record> {
        let bank =
            Bank::open(Arc::new(ClientNetwork(self.world.clone())), self.world.rng.roll(0..u64::MAX), load)
                .await?;
        tokio::spawn(faults);
        tokio::select! {
            biased;
            Some(failure) = self.supervisors.join_next() => Err(anyhow!("a node failed: {failure:?}")),
            record = bank.run() => record,
        }
    }
}

struct VirtualTime(Instant);

impl FormatTime for VirtualTime {
    fn format_time(&self, writer: &mut Writer<'_>) -> fmt::Result {
        write!(writer, "{:8.3}", self.0.elapsed().as_secs_f64())
    }
}

/// Plays on virtual time, and returns the run's fingerprint.
pub fn simulate(
    seed: u64,
    sabotage: Option<Sabotage>,
    scenario: impl AsyncFnOnce(&mut Simulation) -> Result<()>,
) -> Result<u64> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build()?;
    let result = runtime.block_on(async {
        let _log = std::env::var_os("TASSEL_SIMULATE_LOG").map(|_| {
            let log = tracing_subscriber::fmt().with_max_level(LevelFilter::DEBUG).with_target(false);
            tracing::subscriber::set_default(
                log.with_ansi(false).with_timer(VirtualTime(Instant::now())).finish(),
            )
        });
        let mut simulation = Simulation { world: World::new(seed, sabotage), supervisors: JoinSet::new() };
        let result = scenario(&mut simulation).await;
        // The world and its processes hold each other.
        simulation.world.processes.lock().clear();
        result.map(|()| simulation.world.witness(simulation.world.rng.roll(0..u64::MAX)))
    });
    result.with_context(|| format!("seed {seed}"))
}

/// The bank under any faults.
pub async fn storm(simulation: &mut Simulation) -> Result<()> {
    let world = simulation.world.clone();
    let hosts = world.rng.roll(2..5) as usize;
    simulation.add_hosts(hosts - 1).await;
    simulation.add_host(hosts - 1, address_of(hosts - 1), world.rng.millis(0..4000));
    let load = Load {
        duration: Duration::from_secs(8),
        pace: Duration::from_millis(667),
        crowd: usize::MAX,
        timeout_after_load: Duration::from_secs(90),
        workers_die: world.rng.percent(50),
        long_task: world.rng.millis(0..8000),
        floods: world.rng.percent(5),
    };
    tracing::info!("{load:?}");
    simulation.run_bank(load.clone(), nemesis::rage(world, hosts, load.duration)).await.map(drop)
}

/// Never ends.
pub async fn restart_in_turn(world: Arc<World>, hosts: usize, longest_pause: Duration) {
    for host in (0..hosts).cycle() {
        let old = world.process(host).unwrap();
        old.terminated.cancel();
        old.killed.cancelled().await;
        while world.process(host).and_then(|process| process.listening()).is_none() {
            sleep(Duration::from_millis(10)).await;
        }
        world.rng.wait(0..longest_pause.as_millis() as u64).await;
    }
}

/// The bank while one node after another is restarted, and nothing else goes wrong.
pub async fn rolling_restart(
    simulation: &mut Simulation,
    duration: Duration,
    long_task: Duration,
) -> Result<()> {
    const HOSTS: usize = 3;
    simulation.add_hosts(HOSTS).await;
    let restarts = restart_in_turn(simulation.world.clone(), HOSTS, duration / 8);
    let load = Load {
        duration,
        pace: duration / 12,
        crowd: usize::MAX,
        timeout_after_load: long_task * 2 + duration * 4,
        workers_die: false,
        long_task,
        floods: false,
    };
    simulation.run_bank(load, restarts).await?.check_no_task_ran_twice()
}
