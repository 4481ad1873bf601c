//! The core's transitions, driven synchronously against rows in memory.

use std::cell::Cell;
use std::collections::BTreeMap;

use tassel_engine::activity::{Activity, Flow};
use tassel_engine::{Instance, Program, ProgramLookup, Registry, Source, Status};
use tokio::sync::oneshot::{self, Receiver, error::TryRecvError};

use super::*;
use crate::environment::SeededEntropy;
use crate::model::*;
use crate::store::{Commit, Committed, InstanceRow, RequestKey, RequestRow};
use crate::tasks::Consumer;

struct NoWorkflows;

impl Catalog for NoWorkflows {
    fn find_newest_version(&self, _: &str) -> Option<(u32, ProgramLookup)> {
        None
    }
}

struct Panic;

impl Activity for Panic {
    fn execute(&self, _: &mut tassel_engine::activity::Context) -> Flow {
        panic!("the activity failed");
    }
}

/// A driver whose commits finish only when a test says so.
struct TestLane {
    core: LaneCore,
    now: Now,
    program: Arc<Program>,
    rows: BTreeMap<InstanceId, InstanceRow>,
    requests: BTreeMap<RequestKey, RequestRow>,
    /// What restoring an instance fails with.
    restore_error: Option<Error>,
    commits: VecDeque<Commit>,
    work_batches: VecDeque<(u64, Commit)>,
    is_reopening: bool,
    /// The instances that have a backlog row for the task `t`.
    backlog_ids: Vec<InstanceId>,
    /// How many of them the last query returned.
    read_backlog_count: Cell<usize>,
}

impl TestLane {
    fn new(steps: &str) -> Self {
        let mut registry = Registry::default();
        registry.activity("panic", &[], |_, _| Panic);
        let program = Program::compile(&Source::new("w", &format!("{{name: w, do: {steps}}}")), &registry);
        let services = Arc::new(CoreServices {
            catalog: Arc::new(NoWorkflows),
            dispatcher: Arc::default(),
            entropy: Arc::new(SeededEntropy::new(0)),
            metrics: Arc::default(),
            published_count: AtomicU64::new(0),
        });
        let min_pipelined_batch_size = LaneConfig::MIN_PIPELINED_BATCH_SIZE;
        let config = LaneConfig { cache_bytes: 1 << 20, min_pipelined_batch_size, has_observer: false };
        let now = Now { time: Time(1000), instant: Instant::now() };
        let (rows, requests, restore_error, commits, work_batches, is_reopening) = Default::default();
        let (core, program) = (LaneCore::new(services, config, now), Arc::new(program.unwrap()));
        let mut lane = Self {
            core,
            now,
            program,
            rows,
            requests,
            restore_error,
            commits,
            work_batches,
            is_reopening,
            backlog_ids: Vec::new(),
            read_backlog_count: Cell::new(0),
        };
        lane.reopen(Vec::from_iter(0..PARTITIONS));
        lane.complete_commits();
        lane
    }

    fn send_input(&mut self, input: Input) -> Wakeup {
        let output = self.core.handle_input(input, self.now);
        output.responses.into_iter().for_each(|(responder, response)| _ = responder.send(response));
        let mut results = Vec::new();
        match output.request {
            Some(Request::Load(plan)) => results.push(Input::Loaded(self.load_slots(plan))),
            Some(Request::Query(query)) => results.push(Input::QueryFinished(self.run_query(query))),
            Some(Request::Reopen(_)) => {
                (self.is_reopening, self.commits, self.work_batches) =
                    (true, VecDeque::new(), VecDeque::new());
            }
            Some(_) => unreachable!("no test releases partitions or has keyed waits"),
            None => {}
        }
        for action in output.actions {
            match action {
                Action::Commit(commit) => self.commits.push_back(*commit),
                Action::CommitWorkBatch { number, commit, .. } => {
                    self.work_batches.push_back((number, *commit))
                }
                Action::LoadInBackground(plan) => {
                    results.push(Input::LoadedInBackground(self.load_slots(plan)))
                }
                _ => {}
            }
        }
        results.into_iter().fold(output.wakeup, |_, input| self.send_input(input))
    }

