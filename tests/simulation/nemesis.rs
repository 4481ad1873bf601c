//! Chooses the faults.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::world::{Host, InjectedFault, Odds, World, address_of};

#[derive(Debug, Clone, Copy)]
enum Fault {
    Kill,
    PowerCut,
    Restart,
    Freeze,
    Skew,
    Drop,
    Refuse,
    Isolate,
    LoseLease,
    WipeEtcd,
    CutEtcd,
    StopEtcd,
    CutStore,
    StopStore,
}

const FAULTS: [Fault; 14] = {
    use Fault::*;
    [
        Kill, PowerCut, Restart, Freeze, Skew, Drop, Refuse, Isolate, LoseLease, WipeEtcd, CutEtcd, StopEtcd,
        CutStore, StopStore,
    ]
};

/// Does harm for so long. Every fault then ends by itself.
pub async fn rage(world: Arc<World>, hosts: usize, duration: Duration) {
    let (rng, until) = (&world.rng, Instant::now() + duration);
    // A run with few kinds of fault goes deeper into each than one with all.
    let faults: Vec<Fault> = (0..rng.roll(1..8)).map(|_| rng.pick(&FAULTS)).collect();
    let odds = Odds {
        reads: rng.pick(&[0, 0, 2, 10]),
        writes: rng.pick(&[0, 10, 30, 100]),
        messages: rng.pick(&[0, 10, 30, 100]),
        crashes: rng.pick(&[0, 0, 1, 4]),
    };
    tracing::info!("{faults:?}, {odds:?}");
    *world.odds.lock() = odds;
    let longest_calm = rng.pick(&[1000, 3000]);
    while Instant::now() < until {
        strike(&world, rng.pick(&faults), hosts);
        rng.wait(0..longest_calm).await;
    }
    tracing::info!("healing");
    *world.odds.lock() = Odds::default();
    world.processes.lock().values().for_each(|process| *process.skew.lock() = 0);
}

fn strike(world: &World, fault: Fault, hosts: usize) {
    let rng = &world.rng;
    let [host, other] = [(); 2].map(|()| rng.roll(0..hosts as u64) as Host);
    let Some(process) = world.process(host) else { return };
    let time = rng.millis(0..rng.pick(&[1000, 7000]));
    let inject_fault = |fault| world.inject_fault(fault, time);
    tracing::info!(host, "{fault:?}");
    match fault {
        Fault::Kill => process.killed.cancel(),
        Fault::PowerCut => {
            inject_fault(InjectedFault::PoweredOff(host));
            process.killed.cancel();
        }
        Fault::Restart => process.terminated.cancel(),
        Fault::Freeze => inject_fault(InjectedFault::Frozen(host)),
        Fault::Skew => *process.skew.lock() = rng.roll(0..10_000) as i64 - 5000,
        Fault::Drop => inject_fault(InjectedFault::Dropped(host, other)),
        Fault::Refuse => inject_fault(InjectedFault::Refused(host, other)),
        // The node still has the store and its clients, so it goes on writing while it is deposed.
        Fault::Isolate => {
            inject_fault(InjectedFault::NoEtcd(host));
            (0..hosts).map(|other| InjectedFault::Refused(other, host)).for_each(inject_fault);
        }
        Fault::LoseLease => world.leases.revoke(|node| *node.address == address_of(host)),
        Fault::WipeEtcd => world.leases.revoke(|_| true),
        Fault::CutEtcd => inject_fault(InjectedFault::NoEtcd(host)),
        Fault::StopEtcd => (0..hosts).map(InjectedFault::NoEtcd).for_each(inject_fault),
        Fault::CutStore => inject_fault(InjectedFault::NoStore(host)),
        Fault::StopStore => (0..hosts).map(InjectedFault::NoStore).for_each(inject_fault),
    }
}
