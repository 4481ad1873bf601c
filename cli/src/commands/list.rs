use std::io::{IsTerminal, stdout};

use anyhow::Result;
use futures_util::{StreamExt, TryStreamExt};

use crate::arguments::Filters;
use crate::connection::Connection;
use crate::show::{self, JsonArray};
use crate::table::Table;
use crate::terminal::{self, plain};

#[derive(clap::Args)]
pub struct Args {
    /// The most instances to list [default: 100 at a terminal, otherwise all]
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    #[command(flatten)]
    filters: Filters,
    #[command(flatten)]
    connection: Connection,
}

pub async fn run(args: Args) -> Result<()> {
    let limit = args.limit.unwrap_or(if stdout().is_terminal() { 100 } else { usize::MAX });
    let mut all = args.connection.open().await?.list(args.filters.into());
    let mut instances = all.by_ref().take(limit);
    if args.connection.json {
        let mut array = JsonArray::default();
        while let Some(instance) = instances.try_next().await? {
            array.add(&show::summary_json(&instance))?;
        }
        array.finish()?;
    } else {
        let mut table = Table::new(["ID", "WORKFLOW", "STATUS", "STARTED", "CAUSE"]);
        while let Some(instance) = instances.try_next().await? {
            table.add([
                plain(&instance.id).into(),
                plain(&instance.workflow).into(),
                show::status(instance.status()),
                show::time(instance.create_time).unwrap_or_default(),
                plain(&instance.causes.join(", ")).into(),
            ])?;
        }
        table.flush()?;
    }
    if args.limit.is_none() && all.try_next().await?.is_some() {
        terminal::note(format!("these are the first {limit}; --limit shows more"));
    }
    Ok(())
}