    fn load_slots(&self, plan: LoadPlan) -> LoadResult {
        let load_slot = |(target, panic_message): (Target, _)| {
            let Some(row) = self.rows.get(target.as_key()).cloned() else {
                return (target, SlotState::Missing);
            };
            let instance =
                Instance::restore(self.program.clone(), target.as_key().into(), 1, &row.snapshot, &[])
                    .unwrap();
            (
                target,
                SlotState::from_row(row, self.restore_error.clone().map_or(Ok(instance), Err), panic_message),
            )
        };
        LoadResult {
            slots: plan.targets.into_iter().map(load_slot).collect(),
            requests: self.requests.clone().into_iter().collect(),
            programs: plan.programs.into_iter().map(|key| (key, Ok((1, self.program.clone())))).collect(),
            large_bytes: 0,
        }
    }

    fn run_query(&self, query: Query) -> QueryResult {
        match query {
            Query::Timers { .. } => {
                let timers = self.rows.iter().filter_map(|(id, row)| Some((row.wake_at?, id.clone().into())));
                QueryResult::Timers(timers.collect())
            }
            Query::ActiveInstances { after, .. } => {
                let active = self.rows.iter().filter(|(id, row)| row.active && **id > after);
                QueryResult::ActiveInstances(active.map(|(id, _)| id.clone()).collect())
            }
            Query::Backlogs { mut refills, .. } => {
                let (name, max_count) = refills.remove(0);
                let ids = Vec::from_iter(self.backlog_ids.iter().take(max_count).cloned());
                self.read_backlog_count.set(ids.len());
                QueryResult::Backlogs(vec![(name, max_count, ids)])
            }
            Query::BacklogsAndTopics { .. } => QueryResult::BacklogsAndTopics(
                Vec::from_iter(self.backlog_ids.first().map(|_| "t".into())),
                Vec::new(),
            ),
            Query::OutboxReceivers { .. } => QueryResult::OutboxReceivers(Some(Vec::new())),
        }
    }

    /// Runs until the core waits for something.
    fn run_rounds(&mut self, mut jobs: Vec<Job>) {
        loop {
            self.send_input(Input::RunRound(std::mem::take(&mut jobs)));
            if !self.send_input(Input::FlushBatch).is_immediate {
                return;
            }
        }
    }

    fn reopen(&mut self, partitions: Vec<Partition>) {
        self.is_reopening = false;
        self.send_input(Input::Opened(partitions));
        self.run_rounds(Vec::new());
    }

    fn write_rows(&mut self, commit: Commit) {
        let rows = commit.inserted.into_iter().chain(commit.updated);
        self.rows.extend(rows.map(|row| (row.summary.id.clone(), row)));
        self.requests.extend(commit.requests.into_iter().map(|row| (row.key.clone(), row)));
    }

    fn complete_commits(&mut self) {
        while let Some(commit) = self.commits.pop_front() {
            self.write_rows(commit);
            self.send_input(Input::Committed(Committed::for_test()));
            self.run_rounds(Vec::new());
        }
    }

    fn finish_work_batch(&mut self, result: WorkBatchResult) {
        let (number, commit) = self.work_batches.pop_front().unwrap();
        if matches!(result, WorkBatchResult::Committed(_)) {
            self.write_rows(commit);
        }
        self.send_input(Input::WorkBatchFinished { number, result });
        if !self.is_reopening {
            self.run_rounds(Vec::new());
            self.complete_commits();
        }
    }

    /// Every call has the same request id.
    fn submit_call(&mut self, id: &str, command: Command) -> Receiver<Result<Response>> {
        let call = Call { request_id: Some("r".into()), ..Call::new(InstanceId::from(id), command) };
        let (responder, response) = oneshot::channel();
        self.run_rounds(vec![Job::new(call.target.clone(), JobKind::Call(Arc::new(call), responder))]);
        response
    }

    fn complete_call(&mut self, id: &str, command: Command) -> Result<Response> {
        let mut response = self.submit_call(id, command);
        self.complete_commits();
        response.try_recv().unwrap()
    }

    fn get_status(&self, id: &str) -> (Status, Option<&str>) {
        (self.rows[id].summary.status, self.rows[id].summary.cause.as_deref())
    }

    fn take_task_count(&self) -> usize {
        self.core.services.dispatcher.try_take(&["t".into()], 9, Consumer::Worker, None).len()
    }
}

fn create_start() -> Command {
    Command::Start {
        start: Start { workflow: "w".into(), version: 0, input_json: String::new() },
        watch: None,
    }
}

fn create_send() -> Command {
    Command::Send { queue: "q".into(), data_json: String::new(), wait: false, start: None }
}

