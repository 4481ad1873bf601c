//! Moves the write-ahead log into the database without holding up commits.
//!
//! A thread does the bulk. The log starts over only once all of it is moved, which that thread never achieves
//! under steady writes, so the writer moves the last few pages itself, between two transactions.

use std::fs::File;
use std::sync::atomic::{AtomicI32, Ordering};
use std::sync::{Arc, mpsc};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use rusqlite::Connection;

use super::BUSY_TIMEOUT;

/// The log's length, in pages of 4 KiB, at which a checkpoint starts.
const START_PAGES: i32 = 8_192;
/// A checkpoint also starts after this many commits. Syncing a log that starts over costs half as much as syncing
/// one that grows, which is most of the time that a small commit takes.
const START_COMMITS: u32 = 512;
/// Each time the log grows by this much, commits wait for the checkpoint and for long reads.
const WAIT_PAGES: i32 = 65_536;
/// How long the writer otherwise waits for reads to leave the log.
const BRIEFLY: Duration = Duration::from_millis(10);

pub struct Checkpoints {
    pages: Arc<AtomicI32>,
    start_at: i32,
    wait_at: i32,
    commits: u32,
    running: bool,
    requests: mpsc::Sender<()>,
    finished: mpsc::Receiver<()>,
    _thread: Joined,
}

impl Checkpoints {
    /// Takes the place of the writer's automatic checkpoints.
    pub fn start(writer: &mut Connection, own: Connection, database: Arc<File>) -> anyhow::Result<Self> {
        let pages = Arc::new(AtomicI32::new(0));
        let reported = pages.clone();
        writer.wal_hook(Some(move |_: &mut rusqlite::hooks::Wal, pages| {
            reported.store(pages, Ordering::Relaxed);
            Ok(())
        }))?;
        let (requests, requested) = mpsc::channel();
        let (finish, finished) = mpsc::channel();
        let thread = Joined::spawn("tassel-checkpoint", move || {
            for () in requested {
                // The second pass moves what was written during the first.
                if let Err(error) = (0..2).try_for_each(|_| move_bulk(&own, &database)) {
                    tracing::warn!(%error, "a checkpoint failed");
                }
                _ = finish.send(());
            }
        })?;
        let (start_at, wait_at) = (START_PAGES, WAIT_PAGES);
        Ok(Self { pages, start_at, wait_at, commits: 0, running: false, requests, finished, _thread: thread })
    }

    pub fn after_commit(&mut self, writer: &Connection) {
        let pages = self.pages.load(Ordering::Relaxed);
        if !self.running {
            self.commits += 1;
            let is_due = pages >= self.start_at || self.commits >= START_COMMITS;
            self.running = is_due && self.requests.send(()).is_ok();
            return;
        }
        let must_wait = pages >= self.wait_at;
        if !(if must_wait { self.finished.recv().is_ok() } else { self.finished.try_recv().is_ok() }) {
            return;
        }
        (self.running, self.commits) = (false, 0);
        let restarted = restart(writer, if must_wait { BUSY_TIMEOUT } else { BRIEFLY }).unwrap_or(false);
        let left = if restarted { 0 } else { pages };
        self.pages.store(left, Ordering::Relaxed);
        self.start_at = left + START_PAGES;
        if restarted || must_wait {
            self.wait_at = left + WAIT_PAGES;
        }
    }
}

/// SQLite syncs the database only after a checkpoint that moved everything, which would leave that to the writer.
fn move_bulk(connection: &Connection, database: &File) -> anyhow::Result<()> {
    connection.query_row("pragma wal_checkpoint(passive)", [], |_| Ok(()))?;
    Ok(database.sync_data()?)
}

/// Returns whether the next commit will start the log over.
fn restart(writer: &Connection, timeout: Duration) -> rusqlite::Result<bool> {
    writer.busy_timeout(timeout)?;
    let busy = writer.query_row("pragma wal_checkpoint(restart)", [], |row| row.get::<_, bool>(0));
    writer.busy_timeout(BUSY_TIMEOUT)?;
    Ok(!busy?)
}

/// A thread that is waited for when this is dropped.
pub struct Joined(Option<JoinHandle<()>>);

impl Joined {
    pub fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> std::io::Result<Self> {
        Ok(Self(Some(thread::Builder::new().name(name.into()).spawn(work)?)))
    }
}

impl Drop for Joined {
    fn drop(&mut self) {
        _ = self.0.take().map(JoinHandle::join);
    }
}
