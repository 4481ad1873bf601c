//! Compares what customers and workers were told with the ledger and the histories.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tassel_proto::v1::*;
use tokio::time::{sleep, timeout};

use super::charges::check_charge;
use super::{Bank, CALL_TIMEOUT, CLERKS, Delivery, Record, Transfer, call};

const WATCH_PERIOD: Duration = Duration::from_millis(250);

/// What must never be, each with a query that finds it in one snapshot.
const VIOLATIONS: [(&str, &str); 6] = [
    (
        "the balances differ from the entries",
        "select sum(balance) from accounts
         having sum(balance) <> 1000000 + (select coalesce(sum(amount), 0) from entries)",
    ),
    ("an entry was made twice", "select transfer, kind from entries group by 1, 2 having count(*) > 1"),
    ("a transfer made money", "select transfer from entries group by 1 having sum(amount) > 0"),
    ("a message was taken twice", "select sender, n from receipts group by 1, 2 having count(*) > 1"),
    (
        "a clerk's state and its SQL disagree",
        "select receiver from receipts group by 1
         having count(distinct place) <> count(*) or max(place) + 1 <> count(*)",
    ),
    (
        "a message overtook the one before it",
        "select sender, n from receipts late where n > 0 and not exists
         (select 1 from receipts where sender = late.sender and n = late.n - 1 and place < late.place)",
    ),
];

impl Bank {
    /// Ends only at a violation.
    pub(super) async fn watch_books(&self) -> Result<()> {
        loop {
            self.check_books().await?;
            sleep(WATCH_PERIOD).await;
        }
    }

    async fn check_books(&self) -> Result<()> {
        for (violation, sql) in VIOLATIONS {
            let rows = self.site.select(sql).await;
            ensure!(rows.is_empty(), "{violation}: {rows:?}");
        }
        Ok(())
    }

    /// Every transfer has ended. Outbox messages and vouchers may still be on their way.
    pub(super) async fn audit(&self) -> Result<()> {
        let (transfers, mut messages) = {
            let record = self.record();
            (record.transfers.clone(), record.messages.clone())
        };
        for (id, transfer) in &transfers {
            let (history, status) = self.history(id).await?;
            let count = |kind: &str| history.iter().filter(|entry| entry.kind == kind).count() as u64;
            messages.extend((0..count("message_sent")).map(|n| ((id.clone(), n), None)));
            messages.extend((0..count("message_published")).map(|n| ((format!("{id}/voucher"), n), None)));
            // One that is already failing takes no note of a cancel.
            let cancels = count("cancel_requested");
            ensure!(
                cancels == u64::from(transfer.was_cancelled) || status == Status::Failed,
                "{id} has {cancels} cancels"
            );
            self.check_transfer(id, transfer, status).await.with_context(|| id.clone())?;
            check_results(id, &history, status, &self.record().deliveries).with_context(|| id.clone())?;
            check_charge(id, status, &self.record().deliveries)?;
        }
        check_keys(&self.record().deliveries)?;
        self.check_messages(&messages).await?;
        for id in CLERKS {
            let instance_id = id.to_owned();
            call!(self, cancel, CancelRequest { instance_id: id.to_owned(), request_id: "close".to_owned() })
                .await?;
            call!(self, get_result, GetResultRequest { instance_id, stop_at_incident: true }).await?;
        }
        let unended = self.unended().await?;
        ensure!(unended.is_empty(), "these have not ended: {unended:?}");
        self.check_books().await
    }

