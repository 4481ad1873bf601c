//! Runs one case: a node of its own, a worker that gives the listed answers, and the script.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tassel_engine::expr::{Environment, Template};
use tassel_engine::source::{Diagnostics, Node as Tree, Source};
use tassel_engine::{EntryKind, Program, Time, Value};

use super::case::{Act, Case, Expectation, Line, TaskAnswer};
use super::clock::VirtualClock;
use super::compare::difference;
use crate::api::Api;
use crate::environment::{Clock, SeededEntropy};
use crate::lane::Progress;
use crate::model::*;
use crate::node::{Builder, Node};
use crate::store::{PartitionStore, RequestKey, Sqlite};
use crate::tasks::{Consumer, Dispatcher};

const ID: &str = "test";
/// A line of the script ends after this much work, so that an endless loop can still be cancelled.
const TURNS_PER_LINE: u64 = 500;
const COMMITS_PER_LINE: u64 = 100_000;
/// What an endless loop still gets after each later event.
const MIN_COMMITS_PER_EVENT: u64 = 8;
/// Longer than a lane pauses before it looks again at a published message that an instance is held for.
const IDLE_TIME: Duration = Duration::from_millis(110);

type Problems = Vec<String>;

/// What has happened so far, in order.
#[derive(Default)]
struct Record {
    log: Vec<Value>,
    tasks: Vec<Value>,
    replies: Vec<Value>,
}

struct ScenarioRunner<'a> {
    case: &'a Case,
    api: Api,
    dispatcher: Arc<Dispatcher>,
    store: Arc<Sqlite>,
    clock: Arc<VirtualClock>,
    record: Arc<Mutex<Record>>,
    taken: BTreeSet<TaskToken>,
    answered: BTreeMap<TaskName, usize>,
    /// The worker's outcomes, by when they fall due and then by when their tasks came.
    results: BTreeMap<(Time, usize), (TaskToken, DeliveryOutcome)>,
    line_start_progress: Progress,
}

enum DeliveryOutcome {
    Result(TaskResult),
    Lost { worker: String },
}

pub(super) async fn run_case(
    case: &Case,
    source: &Source,
    directory: &Path,
    configure: &dyn Fn(Builder) -> Builder,
) -> Result<(), Problems> {
    let store = Arc::new(Sqlite::in_memory());
    for sql in &case.schema {
        store.execute_script(sql).map_err(|error| vec![format!("the schema failed: {error}")])?;
    }
    let (clock, record) = (Arc::new(VirtualClock::new()), Arc::new(Mutex::new(Record::default())));
    let recorder = record.clone();
    let mut builder = configure(Node::builder(store.clone()));
    (builder.clock, builder.entropy) = (Some(clock.clone() as _), Arc::new(SeededEntropy::new(0)));
    let node = builder.cache_bytes(0).observe(move |id, entry| match entry.kind {
        EntryKind::Log if id == ID => recorder.lock().log.extend(entry.data.clone()),
        EntryKind::TaskScheduled => recorder.lock().tasks.extend(entry.name.as_deref().map(Value::from)),
        _ => {}
    });
    let node = node.start().await.map_err(|error| vec![error.message])?;
    let (taken, answered, results, line_start_progress) = Default::default();
    let (api, dispatcher) = (node.api.clone(), node.dispatcher.clone());
    dispatcher.assume_delivered(&list_served_tasks(case));
    let mut runner = ScenarioRunner {
        case,
        api,
        dispatcher,
        store,
        clock,
        record,
        taken,
        answered,
        results,
        line_start_progress,
    };
    match (runner.start_instance(source, directory).await?, &case.expect.invalid) {
        (Ok(()), None) => {}
        (Ok(()), Some(_)) => {
            return Err(vec!["the definition was expected to be invalid, and is valid".to_owned()]);
        }
        (Err(start_error), Some(text)) if start_error.summary.contains(text) => return Ok(()),
        (Err(start_error), Some(text)) => {
            return Err(vec![format!("the error does not say `{text}`:\n{}", start_error.details)]);
        }
        (Err(start_error), None) => return Err(vec![start_error.details]),
    }
    runner.settle().await?;
    for line in &case.script {
        runner.line_start_progress = *runner.api.lanes.progress.borrow();
        let add_line_number = |problem| format!("at line {}, {problem}", source.line(line.span));
        runner
            .run_line(line)
            .await
            .map_err(|problems| problems.into_iter().map(add_line_number).collect::<Problems>())?;
    }
    runner.check(&case.expect).await
}

