//! The simulation's bank and checker on real processes, PostgreSQL and etcd, under one fault after another.
//!
//! A seed fixes a round's choices, but not its timing.

mod anchors;
mod network;
mod nodes;
mod pulse;
mod report;
mod round;
mod sabotage;
mod services;
mod site;
mod workers;

use std::panic::catch_unwind;
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;
use rustix::process::Signal;

use self::report::Report;
use self::round::Round;
use self::round::Setting::{self, *};
use crate::support::{Catch, Link};

const AFTER_KILL: Duration = Duration::from_secs(1);
const AFTER_SILENCE: Duration = Duration::from_secs(5);
/// The longest pause of a call while nodes come and go in order, or etcd fails.
const UNNOTICED: Duration = Duration::from_millis(500);
/// Longer than a lease, a node's or a task's.
const OUTAGE: Duration = Duration::from_secs(6);

type Fault = (&'static str, Setting, fn(&mut Round) -> LocalBoxFuture<'_, ()>);

/// How many of the faults, from the first, run without `tests/run --full`.
const QUICK: usize = 4;
const FAULTS: [Fault; 21] = [
    ("kill", Usual, |it| it.kill().boxed_local()),
    ("freeze", Usual, |it| it.freeze(Catch::Whole).boxed_local()),
    ("rolling-restart", Usual, |it| it.rolling_restart(Duration::ZERO).boxed_local()),
    ("disk-full", Sqlite, |it| it.fill_disk().boxed_local()),
    ("freeze-in-commit", Usual, |it| it.freeze(Catch::FromTheSync).boxed_local()),
    ("scale-1-5-2", OneNode, |it| it.scale_up_and_down().boxed_local()),
    ("cut-from-etcd", Usual, |it| it.cut_from_etcd().boxed_local()),
    ("cut-from-postgres", Usual, |it| it.cut_from_postgres().boxed_local()),
    ("peers-silent", Firewalls, |it| it.cut_from_peers(Link::Silent).boxed_local()),
    ("peers-refuse", Firewalls, |it| it.cut_from_peers(Link::Refusing).boxed_local()),
    ("flapping-links", Firewalls, |it| it.flap_links().boxed_local()),
    ("wrong-advertise", Usual, |it| it.wrong_advertise().boxed_local()),
    ("etcd-stopped", OwnEtcd(1), |it| it.stop_etcd().boxed_local()),
    ("etcd-wiped", OwnEtcd(1), |it| it.wipe_etcd().boxed_local()),
    ("etcd-member-dead", OwnEtcd(3), |it| it.kill_etcd_member().boxed_local()),
    ("postgres-crashed", OwnPostgres, |it| it.crash_postgres().boxed_local()),
    ("replica-promoted", SynchronousReplica, |it| it.promote_replica().boxed_local()),
    ("clock-skewed", SkewedClocks, |it| it.kill().boxed_local()),
    ("worker-killed", DyingWorkers, |it| it.lose_worker(Signal::KILL).boxed_local()),
    ("worker-frozen", DyingWorkers, |it| it.lose_worker(Signal::STOP).boxed_local()),
    ("restarts-for-a-minute", Usual, |it| it.rolling_restart(Duration::from_secs(60)).boxed_local()),
];

/// Each round has a runtime of its own, so nothing of it outlives it.
fn play((_, setting, fault): Fault, seed: u64) -> Result<Report, String> {
    let played = catch_unwind(|| {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
        runtime
            .block_on(async { Round::open(setting, seed).await.run(async |round| fault(round).await).await })
    });
    let panicked = |panic: Box<dyn std::any::Any + Send>| {
        let text =
            panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        text.unwrap_or("a panic").to_owned()
    };
    played.map_err(panicked)?.map_err(|violation| format!("{violation:#}"))
}

/// The faults that the environment asks for. `tests/faults` sets it.
fn chosen() -> Vec<Fault> {
    let Ok(names) = std::env::var("TASSEL_FAULTS_ONLY") else {
        return FAULTS[..if std::env::var_os("TASSEL_TEST_FULL").is_some() { FAULTS.len() } else { QUICK }]
            .into();
    };
    let find = |name| FAULTS.into_iter().find(|fault| fault.0 == name);
    let unknown = |name| panic!("no fault is called `{name}`: there are {:?}", FAULTS.map(|fault| fault.0));
    names.split(',').map(|name| find(name).unwrap_or_else(|| unknown(name))).collect()
}

#[test]
fn nothing_is_lost_and_nothing_happens_twice() {
    let setting = |name| std::env::var(name).ok().map(|text| text.parse::<u64>().expect(name));
    let (first, seconds) = (setting("TASSEL_FAULTS_SEED").unwrap_or(0), setting("TASSEL_FAULTS_SECONDS"));
    let (faults, began) = (chosen(), Instant::now());
    let (mut rounds, mut missed, mut failed) = (0, Vec::new(), Vec::new());
    while seconds.map_or(rounds < faults.len(), |seconds| began.elapsed().as_secs() < seconds) {
        let (fault, seed) = (faults[rounds % faults.len()], first + rounds as u64);
        let label = format!("{:5} s  {:21} seed {seed}", began.elapsed().as_secs(), fault.0);
        eprintln!("=== {label}");
        match play(fault, seed) {
            Ok(report) => {
                println!("{label} | {report}");
                missed.extend(report.misses_a_goal().then_some(fault.0));
            }
            Err(failure) => {
                println!("{label} | FAILED: {failure}");
                failed.push((fault.0, seed));
            }
        }
        rounds += 1;
    }
    println!("{rounds} rounds; failed: {failed:?}; missed a goal for time: {missed:?}");
    assert!(failed.is_empty(), "these rounds failed: {failed:?}");
}