    async fn check_transfer(&self, id: &str, transfer: &Transfer, status: Status) -> Result<()> {
        let outcome = transfer.outcome.as_ref().context("it has no outcome")?;
        ensure!(outcome.status() == status, "its caller was told {outcome:?}, but it is {status:?}");
        let rows = self.site.select(&format!("select kind from entries where transfer = '{id}'")).await;
        let mut entries = rows.concat();
        entries.sort();
        let entries = entries.join(" ");
        let fault = outcome.error.as_ref().map_or("", |fault| &fault.r#type);
        let is_right = match (status, outcome.output_json.as_str(), fault) {
            (Status::Completed, "\"paid\"", _) => entries == "credit debit",
            (Status::Completed, "\"no-funds\"", _) => entries.is_empty(),
            (Status::Failed, _, "fraud" | "expired") => entries == "debit refund",
            (Status::Cancelled, ..) if transfer.was_cancelled => {
                ["", "debit refund", "credit debit refund reversal"].contains(&&*entries)
            }
            _ => false,
        };
        ensure!(is_right, "it ended as {outcome:?}, with the entries [{entries}]");
        Ok(())
    }

    /// Waits until each message has its receipt.
    async fn check_messages(&self, messages: &BTreeMap<(String, u64), Option<String>>) -> Result<()> {
        loop {
            let mut places = BTreeMap::new();
            for row in self.site.select("select sender, n, place from receipts").await {
                let message = (row[0].clone(), row[1].parse()?);
                let reply = messages.get(&message).with_context(|| format!("nobody sent {message:?}"))?;
                ensure!(reply.as_ref().is_none_or(|it| *it == row[2]), "{row:?} had the reply {reply:?}");
                places.insert(message, row);
            }
            let Some(missing) = messages.keys().find(|message| !places.contains_key(message)) else {
                return Ok(());
            };
            *self.awaited.lock().unwrap() = format!("{missing:?} has no receipt; ");
            sleep(WATCH_PERIOD).await;
        }
    }

    async fn history(&self, id: &str) -> Result<(Vec<HistoryEntry>, Status)> {
        let mut entries = Vec::new();
        loop {
            let after = entries.len() as u64;
            let request = GetHistoryRequest { instance_id: id.to_owned(), after, ..Default::default() };
            let page = call!(self, get_history, request).await?;
            let status = page.status();
            entries.extend(page.entries);
            if entries.len() as u64 >= page.last_number {
                return Ok((entries, status));
            }
        }
    }

    async fn unended(&self) -> Result<Vec<String>> {
        let statuses = [Status::Running, Status::Incident, Status::Paused].map(i32::from).into();
        let filter = Some(InstanceFilter { statuses, ..Default::default() });
        let listed =
            call!(self, list_instances, ListInstancesRequest { filter, ..Default::default() }).await?;
        Ok(listed.instances.into_iter().map(|instance| instance.id).collect())
    }

    pub(super) async fn describe_stall(&self) -> String {
        let mut text = self.awaited.lock().unwrap().clone();
        let describe = async {
            for instance_id in self.unended().await? {
                text += &format!("\n{instance_id}: ");
                let it = call!(self, get_instance, GetInstanceRequest { instance_id }).await?;
                let waits = Vec::from_iter(it.waits.iter().map(|wait| (wait.kind(), &wait.name)));
                text += &format!("{:?} waits for {waits:?}", it.outcome.unwrap_or_default());
            }
            anyhow::Ok(())
        };
        _ = timeout(CALL_TIMEOUT, describe).await;
        text
    }
}

impl Record {
    /// This is promised only while no node or worker is lost.
    pub fn check_no_task_ran_twice(&self) -> Result<()> {
        let mut attempts = BTreeSet::new();
        for delivery in &self.deliveries {
            ensure!(attempts.insert((&delivery.key, delivery.attempt)), "a task ran twice: {delivery:?}");
        }
        Ok(())
    }
}

/// No attempt has two results, and in a completed transfer each attempt that a worker saw has one.
fn check_results(id: &str, history: &[HistoryEntry], status: Status, deliveries: &[Delivery]) -> Result<()> {
    let mut applied = BTreeSet::new();
    for entry in history.iter().filter(|entry| ["task_completed", "task_failed"].contains(&&*entry.kind)) {
        let result: serde_json::Value = serde_json::from_str(&entry.data_json)?;
        let number = result["message"].as_str().unwrap_or(&entry.data_json).parse::<usize>()?;
        let delivery = deliveries.get(number).filter(|it| it.transfer == id && it.attempt == entry.attempt);
        let delivery = delivery.with_context(|| format!("no worker gave the result {entry:?}"))?;
        ensure!(
            applied.insert((&delivery.key, delivery.attempt)),
            "a result was applied twice: {delivery:?}"
        );
    }
    for delivery in deliveries.iter().filter(|it| it.transfer == id && status == Status::Completed) {
        ensure!(applied.contains(&(&delivery.key, delivery.attempt)), "{delivery:?} has no result");
    }
    Ok(())
}

/// Each run of a step has one idempotency key, and no other run has it.
fn check_keys(deliveries: &[Delivery]) -> Result<()> {
    let (mut keys, mut runs) = (BTreeMap::new(), BTreeMap::new());
    for delivery in deliveries {
        let (run, key) = ((&delivery.transfer, &delivery.task, delivery.check), &delivery.key);
        ensure!(*keys.entry(run).or_insert(key) == key, "a task's key changed: {delivery:?}");
        ensure!(*runs.entry(key).or_insert(run) == run, "two tasks share a key: {delivery:?}");
    }
    Ok(())
}
