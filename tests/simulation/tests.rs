use std::time::Duration;

use anyhow::{Result, ensure};
use futures_util::future::{join, try_join_all};
use tassel_engine::Value;
use tassel_proto::v1::instance_service_server::InstanceService;
use tassel_proto::v1::worker_service_client::WorkerServiceClient;
use tassel_proto::v1::worker_service_server::WorkerService;
use tassel_proto::v1::workflow_service_server::WorkflowService;
use tassel_proto::v1::{
    CancelRequest, DeployRequest, GetResultRequest, PollTasksRequest, PublishRequest, StartRequest,
};
use tokio::time::{sleep, timeout};
use tonic::Request;

use super::database::Sabotage;
use super::network::ClientNetwork;
use super::run::{Simulation, restart_in_turn, rolling_restart, simulate, storm};
use super::world::{InjectedFault, address_of};
use tassel_bank::Site;
use tassel_node::testing::Api;
use tassel_node::testing::model::{Call, Command, InstanceId, Offer, PARTITIONS, Topic};
use tassel_node::testing::store::{ControlStore, PartitionStore};

const MINUTE: Duration = Duration::from_secs(60);

/// One seed in four has only restarts, under which more is promised.
fn run_seed(seed: u64) -> Result<u64> {
    match seed % 4 {
        3 => simulate(seed, None, async |simulation| {
            rolling_restart(simulation, Duration::from_secs(6), MINUTE / 6).await
        }),
        _ => simulate(seed, None, storm),
    }
}

/// `tests/simulate` chooses other seeds, and a time in place of their number.
#[test]
fn nothing_is_lost_and_nothing_happens_twice() {
    let setting = |name| std::env::var(name).ok().map(|text| text.parse::<u64>().expect(name));
    let (first, seconds) = (setting("TASSEL_SIMULATE_SEED").unwrap_or(0), setting("TASSEL_SIMULATE_SECONDS"));
    let (began, mut failed) = (std::time::Instant::now(), Vec::new());
    for seed in first.. {
        if let Err(violation) = run_seed(seed) {
            println!("{violation:#}");
            failed.push(seed);
        }
        if seconds.map_or(seed - first == 3, |seconds| began.elapsed().as_secs() >= seconds) {
            println!("ran seeds {first} to {seed}");
            break;
        }
    }
    assert!(failed.is_empty(), "seeds {failed:?} failed: replay one with `tests/simulate --seed N`");
}

#[test]
fn a_seed_repeats_exactly() {
    let [first, again, other] = [4, 4, 7].map(|seed| run_seed(seed).unwrap());
    assert_eq!(first, again);
    assert_ne!(first, other);
}

#[test]
fn a_rolling_restart_runs_no_task_twice_though_one_takes_a_minute() {
    simulate(0, None, async |simulation| rolling_restart(simulation, MINUTE, MINUTE).await).unwrap();
}

#[test]
fn a_lost_tasks_lease_ends_though_its_partition_keeps_moving() {
    let scenario = async |simulation: &mut Simulation| {
        let api = lone_node(simulation, "{name: w, do: [{task: t}]}").await?;
        api.start(Request::new(StartRequest { workflow: "w".to_owned(), ..Default::default() })).await?;
        let poll = PollTasksRequest { tasks: vec!["t".to_owned()], ..Default::default() };
        assert_eq!(api.poll_tasks(Request::new(poll.clone())).await?.into_inner().tasks.len(), 1);
        simulation.add_host(1, address_of(1), Duration::ZERO);
        sleep(Duration::from_secs(1)).await;
        tokio::spawn(restart_in_turn(simulation.world.clone(), 2, Duration::from_millis(100)));
        let delivered_again = async {
            let poll = || async {
                WorkerServiceClient::new(ClientNetwork(simulation.world.clone()).connect())
                    .poll_tasks(poll.clone())
                    .await
            };
            while !poll().await.is_ok_and(|polled| !polled.get_ref().tasks.is_empty()) {
                sleep(Duration::from_millis(10)).await;
            }
        };
        Ok(timeout(MINUTE / 4, delivered_again).await?)
    };
    simulate(0, None, scenario).unwrap();
}

