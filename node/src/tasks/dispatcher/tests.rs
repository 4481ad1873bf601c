use tassel_engine::{Identity, Task, TaskId, TaskQueue, Time, Value};

use super::*;
use crate::model::LeaseHolder;
use crate::tasks::LEASE;

fn create_engine_task(run: u64, name: &str) -> Task {
    Task {
        id: TaskId { run, attempt: 1 },
        name: name.into(),
        input: Value::Null,
        scheduled_at: Time(run as i64),
        lost_deliveries: 0,
        is_last_delivery: false,
        is_cancelling: false,
    }
}

fn create_task(run: u64, name: &str) -> ReadyTask {
    ReadyTask {
        may_be_delivered: false,
        ..ReadyTask::new(&"i".into(), 1, create_engine_task(run, name), Default::default())
    }
}

fn create_lost_task(run: u64, lost_deliveries: u32, is_last_delivery: bool) -> (ReadyTask, bool) {
    let task = Task { lost_deliveries, is_last_delivery, ..create_engine_task(run, "a") };
    (ReadyTask::new(&"i".into(), 1, task, Default::default()), false)
}

fn get_token(run: u64) -> TaskToken {
    create_task(run, "a").token
}

fn create_holder(worker: &str, node: &str) -> LeaseHolder {
    LeaseHolder { worker: worker.into(), node: node.into() }
}

fn offer_tasks(
    dispatcher: &Dispatcher,
    tasks: impl IntoIterator<Item = (ReadyTask, bool)>,
) -> Vec<TaskToken> {
    dispatcher.offer(tasks, Instant::now())
}

fn take_runs(
    dispatcher: &Dispatcher,
    max_count: usize,
    consumer: Consumer,
    worker: Option<&WorkerSlots>,
) -> Vec<u64> {
    let tasks = dispatcher.try_take(&["a".into(), "b".into()], max_count, consumer, worker);
    tasks.iter().map(|task| task.token.task.run).collect()
}

fn lend_one(dispatcher: &Dispatcher) -> u64 {
    dispatcher.try_take(&["a".into()], 1, Consumer::Peer, None)[0].loan_number
}

fn try_recall(dispatcher: &Dispatcher, run: u64) -> bool {
    dispatcher.try_recall(
        &Identity { id: "i".into(), version: 1, incarnation: 1 },
        &create_engine_task(run, "a"),
        false,
    )
}

#[tokio::test]
async fn tasks_go_out_oldest_first_and_once() {
    let dispatcher = Dispatcher::default();
    offer_tasks(
        &dispatcher,
        [(3, "a"), (1, "b"), (3, "a"), (0, "c")].map(|(run, name)| (create_task(run, name), false)),
    );
    dispatcher.add_borrowed(vec![create_task(2, "a")]);
    assert_eq!(take_runs(&dispatcher, 2, Consumer::Worker, None), [1, 2]);
    assert_eq!(take_runs(&dispatcher, 9, Consumer::Worker, None), [3]);
}

#[tokio::test(start_paused = true)]
async fn a_lease_runs_out_unless_it_is_renewed() {
    let dispatcher = Dispatcher::default();
    offer_tasks(&dispatcher, [(create_task(1, "a"), true), (create_task(2, "a"), true)]);
    tokio::time::advance(LEASE / 2).await;
    assert!(dispatcher.renew(&get_token(1), create_holder("w", "n"), Instant::now()));
    assert!(take_runs(&dispatcher, 9, Consumer::Worker, None).is_empty());
    tokio::time::advance(LEASE / 2).await;
    assert!(dispatcher.sweep(|_| true).reportable.is_empty());
    assert_eq!(take_runs(&dispatcher, 9, Consumer::Worker, None), [2]);
}

#[tokio::test(start_paused = true)]
async fn a_borrowed_task_is_not_lent_on_and_goes_back() {
    let dispatcher = Dispatcher::default();
    dispatcher.add_borrowed(vec![create_task(1, "a")]);
    assert!(take_runs(&dispatcher, 9, Consumer::Peer, None).is_empty());
    assert!(dispatcher.take_expired_loans(Instant::now()).is_empty());
    assert_eq!(dispatcher.take_expired_loans(Instant::now() + LOAN_DURATION)[0].token, get_token(1));
}