fn create_call(command: Command) -> Call {
    Call::new(InstanceId::from(ID), command)
}

/// The names of the tasks that have an answer.
fn list_served_tasks(case: &Case) -> Vec<TaskName> {
    let served = case.tasks.iter().filter(|(_, answers)| !answers.is_empty());
    served.map(|(name, _)| name.as_str().into()).collect()
}

/// Why a case's instance could not start.
struct StartError {
    details: String,
    /// Without the quoted lines, in which an inline definition may have the expected text beside it.
    summary: String,
}

impl StartError {
    fn of(source: &Source, diagnostics: &Diagnostics) -> Self {
        let parts = diagnostics.iter().flat_map(|it| {
            let offender = source.text().get(it.span.range()).filter(|text| !text.contains(['{', '\n']));
            [Some(&*it.message), it.help.as_deref(), offender]
        });
        Self { details: diagnostics.to_string(), summary: Vec::from_iter(parts.flatten()).join("\n") }
    }
}

impl ScenarioRunner<'_> {
    /// Deploys the workflows and starts the instance.
    async fn start_instance(
        &self,
        source: &Source,
        directory: &Path,
    ) -> Result<Result<(), StartError>, Problems> {
        let mut workflow = String::new();
        for tree in self.case.uses.iter().chain([&self.case.workflow]) {
            let (program, text) = match self.compile(source, directory, tree)? {
                Ok(compiled) => compiled,
                Err(start_error) => return Ok(Err(start_error)),
            };
            workflow = program.name().to_owned();
            self.api
                .catalog
                .install_all(vec![(program, &text)], self.clock.now())
                .await
                .map_err(|it| vec![it.message])?;
        }
        let start = Start { workflow: workflow.into(), version: 0, input_json: self.case.input.to_json() };
        let started = self.api.router.send_call(create_call(Command::Start { start, watch: None })).await;
        Ok(started
            .map(drop)
            .map_err(|error| StartError { details: error.message.clone(), summary: error.message }))
    }

    fn compile(
        &self,
        source: &Source,
        directory: &Path,
        tree: &Tree,
    ) -> Result<Result<(Program, String), StartError>, Problems> {
        let registry = &self.api.catalog.registry;
        let file = tree
            .as_str()
            .map(|path| super::read_source(&directory.join(path)))
            .transpose()
            .map_err(|it| vec![it])?;
        let (compiled, text) = match &file {
            Some(file) => (Program::compile(file, registry), file.text()),
            None => (
                Program::compile_node(source, tree, registry),
                source.text().get(tree.span.range()).unwrap_or(""),
            ),
        };
        let start_error = |diagnostics| StartError::of(file.as_ref().unwrap_or(source), &diagnostics);
        Ok(compiled.map(|program| (program, text.to_owned())).map_err(start_error))
    }

    async fn run_line(&mut self, line: &Line) -> Result<(), Problems> {
        let data_json = line.data.to_json();
        let call = match &line.act {
            Act::Expect(expectation) => return self.check(expectation).await,
            Act::Advance(duration) => return self.advance(*duration).await,
            Act::Send(queue) => {
                create_call(Command::Send { queue: queue.clone(), data_json, wait: true, start: None })
            }
            Act::Resume(name) => create_call(Command::Resume { bookmark: name.clone(), data_json }),
            Act::Publish { queue, key, ttl } => {
                let ttl_millis = ttl.unwrap_or(DEFAULT_TTL).as_millis() as u64;
                Call::new(Topic::new(queue, key), Command::Publish { data_json, ttl_millis })
            }
            Act::Operate(Operation::Skip { .. }) => create_call(Command::Operate(Operation::Skip {
                incident: None,
                cause: String::new(),
                value_json: data_json,
            })),
            Act::Operate(operation) => create_call(Command::Operate(operation.clone())),
        };
        match (self.call(call).await?, line.refused) {
            (Some(reason), false) => Err(vec![format!("the call was refused: {reason}")]),
            (None, true) => Err(vec!["the call was expected to be refused, and was accepted".to_owned()]),
            _ => Ok(()),
        }
    }

    /// Returns why the call was refused, if it was. A sender goes on waiting for its reply.
    async fn call(&mut self, call: Call) -> Result<Option<String>, Problems> {
        let key = RequestKey {
            target: call.target.clone(),
            id: self.api.entropy.create_id(self.clock.now()).into(),
        };
        let call = Call { request_id: Some(key.id.clone()), ..call };
        let (router, record) = (self.api.router.clone(), self.record.clone());
        let caller = tokio::spawn(async move {
            if let Response::Reply(json) = router.send_call(call).await? {
                record.lock().replies.extend(Value::from_json(&json));
            }
            Ok::<_, crate::model::Error>(())
        });
        self.settle().await?;
        // Only an accepted call is remembered, while a sender can fail later without a reply.
        let remembered = self.store.load(&[], &[key]).await.map_err(|error| vec![error.to_string()])?;
        if !remembered.requests.is_empty() {
            return Ok(None);
        }
        Ok(caller.await.ok().and_then(Result::err).map(|error| error.message))
    }

    async fn advance(&mut self, duration: Duration) -> Result<(), Problems> {
        let end = self.clock.now() + duration;
        while self.clock.now() < end {
            let result = self
                .results
                .first_key_value()
                .map(|((due, _), _)| *due)
                .filter(|due| *due > self.clock.now());
            self.clock.set(result.into_iter().chain(self.clock.next_alarm()).fold(end, Time::min));
            if self.settle().await? {
                self.line_start_progress = *self.api.lanes.progress.borrow();
            }
        }
        Ok(())
    }

    /// Runs until nothing more can without the clock moving. Returns false if that was not reached.
    async fn settle(&mut self) -> Result<bool, Problems> {
        let mut progress = self.api.lanes.progress.subscribe();
        let (start_progress, min_commits) =
            (self.line_start_progress, progress.borrow().commits + MIN_COMMITS_PER_EVENT);
        let is_endless = |now: &Progress| {
            now.commits > min_commits
                && (now.continuations > start_progress.continuations + TURNS_PER_LINE
                    || now.commits > start_progress.commits + COMMITS_PER_LINE)
        };
        let mut has_reported = false;
        loop {
            let is_idle = tokio::select! {
                biased;
                _ = progress.wait_for(is_endless) => false,
                () = self.wait_until_idle() => true,
            };
            self.take_tasks()?;
            let later = self.results.split_off(&(self.clock.now(), usize::MAX));
            let due = Vec::from_iter(std::mem::replace(&mut self.results, later).into_values());
            let has_results = !due.is_empty();
            self.report_outcomes(due).await?;
            if !has_results || (!is_idle && has_reported) {
                return Ok(is_idle);
            }
            has_reported = true;
        }
    }

    async fn report_outcomes(&mut self, outcomes: Vec<(TaskToken, DeliveryOutcome)>) -> Result<(), Problems> {
        let mut results = Vec::new();
        for (token, outcome) in outcomes {
            match outcome {
                DeliveryOutcome::Result(result) => results.push((token, result)),
                DeliveryOutcome::Lost { worker } => {
                    // The redelivery gets the next answer.
                    self.taken.remove(&token);
                    self.dispatcher.lose_delivery(&token, LeaseHolder { worker, node: String::new() });
                    self.api.lanes.submit_task_report(token);
                }
            }
        }
        self.api.workers.submit_results(results).await.map_err(|error| vec![error.message])
    }

    /// Ends once nothing has been committed for a while. tokio's paused clock moves only when every task is idle.
    async fn wait_until_idle(&self) {
        let commits = || self.api.lanes.progress.borrow().commits;
        let mut seen = None;
        while seen.replace(commits()) != Some(commits()) {
            tokio::time::sleep(IDLE_TIME).await;
        }
    }

    fn take_tasks(&mut self) -> Result<(), Problems> {
        let names = list_served_tasks(self.case);
        let batches =
            std::iter::repeat_with(|| self.dispatcher.try_take(&names, usize::MAX, Consumer::Worker, None));
        // Nothing renews the leases, so a slow task comes again.
        for task in batches.take_while(|batch| !batch.is_empty()).flatten() {
            if !self.taken.insert(task.token.clone()) {
                continue;
            }
            let (answers, count) = (
                &self.case.tasks[&*task.options.name],
                self.answered.entry(task.options.name.clone()).or_default(),
            );
            let answer = &answers[(*count).min(answers.len() - 1)];
            *count += 1;
            let outcome =
                TaskEnvironment { input: task.input.into_value().unwrap_or_default(), api: &self.api }
                    .compute_outcome(answer);
            let outcome = outcome.map_err(|error| {
                vec![format!("the answer to task `{}` failed: {error}", task.options.name)]
            })?;
            let delivery_count = self.answered.values().sum();
            self.results.insert((self.clock.now() + answer.after, delivery_count), (task.token, outcome));
        }
        Ok(())
    }

    async fn check(&self, expectation: &Expectation) -> Result<(), Problems> {
        let observed = self
            .api
            .reader
            .inspect_instance(&ID.into(), |instance| instance)
            .await
            .and_then(|(_, instance)| instance);
        let instance = observed.map_err(|error| vec![error.message])?;
        let (mut problems, record) = (Vec::new(), self.record.lock());
        let list = |items: &[Value]| Value::list(items.to_vec()).unwrap_or_default();
        for (key, expected) in &expectation.facts {
            let actual = match key.as_str() {
                "status" => instance.status().as_str().into(),
                "error" => instance.error().map_or(Value::Null, |fault| fault.kind.as_str().into()),
                "output" => instance.output().map(Value::outgoing).unwrap_or_default(),
                "log" => list(&record.log),
                "tasks" => list(&record.tasks),
                _ => list(&record.replies),
            };
            problems.extend(difference(&format!("`{key}`"), expected, &actual));
        }
        for (query, expected) in &expectation.rows {
            problems.extend(match self.store.query(query) {
                Ok(rows) => difference(
                    &format!("`{query}`"),
                    expected,
                    &list(&Vec::from_iter(rows.iter().map(|row| list(row)))),
                ),
                Err(error) => Some(format!("`{query}` failed: {error}")),
            });
        }
        if problems.is_empty() {
            return Ok(());
        }
        problems.extend(
            instance
                .error()
                .map(|fault| format!("the instance's fault is {}: {}", fault.kind, fault.message)),
        );
        Err(problems)
    }
}

