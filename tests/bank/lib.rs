//! A bank as a workload, and the checker of its books.
//!
//! It knows a cluster only as a [`Site`]: the public API and the user's tables. So the simulation
//! (tests/simulation) and the fault suite on real processes (tests/e2e/faults) both use it.

mod charges;
mod checker;
mod customers;
mod rng;
mod workers;

use std::collections::BTreeMap;
use std::error::Error;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use tassel_proto::v1::instance_service_client::InstanceServiceClient;
use tassel_proto::v1::workflow_service_client::WorkflowServiceClient;
use tassel_proto::v1::{DeployRequest, Outcome, StartRequest};
use tokio::time::{Instant, sleep, timeout};
use tonic::body::Body;
use tonic::{Code, Response, Status};
use tower::util::BoxCloneSyncService;

pub use rng::SeededRng;

const TRANSFER_WORKFLOW: &str = include_str!("workflows/transfer.yaml");
const WORKFLOWS: [&str; 5] = [
    include_str!("workflows/credit.yaml"),
    TRANSFER_WORKFLOW,
    include_str!("workflows/journal.yaml"),
    include_str!("workflows/collector.yaml"),
    include_str!("workflows/teller.yaml"),
];
/// The instances that take notes, vouchers and signatures, each named after its workflow.
const CLERKS: [&str; 5] = ["journal-0", "journal-1", "collector-0", "collector-1", "teller"];
const CALL_TIMEOUT: Duration = Duration::from_secs(10);

pub type Channel = BoxCloneSyncService<http::Request<Body>, http::Response<Body>, Status>;

/// A cluster under test.
#[tonic::async_trait]
pub trait Site: Send + Sync + 'static {
    /// A connection to any node, as a load balancer would give.
    fn connect(&self) -> Channel;

    async fn execute(&self, script: &str);

    /// Reads the user's tables, with each value as text.
    async fn select(&self, sql: &str) -> Vec<Vec<String>>;
}

#[derive(Debug, Clone)]
pub struct Load {
    /// For how long customers come.
    pub duration: Duration,
    /// The longest time between two of them.
    pub pace: Duration,
    /// The most that are served at once, so that a slow machine does not fall ever further behind.
    pub crowd: usize,
    /// How long after closing everything must have ended.
    pub timeout_after_load: Duration,
    pub workers_die: bool,
    /// How long the first task of all takes.
    pub long_task: Duration,
    /// Whether some transfers have more tasks than a node keeps in memory.
    pub floods: bool,
}

/// What customers and workers were told.
#[derive(Default)]
pub struct Record {
    pub transfers: BTreeMap<String, Transfer>,
    /// Acknowledged notes, vouchers and signatures by sender and number, with the reply if one was awaited.
    pub messages: BTreeMap<(String, u64), Option<String>>,
    /// A task's result is its place in this list.
    pub deliveries: Vec<Delivery>,
}

#[derive(Default, Clone)]
pub struct Transfer {
    pub was_cancelled: bool,
    pub outcome: Option<Outcome>,
}

/// One time that a worker got a task.
#[derive(Debug, Clone)]
pub struct Delivery {
    pub transfer: String,
    pub task: String,
    /// Which of the transfer's `screen` tasks it is.
    pub check: Option<u64>,
    /// For a `refund`: the result of the `charge` that it undoes.
    pub charge_number: Option<usize>,
    pub key: String,
    pub attempt: u32,
    pub ends_at: Instant,
}

pub struct Bank {
    site: Arc<dyn Site>,
    rng: SeededRng,
    load: Load,
    closes_at: Mutex<Instant>,
    record: Mutex<Record>,
    /// What the run waits for, to report if it never comes.
    awaited: Mutex<String>,
}

/// Repeats a call until it has a definite answer.
macro_rules! call {
    ($bank:expr, $method:ident, $request:expr) => {{
        let (bank, request): (&Bank, _) = (&$bank, $request);
        bank.retry_call(move || {
            let (mut client, request) = (bank.instances(), request.clone());
            async move { client.$method(request).await }
        })
    }};
}
use call;

impl Bank {
    /// Makes the tables, deploys the workflows and starts the clerks.
    pub async fn open(site: Arc<dyn Site>, seed: u64, load: Load) -> Result<Arc<Self>> {
        site.execute(include_str!("workflows/schema.sql")).await;
        let (rng, record, awaited) = (SeededRng::new(seed), Mutex::default(), Mutex::default());
        let bank = Self { site, rng, load, closes_at: Instant::now().into(), record, awaited };
        for definition in WORKFLOWS {
            bank.deploy(definition).await?;
        }
        for id in CLERKS {
            let workflow = id.split('-').next().unwrap_or(id).to_owned();
            call!(bank, start, StartRequest { workflow, instance_id: id.to_owned(), ..Default::default() })
                .await?;
        }
        bank.close_in(bank.load.duration);
        Ok(Arc::new(bank))
    }

    async fn deploy(&self, definition: &str) -> Result<()> {
        let request = DeployRequest { definition: definition.to_owned(), ..Default::default() };
        self.retry_call(|| async {
            WorkflowServiceClient::new(self.site.connect()).deploy(request.clone()).await
        })
        .await?;
        Ok(())
    }

    /// Sets the time after which no more customers come.
    pub fn close_in(&self, time: Duration) {
        *self.closes_at.lock().unwrap() = Instant::now() + time;
    }

    /// Serves customers, waits for all to end, and checks the books, which it also watches meanwhile.
    pub async fn run(self: &Arc<Self>) -> Result<Record> {
        let _workers = self.hire_workers();
        let business = async {
            self.serve_customers().await?;
            self.audit().await
        };
        tokio::select! {
            biased;
            Err(violation) = self.watch_books() => Err(violation),
            verdict = business => verdict,
            () = self.overdue() => Err(anyhow!("no progress: {}", self.describe_stall().await)),
        }?;
        Ok(std::mem::take(&mut self.record()))
    }

    async fn overdue(&self) {
        while self.closes_at.lock().unwrap().elapsed() < self.load.timeout_after_load {
            sleep(Duration::from_secs(1)).await;
        }
    }

    pub fn record(&self) -> MutexGuard<'_, Record> {
        self.record.lock().unwrap()
    }

    fn is_open(&self) -> bool {
        Instant::now() < *self.closes_at.lock().unwrap()
    }

    fn instances(&self) -> InstanceServiceClient<Channel> {
        InstanceServiceClient::new(self.site.connect())
            .max_decoding_message_size(tassel_proto::MAX_MESSAGE_BYTES)
    }

    async fn retry_call<T, F>(&self, call: impl Fn() -> F) -> Result<T, Status>
    where
        F: Future<Output = Result<Response<T>, Status>>,
    {
        loop {
            match timeout(CALL_TIMEOUT, call()).await {
                Ok(Err(status)) if is_transient(&status) => sleep(self.rng.millis(20..200)).await,
                Ok(answer) => return answer.map(Response::into_inner),
                Err(_) => {}
            }
        }
    }
}

/// tonic gives a broken connection one of several codes, but only a status made on this side has a source.
fn is_transient(status: &Status) -> bool {
    matches!(status.code(), Code::Unavailable | Code::ResourceExhausted) || status.source().is_some()
}

/// Whether a call was acknowledged. The only refusal allowed is that its instance has ended.
fn unless_ended<T>(answer: Result<T, Status>, id: &str) -> Result<bool> {
    match answer {
        Err(status) if status.code() == Code::FailedPrecondition => Ok(false),
        answer => answer.map(|_| true).with_context(|| format!("a call to {id} was refused")),
    }
}
