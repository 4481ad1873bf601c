//! libpq's `ssl…` options, from the URL or from their `PGSSL…` variables.

mod verifier;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::pki_types::CertificateRevocationListDer;
use rustls::version::{TLS12, TLS13};
use rustls::{ClientConfig, SupportedProtocolVersion};
use tokio_postgres::config::{SslMode, SslNegotiation};

use self::verifier::Verifier;
use crate::security::{pem, provider};

/// Each option's name in a URL, and its variable.
const OPTIONS: [(&str, &str); 11] = [
    ("sslmode", "PGSSLMODE"),
    ("sslrootcert", "PGSSLROOTCERT"),
    ("sslcert", "PGSSLCERT"),
    ("sslkey", "PGSSLKEY"),
    ("sslcertmode", "PGSSLCERTMODE"),
    ("sslcrl", "PGSSLCRL"),
    ("sslcrldir", "PGSSLCRLDIR"),
    ("sslsni", "PGSSLSNI"),
    ("sslnegotiation", "PGSSLNEGOTIATION"),
    ("ssl_min_protocol_version", "PGSSLMINPROTOCOLVERSION"),
    ("ssl_max_protocol_version", "PGSSLMAXPROTOCOLVERSION"),
];

/// The driver refuses most of these, so they are taken out of the URL that it parses.
#[derive(Default)]
pub struct TlsOptions(HashMap<&'static str, String>);

pub struct TlsSettings {
    /// The ways to connect, in the order to try them.
    pub modes: &'static [SslMode],
    pub negotiation: SslNegotiation,
    pub config: ClientConfig,
}

impl TlsOptions {
    /// Returns whether `name` is a TLS option.
    pub fn try_set(&mut self, name: &str, value: &str) -> bool {
        let option = OPTIONS.iter().find(|(option, _)| *option == name);
        option.inspect(|(option, _)| _ = self.0.insert(option, value.to_owned())).is_some()
    }

    /// Takes each option that the URL leaves out from its variable.
    pub fn with_defaults(mut self, get_variable: impl Fn(&str) -> Option<String>) -> Self {
        for (option, variable) in OPTIONS {
            if let Some(value) = get_variable(variable) {
                self.0.entry(option).or_insert(value);
            }
        }
        if get_variable("PGREQUIRESSL").is_some_and(|value| value.starts_with('1')) {
            self.0.entry("sslmode").or_insert("require".to_owned());
        }
        self
    }

    pub fn resolve(&self) -> Result<TlsSettings, String> {
        // libpq defaults to `prefer` even with `sslrootcert`, so an impostor could decline TLS to avoid the check.
        let default_mode = match self.get("sslrootcert") {
            Some("system") => "verify-full",
            Some(_) => "require",
            None => "prefer",
        };
        let mode = self
            .get_choice("sslmode", &["disable", "allow", "prefer", "require", "verify-ca", "verify-full"])?;
        let mode = mode.unwrap_or(default_mode);
        let modes: &[SslMode] = match mode {
            "disable" => &[SslMode::Disable],
            "allow" => &[SslMode::Disable, SslMode::Require],
            // It uses plaintext only if the server declines TLS, never after a failed handshake or sign-in.
            "prefer" => &[SslMode::Prefer],
            _ => &[SslMode::Require],
        };
        let negotiation = match self.get_choice("sslnegotiation", &["postgres", "direct"])? {
            Some("direct") if modes != [SslMode::Require] => {
                return Err(format!("sslnegotiation=direct needs sslmode=require or stricter, not {mode}"));
            }
            Some("direct") => SslNegotiation::Direct,
            _ => SslNegotiation::Postgres,
        };
        Ok(TlsSettings { modes, negotiation, config: self.build_config(mode)? })
    }

    fn build_config(&self, mode: &str) -> Result<ClientConfig, String> {
        let builder = ClientConfig::builder_with_provider(provider())
            .with_protocol_versions(&self.list_protocol_versions()?)
            .map_err(|error| error.to_string())?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(self.build_verifier(mode)?));
        let certificate_mode = self.get_choice("sslcertmode", &["disable", "allow", "require"])?;
        let is_sent = mode != "disable" && certificate_mode != Some("disable");
        let mut config = match self.find_file("sslcert", "postgresql.crt").filter(|_| is_sent) {
            Some(path) => {
                let key = self.find_file("sslkey", "postgresql.key").ok_or("sslcert needs sslkey")?;
                let key = pem::key("sslkey", &key)?;
                let config = builder.with_client_auth_cert(pem::certificates("sslcert", &path)?, key);
                config.map_err(|error| format!("cannot use sslcert with sslkey: {error}"))?
            }
            None if certificate_mode == Some("require") => {
                return Err("sslcertmode=require needs sslcert, and TLS".into());
            }
            None => builder.with_no_client_auth(),
        };
        config.enable_sni = self.get_choice("sslsni", &["0", "1"])? != Some("0");
        config.alpn_protocols = vec![b"postgresql".to_vec()];
        Ok(config)
    }

    fn build_verifier(&self, mode: &str) -> Result<Verifier, String> {
        let trusted = match self.find_file("sslrootcert", "root.crt") {
            _ if self.get("sslrootcert") == Some("system") => match mode {
                "verify-full" => Some(rustls_native_certs::load_native_certs().certs),
                _ => return Err("sslrootcert=system needs sslmode=verify-full".into()),
            },
            Some(path) if mode != "disable" => Some(pem::certificates("sslrootcert", &path)?),
            None if mode.starts_with("verify") => {
                return Err(format!("sslmode={mode} needs sslrootcert: a file, or `system`"));
            }
            _ => None,
        };
        Ok(Verifier {
            revocation_lists: if trusted.is_some() { self.read_revocation_lists()? } else { Vec::new() },
            trusted,
            checks_name: mode == "verify-full",
            algorithms: provider().signature_verification_algorithms,
        })
    }

    fn read_revocation_lists(&self) -> Result<Vec<CertificateRevocationListDer<'static>>, String> {
        let mut paths = Vec::from_iter(self.find_file("sslcrl", "root.crl"));
        if let Some(directory) = self.get("sslcrldir") {
            let unreadable = |error| format!("cannot read sslcrldir {directory}: {error}");
            for entry in std::fs::read_dir(directory).map_err(unreadable)? {
                paths.push(entry.map_err(unreadable)?.path());
                paths.pop_if(|path| !is_hashed_revocation_list(path));
            }
        }
        let lists = paths.iter().map(|path| pem::read_revocation_lists("sslcrl", path));
        Ok(lists.collect::<Result<Vec<_>, _>>()?.concat())
    }

    fn list_protocol_versions(&self) -> Result<Vec<&'static SupportedProtocolVersion>, String> {
        // They sort as text.
        const NAMES: [&str; 4] = ["TLSv1", "TLSv1.1", "TLSv1.2", "TLSv1.3"];
        let min = self.get_choice("ssl_min_protocol_version", &NAMES)?.unwrap_or("TLSv1.2");
        let max = self.get_choice("ssl_max_protocol_version", &NAMES)?.unwrap_or("TLSv1.3");
        let allowed = [("TLSv1.2", &TLS12), ("TLSv1.3", &TLS13)]
            .into_iter()
            .filter(|(name, _)| (min..=max).contains(name));
        let versions = Vec::from_iter(allowed.map(|(_, version)| version));
        if versions.is_empty() {
            return Err(format!("the TLS versions from {min} to {max} include neither TLSv1.2 nor TLSv1.3"));
        }
        Ok(versions)
    }

    fn get(&self, option: &str) -> Option<&str> {
        self.0.get(option).map(String::as_str).filter(|value| !value.is_empty())
    }

    fn get_choice(&self, option: &str, choices: &[&'static str]) -> Result<Option<&'static str>, String> {
        let Some(value) = self.get(option) else { return Ok(None) };
        let choice = choices.iter().copied().find(|choice| choice.eq_ignore_ascii_case(value));
        choice
            .map(Some)
            .ok_or_else(|| format!("{option} must be one of {}, not `{value}`", choices.join(", ")))
    }

    /// The file that `option` names, or else libpq's default if that exists.
    fn find_file(&self, option: &str, default_name: &str) -> Option<PathBuf> {
        let find_default = || {
            Some(std::env::home_dir()?.join(".postgresql").join(default_name)).filter(|path| path.exists())
        };
        self.get(option).map(PathBuf::from).or_else(find_default)
    }
}

/// `openssl rehash` names them `HASH.r0`, `HASH.r1` and so on.
fn is_hashed_revocation_list(path: &Path) -> bool {
    let number = path.extension().and_then(|extension| extension.to_str()?.strip_prefix('r'));
    number.is_some_and(|number| number.parse::<u32>().is_ok())
}
