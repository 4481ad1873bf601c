//! The flags and the setup that let operators watch `tassel serve`.

use anyhow::{Context, Result, bail};
use tassel_node::Ops;
use tassel_node::telemetry::{LogFormat, Telemetry};
use tokio::net::TcpListener;

use crate::arguments::BadUsage;
use crate::terminal::Reported;

#[derive(clap::Args)]
#[command(next_help_heading = "Observability")]
pub struct Observability {
    /// Where to serve /healthz, /readyz and /metrics, over plain HTTP and with no token
    #[arg(long, env = "TASSEL_OPS_LISTEN", value_name = "ADDR")]
    ops_listen: Option<String>,
    /// How to write the log. TASSEL_LOG sets its level, and the OTEL_… variables switch traces on
    #[arg(long, env = "TASSEL_LOG_FORMAT", value_name = "FORMAT", value_enum, default_value = "text")]
    log_format: Format,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

impl Observability {
    /// Runs `serve`, which attaches its node to the [`Ops`], and exports its last spans however it ends.
    pub async fn around(&self, serve: impl AsyncFnOnce(&Ops) -> Result<()>) -> Result<()> {
        let is_json = self.log_format == Format::Json;
        let format = if is_json { LogFormat::Json } else { LogFormat::Text };
        let telemetry = Telemetry::install(format).map_err(|error| BadUsage(format!("{error:#}")))?;
        let result = async { serve(&self.serve_ops().await?).await }.await;
        telemetry.finish().await;
        match result {
            Err(error) if is_json && !error.is::<BadUsage>() => {
                tracing::error!("{error:#}");
                bail!(Reported)
            }
            result => result,
        }
    }

    async fn serve_ops(&self) -> Result<Ops> {
        let ops = Ops::default();
        if let Some(address) = &self.ops_listen {
            let listener =
                TcpListener::bind(address).await.with_context(|| format!("cannot listen on {address}"))?;
            tracing::info!("probes and metrics are at {}", listener.local_addr()?);
            tokio::spawn(ops.clone().serve(listener));
        }
        Ok(ops)
    }
}