#[tokio::test(start_paused = true)]
async fn an_expiry_is_a_lost_delivery_only_for_a_known_worker_on_a_live_node() {
    let dispatcher = Dispatcher::default();
    offer_tasks(&dispatcher, [1, 2, 3, 4].map(|run| (create_task(run, "a"), false)));
    assert_eq!(take_runs(&dispatcher, 9, Consumer::Peer, None), [1, 2, 3, 4]);
    dispatcher.assign_lease(&get_token(1), create_holder("crashed", "live"));
    dispatcher.renew(&get_token(1), create_holder("", "live"), Instant::now());
    dispatcher.assign_lease(&get_token(2), create_holder("orphaned", "stopped"));
    dispatcher.assign_lease(&get_token(4), create_holder("slow", "live"));
    tokio::time::advance(LEASE).await;
    assert_eq!(dispatcher.sweep(|node| node == "live").reportable.len(), 2);
    assert_eq!(take_runs(&dispatcher, 9, Consumer::Worker, None), [2, 3]);
    assert_eq!(dispatcher.take_report(&get_token(1)), Some(TaskReport::Lost { worker: "crashed".into() }));
    assert_eq!(dispatcher.take_report(&get_token(1)), None);
    dispatcher.renew(&get_token(4), create_holder("slow", "live"), Instant::now());
    assert_eq!(dispatcher.take_report(&get_token(4)), None);
}

#[tokio::test(start_paused = true)]
async fn only_a_task_that_never_had_a_lease_is_recalled() {
    let dispatcher = Dispatcher::default();
    offer_tasks(&dispatcher, [1, 2].map(|run| (create_task(run, "a"), false)));
    assert_eq!(take_runs(&dispatcher, 1, Consumer::Worker, None), [1]);
    tokio::time::advance(LEASE).await;
    dispatcher.sweep(|_| true);
    assert_eq!([1, 2, 3].map(|run| try_recall(&dispatcher, run)), [false, true, false]);
    offer_tasks(&dispatcher, [(create_task(2, "a"), false)]);
    assert_eq!(take_runs(&dispatcher, 9, Consumer::Worker, None), [1]);
    tokio::time::advance(LEASE).await;
    assert_eq!(dispatcher.sweep(|_| true).reportable, [get_token(2)]);
    assert_eq!(dispatcher.remove_instances(|_| true, Instant::now()), [(get_token(1), Duration::ZERO)]);
}

#[tokio::test]
async fn a_lent_task_is_recalled_when_its_current_loan_is_returned() {
    let dispatcher = Dispatcher::default();
    offer_tasks(&dispatcher, [(create_task(1, "a"), false)]);
    let first_loan = lend_one(&dispatcher);
    dispatcher.release_loan(&get_token(1), first_loan);
    let second_loan = lend_one(&dispatcher);
    assert!(!try_recall(&dispatcher, 1));
    assert!(
        offer_tasks(&dispatcher, [(ReadyTask { is_cancelling: true, ..create_task(1, "a") }, false)])
            .is_empty()
    );
    dispatcher.release_loan(&get_token(1), first_loan);
    assert_eq!(dispatcher.take_report(&get_token(1)), None);
    dispatcher.release_loan(&get_token(1), second_loan);
    assert_eq!(dispatcher.take_report(&get_token(1)), Some(TaskReport::Recalled));
    assert!(take_runs(&dispatcher, 9, Consumer::Worker, None).is_empty());
}

#[tokio::test]
async fn tasks_that_were_lost_repeatedly_do_not_share_a_worker() {
    let dispatcher = Dispatcher::default();
    let worker = WorkerSlots::new(create_holder("w", "n"), 16);
    let tasks = [(1, 2, false), (2, 2, false), (3, 2, false), (4, 1, false), (5, 0, true), (6, 1, true)];
    offer_tasks(
        &dispatcher,
        tasks.map(|(run, lost_deliveries, is_last)| create_lost_task(run, lost_deliveries, is_last)),
    );
    assert_eq!(take_runs(&dispatcher, 16, Consumer::Worker, Some(&worker)), [1, 2, 4, 5]);
    assert_eq!(take_runs(&dispatcher, 1, Consumer::Peer, None), [3]);
    worker.finish_task(&get_token(1));
    dispatcher.sweep(|_| true);
    assert!(take_runs(&dispatcher, 16, Consumer::Worker, Some(&worker)).is_empty());
    worker.finish_task(&get_token(2));
    dispatcher.sweep(|_| true);
    assert_eq!(take_runs(&dispatcher, 16, Consumer::Worker, Some(&worker)), [6]);
}