#[test]
fn no_response_or_task_leaves_before_its_commit() {
    let mut lane = TestLane::new("{task: t}");
    let (mut started, mut refused) =
        (lane.submit_call("a", create_start()), lane.submit_call("b", create_send()));
    assert_eq!(
        [started.try_recv(), refused.try_recv()],
        [Err(TryRecvError::Empty), Err(TryRecvError::Empty)]
    );
    assert_eq!(lane.take_task_count(), 0);
    lane.complete_commits();
    assert!(matches!(started.try_recv(), Ok(Ok(Response::Outcome { is_created: true, .. }))));
    assert_eq!(refused.try_recv().unwrap().unwrap_err().code, Code::NotFound);
    assert_eq!(lane.take_task_count(), 1);
}

#[test]
fn a_lost_fence_releases_nothing_and_drops_the_partitions_tasks() {
    let mut lane = TestLane::new("{task: t}");
    lane.complete_call("a", create_start()).unwrap();
    let mut response = lane.submit_call("b", create_start());
    lane.send_input(Input::StoreFailed(StoreError::Fenced));
    assert!(lane.is_reopening);
    assert_eq!((response.try_recv(), lane.take_task_count()), (Err(TryRecvError::Closed), 0));
    lane.reopen(Vec::new());
    assert_eq!(lane.complete_call("a", create_send()).unwrap_err().code, Code::Unavailable);
}

#[test]
fn a_call_whose_commit_has_an_unknown_outcome_is_applied_once() {
    for is_written in [false, true] {
        let mut lane = TestLane::new("[{receive: q}, {task: t}, {receive: q}]");
        lane.complete_call("a", create_start()).unwrap();
        let mut response = lane.submit_call("a", create_send());
        let commit = lane.commits.pop_front().unwrap();
        if is_written {
            lane.write_rows(commit);
        }
        lane.send_input(Input::StoreFailed(StoreError::Unavailable("the connection was lost".into())));
        assert_eq!(response.try_recv(), Err(TryRecvError::Closed));
        lane.reopen(Vec::from_iter(0..PARTITIONS));
        assert_eq!(lane.complete_call("a", create_send()), Ok(Response::Done));
        assert_eq!(lane.take_task_count(), 1);
        let instance = &lane.core.state.cache.get("a").unwrap().state.as_loaded().unwrap().instance;
        assert!(instance.view().unread.is_empty());
    }
}

#[test]
fn a_rejected_work_batch_discards_the_state_that_followed_it() {
    let mut lane = TestLane::new("[{sql: select 1}, {task: t}]");
    lane.complete_call("a", create_start()).unwrap();
    lane.finish_work_batch(WorkBatchResult::Rejected("a constraint failed".into()));
    assert_eq!((lane.get_status("a"), lane.take_task_count()), ((Status::Incident, Some("tassel.sql")), 0));
}

#[test]
fn a_blocked_slot_defers_its_calls_and_delays_no_other_slot() {
    let mut lane = TestLane::new("[{sql: select 1}, {receive: q}]");
    lane.complete_call("a", create_start()).unwrap();
    let mut deferred = lane.submit_call("a", create_send());
    lane.complete_call("b", create_start()).unwrap();
    assert_eq!(deferred.try_recv(), Err(TryRecvError::Empty));
    lane.finish_work_batch(WorkBatchResult::Committed(Committed::for_test()));
    assert_eq!((deferred.try_recv(), lane.get_status("a").0), (Ok(Ok(Response::Done)), Status::Completed));
}

#[test]
fn a_panic_quarantines_only_its_instance_at_its_last_commit() {
    let mut lane = TestLane::new("[{receive: q}, {use: panic}]");
    ["a", "b"].into_iter().for_each(|id| _ = lane.complete_call(id, create_start()).unwrap());
    let snapshot = lane.rows["a"].snapshot.clone();
    assert_eq!(lane.complete_call("a", create_send()).unwrap_err().message, "a panic: the activity failed");
    assert_eq!(
        [lane.get_status("a"), lane.get_status("b")],
        [(Status::Incident, Some("tassel.internal")), (Status::Running, None)]
    );
    assert_eq!(lane.rows["a"].snapshot, snapshot);
    lane.complete_call("a", Command::Operate(Operation::Retry { incident: None, cause: String::new() }))
        .unwrap();
    assert_eq!(lane.get_status("a"), (Status::Running, None));
}

