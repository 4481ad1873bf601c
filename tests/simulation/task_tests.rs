//! Whether a worker may hold a task, and whether it was lost, across crashes, hand-overs and the backlog.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use tassel_proto::v1::instance_service_server::InstanceService;
use tassel_proto::v1::worker_service_server::WorkerService;
use tassel_proto::v1::workflow_service_server::WorkflowService;
use tassel_proto::v1::*;
use tokio::time::sleep;
use tonic::Request;

use super::network::ClientNetwork;
use super::run::{Simulation, simulate};
use tassel_bank::{Bank, Load};
use tassel_node::testing::Api;
use tassel_node::testing::model::PARTITIONS;
use tassel_node::testing::store::PartitionStore;

const SECOND: Duration = Duration::from_secs(1);
const ONE_TASK: &str = "{name: w, do: {task: '${input}', undo: {log: undo}}}";

fn get_api(simulation: &Simulation, host: usize) -> Api {
    simulation.world.process(host).unwrap().listening().unwrap().api()
}

/// Returns once the host's next process listens.
async fn restart_node(simulation: &Simulation, host: usize, is_graceful: bool) {
    let process = simulation.world.process(host).unwrap();
    if is_graceful { &process.terminated } else { &process.killed }.cancel();
    while !simulation
        .world
        .process(host)
        .is_some_and(|it| !Arc::ptr_eq(&it, &process) && it.listening().is_some())
    {
        sleep(SECOND / 100).await;
    }
}

/// Starts an instance for each id, with that id as its input.
async fn start_instances(api: &Api, definition: &str, ids: &[&str]) -> Result<()> {
    api.deploy(Request::new(DeployRequest { definition: definition.into(), ..Default::default() })).await?;
    for id in ids {
        let (instance_id, input_json) = (id.to_string(), format!("\"{id}\""));
        api.start(Request::new(StartRequest {
            workflow: "w".into(),
            instance_id,
            input_json,
            ..Default::default()
        }))
        .await?;
    }
    Ok(())
}

async fn poll_task(api: &Api, name: &str) -> Result<Vec<Task>> {
    let request = PollTasksRequest { tasks: vec![name.into()], slots: 1, name: "poller".into() };
    Ok(api.poll_tasks(Request::new(request)).await?.into_inner().tasks)
}

/// Returns the instance's state two seconds later.
async fn cancel_instance(api: &Api, id: &str) -> Result<GetInstanceResponse> {
    api.cancel(Request::new(CancelRequest { instance_id: id.into(), ..Default::default() })).await?;
    sleep(2 * SECOND).await;
    Ok(api.get_instance(Request::new(GetInstanceRequest { instance_id: id.into() })).await?.into_inner())
}

async fn list_lost_deliveries(api: &Api, id: &str) -> Result<Vec<String>> {
    let request = GetHistoryRequest { instance_id: id.into(), ..Default::default() };
    let entries = api.get_history(Request::new(request)).await?.into_inner().entries;
    Ok(entries.into_iter().filter(|entry| entry.kind == "task_lost").map(|entry| entry.data_json).collect())
}

#[test]
fn hand_overs_preserve_whether_a_task_was_delivered_and_a_crash_makes_it_unknown() {
    for (seed, is_graceful) in (0..6).zip([true, false].into_iter().cycle()) {
        let scenario = async |simulation: &mut Simulation| {
            simulation.add_hosts(2).await;
            start_instances(&get_api(simulation, 0), ONE_TASK, &["delivered", "undelivered"]).await?;
            assert_eq!(poll_task(&get_api(simulation, 0), "delivered").await?.len(), 1);
            // After the first round the lease has expired, and the task is in a queue again.
            for host in [0, 1, 0, 1] {
                restart_node(simulation, host, is_graceful).await;
                sleep(10 * SECOND).await;
            }
            let api = get_api(simulation, 0);
            assert!(cancel_instance(&api, "delivered").await?.waits[0].cancel_deadline.is_some());
            assert_eq!(cancel_instance(&api, "undelivered").await?.waits.is_empty(), is_graceful);
            assert_eq!(list_lost_deliveries(&api, "delivered").await?, [""; 0]);
            Ok(())
        };
        simulate(seed, None, scenario).unwrap();
    }
}

#[test]
fn a_cancel_withdraws_the_backlog_and_waits_only_for_the_delivered_task() {
    let definition = "{name: w, vars: {memo: \"${range(20000).map(i, 'abcdefghijklm').join('')}\"},
        do: {for: n, in: range(60), concurrency: all, do: {task: t, input: '${memo}', undo: {log: undo}}}}";
    let scenario = async |simulation: &mut Simulation| {
        simulation.add_hosts(1).await;
        let api = get_api(simulation, 0);
        start_instances(&api, definition, &["first"]).await?;
        sleep(SECOND).await;
        start_instances(&api, definition, &["second"]).await?;
        sleep(SECOND).await;
        assert!(!simulation.world.sqlite.list_backlogs(&Vec::from_iter(0..PARTITIONS)).await?.is_empty());
        assert_eq!(poll_task(&api, "t").await?[0].instance_id, "first");
        assert_eq!(cancel_instance(&api, "second").await?.outcome.unwrap().status(), Status::Cancelled);
        assert_eq!(cancel_instance(&api, "first").await?.waits.len(), 1);
        Ok(())
    };
    simulate(0, None, scenario).unwrap();
}

#[test]
fn a_lost_delivery_names_its_worker_on_any_node_and_its_count_survives_a_crash() {
    let scenario = async |simulation: &mut Simulation| {
        simulation.add_hosts(2).await;
        start_instances(
            &get_api(simulation, 0),
            "{name: w, do: {task: t, retry: {max_deliveries: 4}}}",
            &["a"],
        )
        .await?;
        for host in [0, 1, 0, 1] {
            assert_eq!(poll_task(&get_api(simulation, host), "t").await?.len(), 1);
            sleep(6 * SECOND).await;
            restart_node(simulation, host, false).await;
            sleep(10 * SECOND).await;
        }
        let api = get_api(simulation, 0);
        let expected = [1, 2, 3, 4].map(|delivery| format!(r#"{{"delivery":{delivery},"worker":"poller"}}"#));
        assert_eq!(list_lost_deliveries(&api, "a").await?, expected);
        assert_eq!(poll_task(&api, "t").await?, []);
        Ok(())
    };
    simulate(0, None, scenario).unwrap();
}

#[test]
fn the_checker_fails_without_cancel_timeout() {
    let scenario = async |simulation: &mut Simulation| {
        simulation.add_hosts(1).await;
        let load = Load {
            duration: 60 * SECOND,
            pace: SECOND / 2,
            crowd: usize::MAX,
            timeout_after_load: 60 * SECOND,
            workers_die: false,
            long_task: SECOND,
            floods: false,
        };
        let bank = Bank::open(Arc::new(ClientNetwork(simulation.world.clone())), 0, load).await?;
        let violation = bank.run_without_cancel_timeout().await;
        assert!(violation.contains("a charge was not refunded"), "{violation}");
        Ok(())
    };
    simulate(0, None, scenario).unwrap();
}
