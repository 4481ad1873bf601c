//! `send`, `resume` and `publish`.

use std::time::Duration;

use anyhow::Result;
use serde_json::json;

use crate::arguments::{self, Json};
use crate::connection::Connection;
use crate::{show, terminal};

#[derive(clap::Args)]
struct Message {
    /// What the message holds, by default null
    #[arg(long, value_name = "JSON", value_parser = arguments::json, allow_negative_numbers = true)]
    data: Option<Json>,
    /// Repeated with this id within 24 hours, the command takes effect once
    #[arg(long, value_name = "ID", value_parser = arguments::name)]
    request_id: Option<String>,
    #[command(flatten)]
    connection: Connection,
}

impl Message {
    /// Empty makes the client choose one.
    fn request_id(&self) -> &str {
        self.request_id.as_deref().unwrap_or_default()
    }

    fn acknowledge(&self) -> Result<()> {
        if self.connection.json { terminal::print_json(&json!({})) } else { Ok(()) }
    }
}

#[derive(clap::Args)]
pub struct SendArgs {
    #[arg(value_parser = arguments::name)]
    id: String,
    #[arg(value_parser = arguments::name)]
    queue: String,
    /// Wait for the workflow's reply, and print it
    #[arg(long)]
    wait: bool,
    /// First start the instance with this workflow if it is missing, in the same commit
    #[arg(long, value_name = "NAME", value_parser = arguments::name)]
    start: Option<String>,
    /// The input for --start
    #[arg(long, value_name = "JSON", requires = "start")]
    #[arg(value_parser = arguments::json, allow_negative_numbers = true)]
    input: Option<Json>,
    #[command(flatten)]
    message: Message,
}

#[derive(clap::Args)]
pub struct ResumeArgs {
    #[arg(value_parser = arguments::name)]
    id: String,
    #[arg(value_parser = arguments::name)]
    bookmark: String,
    #[command(flatten)]
    message: Message,
}

#[derive(clap::Args)]
pub struct PublishArgs {
    #[arg(value_parser = arguments::name)]
    queue: String,
    #[arg(allow_negative_numbers = true)]
    key: String,
    /// How long the message waits for a receiver
    #[arg(long, value_name = "DURATION", default_value = "24h", value_parser = tassel_engine::parse_duration)]
    ttl: Duration,
    #[command(flatten)]
    message: Message,
}

pub async fn send(SendArgs { id, queue, wait, start, input, message }: SendArgs) -> Result<()> {
    let instance = message.connection.open().await?.instance(id);
    let mut call = instance.send(queue, &message.data).request_id(message.request_id());
    if let Some(workflow) = start {
        call = call.or_start(workflow, &input);
    }
    if wait {
        return show::print_payload(call.reply::<Json>().await?.get());
    }
    call.await?;
    message.acknowledge()
}

pub async fn resume(ResumeArgs { id, bookmark, message }: ResumeArgs) -> Result<()> {
    let instance = message.connection.open().await?.instance(id);
    instance.resume(bookmark, &message.data).request_id(message.request_id()).await?;
    message.acknowledge()
}

pub async fn publish(PublishArgs { queue, key, ttl, message }: PublishArgs) -> Result<()> {
    let client = message.connection.open().await?;
    client.publish(queue, key, &message.data).ttl(ttl).request_id(message.request_id()).await?;
    message.acknowledge()
}
