//! Parses a `postgres://` URL into the servers to try and the settings that they share.

use std::fmt;
use std::net::IpAddr;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use tokio_postgres::Config;
use tokio_postgres::config::Host;

use super::describe;
use super::tls::TlsOptions;

const DEFAULT_PORT: u16 = 5432;

pub struct StoreUrl {
    pub servers: Vec<Server>,
    /// Names no host, so that each server can be tried by itself.
    pub config: Config,
    pub tls: TlsOptions,
}

#[derive(Clone)]
pub struct Server {
    pub host: Host,
    /// From `hostaddr`. It replaces the DNS lookup of `host`.
    pub ip_address: Option<IpAddr>,
    pub port: u16,
}

impl fmt::Display for Server {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match &self.host {
            Host::Tcp(name) => write!(formatter, "{name}:{}", self.port),
            #[cfg(unix)]
            Host::Unix(directory) => write!(formatter, "{}:{}", directory.display(), self.port),
        }
    }
}

impl StoreUrl {
    pub fn parse(url: &str) -> Result<Self, String> {
        let rest = url.strip_prefix("postgres://").or_else(|| url.strip_prefix("postgresql://"));
        let rest = rest.ok_or("it must start with postgres://")?;
        // The rest of the password would be taken for the host, and printed.
        if rest.matches('@').count() > 1 {
            return Err("write an @ in the user, password or options as %40".into());
        }
        let (credentials, rest) = rest.split_at(rest.find('@').map_or(0, |index| index + 1));
        let (location, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (hosts, path) = location.split_at(location.find('/').unwrap_or(location.len()));

        let mut tls = TlsOptions::default();
        let (mut server_options, mut shared_options) = (Vec::new(), Vec::new());
        for pair in query.split('&').filter(|pair| !pair.is_empty()) {
            let (name, value) = pair.split_once('=').unwrap_or((pair, ""));
            match name {
                "host" | "hostaddr" | "port" => server_options.push(pair),
                // The connector accepts only a primary, whichever of these is given.
                "target_session_attrs" if matches!(value, "any" | "read-write" | "primary") => {}
                "target_session_attrs" => {
                    return Err("target_session_attrs must be any, read-write or primary".into());
                }
                _ if tls.try_set(name, &percent_decode_str(value).decode_utf8_lossy()) => {}
                _ => shared_options.push(pair),
            }
        }
        let servers = list_servers(&parse_config(&format!("{hosts}?{}", server_options.join("&")))?)?;
        let shared_options = shared_options.join("&");
        let mut config = parse_config(&format!("{credentials}{path}?{shared_options}"))?;

        let name = config.get_application_name().map_or("tassel".into(), |name| format!("tassel:{name}"));
        config.application_name(name);
        if !shared_options.contains("keepalives") {
            config.keepalives_idle(Duration::from_secs(15)).keepalives_interval(Duration::from_secs(5));
            config.keepalives_retries(3);
        }
        if let (None, Ok(password)) = (config.get_password(), std::env::var("PGPASSWORD")) {
            config.password(password);
        }
        Ok(Self { servers, config, tls })
    }
}

fn parse_config(url_without_scheme: &str) -> Result<Config, String> {
    format!("postgres://{url_without_scheme}").parse().map_err(|error| describe(&error))
}

fn list_servers(config: &Config) -> Result<Vec<Server>, String> {
    let (hosts, ip_addresses, ports) = (config.get_hosts(), config.get_hostaddrs(), config.get_ports());
    let server_count = hosts.len().max(ip_addresses.len());
    if server_count == 0 {
        return Err("it names no host".into());
    }
    let is_complete = |count: usize| count == 0 || count == server_count;
    if !is_complete(hosts.len())
        || !is_complete(ip_addresses.len())
        || !(ports.len() == 1 || is_complete(ports.len()))
    {
        return Err(format!(
            "it has {} hosts, {} values of hostaddr and {} ports",
            hosts.len(),
            ip_addresses.len(),
            ports.len()
        ));
    }
    let get_server = |index: usize| Server {
        host: hosts.get(index).cloned().unwrap_or_else(|| Host::Tcp(ip_addresses[index].to_string())),
        ip_address: ip_addresses.get(index).copied(),
        port: ports.get(index).or(ports.first()).copied().unwrap_or(DEFAULT_PORT),
    };
    Ok((0..server_count).map(get_server).collect())
}
