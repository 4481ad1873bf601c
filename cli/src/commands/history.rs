use anyhow::Result;
use console::style;
use futures_util::{StreamExt, TryStreamExt};
use serde::Serialize;
use serde_json::value::RawValue;
use tassel_client::api::HistoryEntry;

use crate::arguments;
use crate::connection::Connection;
use crate::show::{self, JsonArray, unless_empty};
use crate::table::Table;
use crate::terminal::{self, brief, plain};

#[derive(clap::Args)]
pub struct Args {
    #[arg(value_parser = arguments::name)]
    id: String,
    /// Keep printing new entries until the instance ends; with --json, one object on each line
    #[arg(long, short)]
    follow: bool,
    #[command(flatten)]
    connection: Connection,
}

pub async fn run(args: Args) -> Result<()> {
    let instance = args.connection.open().await?.instance(args.id);
    let mut entries = if args.follow { instance.follow().boxed() } else { instance.history().boxed() };
    let mut array = JsonArray::default();
    let mut table = Table::new(["#", "TIME", "EVENT", "DETAILS"]).with_widths([3, 0, 18, 0]);
    while let Some(entry) = entries.try_next().await? {
        match (args.connection.json, args.follow) {
            (true, true) => terminal::print_json(&entry_json(&entry)?)?,
            (true, false) => array.add(&entry_json(&entry)?)?,
            (false, true) => table.add(row(&entry)).and_then(|()| table.flush())?,
            (false, false) => table.add(row(&entry))?,
        }
    }
    match (args.connection.json, args.follow) {
        (true, true) => Ok(()),
        (true, false) => array.finish(),
        (false, _) => table.flush(),
    }
}

/// A log entry's line, safe for a terminal.
fn log_line(entry: &HistoryEntry) -> Option<String> {
    let text = || serde_json::from_str(&entry.data_json).unwrap_or_else(|_| entry.data_json.clone());
    (entry.kind == "log").then(|| plain(&text()).into_owned())
}

fn row(entry: &HistoryEntry) -> [String; 4] {
    let aside = |text: String| style(plain(&text)).dim().to_string();
    let details = [
        unless_empty(&entry.name).map(|name| plain(name).into_owned()),
        log_line(entry).or_else(|| unless_empty(&entry.data_json).map(brief)),
        (entry.attempt > 1).then(|| aside(format!("(attempt {})", entry.attempt))),
        unless_empty(&entry.step_id).map(|id| aside(format!("(step {id})"))),
        unless_empty(&entry.actor).map(|actor| aside(format!("(by {actor})"))),
    ];
    [
        entry.number.to_string(),
        show::time(entry.time).unwrap_or_default(),
        plain(&entry.kind).into(),
        details.into_iter().flatten().collect::<Vec<_>>().join(" "),
    ]
}

#[derive(Serialize)]
struct EntryJson<'a> {
    number: u64,
    time: Option<String>,
    kind: &'a str,
    step: Option<u32>,
    step_id: Option<&'a str>,
    name: Option<&'a str>,
    data: &'a RawValue,
    attempt: Option<u32>,
    actor: Option<&'a str>,
}

fn entry_json(entry: &HistoryEntry) -> Result<EntryJson<'_>> {
    Ok(EntryJson {
        number: entry.number,
        time: show::time(entry.time),
        kind: &entry.kind,
        step: entry.step,
        step_id: unless_empty(&entry.step_id),
        name: unless_empty(&entry.name),
        data: show::payload(&entry.data_json)?,
        attempt: (entry.attempt > 0).then_some(entry.attempt),
        actor: unless_empty(&entry.actor),
    })
}