async fn lone_node(simulation: &mut Simulation, definition: &str) -> Result<Api> {
    simulation.add_hosts(1).await;
    let api = simulation.world.process(0).unwrap().listening().unwrap().api();
    api.deploy(Request::new(DeployRequest { definition: definition.to_owned(), ..Default::default() }))
        .await?;
    Ok(api)
}

#[test]
fn a_cancelled_task_is_not_handed_out_after_a_commit_of_unknown_outcome() {
    let scenario = async |simulation: &mut Simulation| {
        let api = lone_node(simulation, "{name: w, do: [{task: t}]}").await?;
        simulation.world.odds.lock().writes = 300;
        for _ in 0..20 {
            let start = StartRequest { workflow: "w".to_owned(), ..Default::default() };
            let instance_id = api.start(Request::new(start)).await?.into_inner().instance_id;
            api.cancel(Request::new(CancelRequest { instance_id, ..Default::default() })).await?;
        }
        let poll = PollTasksRequest { tasks: vec!["t".to_owned()], ..Default::default() };
        assert_eq!(api.poll_tasks(Request::new(poll)).await?.into_inner().tasks, []);
        Ok(())
    };
    simulate(0, None, scenario).unwrap();
}

#[test]
fn a_timer_fires_while_a_crowd_of_calls_waits() {
    let scenario = async |simulation: &mut Simulation| {
        let api = lone_node(simulation, "{name: w, do: [{if: input, then: [{sleep: 1ms}]}]}").await?;
        let start = async |sleeps: bool| {
            let (workflow, input_json) = ("w".to_owned(), sleeps.to_string());
            let start = StartRequest { workflow, input_json, wait: sleeps, ..Default::default() };
            api.start(Request::new(start)).await.map(|_| tokio::time::Instant::now())
        };
        let answered = try_join_all((0..11_000).map(|n| start(n == 0))).await?;
        let later = answered.iter().filter(|time| **time > answered[0]).count();
        ensure!(later > 2000, "only {later} calls were answered after the timer");
        Ok(())
    };
    simulate(0, None, scenario).unwrap();
}

#[test]
fn a_late_offer_is_not_taken_by_the_next_instance_of_its_id() {
    let scenario = async |simulation: &mut Simulation| {
        let api = lone_node(simulation, "{name: w, do: [{receive: q, key: new}]}").await?;
        let start =
            StartRequest { workflow: "w".to_owned(), instance_id: "i".to_owned(), ..Default::default() };
        api.start(Request::new(start)).await?;
        for key in ["old", "new"] {
            let publish = PublishRequest { queue: "q".to_owned(), key: key.to_owned(), ..Default::default() };
            api.publish(Request::new(publish)).await?;
            let (topic, data) = (Topic::new("q", "old"), Value::Null.to_bytes().into());
            let offer = Command::Offer(Offer { topic, wait: 1, message_id: 1, data });
            let node = simulation.world.process(0).unwrap().listening().unwrap();
            assert!(node.send_call(Call::new(InstanceId::from("i"), offer)).await.is_err());
        }
        let result = GetResultRequest { instance_id: "i".to_owned(), ..Default::default() };
        timeout(MINUTE, api.get_result(Request::new(result))).await??;
        assert!(simulation.world.sqlite.get_published(1).await?.is_some());
        Ok(())
    };
    simulate(0, None, scenario).unwrap();
}

