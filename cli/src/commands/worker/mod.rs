mod pipes;
mod process_group;
mod program;

use std::ffi::OsString;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use tassel_client::Worker;
use tokio::sync::Notify;

use self::program::Program;
use crate::arguments::{self, Json};
use crate::connection::Connection;
use crate::signals::StopSignals;
use crate::terminal::{self, plain};

const CONTRACT: &str = r#"The program runs once for each task. It reads the input as JSON on stdin, and writes the result
as JSON on stdout; nothing means null. Its environment has TASSEL_IDEMPOTENCY_KEY, TASSEL_ATTEMPT,
TASSEL_INSTANCE_ID and TASSEL_TASK, and TRACEPARENT if the instance is in a trace.

Any exit status but 0 fails the attempt, with the end of stderr as the message. To fail with a type
that the workflow can catch, also print {"type": "declined", "message": "...", "data": ...}.

A cancelled task's process group gets SIGTERM, and SIGKILL after the grace period. On SIGTERM or
Ctrl-C the worker finishes its tasks and exits; a second signal kills them."#;

#[derive(clap::Args)]
#[command(after_help = CONTRACT)]
pub struct Args {
    /// The task's name
    #[arg(value_parser = arguments::name)]
    task: String,
    /// How many tasks to run at once
    #[arg(long, value_name = "N", default_value_t = 16, value_parser = clap::value_parser!(u32).range(1..))]
    slots: u32,
    /// How long a cancelled task's program has between SIGTERM and SIGKILL
    #[arg(long, value_name = "DURATION", default_value = "10s", value_parser = tassel_engine::parse_duration)]
    grace_period: Duration,
    /// The program and its arguments
    #[arg(last = true, required = true)]
    command: Vec<OsString>,
    #[command(flatten)]
    connection: Connection,
}

pub async fn run(args: Args) -> Result<()> {
    let program = Arc::new(Program::find(args.command, args.grace_period)?);
    let client = args.connection.open().await?;
    terminal::show_warnings();
    let mut signals = StopSignals::new()?;
    terminal::note(format!("serving {} with {} slots", plain(&args.task), args.slots));

    let host = rustix::system::uname().nodename().to_string_lossy().into_owned();
    let worker = Worker::new(&client).name(format!("{host}-{}", std::process::id())).slots(args.slots);
    let worker = worker.task(args.task, move |context, input: Json| {
        let program = program.clone();
        async move { program.run(&context, &input).await }
    });
    let drain = Notify::new();
    let second_signal = async {
        signals.next().await;
        terminal::note("finishing the running tasks; a second signal kills them");
        drain.notify_one();
        signals.next().await;
    };
    tokio::select! {
        ended = worker.run_until(drain.notified()) => Ok(ended?),
        () = second_signal => bail!("stopped before the running tasks had finished"),
    }
}
