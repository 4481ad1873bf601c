//! Shows the node's selection for a filter, asks for confirmation, and has the node apply an action to it.

use std::collections::BTreeMap;
use std::io::{IsTerminal, stdin};

use anyhow::{Context, Result, anyhow, bail, ensure};
use bytes::Bytes;
use indicatif::{ProgressBar, ProgressStyle};
use tassel_client::Client;
use tassel_client::api::{InstanceFilter, RepairInstancesRequest, SelectInstancesRequest};

use super::Action;
use crate::arguments::BadUsage;
use crate::show;
use crate::signals::StopSignals;
use crate::terminal::{self, plain, shell_word};

const REFUSALS_SHOWN: u64 = 10;

#[derive(Default)]
pub struct Tally {
    pub done: u64,
    /// Instances that were deleted, or no longer matched, by the time of their turn.
    pub passed: u64,
    pub refused: u64,
}

pub struct Job {
    pub client: Client,
    pub action: Action,
    /// A request id is scoped to its instance, so one serves for all.
    pub request_id: String,
}

pub fn instances(count: u64) -> String {
    format!("{count} instance{}", if count == 1 { "" } else { "s" })
}

impl Job {
    pub async fn run(&self, filter: InstanceFilter, confirmed: bool, tally: &mut Tally) -> Result<()> {
        let (batches, total) = self.select_and_preview(filter).await?;
        if total == 0 {
            terminal::note(format!("no matching instance to {}", self.action.verb()));
            return Ok(());
        }
        if !confirmed {
            self.confirm(total).await?;
        }

        let style = ProgressStyle::with_template("{bar:40} {pos}/{len}, {eta} left")?;
        let progress = ProgressBar::new(total).with_style(style);
        let mut signals = StopSignals::new()?;
        let result = tokio::select! {
            result = self.apply_batches(batches, tally, &progress) => result,
            () = signals.next() => Err(anyhow!("interrupted")),
        };
        progress.finish_and_clear();
        let mut summary = format!("done: {}", instances(tally.done));
        for (count, outcome) in [(tally.passed, "no longer matched"), (tally.refused, "refused")] {
            summary.extend((count > 0).then(|| format!("; {count} {outcome}")));
        }
        terminal::note(summary);
        let request_id = shell_word(&self.request_id);
        result.with_context(|| format!("unfinished (to go on, run it again with --request-id {request_id})"))
    }

    /// Returns the selection's batches, and how many instances they hold.
    async fn select_and_preview(&self, filter: InstanceFilter) -> Result<(Vec<Bytes>, u64)> {
        let action = self.action.to_repair_action().into();
        let mut request = SelectInstancesRequest { filter: Some(filter), action, ..Default::default() };
        let (mut batches, mut counts) = (Vec::new(), BTreeMap::<_, u64>::new());
        loop {
            let page = self.client.call(request.clone()).await?;
            batches.push(page.batch);
            for group in page.groups {
                let status = group.status();
                *counts.entry((group.workflow, status, group.cause)).or_default() += group.count;
            }
            if page.next_page_token.is_empty() {
                break;
            }
            request.page_token = page.next_page_token;
        }
        for ((workflow, status, cause), count) in &counts {
            let status = show::word(status.as_str_name());
            terminal::note(format!("{count:>8}  {}  {status}  {}", plain(workflow), plain(cause)).trim_end());
        }
        Ok((batches, counts.values().sum()))
    }

    async fn confirm(&self, total: u64) -> Result<()> {
        let what = format!("{} {}", self.action.verb(), instances(total));
        if !stdin().is_terminal() {
            bail!(BadUsage(format!("this would {what}; add --yes to go ahead")));
        }
        terminal::prompt(&format!("{what}? [y/N] "));
        let answer = terminal::read_line().await.unwrap_or_default();
        ensure!(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"), "nothing was changed");
        Ok(())
    }

    async fn apply_batches(
        &self,
        batches: Vec<Bytes>,
        tally: &mut Tally,
        progress: &ProgressBar,
    ) -> Result<()> {
        let (name, value_json) = match &self.action {
            Action::Skip { value, .. } => (String::new(), serde_json::to_string(value)?),
            Action::Set { name, value, .. } => (name.clone(), serde_json::to_string(value)?),
            _ => Default::default(),
        };
        let request_id = self.request_id.clone();
        let template = RepairInstancesRequest { batch: Bytes::new(), request_id, name, value_json };
        for mut batch in batches {
            while !batch.is_empty() {
                let response = self.client.call(RepairInstancesRequest { batch, ..template.clone() }).await?;
                tally.done += u64::from(response.done);
                tally.passed += u64::from(response.passed);
                for refusal in response.refusals {
                    tally.refused += 1;
                    if tally.refused <= REFUSALS_SHOWN {
                        let line = format!("{}: {}", refusal.instance_id, refusal.message);
                        progress.suspend(|| terminal::note(plain(&line)));
                    }
                }
                progress.set_position(tally.done + tally.passed + tally.refused);
                batch = response.remaining_batch;
            }
        }
        Ok(())
    }
}
