use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, ExitStatus};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::TempDir;

use super::{wait_for_value, wait_until};

const SHOWN_LOG_LINES: usize = 60;

/// The command with these arguments, in an empty directory, and without the caller's settings.
pub fn tassel(arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> Command {
    Command::default().args(arguments)
}

#[derive(Clone, Default)]
#[must_use]
pub struct Command {
    arguments: Vec<OsString>,
    environment: Vec<(OsString, OsString)>,
    files: Vec<(PathBuf, String)>,
    stdin: String,
    prelude: Option<String>,
}

impl Command {
    pub fn args(mut self, arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> Self {
        self.arguments.extend(arguments.into_iter().map(|argument| argument.as_ref().to_owned()));
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.environment.push((name.into(), value.as_ref().to_owned()));
        self
    }

    /// Puts a file into the directory that it runs in.
    pub fn file(mut self, name: &str, text: &str) -> Self {
        self.files.push((name.into(), text.to_owned()));
        self
    }

    pub fn stdin(self, text: &str) -> Self {
        Self { stdin: text.to_owned(), ..self }
    }

    /// Lets a shell run this first, for what a process inherits: limits, and signals to ignore.
    pub fn prelude(self, script: &str) -> Self {
        Self { prelude: Some(script.to_owned()), ..self }
    }

    /// Shifts its calendar clock by an offset such as `+2d`, and leaves its monotonic clock alone.
    pub fn skew_clock(self, offset: &str) -> Self {
        // `faketime` itself would stay as the parent, and get the signals.
        let arguments = ["-m", "-f", offset, "printenv", "LD_PRELOAD"];
        let library = std::process::Command::new("faketime").args(arguments).output().unwrap().stdout;
        let command =
            self.env("LD_PRELOAD", String::from_utf8(library).unwrap().trim()).env("FAKETIME", offset);
        command.env("FAKETIME_DONT_FAKE_MONOTONIC", "1").env("FAKETIME_FORCE_MONOTONIC_FIX", "0")
    }

    fn program(&self) -> std::process::Command {
        let tassel = std::env::var("TASSEL_BIN").unwrap_or_else(|_| env!("CARGO_BIN_EXE_tassel").into());
        let Some(prelude) = &self.prelude else { return std::process::Command::new(tassel) };
        let mut shell = std::process::Command::new("sh");
        shell.args(["-ec", &format!(r#"{prelude}; exec "$0" "$@""#), &tassel]);
        shell
    }

    pub fn spawn(&self) -> Process {
        let directory = tempfile::tempdir().unwrap();
        let path = |name: &str| directory.path().join(name);
        fs::create_dir(path("work")).unwrap();
        fs::write(path("stdin"), &self.stdin).unwrap();
        for (name, text) in &self.files {
            fs::write(path("work").join(name), text).unwrap();
        }
        let is_setting =
            |name: &OsStr| ["TASSEL_", "OTEL_"].iter().any(|it| name.to_string_lossy().starts_with(it));
        let child = self
            .program()
            .args(&self.arguments)
            .env_clear()
            .envs(std::env::vars_os().filter(|(name, _)| !is_setting(name)))
            .envs(self.environment.iter().cloned())
            .current_dir(path("work"))
            .stdin(File::open(path("stdin")).unwrap())
            .stdout(File::create(path("stdout")).unwrap())
            .stderr(File::create(path("stderr")).unwrap())
            .spawn()
            .unwrap();
        Process { name: format!("tassel {}", self.arguments.join(" ".as_ref()).display()), child, directory }
    }

    /// Runs it, expects the exit status 0, and returns its stdout.
    pub async fn succeeds(&self) -> String {
        self.spawn().exits_with(0).await.stdout()
    }

    /// Runs it, expects the exit status 0, and parses its stdout.
    pub async fn json(&self) -> Value {
        let stdout = self.succeeds().await;
        serde_json::from_str(&stdout).unwrap_or_else(|error| panic!("{error} in: {stdout}"))
    }

    /// Runs it, and expects this exit status, no stdout, and each of `words` on stderr, which it returns.
    pub async fn fails(&self, code: i32, words: &[&str]) -> String {
        let mut process = self.spawn();
        let stderr = process.exits_with(code).await.stderr();
        assert_eq!(process.stdout(), "", "stdout of `{}`", process.name);
        for word in words {
            assert!(stderr.contains(word), "`{}` does not say `{word}`:\n{stderr}", process.name);
        }
        stderr
    }
}

/// A running command. Dropping it kills it.
pub struct Process {
    name: String,
    child: Child,
    directory: TempDir,
}

impl Process {
    pub fn stdout(&self) -> String {
        read(&self.directory.path().join("stdout"))
    }

    pub fn stderr(&self) -> String {
        read(&self.directory.path().join("stderr"))
    }

    /// The directory that it runs in.
    pub fn directory(&self) -> PathBuf {
        self.directory.path().join("work")
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn is_alive(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    pub fn signal(&mut self, signal: Signal) {
        // The id of a process that has been reaped may be another's by now.
        assert!(self.is_alive(), "`{}` has already ended", self.name);
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    /// Waits for this text on its stderr.
    pub async fn says(&mut self, text: &str) {
        wait_until(&format!("`{}` says `{text}`", self.name), async || {
            let (is_alive, has_said) = (self.is_alive(), self.stderr().contains(text));
            assert!(has_said || is_alive, "`{}` ended without saying `{text}`", self.name);
            has_said
        })
        .await;
    }

    pub async fn exit(&mut self) -> ExitStatus {
        wait_for_value(&format!("`{}` ends", self.name), async || self.child.try_wait().unwrap()).await
    }

    pub async fn exits_with(&mut self, code: i32) -> &Self {
        let status = self.exit().await;
        assert_eq!(status.code(), Some(code), "`{}` printed:\n{}", self.name, self.stdout());
        self
    }
}

impl Drop for Process {
    /// The test runner shows what is printed here only if the test fails.
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
        let stderr = self.stderr();
        let lines: Vec<_> = stderr.lines().collect();
        if !lines.is_empty() {
            eprintln!(
                "--- {}\n{}",
                self.name,
                lines[lines.len().saturating_sub(SHOWN_LOG_LINES)..].join("\n")
            );
        }
    }
}

fn read(path: &Path) -> String {
    String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned()
}
