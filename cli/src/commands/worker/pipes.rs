//! Reads what a program writes.

use std::time::Duration;

use serde_json::value::RawValue;
use tassel_engine::limits::PAYLOAD_BYTES;
use tokio::io::{self, AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::process::{Child, ChildStderr, ChildStdout};
use tokio::time::timeout;

use crate::terminal::{self, plain};

/// How much of the end of stderr becomes a failure's message.
const MESSAGE_BYTES: usize = 2000;
/// How long the pipes are read after the program has exited. A background process can keep them open for ever.
const DRAIN_TIMEOUT: Duration = Duration::from_millis(100);
/// Added while stdout has no complete value: a filter, as in `exec > >(tee log)`, may still be writing it.
const INCOMPLETE_OUTPUT_TIMEOUT: Duration = Duration::from_millis(900);

/// The program's stdout and stderr. Every read is safe to cancel and to resume.
pub struct OutputPipes {
    stdout: StdoutReader,
    stderr: StderrRelay,
}

impl OutputPipes {
    pub fn take_from(child: &mut Child) -> Option<Self> {
        let stdout = StdoutReader { pipe: child.stdout.take()?, output: Vec::new(), is_closed: false };
        let pipe = BufReader::new(child.stderr.take()?);
        Some(Self { stdout, stderr: StderrRelay { pipe, line: Vec::new(), tail: String::new() } })
    }

    pub async fn read_to_end(&mut self) -> io::Result<()> {
        tokio::try_join!(self.stdout.read_to_end(), self.stderr.relay_to_end()).map(drop)
    }

    pub fn output(&self) -> &[u8] {
        &self.stdout.output
    }

    pub fn stderr_tail(&self) -> &str {
        self.stderr.tail.trim()
    }

    /// Reads what remains after the program has exited.
    pub async fn drain(&mut self) -> io::Result<()> {
        timeout(DRAIN_TIMEOUT, self.read_to_end()).await.unwrap_or(Ok(()))?;
        if !self.stdout.is_closed && serde_json::from_slice::<&RawValue>(&self.stdout.output).is_err() {
            timeout(INCOMPLETE_OUTPUT_TIMEOUT, self.read_to_end()).await.unwrap_or(Ok(()))?;
        }
        self.stderr.flush_line();
        Ok(())
    }
}

struct StdoutReader {
    pipe: ChildStdout,
    output: Vec<u8>,
    is_closed: bool,
}

impl StdoutReader {
    async fn read_to_end(&mut self) -> io::Result<()> {
        while self.pipe.read_buf(&mut self.output).await? > 0 {
            // Indentation may make the text larger than its value.
            if self.output.len() > 4 * PAYLOAD_BYTES {
                return Err(io::Error::other("the program's output is past the limit of 16 MiB"));
            }
        }
        self.is_closed = true;
        Ok(())
    }
}

/// Copies the program's stderr to ours, and keeps its end.
struct StderrRelay {
    pipe: BufReader<ChildStderr>,
    line: Vec<u8>,
    tail: String,
}

impl StderrRelay {
    async fn relay_to_end(&mut self) -> io::Result<()> {
        while (&mut self.pipe).take(64 << 10).read_until(b'\n', &mut self.line).await? > 0 {
            self.flush_line();
        }
        self.flush_line();
        Ok(())
    }

    fn flush_line(&mut self) {
        if self.line.is_empty() {
            return;
        }
        let text = String::from_utf8_lossy(&self.line);
        terminal::note(plain(text.trim_end()));
        self.tail.push_str(&text);
        self.tail.drain(..self.tail.ceil_char_boundary(self.tail.len().saturating_sub(MESSAGE_BYTES)));
        self.line.clear();
    }
}
