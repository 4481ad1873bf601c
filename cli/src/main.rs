//! The `tassel` command.

mod arguments;
mod commands;
mod connection;
mod observability;
mod show;
mod signals;
mod table;
mod terminal;

use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, Subcommand};
use tokio::runtime::Builder;

use crate::commands::repair::{self, Action};
use crate::commands::*;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Durable workflows on a cluster of identical nodes.
///
/// A JSON argument may be @FILE, or - for standard input. The exit status is 0 for success, 1 for a refusal
/// or an awaited instance that did not complete, and 2 for bad usage.
#[derive(Parser)]
#[command(name = "tassel", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run a workflow on an embedded node, and print its output
    Run(run::Args),
    /// Check definitions for errors
    Check(check::Args),
    /// Print a definition as a Mermaid flowchart
    Graph(graph::Args),
    /// Print the JSON Schema of definitions, for editors
    Schema,
    /// Run scenario files
    Test(test::Args),
    /// Run a node
    Serve(serve::Args),
    /// Store new versions of workflows
    Deploy(deploy::Args),
    /// Start an instance, and print its id
    Start(start::Args),
    /// Wait for an instance to end, and print its output
    Result(start::ResultArgs),
    /// Add a message to one of an instance's queues
    Send(messages::SendArgs),
    /// Resume a bookmark that an instance waits on
    Resume(messages::ResumeArgs),
    /// Publish a message for the one receiver of a queue and key
    Publish(messages::PublishArgs),
    /// Show what an instance is doing, and its variables
    Get(get::Args),
    /// Show what an instance has done
    History(history::Args),
    /// List instances, newest first
    List(list::Args),
    /// Cancel instances: they unwind and undo their completed work
    Cancel(repair::Args),
    /// End instances at once, running nothing
    Terminate(repair::Args),
    /// Hold instances still; messages, results and timers wait
    Pause(repair::Args),
    /// Let paused instances go on
    Unpause(repair::Args),
    /// Repeat what failed in incidents
    Retry(repair::RetryArgs),
    /// Go on after the steps that failed in incidents
    Skip(repair::SkipArgs),
    /// Assign to a variable of instances that have not ended
    Set(repair::SetArgs),
    /// Remove ended instances and their history
    Delete(repair::Args),
    /// Serve a task with any program
    Worker(worker::Args),
    /// Show the nodes and their partitions
    Cluster(cluster::Args),
    /// Measure a node or a cluster under load
    Bench(bench::Args),
    /// Print a completion script for a shell
    Completions(completions::Args),
    /// Fill the Helm chart's empty Secrets, from a pod
    #[command(hide = true)]
    GenerateSecrets(generate_secrets::Args),
}

impl Command {
    async fn run(self) -> Result<()> {
        match self {
            Self::Run(args) => run::run(args).await,
            Self::Check(args) => check::run(&args),
            Self::Graph(args) => graph::run(&args),
            Self::Schema => check::schema(),
            Self::Test(args) => test::run(args).await,
            Self::Serve(args) => serve::run(args).await,
            Self::Deploy(args) => deploy::run(args).await,
            Self::Start(args) => start::run(args).await,
            Self::Result(args) => start::result(args).await,
            Self::Send(args) => messages::send(args).await,
            Self::Resume(args) => messages::resume(args).await,
            Self::Publish(args) => messages::publish(args).await,
            Self::Get(args) => get::run(args).await,
            Self::History(args) => history::run(args).await,
            Self::List(args) => list::run(args).await,
            Self::Cancel(args) => repair::run(args, Action::Cancel).await,
            Self::Terminate(args) => repair::run(args, Action::Terminate).await,
            Self::Pause(args) => repair::run(args, Action::Pause).await,
            Self::Unpause(args) => repair::run(args, Action::Unpause).await,
            Self::Retry(args) => repair::retry(args).await,
            Self::Skip(args) => repair::skip(args).await,
            Self::Set(args) => repair::set(args).await,
            Self::Delete(args) => repair::run(args, Action::Delete).await,
            Self::Worker(args) => worker::run(args).await,
            Self::Cluster(args) => cluster::run(args).await,
            Self::Bench(args) => bench::run(args).await,
            Self::Completions(args) => completions::run(&args),
            Self::GenerateSecrets(args) => {
                tokio::task::spawn_blocking(move || generate_secrets::run(&args)).await?
            }
        }
    }

    /// A client needs only one thread, and `bench` should leave the other cores to what it measures.
    fn runtime(&self) -> Builder {
        match self {
            Self::Serve(args) if args.threads() > 1 => {
                let mut builder = Builder::new_multi_thread();
                builder.worker_threads(args.threads());
                builder
            }
            Self::Run(_) => Builder::new_multi_thread(),
            _ => Builder::new_current_thread(),
        }
    }
}

fn run(command: Command) -> Result<()> {
    let runtime = command.runtime().enable_all().build()?;
    let result = runtime.block_on(command.run());
    // A thread that still waits for a line of input must not hold up the exit.
    runtime.shutdown_background();
    result
}

fn main() -> ExitCode {
    match run(Cli::parse().command) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) if error.is::<terminal::ReaderGone>() => ExitCode::SUCCESS,
        Err(error) if error.is::<terminal::Reported>() => ExitCode::FAILURE,
        Err(error) => {
            terminal::error(&format!("{error:#}"));
            ExitCode::from(if error.is::<arguments::BadUsage>() { 2 } else { 1 })
        }
    }
}

#[test]
fn the_arguments_are_consistent() {
    <Cli as clap::CommandFactory>::command().debug_assert();
}
