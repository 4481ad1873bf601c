mod json;
mod tree;

use std::collections::HashSet;

use anyhow::Result;
use console::style;
use futures_util::TryStreamExt;
use tassel_client::Client;
use tassel_client::api::{GetInstanceResponse, InstanceSummary, Status, WaitKind};

use crate::connection::Connection;
use crate::terminal::{self, brief, plain};
use crate::{arguments, show};

#[derive(clap::Args)]
pub struct Args {
    #[arg(value_parser = arguments::name)]
    id: String,
    #[command(flatten)]
    connection: Connection,
}

pub async fn run(args: Args) -> Result<()> {
    let client = args.connection.open().await?;
    let state = client.instance(args.id).get().await?;
    let summary = state.instance.clone().unwrap_or_default();
    if args.connection.json {
        return terminal::print_json(&json::instance(&summary, &state)?);
    }
    let mut lines = facts(&summary, &state);
    if !(state.active_steps.is_empty() && state.waits.is_empty() && state.incidents.is_empty()) {
        let steps = client.workflow(&summary.workflow, summary.version).await?.steps;
        section(&mut lines, "Running", tree::draw(&steps, &state, &unserved_tasks(&client, &state).await));
    }
    let variables = state.variables.iter().map(|variable| {
        let scope = if variable.scope == 0 { String::new() } else { format!(" (scope {})", variable.scope) };
        format!("{}{} = {}", plain(&variable.name), style(scope).dim(), brief(&variable.value_json))
    });
    section(&mut lines, "Variables", variables.collect());
    let unread = state.unread.iter().map(|unread| format!("{}: {}", plain(&unread.queue), unread.count));
    section(&mut lines, "Unread messages", unread.collect());
    let omitted = [
        (state.omitted_variables, "variables"),
        (state.omitted_waits, "waits"),
        (state.omitted_incidents, "incidents"),
    ];
    let omitted =
        omitted.iter().filter(|(count, _)| *count > 0).map(|(count, what)| format!("{count} {what}"));
    section(&mut lines, "Not shown", omitted.collect());
    terminal::print(lines.join("\n"))
}

fn facts(summary: &InstanceSummary, state: &GetInstanceResponse) -> Vec<String> {
    let outcome = state.outcome.as_ref();
    let output = outcome.filter(|outcome| outcome.status() == Status::Completed);
    let facts = [
        ("Id", Some(plain(&summary.id).into_owned())),
        ("Workflow", Some(format!("{}, version {}", plain(&summary.workflow), summary.version))),
        ("Status", Some(show::status(summary.status()))),
        ("Parent", show::unless_empty(&state.parent_id).map(|id| plain(id).into_owned())),
        ("Started", show::time(summary.create_time)),
        ("Updated", show::time(summary.update_time)),
        ("Input", show::unless_empty(&state.input_json).map(brief)),
        ("Output", output.map(|outcome| brief(&outcome.output_json))),
        ("Error", outcome.and_then(|outcome| outcome.error.as_ref()).map(show::fault)),
    ];
    facts
        .into_iter()
        .filter_map(|(label, text)| Some(format!("{:<10}{}", style(label).bold(), text?)))
        .collect()
}

fn section(lines: &mut Vec<String>, heading: &str, body: Vec<String>) {
    if !body.is_empty() {
        lines.push(format!("\n{}", style(heading).bold()));
        lines.extend(body.iter().map(|line| format!("  {line}")));
    }
}

/// The names of tasks that have no worker. It is only a hint, so a refusal gives none.
async fn unserved_tasks(client: &Client, state: &GetInstanceResponse) -> HashSet<String> {
    if !state.waits.iter().any(|wait| wait.kind() == WaitKind::Task) {
        return HashSet::new();
    }
    let queues: Vec<_> = client.task_queues().try_collect().await.unwrap_or_default();
    queues.into_iter().filter(|queue| queue.workers.is_empty()).map(|queue| queue.task).collect()
}
