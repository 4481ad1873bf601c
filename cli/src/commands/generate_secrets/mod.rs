//! The Helm chart's Job. `helm template` cannot read a cluster, so it renders empty Secrets, and this fills them once.

mod certificate;
mod kubernetes;

use std::path::PathBuf;

use anyhow::Result;
use rand::distr::{Alphanumeric, SampleString};

use self::kubernetes::{SecretData, SecretsClient};

const ROLES: [&str; 5] = ["admin", "client", "worker", "viewer", "node"];
const TOKEN_LENGTH: usize = 40;

#[derive(clap::Args)]
pub struct Args {
    /// The Secret for a token of each role, and a tokens file
    #[arg(long, value_name = "NAME")]
    tokens_secret: Option<String>,
    /// The Secret for a password
    #[arg(long, value_name = "NAME")]
    password_secret: Option<String>,
    /// The Secret for a certificate, its key and its authority's certificate
    #[arg(long, value_name = "NAME", requires = "tls_names")]
    tls_secret: Option<String>,
    /// The certificate's DNS names and IP addresses
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    tls_names: Vec<String>,
    /// The directory with the service account's `token`, `namespace` and `ca.crt`
    #[arg(long, value_name = "DIR", default_value = "/var/run/secrets/kubernetes.io/serviceaccount")]
    service_account: PathBuf,
    /// The API server's host
    #[arg(long, env = "KUBERNETES_SERVICE_HOST")]
    host: String,
    /// The API server's port
    #[arg(long, env = "KUBERNETES_SERVICE_PORT")]
    port: u16,
}

pub fn run(args: &Args) -> Result<()> {
    let client = SecretsClient::new(&args.host, args.port, &args.service_account)?;
    if let Some(name) = &args.tokens_secret {
        client.update(name, |data| {
            let lines = ROLES.map(|role| format!("{role} {role} {}\n", get_or_generate(data, role).trim()));
            data.insert("tokens".to_owned(), lines.concat());
            Ok(())
        })?;
    }
    if let Some(name) = &args.password_secret {
        client.update(name, |data| {
            get_or_generate(data, "password");
            Ok(())
        })?;
    }
    if let Some(name) = &args.tls_secret {
        client.update(name, |data| certificate::generate_if_missing(data, &args.tls_names))?;
    }
    Ok(())
}

fn get_or_generate<'a>(data: &'a mut SecretData, key: &str) -> &'a str {
    let value = data.entry(key.to_owned()).or_default();
    if value.trim().is_empty() {
        *value = Alphanumeric.sample_string(&mut rand::rng(), TOKEN_LENGTH);
    }
    value
}
