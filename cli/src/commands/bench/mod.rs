//! The load harness.

mod driver;
mod flow;
mod load;
mod payloads;
mod report;
mod rig;
mod workloads;

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, bail};
use clap::builder::RangedU64ValueParser;
use clap::{ValueEnum, value_parser};

use self::report::Report;
use crate::arguments::{self, BadUsage, Json};
use crate::connection::Connection;

const WORKLOADS: &str = "Workloads:
  steps     10 tasks in sequence; 256 in flight
  latency   3 tasks in sequence; 1 in flight
  signal    Start, send the message that it waits for, await the result; 256 in flight
  fanout    1,000 tasks at once; the median of 3
  long      10,000 tasks in sequence
  parked    Start --count (20,000) that wait for a message, then wake 20
  records   5 tasks in sequence, each changing one line of an order of --bytes (4,000); 256 in flight
  slow      The same with --bytes (1,000), and each task takes 200 ms; 8,192 in flight
  agent     200 tasks in sequence, each reading the conversation and adding 1 kB; 16 in flight
  timers    Sleep for a second; 256 in flight. With --count, all are due in the same second
  children  10 children in sequence, each with one task; 256 in flight
  sql       Insert a row; 256 in flight. First create its table in the store's database:
            create table bench_ledger (id text primary key, amount bigint not null)
  batch     A task for each of --items items of 200 bytes, 200 at once; the median of 3
  backlog   Start --count (20,000) with no worker, then drain their tasks
  driver    Obey the harness in tests/load/peers, on stdin and stdout
  FILE      Your own definition, with --input; 256 in flight

The task bench-step returns its input plus 1, and bench-echo returns its input. bench-edit returns
its input with `edits` increased by 1, and bench-answer returns a conversation's next message. The
instances stay in the store: remove them with `tassel delete --prefix bench-`.";

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Builtin {
    Steps,
    Latency,
    Signal,
    Fanout,
    Long,
    Parked,
    Records,
    Slow,
    Agent,
    Timers,
    Children,
    Sql,
    Batch,
    Backlog,
    Driver,
}

#[derive(Clone, PartialEq)]
enum Workload {
    Builtin(Builtin),
    File(PathBuf),
}

#[derive(clap::Args)]
#[command(after_help = WORKLOADS)]
pub struct Args {
    /// One of the workloads below, or a definition's file
    workload: String,
    /// How long to start new workflows [default: 10]. For fanout, long and batch, the time allowed
    /// [default: 120]. For timers with --count, the time until they are due
    #[arg(long, value_name = "N", value_parser = seconds)]
    seconds: Option<Duration>,
    /// How many workflows are in flight at once; with --rate, at most
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..=1_000_000))]
    in_flight: Option<u64>,
    /// Start this many each second, and count latencies from the intended start
    #[arg(long, value_name = "N", value_parser = positive)]
    rate: Option<f64>,
    /// How many workflows to run
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..=1_000_000_000))]
    count: Option<u64>,
    /// For batch: how many items [default: 1000]
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..=80_000))]
    items: Option<u64>,
    /// For records and slow: the approximate size of the order as JSON [default: 4000 and 1000]
    #[arg(long, value_name = "N", value_parser = RangedU64ValueParser::<usize>::new().range(1..=10_000_000))]
    bytes: Option<usize>,
    /// For steps: use the tasks bench-step-0, bench-step-1 and so on, in turn
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..=1000))]
    task_names: Option<u64>,
    /// For a file: the workflow's input
    #[arg(long, value_name = "JSON", value_parser = arguments::json, allow_negative_numbers = true)]
    input: Option<Json>,
    /// For a file: the output that every instance must give
    #[arg(long, value_name = "JSON", value_parser = arguments::json, allow_negative_numbers = true)]
    expect: Option<Json>,
    /// Leave the tasks to a worker of your own
    #[arg(long)]
    no_worker: bool,
    #[command(flatten)]
    connection: Connection,
}

fn positive(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|number: &f64| number.is_finite() && *number > 0.0)
        .ok_or("expected a number above 0")
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    Duration::try_from_secs_f64(positive(text)?).map_err(|_| "that is too long")
}

impl Args {
    fn workload(&self) -> Result<Workload> {
        let workload = match Builtin::from_str(&self.workload, false) {
            Ok(builtin) => Workload::Builtin(builtin),
            Err(_) if Path::new(&self.workload).exists() => Workload::File(self.workload.clone().into()),
            Err(_) => {
                bail!(BadUsage(format!("`{}` is no workload and no file\n\n{WORKLOADS}", self.workload)))
            }
        };
        let is_file = matches!(workload, Workload::File(_));
        let has_order = matches!(workload, Workload::Builtin(Builtin::Records | Builtin::Slow));
        let misplaced = [
            (self.bytes.is_some() && !has_order, "--bytes is for records and slow"),
            (self.items.is_some() && workload != Workload::Builtin(Builtin::Batch), "--items is for batch"),
            (
                self.task_names.is_some() && workload != Workload::Builtin(Builtin::Steps),
                "--task-names is for steps",
            ),
            (
                (self.input.is_some() || self.expect.is_some()) && !is_file,
                "--input and --expect are for a file",
            ),
        ];
        match misplaced.into_iter().find(|(is_misplaced, _)| *is_misplaced) {
            Some((_, message)) => bail!(BadUsage(message.to_owned())),
            None => Ok(workload),
        }
    }
}

pub async fn run(args: Args) -> Result<()> {
    let workload = args.workload()?;
    let mut report = Report::default();
    report.set("peer", "tassel");
    report.set("version", env!("CARGO_PKG_VERSION"));
    report.set("workload", args.workload.as_str());
    let result = workloads::measure(&args, &workload, &mut report).await;
    match (&result, args.connection.json) {
        _ if workload == Workload::Builtin(Builtin::Driver) => result,
        (Ok(()), true) => report.print_json(),
        (Ok(()), false) => report.print(),
        (Err(error), true) => {
            report.set("error", format!("{error:#}"));
            result.and(report.print_json())
        }
        (Err(_), false) => result,
    }
}
