//! Runs a workflow on an embedded node.

mod wait_prompter;

use std::convert::Infallible;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use tassel_client::api::{GetInstanceResponse, Status, WaitKind};
use tassel_client::{Client, Error, Instance};
use tassel_engine::{Entry, EntryKind};
use tassel_node::Node;
use tassel_node::store::Sqlite;
use tokio::net::TcpListener;

use self::wait_prompter::WaitPrompter;
use super::deploy::{Definition, deploy_all};
use crate::arguments::{self, Json};
use crate::show;
use crate::signals::StopSignals;
use crate::terminal::{self, plain, plain_lines};

const POLL_INTERVAL: Duration = Duration::from_millis(100);
/// How many instances, the first and its descendants, are watched for waits and incidents.
const WATCHED_INSTANCES: usize = 32;

#[derive(clap::Args)]
pub struct Args {
    /// The workflow to run, then any that it calls or starts
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The workflow's input
    #[arg(long, value_name = "JSON", value_parser = arguments::json, allow_negative_numbers = true)]
    input: Option<Json>,
    /// Keep the store in this directory instead of a temporary one
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,
    /// The instance's id. With --data, the same id and input go on where an earlier run stopped
    #[arg(long, value_parser = arguments::name)]
    id: Option<String>,
    /// The loopback address for workers and other commands [default: a free port]
    #[arg(long, value_name = "ADDR", value_parser = loopback)]
    listen: Option<SocketAddr>,
}

/// The embedded node has no tokens.
fn loopback(text: &str) -> Result<SocketAddr, String> {
    let mut addresses = std::net::ToSocketAddrs::to_socket_addrs(text).map_err(|error| error.to_string())?;
    let address = addresses.find(|address| address.ip().is_loopback());
    address.ok_or_else(|| "`run` listens on loopback only; use `tassel serve` for other addresses".to_owned())
}

pub async fn run(args: Args) -> Result<()> {
    let definitions = args.files.iter().map(|path| Definition::read(path)).collect::<Result<Vec<_>>>()?;
    terminal::show_warnings();
    let mut signals = StopSignals::new()?;
    let listen = args.listen.unwrap_or(([127, 0, 0, 1], 0).into());
    let listener = TcpListener::bind(listen).await.with_context(|| format!("cannot listen on {listen}"))?;
    let address = listener.local_addr()?.to_string();

    let mut temporary = None;
    let directory = match &args.data {
        Some(directory) => directory.as_path(),
        None => temporary.insert(tempfile::tempdir().context("cannot make a temporary directory")?).path(),
    };
    let id = args.id.clone().unwrap_or_else(|| uuid::Uuid::now_v7().to_string());
    let first_id = id.clone();
    let builder = Node::builder(Arc::new(Sqlite::open(directory)?)).advertise(&address);
    let node = builder.observe(move |id, entry| show_log(&first_id, id, entry)).start().await?;
    let drive = async {
        let output = tokio::select! {
            output = drive(&args, definitions, &id, &address) => output,
            error = node.failed() => Err(error.into()),
            () = signals.next() => Err(anyhow!("interrupted")),
        };
        node.shutdown().await;
        output
    };
    let (output, served) = tokio::join!(drive, node.serve(listener));
    show::print_payload(&output?)?;
    Ok(served?)
}

/// Returns the output's JSON.
async fn drive(args: &Args, definitions: Vec<Definition>, id: &str, address: &str) -> Result<String> {
    let client = Client::connect(address).await?;
    let (workflow, _) = deploy_all(&client, definitions, false).await?.remove(0);
    client.start(&workflow.name, &args.input).version(workflow.version).id(id).await?;

    let instance = client.instance(id);
    let outcome = tokio::select! {
        outcome = instance.outcome() => outcome?,
        error = watch(&client, &instance, address) => match error? {},
    };
    match outcome.status() {
        Status::Completed => Ok(outcome.output_json),
        _ => Err(Error::not_completed(id, outcome).into()),
    }
}

/// Sees to what the instance waits for. Fails if one of its children has an incident.
async fn watch(client: &Client, instance: &Instance, address: &str) -> Result<Infallible> {
    let mut wait_prompter = WaitPrompter::new(client, address);
    loop {
        tokio::select! {
            line = wait_prompter.typed_line() => wait_prompter.answer(line).await?,
            () = tokio::time::sleep(POLL_INTERVAL) => {}
        }
        let family = family(client, instance).await?;
        for (id, state) in &family {
            if let Some(outcome) =
                state.outcome.clone().filter(|outcome| outcome.status() == Status::Incident)
            {
                return Err(Error::not_completed(id, outcome).into());
            }
        }
        wait_prompter.attend(&family).await?;
    }
}

/// The instance and the children that it waits for, each with its id.
async fn family(client: &Client, instance: &Instance) -> Result<Vec<(String, GetInstanceResponse)>> {
    let mut family = vec![(instance.id().to_owned(), instance.get().await?)];
    let mut next = 0;
    while let Some((_, state)) = family.get(next) {
        let children = state.waits.iter().filter(|wait| wait.kind() == WaitKind::Child);
        let ids: Vec<_> =
            children.take(WATCHED_INSTANCES - family.len()).map(|wait| wait.name.clone()).collect();
        for id in ids {
            // A child's start may still be on its way.
            if let Ok(state) = client.instance(&id).get().await {
                family.push((id, state));
            }
        }
        next += 1;
    }
    Ok(family)
}

/// Shows a log line; one of another instance than `first_id` comes with that instance's id. A slow reader
/// holds up the node, which here serves nobody else, so that lines never pile up in memory.
fn show_log(first_id: &str, id: &str, entry: &Entry) {
    if let (EntryKind::Log, Some(line)) = (entry.kind, &entry.data) {
        let source = if id == first_id { String::new() } else { format!("[{}] ", plain(id)) };
        terminal::note(format!("{source}{}", plain_lines(&line.to_text())));
    }
}