#[test]
fn a_panic_in_a_work_batchs_commit_quarantines_its_instance_under_a_new_token() {
    let mut lane = TestLane::new("{sql: select 1}");
    lane.complete_call("a", create_start()).unwrap();
    lane.finish_work_batch(WorkBatchResult::Panicked("a panic".into()));
    assert!(lane.is_reopening);
    lane.reopen(Vec::from_iter(0..PARTITIONS));
    lane.complete_commits();
    assert_eq!(
        (lane.get_status("a"), lane.work_batches.len()),
        ((Status::Incident, Some("tassel.internal")), 0)
    );
}

#[test]
fn nothing_is_stored_for_an_instance_that_needs_another_node() {
    for (code, is_terminable) in [(Code::Unsupported, false), (Code::WrongState, true)] {
        let mut lane = TestLane::new("{task: t, timeout: 1s}");
        lane.complete_call("a", create_start()).unwrap();
        let row = lane.rows["a"].clone();
        lane.send_input(Input::StoreFailed(StoreError::Fenced));
        (lane.restore_error, lane.now.time) = (Some(Error::new(code, "it is newer")), Time(9000));
        lane.reopen(Vec::from_iter(0..PARTITIONS));
        for command in [create_send(), Command::Operate(Operation::Cancel), Command::Delete] {
            assert_eq!(lane.complete_call("a", command), Err(Error::new(Code::Unsupported, "it is newer")));
        }
        assert_eq!(lane.complete_call("a", Command::Deliver(Vec::new())), Ok(Response::Delayed));
        let precondition = Some(Precondition {
            created_at: Time(1000),
            statuses: vec![Status::Paused],
            paused_needs_incident: false,
            cause: String::new(),
            selected_at: Time(9000),
        });
        let unmatched = Call {
            precondition: precondition.map(Into::into),
            ..Call::new(InstanceId::from("a"), Command::Operate(Operation::Terminate))
        };
        lane.run_rounds(vec![Job::new(
            unmatched.target.clone(),
            JobKind::Call(unmatched.into(), oneshot::channel().0),
        )]);
        lane.complete_commits();
        assert_eq!(lane.complete_call("a", create_send()).unwrap_err().code, Code::Unsupported);
        assert_eq!((&lane.rows["a"], lane.requests.len()), (&row, 0));
        assert_eq!(lane.complete_call("a", Command::Operate(Operation::Terminate)).is_ok(), is_terminable);
    }
}

#[test]
fn a_refill_reads_past_the_rows_of_instances_that_need_another_node() {
    let mut lane = TestLane::new("{task: t}");
    let ids = Vec::from_iter((0..600).map(|number| InstanceId::from(format!("i-{number}"))));
    ids.iter().for_each(|id| _ = lane.complete_call(id, create_start()).unwrap());
    lane.send_input(Input::StoreFailed(StoreError::Fenced));
    (lane.restore_error, lane.backlog_ids) = (Some(Error::new(Code::Unsupported, "it is newer")), ids);
    lane.reopen(Vec::from_iter(0..PARTITIONS));
    for _ in 0..100 {
        lane.complete_commits();
        lane.run_rounds(Vec::new());
    }
    assert_eq!(lane.read_backlog_count.get(), 600);
    assert!(lane.core.state.sources.backlogs.is_empty());
}

#[test]
fn a_quarantine_takes_effect_although_its_slot_is_already_loaded() {
    let mut lane = TestLane::new("{receive: q}");
    lane.complete_call("a", create_start()).unwrap();
    lane.run_rounds(vec![Job::new(InstanceId::from("a"), JobKind::Quarantine("a panic".into()))]);
    lane.complete_commits();
    assert_eq!(lane.get_status("a"), (Status::Incident, Some("tassel.internal")));
}

#[test]
fn many_instances_continue_after_persist_in_one_commit() {
    let mut lane = TestLane::new("[persist]");
    let create_job = |number| {
        let call = Call::new(InstanceId::from(format!("i-{number}")), create_start());
        Job::new(call.target.clone(), JobKind::Call(call.into(), oneshot::channel().0))
    };
    lane.run_rounds(Vec::from_iter((0..40).map(create_job)));
    for _ in 0..2 {
        let commit = lane.commits.pop_front().unwrap();
        lane.write_rows(commit);
        lane.send_input(Input::Committed(Committed::for_test()));
        lane.run_rounds(Vec::new());
    }
    assert_eq!(lane.rows.values().filter(|row| row.summary.status == Status::Completed).count(), 40);
}
