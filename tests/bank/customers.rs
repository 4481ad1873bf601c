//! Makes the calls, and records which were acknowledged.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use serde_json::json;
use tassel_proto::v1::*;
use tokio::task::JoinSet;
use tonic::Code;

use super::charges::check_charge;
use super::{Bank, CLERKS, call, unless_ended};

impl Bank {
    /// Returns once every call has been answered, and every transfer has ended.
    pub(super) async fn serve_customers(self: &Arc<Self>) -> Result<()> {
        let mut customers = JoinSet::new();
        for (number, journal) in CLERKS[..2].iter().enumerate() {
            customers.spawn(self.clone().write_notes(format!("writer-{number}"), journal));
            customers.spawn(self.clone().sign(format!("signer-{number}")));
        }
        let regulars = customers.len();
        for number in (0..).take_while(|_| self.is_open()) {
            while customers.len().saturating_sub(regulars) >= self.load.crowd {
                customers.join_next().await.context("nobody is being served")???;
            }
            customers.spawn(self.clone().transfer(format!("transfer-{number}")));
            if self.rng.percent(30) {
                customers.spawn(self.clone().give_voucher(format!("giver-{number}")));
            }
            if self.rng.percent(10) {
                let (bank, clerk) = (self.clone(), self.rng.pick(&CLERKS));
                customers.spawn(async move { bank.pause_for_a_while(clerk, number).await });
            }
            self.rng.wait(0..self.load.pace.as_millis() as u64).await;
        }
        while let Some(served) = customers.join_next().await {
            served??;
        }
        Ok(())
    }

    async fn transfer(self: Arc<Self>, id: String) -> Result<()> {
        let rng = &self.rng;
        let (is_approved, is_flood) = (rng.percent(85), self.load.floods && rng.percent(15));
        let input = json!({
            "payer": rng.pick(&["payer-0", "payer-1"]),
            "payee": rng.pick(&["payee-0", "payee-1"]),
            "amount": rng.roll(1..40),
            "journal": rng.pick(&CLERKS[..2]),
            "checks": if is_flood { 40 } else { rng.roll(1..4) },
            "memo": "m".repeat(if is_flood { 256 << 10 } else { rng.pick(&[0, 0, 0, 5000]) }),
            "fraud": rng.percent(10),
            "patience": if is_approved && rng.percent(80) { "1h" } else { "500ms" },
        });
        let start = StartRequest {
            workflow: "transfer".to_owned(),
            instance_id: id.clone(),
            input_json: input.to_string(),
            ..Default::default()
        };
        self.record().transfers.entry(id.clone()).or_default();
        call!(self, start, start).await.with_context(|| format!("{id} did not start"))?;
        let approve = async {
            rng.wait(0..1200).await;
            if is_approved { self.publish("approval", &id, &id).await } else { Ok(()) }
        };
        let result = GetResultRequest { instance_id: id.clone(), stop_at_incident: true };
        let (approved, meddled, result) =
            futures_util::future::join3(approve, self.meddle(&id), call!(self, get_result, result)).await;
        let outcome = result.with_context(|| format!("{id} has no result"))?.outcome;
        let status = outcome.as_ref().map(Outcome::status).unwrap_or_default();
        check_charge(&id, status, &self.record().deliveries)?;
        self.record().transfers.entry(id).or_default().outcome = outcome;
        approved.and(meddled)
    }

    async fn meddle(&self, id: &str) -> Result<()> {
        self.rng.wait(0..1500).await;
        if self.rng.percent(15) {
            self.pause_for_a_while(id, 0).await?;
        }
        if self.rng.percent(30) {
            let cancel = CancelRequest { instance_id: id.to_owned(), request_id: "cancel".to_owned() };
            let was_cancelled = unless_ended(call!(self, cancel, cancel).await, id)?;
            self.record().transfers.entry(id.to_owned()).or_default().was_cancelled = was_cancelled;
        }
        Ok(())
    }

    async fn pause_for_a_while(&self, id: &str, number: u64) -> Result<()> {
        let pause = PauseRequest { instance_id: id.to_owned(), request_id: format!("pause-{number}") };
        if unless_ended(call!(self, pause, pause).await, id)? {
            self.rng.wait(0..500).await;
            let request_id = format!("unpause-{number}");
            unless_ended(
                call!(self, unpause, UnpauseRequest { instance_id: id.to_owned(), request_id }).await,
                id,
            )?;
        }
        Ok(())
    }

    /// Sends each note once the one before is acknowledged, so they have an order.
    async fn write_notes(self: Arc<Self>, sender: String, journal: &str) -> Result<()> {
        for n in (0..).take_while(|_| self.is_open()) {
            let wait = self.rng.percent(50);
            let send = SendRequest {
                instance_id: journal.to_owned(),
                queue: "notes".to_owned(),
                data_json: json!({"sender": sender, "n": n}).to_string(),
                request_id: format!("{sender}-{n}"),
                wait,
                start: None,
            };
            let sent = call!(self, send, send).await.with_context(|| format!("{journal} refused a note"))?;
            self.record().messages.insert((sender.clone(), n), wait.then_some(sent.reply_json));
            self.rng.wait(0..self.load.pace.as_millis() as u64 * 3 / 4).await;
        }
        Ok(())
    }

    /// Competes for the teller's bookmark. A signature that is refused is brought again, with the same request id.
    async fn sign(self: Arc<Self>, sender: String) -> Result<()> {
        for n in (0..).take_while(|_| self.is_open()) {
            let resume = ResumeRequest {
                instance_id: "teller".to_owned(),
                bookmark: "sign".to_owned(),
                data_json: json!({"sender": sender, "n": n}).to_string(),
                request_id: format!("{sender}-{n}"),
            };
            while let Err(refusal) = call!(self, resume, resume.clone()).await {
                ensure!(refusal.code() == Code::NotFound, "the teller refused a signature: {refusal}");
                self.rng.wait(20..200).await;
            }
            self.record().messages.insert((sender.clone(), n), None);
            self.rng.wait(0..self.load.pace.as_millis() as u64 * 3).await;
        }
        Ok(())
    }

    async fn give_voucher(self: Arc<Self>, sender: String) -> Result<()> {
        self.publish("vouchers", "all", &sender).await?;
        self.record().messages.insert((sender, 0), None);
        Ok(())
    }

    async fn publish(&self, queue: &str, key: &str, sender: &str) -> Result<()> {
        let publish = PublishRequest {
            queue: queue.to_owned(),
            key: key.to_owned(),
            data_json: json!({"sender": sender, "n": 0}).to_string(),
            request_id: sender.to_owned(),
            ttl: None,
        };
        call!(self, publish, publish).await.map(drop).with_context(|| format!("{sender} could not publish"))
    }
}