/// What a task's answer can read.
struct TaskEnvironment<'a> {
    input: Value,
    api: &'a Api,
}

impl TaskEnvironment<'_> {
    fn compute_outcome(&mut self, answer: &TaskAnswer) -> Result<DeliveryOutcome, String> {
        match &answer.lost_by {
            Some(worker) => Ok(DeliveryOutcome::Lost { worker: worker.clone() }),
            None => self.result(answer).map(DeliveryOutcome::Result),
        }
    }

    fn result(&mut self, answer: &TaskAnswer) -> Result<TaskResult, String> {
        let mut evaluate =
            |template: &Template<()>| template.evaluate(self).map_err(|error| error.to_string());
        let json = evaluate(&answer.value)?.to_json();
        let Some((kind, message)) = &answer.failure else { return Ok(TaskResult::OutputJson(json)) };
        let message = evaluate(message)?.to_text();
        Ok(TaskResult::Failure(JsonFault { kind: kind.clone(), message, data_json: json }))
    }
}

impl Environment<()> for TaskEnvironment<'_> {
    fn get(&self, (): ()) -> Value {
        self.input.clone()
    }

    fn now(&self) -> Time {
        self.api.clock.now()
    }

    fn uuid(&mut self) -> u128 {
        self.api.entropy.next()
    }
}
