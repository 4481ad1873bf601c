//! What the workloads need on the other side: their definitions and their worker.

use anyhow::{Result, bail};
use tassel_client::{Client, Worker};

use super::payloads::{Message, Order, generate_answer};
use crate::arguments::Json;
use crate::connection::Connection;

const DEFINITIONS: [&str; 11] = [
    include_str!("definitions/agent.yaml"),
    include_str!("definitions/batch.yaml"),
    include_str!("definitions/chain.yaml"),
    include_str!("definitions/child.yaml"),
    include_str!("definitions/edit.yaml"),
    include_str!("definitions/fanout.yaml"),
    include_str!("definitions/named-chain.yaml"),
    include_str!("definitions/parent.yaml"),
    include_str!("definitions/sql.yaml"),
    include_str!("definitions/timer.yaml"),
    include_str!("definitions/waiter.yaml"),
];

/// More than any workload has tasks out by default, so that the worker is never what holds it back.
const SLOTS: u32 = 20_000;

pub struct Rig {
    pub client: Client,
    /// The worker's own connection. `None` if an outside worker serves the tasks.
    worker_client: Option<Client>,
    task_names: u64,
}

impl Rig {
    pub async fn new(connection: &Connection, has_worker: bool, task_names: u64) -> Result<Self> {
        let client = connection.open().await?;
        for definition in DEFINITIONS {
            client.deploy(definition).await?;
        }
        let worker_client = if has_worker { Some(connection.open().await?) } else { None };
        Ok(Self { client, worker_client, task_names })
    }

    /// Serves the tasks while `work` runs.
    pub async fn with_worker<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let Some(client) = &self.worker_client else { return work.await };
        let mut worker = Worker::new(client).name("bench").slots(SLOTS);
        let numbered = (0..self.task_names).map(|number| format!("bench-step-{number}"));
        for name in numbered.chain(["bench-step".to_owned()]) {
            worker = worker.task(name, |_, number: u64| async move { Ok(number + 1) });
        }
        worker = worker.task("bench-echo", |_, item: Json| async move { Ok(item) });
        worker = worker.task("bench-edit", |_, order: Order| async move { Ok(order.edit_line().await) });
        worker = worker.task("bench-answer", |_, conversation: Vec<Message>| async move {
            Ok(generate_answer(&conversation))
        });

        let (stop, stopped) = tokio::sync::oneshot::channel::<()>();
        let mut working = tokio::spawn(worker.run_until(stopped));
        let result = tokio::select! {
            result = work => result?,
            ended = &mut working => {
                ended??;
                bail!("the worker stopped");
            }
        };
        drop(stop);
        working.await??;
        Ok(result)
    }
}