#[test]
fn a_node_that_is_cut_off_from_the_store_sends_callers_and_workers_elsewhere() {
    let scenario = async |simulation: &mut Simulation| {
        let api = lone_node(simulation, "{name: w, do: [{receive: q}]}").await?;
        simulation.add_host(1, address_of(1), Duration::ZERO);
        let start = StartRequest { workflow: "w".to_owned(), ..Default::default() };
        let instance_id = api.start(Request::new(start)).await?.into_inner().instance_id;
        sleep(Duration::from_secs(2)).await;
        simulation.world.inject_fault(InjectedFault::NoStore(0), MINUTE);
        let result = api.get_result(Request::new(GetResultRequest { instance_id, ..Default::default() }));
        let poll = api
            .poll_tasks(Request::new(PollTasksRequest { tasks: vec!["t".to_owned()], ..Default::default() }));
        let (result, poll) = timeout(Duration::from_secs(6), join(result, poll)).await?;
        for refusal in [result.unwrap_err(), poll.unwrap_err()] {
            assert_eq!(refusal.message(), "this node is cut off from the store");
        }
        Ok(())
    };
    simulate(0, None, scenario).unwrap();
}

/// Some seed must show harm to the books, and not merely a stall.
fn is_noticed(sabotage: Sabotage) -> bool {
    let violations = (0..40).filter_map(|seed| simulate(seed, Some(sabotage), storm).err());
    violations
        .map(|it| format!("{it:#}"))
        .inspect(|it| println!("{it}"))
        .any(|it| !it.contains("no progress"))
}

#[test]
fn the_checker_fails_without_the_fence() {
    assert!(is_noticed(Sabotage::Fence));
}

#[test]
fn the_checker_fails_without_request_ids() {
    assert!(is_noticed(Sabotage::RequestIds));
}

#[test]
fn the_checker_fails_without_outbox_consumption() {
    assert!(is_noticed(Sabotage::OutboxConsumption));
}

/// After a few seconds every partition has an owner, and none moves for over two pauses between evictions.
async fn comes_to_rest(simulation: &Simulation) -> Result<()> {
    sleep(Duration::from_secs(8)).await;
    let owners = simulation.world.sqlite.list_owners().await?;
    ensure!(owners.len() == usize::from(PARTITIONS), "only {} partitions have an owner", owners.len());
    let changes = *simulation.world.changes.lock();
    sleep(Duration::from_secs(65)).await;
    ensure!(simulation.world.sqlite.list_owners().await? == owners, "partitions have moved");
    // The node that purges makes up to two changes a minute.
    ensure!(*simulation.world.changes.lock() - changes <= 4, "lanes keep claiming or reloading");
    Ok(())
}

#[test]
fn a_firewall_does_not_make_nodes_depose_each_other_in_a_loop() {
    let everyone = (0..3).flat_map(|from| (0..3).map(move |to| InjectedFault::Refused(from, to))).collect();
    let firewalls: [Vec<_>; 3] = [
        everyone,
        vec![InjectedFault::Refused(0, 1), InjectedFault::Dropped(1, 2)],
        vec![InjectedFault::Refused(0, 1), InjectedFault::Refused(1, 0), InjectedFault::NoEtcd(1)],
    ];
    for (seed, firewall) in (0..).zip(firewalls) {
        let scenario = async |simulation: &mut Simulation| {
            simulation.add_hosts(3).await;
            firewall.iter().for_each(|fault| simulation.world.inject_fault(*fault, 60 * MINUTE));
            comes_to_rest(simulation).await
        };
        simulate(seed, None, scenario).unwrap();
    }
}

#[test]
fn a_wrong_address_does_not_make_nodes_depose_each_other_in_a_loop() {
    for (seed, address) in (0..).zip(["nowhere".to_owned(), address_of(1)]) {
        let scenario = async |simulation: &mut Simulation| {
            // It is first, so it owns everything when the others come.
            simulation.add_host(0, address, Duration::ZERO);
            (1..3).for_each(|host| simulation.add_host(host, address_of(host), Duration::from_secs(1)));
            comes_to_rest(simulation).await
        };
        simulate(seed, None, scenario).unwrap();
    }
}
