//! `tassel serve`: one node, on SQLite or in a cluster.

mod security;

use std::net::SocketAddr;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use tassel_node::Ops;
use tassel_node::store::{OpenError, Postgres, Sqlite};
use tassel_node::{Builder, Node};
use tokio::net::TcpListener;

use crate::arguments::{BadUsage, read_secret};
use crate::observability::Observability;
use crate::signals::StopSignals;

const RETRY_PAUSE: Duration = Duration::from_millis(500);
const REMINDER_PERIOD: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("database").requires("etcd").conflicts_with("data"))]
pub struct Args {
    /// Where to serve clients, workers and peers
    #[arg(long, env = "TASSEL_LISTEN", value_name = "ADDR", default_value = "127.0.0.1:7700")]
    listen: String,
    /// The directory of the embedded store [default: tassel-data]
    #[arg(long, env = "TASSEL_DATA", value_name = "DIR")]
    data: Option<PathBuf>,
    /// The cluster's PostgreSQL database, as postgres://…
    #[arg(long, env = "TASSEL_STORE", value_name = "URL", group = "database", hide_env_values = true)]
    store: Option<String>,
    /// The file that holds that URL, to keep its password out of the arguments
    #[arg(long, env = "TASSEL_STORE_FILE", value_name = "FILE", group = "database")]
    store_file: Option<PathBuf>,
    /// The cluster's etcd
    #[arg(
        long,
        env = "TASSEL_ETCD",
        value_name = "URL[,URL…]",
        value_delimiter = ',',
        requires = "database"
    )]
    etcd: Vec<String>,
    /// Where peers reach this node [default: the address that it listens on]
    #[arg(long, env = "TASSEL_ADVERTISE", value_name = "HOST:PORT")]
    advertise: Option<String>,
    /// Threads that serve calls and run workflows [default: half of the cores]
    #[arg(long, env = "TASSEL_THREADS", value_name = "N")]
    threads: Option<NonZeroUsize>,
    /// Lanes that commit side by side [default: one for every two threads; one on SQLite]
    #[arg(long, env = "TASSEL_LANES", value_name = "N", value_parser = clap::value_parser!(u8).range(1..=64))]
    lanes: Option<u8>,
    /// Memory for cached instances, in MiB
    #[arg(long, env = "TASSEL_CACHE_MB", value_name = "N", default_value_t = 16)]
    cache_mb: u32,
    /// How long to keep forwarding calls after handing over on SIGTERM
    #[arg(long, env = "TASSEL_DRAIN_TIME", value_name = "DURATION", default_value = "0s")]
    #[arg(value_parser = tassel_engine::parse_duration)]
    drain_time: Duration,
    #[command(flatten)]
    security: security::Args,
    #[command(flatten)]
    observability: Observability,
}

impl Args {
    /// The store needs the other cores, and threads that wait for work cost more than they give.
    pub fn threads(&self) -> usize {
        let cores = std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
        self.threads.map_or(cores.div_ceil(2), NonZeroUsize::get)
    }

    async fn builder(&self, bound: SocketAddr) -> Result<Builder> {
        let security = self.security.load(bound, &self.etcd)?;
        let url_in_file = self.store_file.as_deref().map(read_secret).transpose()?;
        let builder = match self.store.as_ref().or(url_in_file.as_ref()) {
            None => {
                let directory = self.data.clone().unwrap_or_else(|| "tassel-data".into());
                Node::builder(Arc::new(Sqlite::open(&directory)?)).lanes(self.lanes.map_or(1, usize::from))
            }
            Some(_) if bound.ip().is_unspecified() && self.advertise.is_none() => {
                bail!(BadUsage(format!("peers cannot reach {bound}: say where they can, with --advertise")))
            }
            Some(url) => Node::builder(Arc::new(open_postgres(url).await?))
                .lanes(self.lanes.map_or(self.threads().div_ceil(2).min(8), usize::from)),
        };
        let address = self.advertise.clone().unwrap_or_else(|| bound.to_string());
        Ok(security.apply(builder).advertise(address).cache_bytes((self.cache_mb as usize) << 20))
    }
}

/// Waits for a server that is not up yet. One that refuses the settings is an error at once.
async fn open_postgres(url: &str) -> Result<Postgres, OpenError> {
    let mut reminder = Instant::now();
    loop {
        match Postgres::connect(url).await {
            Err(OpenError::Unavailable(error)) if Instant::now() >= reminder => {
                tracing::warn!(%error, "waiting for PostgreSQL");
                reminder = Instant::now() + REMINDER_PERIOD;
            }
            Err(OpenError::Unavailable(_)) => tokio::time::sleep(RETRY_PAUSE).await,
            opened => return opened,
        }
    }
}

pub async fn run(args: Args) -> Result<()> {
    args.observability.around(async |ops| serve(&args, ops).await).await
}

async fn serve(args: &Args, ops: &Ops) -> Result<()> {
    let listener =
        TcpListener::bind(&args.listen).await.with_context(|| format!("cannot listen on {}", args.listen))?;
    let bound = listener.local_addr()?;
    let mut signals = StopSignals::new()?;
    let node = tokio::select! {
        node = async { anyhow::Ok(args.builder(bound).await?.start().await?) } => node?,
        () = signals.next() => return Ok(()),
    };
    let mut server = tokio::spawn(node.serve(listener));
    node.attach_ops(ops);
    tracing::info!("listening on {bound}");
    tokio::select! {
        () = signals.next() => {}
        error = node.failed() => return Err(error.into()),
        served = &mut server => return Ok(served??),
    }
    tracing::info!("handing over");
    let stop = async {
        node.drain().await;
        tokio::time::sleep(args.drain_time).await;
        node.shutdown().await;
        server.await
    };
    tokio::select! {
        served = stop => Ok(served??),
        () = signals.next() => bail!("stopped by a second signal"),
    }
}
