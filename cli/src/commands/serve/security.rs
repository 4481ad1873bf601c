//! The flags of `tassel serve` for tokens, TLS and etcd's credentials.

use std::net::SocketAddr;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use tassel_node::cluster::Etcd;
use tassel_node::security::{Access, ClientTls, KeyPair, ServerTls};
use tassel_node::{Builder, GrpcTransport};

use crate::arguments::{BadUsage, read_secret};

#[derive(clap::Args)]
#[group(id = "security")]
#[command(next_help_heading = "Security")]
pub struct Args {
    /// Require tokens. Each line is ROLE NAME TOKEN; the roles are admin, client, worker, viewer and node
    #[arg(long, env = "TASSEL_TOKENS_FILE", value_name = "FILE")]
    tokens_file: Option<PathBuf>,
    /// Without tokens: listen beyond loopback, and answer to any host name
    #[arg(long, env = "TASSEL_INSECURE", value_parser = clap::builder::BoolishValueParser::new())]
    insecure: bool,
    /// Serve TLS with this certificate chain, and use TLS to peers
    #[arg(long, env = "TASSEL_TLS_CERT", value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The private key of --tls-cert
    #[arg(long, env = "TASSEL_TLS_KEY", value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// The authorities that sign peers' certificates [default: the system's]
    #[arg(long, env = "TASSEL_TLS_CA", value_name = "FILE", requires = "tls_cert")]
    tls_ca: Option<PathBuf>,
    /// The name to expect in peers' certificates [default: the host that each advertises]
    #[arg(long, env = "TASSEL_TLS_PEER_NAME", value_name = "NAME", requires = "tls_cert")]
    tls_peer_name: Option<String>,
    /// Require of clients and peers a certificate that one of these authorities signed
    #[arg(long, env = "TASSEL_TLS_CLIENT_CA", value_name = "FILE", requires = "tls_cert")]
    tls_client_ca: Option<PathBuf>,
    /// The authorities that sign etcd's certificate [default: the system's]
    #[arg(long, env = "TASSEL_ETCD_CA", value_name = "FILE", requires = "etcd")]
    etcd_ca: Option<PathBuf>,
    /// The certificate to show to etcd
    #[arg(long, env = "TASSEL_ETCD_CERT", value_name = "FILE", requires_all = ["etcd", "etcd_key"])]
    etcd_cert: Option<PathBuf>,
    /// The private key of --etcd-cert
    #[arg(long, env = "TASSEL_ETCD_KEY", value_name = "FILE", requires = "etcd_cert")]
    etcd_key: Option<PathBuf>,
    /// The user to sign in to etcd as
    #[arg(long, env = "TASSEL_ETCD_USER", value_name = "NAME", requires_all = ["etcd", "etcd_password_file"])]
    etcd_user: Option<String>,
    /// The file that holds that user's password
    #[arg(long, env = "TASSEL_ETCD_PASSWORD_FILE", value_name = "FILE", requires = "etcd_user")]
    etcd_password_file: Option<PathBuf>,
}

/// What the flags' files hold.
pub struct Security {
    access: Access,
    tls: Option<ServerTls>,
    cluster: Option<(Etcd, GrpcTransport)>,
}

impl Args {
    /// Reads every file, so that a mistake shows before the store is touched. A lone node has no `etcd`.
    pub fn load(&self, bound: SocketAddr, etcd: &[String]) -> Result<Security> {
        self.read(bound, etcd).map_err(|error| BadUsage(format!("{error:#}")).into())
    }

    fn read(&self, bound: SocketAddr, etcd: &[String]) -> Result<Security> {
        let access = self.access()?;
        if !access.may_listen_on(bound) {
            bail!(
                "anyone who reaches {bound} could run code here: pass --tokens-file, or --insecure to allow that"
            );
        }
        let own = key_pair(&self.tls_cert, &self.tls_key)?;
        let tls = own.as_ref().map(|own| ServerTls::new(own, self.tls_client_ca.as_deref())).transpose()?;
        let cluster = match etcd {
            [] => None,
            urls => Some((self.etcd(urls)?, self.transport(&access, own.as_ref())?)),
        };
        if self.tokens_file.is_some() && tls.is_none() && !Access::Local.may_listen_on(bound) {
            tracing::warn!("without --tls-cert, tokens cross the network in the clear");
        }
        Ok(Security { access, tls, cluster })
    }

    fn access(&self) -> Result<Access> {
        let Some(path) = &self.tokens_file else {
            return Ok(if self.insecure { Access::Open } else { Access::Local });
        };
        let unusable = || format!("cannot use the tokens file {}", path.display());
        Ok(Access::Tokens(
            std::fs::read_to_string(path).with_context(unusable)?.parse().with_context(unusable)?,
        ))
    }

    fn transport(&self, access: &Access, own: Option<&KeyPair>) -> Result<GrpcTransport> {
        let mut transport = GrpcTransport::default();
        if let Access::Tokens(tokens) = access {
            transport = transport.token(tokens)?;
        }
        if own.is_some() {
            let tls = ClientTls::new(self.tls_ca.as_deref(), own)?;
            transport = transport.tls(match &self.tls_peer_name {
                Some(name) => tls.expecting(name)?,
                None => tls,
            });
        }
        Ok(transport)
    }

    fn etcd(&self, urls: &[String]) -> Result<Etcd> {
        // Errors and logs name the URL.
        if urls.iter().any(|url| url.contains('@')) {
            bail!("--etcd takes no password in a URL: use --etcd-user and --etcd-password-file");
        }
        let mut etcd = Etcd::new(urls.to_vec());
        let own = key_pair(&self.etcd_cert, &self.etcd_key)?;
        if self.etcd_ca.is_some() || own.is_some() || urls.iter().any(|url| url.starts_with("https://")) {
            if let Some(plain) = urls.iter().find(|url| url.starts_with("http://")) {
                bail!("TLS to etcd needs https:// in every URL, not {plain}");
            }
            etcd = etcd.tls(ClientTls::new(self.etcd_ca.as_deref(), own.as_ref())?);
        }
        if let (Some(user), Some(file)) = (&self.etcd_user, &self.etcd_password_file) {
            etcd = etcd.user(user, read_secret(file)?);
        }
        Ok(etcd)
    }
}

impl Security {
    pub fn apply(self, mut builder: Builder) -> Builder {
        if let Some(tls) = self.tls {
            builder = builder.tls(tls);
        }
        if let Some((etcd, transport)) = self.cluster {
            builder = builder.cluster(std::sync::Arc::new(etcd), std::sync::Arc::new(transport));
        }
        builder.access(self.access)
    }
}

fn key_pair(certificate: &Option<PathBuf>, key: &Option<PathBuf>) -> Result<Option<KeyPair>> {
    let paths = certificate.as_ref().zip(key.as_ref());
    Ok(paths.map(|(certificate, key)| KeyPair::load(certificate, key)).transpose()?)
}
