//! `cancel`, `terminate`, `pause`, `unpause`, `retry`, `skip`, `set` and `delete`, on one instance or many.

mod bulk;

use anyhow::Result;
use serde_json::json;
use tassel_client::api::RepairAction;
use tassel_client::{Error, Instance};

use crate::arguments::{self, Filters, Json};
use crate::connection::Connection;
use crate::terminal;

const FILTERS: [&str; 4] = ["workflow", "status", "prefix", "cause"];

#[derive(clap::Args)]
pub struct Args {
    /// The instance. Leave it out to act on all that match the filters
    #[arg(value_parser = arguments::name, required_unless_present_any = FILTERS, conflicts_with_all = FILTERS)]
    id: Option<String>,
    /// With filters: do not ask first
    #[arg(long, short)]
    yes: bool,
    /// Repeated with this id within 24 hours, the command takes effect once on each instance
    #[arg(long, value_name = "ID", value_parser = arguments::name)]
    request_id: Option<String>,
    #[command(flatten)]
    filters: Filters,
    #[command(flatten)]
    connection: Connection,
}

#[derive(clap::Args)]
pub struct RetryArgs {
    /// Only this incident, by the number that `get` shows
    #[arg(long, value_name = "N", conflicts_with_all = FILTERS)]
    incident: Option<u64>,
    #[command(flatten)]
    target: Args,
}

#[derive(clap::Args)]
pub struct SkipArgs {
    /// What the skipped step's `into` gets, by default null
    #[arg(long, value_name = "JSON", value_parser = arguments::json, allow_negative_numbers = true)]
    value: Option<Json>,
    #[command(flatten)]
    which: RetryArgs,
}

#[derive(clap::Args)]
#[command(allow_missing_positional = true)]
pub struct SetArgs {
    /// The variable's new value
    #[arg(long, value_name = "JSON", value_parser = arguments::json, allow_negative_numbers = true)]
    value: Json,
    /// Which of several live variables of this name, by the scope that `get` shows
    #[arg(long, value_name = "N", conflicts_with_all = FILTERS)]
    scope: Option<u64>,
    #[command(flatten)]
    target: Args,
    /// The variable
    #[arg(value_parser = arguments::name, help_heading = None::<&str>)]
    name: String,
}

pub enum Action {
    Cancel,
    Terminate,
    Pause,
    Unpause,
    Retry { incident: Option<u64> },
    Skip { incident: Option<u64>, value: Option<Json> },
    Set { name: String, value: Json, scope: Option<u64> },
    Delete,
}

impl Action {
    async fn apply(&self, instance: &Instance, request_id: &str) -> Result<(), Error> {
        match self {
            Self::Cancel => instance.cancel().request_id(request_id).await.map(drop),
            Self::Terminate => instance.terminate().request_id(request_id).await.map(drop),
            Self::Pause => instance.pause().request_id(request_id).await.map(drop),
            Self::Unpause => instance.unpause().request_id(request_id).await.map(drop),
            Self::Retry { incident } => {
                instance.retry().incident(*incident).request_id(request_id).await.map(drop)
            }
            Self::Skip { incident, value } => {
                instance.skip(value).incident(*incident).request_id(request_id).await.map(drop)
            }
            Self::Set { name, value, scope } => {
                instance.set(name, value).scope(*scope).request_id(request_id).await.map(drop)
            }
            Self::Delete => instance.delete().request_id(request_id).await.map(drop),
        }
    }

    fn to_repair_action(&self) -> RepairAction {
        match self {
            Self::Cancel => RepairAction::Cancel,
            Self::Terminate => RepairAction::Terminate,
            Self::Pause => RepairAction::Pause,
            Self::Unpause => RepairAction::Unpause,
            Self::Retry { .. } => RepairAction::Retry,
            Self::Skip { .. } => RepairAction::Skip,
            Self::Set { .. } => RepairAction::SetVariable,
            Self::Delete => RepairAction::Delete,
        }
    }

    fn verb(&self) -> &'static str {
        match self {
            Self::Cancel => "cancel",
            Self::Terminate => "terminate",
            Self::Pause => "pause",
            Self::Unpause => "unpause",
            Self::Retry { .. } => "retry",
            Self::Skip { .. } => "skip",
            Self::Set { .. } => "change",
            Self::Delete => "delete",
        }
    }
}

pub async fn retry(RetryArgs { incident, target }: RetryArgs) -> Result<()> {
    run(target, Action::Retry { incident }).await
}

pub async fn skip(SkipArgs { value, which }: SkipArgs) -> Result<()> {
    run(which.target, Action::Skip { incident: which.incident, value }).await
}

pub async fn set(SetArgs { target, name, value, scope }: SetArgs) -> Result<()> {
    run(target, Action::Set { name, value, scope }).await
}

pub async fn run(args: Args, action: Action) -> Result<()> {
    let client = args.connection.open().await?;
    let request_id = args.request_id.unwrap_or_else(|| uuid::Uuid::now_v7().to_string());
    let mut tally = bulk::Tally::default();
    match args.id {
        Some(id) => {
            action.apply(&client.instance(id), &request_id).await?;
            tally.done = 1;
        }
        None => {
            let job = bulk::Job { client, action, request_id };
            job.run(args.filters.into(), args.yes, &mut tally).await?;
        }
    }
    let printed = match args.connection.json {
        true => terminal::print_json(
            &json!({"done": tally.done, "passed": tally.passed, "refused": tally.refused}),
        ),
        false => Ok(()),
    };
    anyhow::ensure!(tally.refused == 0, "{} refused", bulk::instances(tally.refused));
    printed
}
