use std::path::PathBuf;

use anyhow::Result;
use tassel_client::{Client, Error};

use crate::arguments::{BadUsage, read_secret};

/// What every command that calls a node takes.
#[derive(clap::Args)]
#[command(next_help_heading = "Connection")]
pub struct Connection {
    /// The nodes to call, separated by commas; https://HOST:PORT for TLS
    #[arg(long, env = "TASSEL_ADDRESS", default_value = "127.0.0.1:7700", value_name = "HOST:PORT")]
    address: Vec<String>,
    /// The bearer token, if the nodes ask for one
    #[arg(long, env = "TASSEL_TOKEN", hide_env_values = true)]
    token: Option<String>,
    /// The file that holds the token, unless --token gives one
    #[arg(long, env = "TASSEL_TOKEN_FILE", value_name = "FILE")]
    token_file: Option<PathBuf>,
    /// Use TLS, and trust these authorities instead of the system's
    #[arg(long, env = "TASSEL_TLS_CA", value_name = "FILE")]
    tls_ca: Option<PathBuf>,
    /// Use TLS, and show this certificate to nodes that ask
    #[arg(long, env = "TASSEL_TLS_CERT", value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The private key of --tls-cert
    #[arg(long, env = "TASSEL_TLS_KEY", value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// Print the result as JSON
    #[arg(long)]
    pub json: bool,
}

impl Connection {
    pub async fn open(&self) -> Result<Client> {
        let mut builder = Client::builder(self.address.join(","));
        if let Some(token) = self.token.as_ref().filter(|token| !token.is_empty()) {
            builder = builder.token(token);
        } else if let Some(file) = &self.token_file {
            builder = builder.token(read_secret(file)?);
        }
        if let Some(ca) = &self.tls_ca {
            builder = builder.tls_ca(ca);
        }
        if let (Some(certificate), Some(key)) = (&self.tls_cert, &self.tls_key) {
            builder = builder.tls_identity(certificate, key);
        }
        let client = builder.connect().await.map_err(|error| match error {
            Error::Settings(message) => BadUsage(message).into(),
            error => anyhow::Error::from(error),
        })?;
        Ok(match std::env::var("TRACEPARENT") {
            Ok(traceparent) => client.with_traceparent(&traceparent),
            Err(_) => client,
        })
    }
}
