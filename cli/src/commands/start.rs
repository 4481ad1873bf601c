//! `start` and `result`.

use anyhow::Result;
use serde_json::json;
use tassel_client::api::{Outcome, StartRequest, Status};
use tassel_client::{Error, Instance};

use crate::arguments::{self, Json};
use crate::connection::Connection;
use crate::show;
use crate::terminal::{self, plain, shell_word};

#[derive(clap::Args)]
pub struct Args {
    #[arg(value_name = "NAME", value_parser = arguments::name)]
    workflow: String,
    /// The instance's id, by default a new UUID. Starting it again with the same input starts nothing
    #[arg(long, value_parser = arguments::name)]
    id: Option<String>,
    /// The workflow's input
    #[arg(long, value_name = "JSON", value_parser = arguments::json, allow_negative_numbers = true)]
    input: Option<Json>,
    /// Start this version instead of the newest
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    version: Option<u32>,
    /// Wait for the instance to end, and print its output instead of its id
    #[arg(long)]
    wait: bool,
    #[command(flatten)]
    connection: Connection,
}

#[derive(clap::Args)]
pub struct ResultArgs {
    #[arg(value_parser = arguments::name)]
    id: String,
    #[command(flatten)]
    connection: Connection,
}

pub async fn run(args: Args) -> Result<()> {
    let client = args.connection.open().await?;
    let request = StartRequest {
        workflow: args.workflow,
        instance_id: args.id.unwrap_or_default(),
        input_json: serde_json::to_string(&args.input)?,
        wait: args.wait,
        stop_at_incident: args.wait,
        version: args.version.unwrap_or_default(),
    };
    let started = client.call(request).await?;
    if args.wait {
        return print_output(&client.instance(started.instance_id), started.outcome.unwrap_or_default())
            .await;
    }
    if args.connection.json {
        return terminal::print_json(&json!({"id": started.instance_id, "created": started.created}));
    }
    terminal::print(plain(&started.instance_id))
}

pub async fn result(args: ResultArgs) -> Result<()> {
    let instance = args.connection.open().await?.instance(args.id);
    print_output(&instance, instance.outcome().await?).await
}

/// Prints the output, first waiting on if `outcome` is an incident.
async fn print_output(instance: &Instance, outcome: Outcome) -> Result<()> {
    match outcome.status() {
        Status::Completed => show::print_payload(&outcome.output_json),
        Status::Incident => {
            let (id, fault) = (shell_word(instance.id()), show::fault(&outcome.error.unwrap_or_default()));
            terminal::note(format!(
                "instance {id} has an incident: {fault}\nstill waiting; `tassel retry {id}` or `tassel skip {id}` lets it go on"
            ));
            show::print_payload(instance.result::<Json>().await?.get())
        }
        _ => Err(Error::not_completed(instance.id(), outcome).into()),
    }
}
