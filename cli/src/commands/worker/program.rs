//! Runs a program for one task.

use std::env;
use std::ffi::OsString;
use std::path::Path;
use std::pin::pin;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use anyhow::{Result, bail};
use serde::Deserialize;
use serde_json::value::RawValue;
use tassel_client::{Context, Failure};
use tokio::io::{self, AsyncWriteExt};
use tokio::process::{Child, Command};

use super::pipes::OutputPipes;
use super::process_group::ProcessGroup;
use crate::arguments::{self, BadUsage, Json};

pub struct Program {
    name: OsString,
    arguments: Vec<OsString>,
    grace_period: Duration,
}

impl Program {
    /// Refuses a program that is not there, which would otherwise use up the attempts of every task.
    pub fn find(mut command: Vec<OsString>, grace_period: Duration) -> Result<Self> {
        let name = command.remove(0);
        let can_run =
            |path: &Path| path.is_file() && rustix::fs::access(path, rustix::fs::Access::EXEC_OK).is_ok();
        let is_there = match name.as_encoded_bytes().contains(&b'/') {
            true => can_run(name.as_ref()),
            false => {
                env::split_paths(&env::var_os("PATH").unwrap_or_default()).any(|at| can_run(&at.join(&name)))
            }
        };
        if !is_there {
            bail!(BadUsage(format!("cannot run `{}`: there is no such executable file", name.display())));
        }
        Ok(Self { name, arguments: command, grace_period })
    }

    pub async fn run(&self, context: &Context, input: &RawValue) -> Result<Json, Failure> {
        let mut child = Command::new(&self.name)
            .args(&self.arguments)
            .env("TASSEL_TASK", &context.name)
            .env("TASSEL_IDEMPOTENCY_KEY", &context.idempotency_key)
            .env("TASSEL_ATTEMPT", context.attempt.to_string())
            .env("TASSEL_INSTANCE_ID", &context.instance_id)
            .env_remove("TRACEPARENT")
            .envs(context.traceparent.iter().map(|traceparent| ("TRACEPARENT", traceparent)))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            // In a group of its own, it can be killed with all that it started, and Ctrl-C passes it by.
            .process_group(0)
            .spawn()
            .map_err(|error| format!("cannot run `{}`: {error}", self.name.display()))?;
        let group = ProcessGroup::new(&child);
        let mut pipes = OutputPipes::take_from(&mut child).ok_or("the program has no pipes")?;
        let status = tokio::select! {
            status = wait_for_exit(&mut child, input.get(), &mut pipes) => Some(status?),
            () = context.cancelled() => None,
        };
        let Some(status) = status else {
            // Processes that have closed the pipes get the rest of the grace period without taking up the slot.
            let termination = tokio::spawn(group.terminate(self.grace_period));
            tokio::select! {
                _ = async { tokio::join!(child.wait(), pipes.read_to_end()) } => {}
                _ = termination => {}
            }
            return Err(Failure::new("the task was cancelled"));
        };
        pipes.drain().await?;
        group.detach();
        interpret(status, pipes.output(), pipes.stderr_tail())
    }
}

async fn wait_for_exit(child: &mut Child, input: &str, pipes: &mut OutputPipes) -> io::Result<ExitStatus> {
    let stdin = child.stdin.take();
    let write_input = async move {
        // A program need not read its input.
        if let Some(mut stdin) = stdin {
            _ = stdin.write_all(format!("{input}\n").as_bytes()).await;
        }
        Ok(())
    };
    let mut exit = pin!(child.wait());
    tokio::select! {
        status = &mut exit => return status,
        transferred = async { tokio::try_join!(write_input, pipes.read_to_end()) } => transferred.map(drop)?,
    }
    exit.await
}

#[derive(Deserialize)]
struct Thrown {
    r#type: String,
    message: Option<String>,
    data: Option<Json>,
}

fn interpret(status: ExitStatus, output: &[u8], complaint: &str) -> Result<Json, Failure> {
    let json = match str::from_utf8(output) {
        Ok(text) if text.trim().is_empty() => Ok(Json::default()),
        Ok(text) => arguments::compact(text),
        Err(error) => Err(error.to_string()),
    };
    if status.success() {
        return Ok(json.map_err(|error| format!("cannot use the program's output: {error}"))?);
    }
    let object = json.ok().filter(|json| json.get().starts_with('{'));
    Err(match object.and_then(|json| serde_json::from_str::<Thrown>(json.get()).ok()) {
        Some(thrown) => {
            Failure::typed(thrown.r#type, thrown.message.unwrap_or_default()).with_data(&thrown.data)
        }
        None if complaint.is_empty() => Failure::new(format!("the program ended with {status}")),
        None => Failure::new(format!("{complaint} ({status})")),
    })
}

#[cfg(test)]
mod tests {
    use std::os::unix::process::ExitStatusExt;

    use super::*;

    fn ended(code: i32, output: &str, complaint: &str) -> Result<String, Failure> {
        interpret(ExitStatus::from_raw(code << 8), output.as_bytes(), complaint).map(|json| json.to_string())
    }

    #[test]
    fn the_status_and_the_output_decide() {
        assert_eq!(ended(0, "\n", ""), Ok("null".into()));
        assert_eq!(ended(0, "[ 9007199254740993 ]\r\n", "a warning"), Ok("[9007199254740993]".into()));
        assert!(ended(0, "hello", "").is_err());
        assert_eq!(ended(3, "1", "no disk"), Err(Failure::new("no disk (exit status: 3)")));
        assert_eq!(
            ended(1, r#"{"type": "declined", "data": [1]}"#, ""),
            Err(Failure::typed("declined", "").with_data(&[1]))
        );
    }
}
