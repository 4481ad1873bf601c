//! How the client checks nodes' certificates, and shows its own.

use std::path::{Path, PathBuf};

use tonic::transport::{Certificate, ClientTlsConfig, Identity};

use crate::Error;

#[derive(Default)]
pub(crate) struct Tls {
    pub ca: Option<PathBuf>,
    /// A certificate chain and its key.
    pub identity: Option<(PathBuf, PathBuf)>,
}

impl Tls {
    /// The scheme of an address that names none.
    pub fn scheme(&self) -> &'static str {
        if self.ca.is_some() || self.identity.is_some() { "https" } else { "http" }
    }

    pub fn config(&self) -> Result<ClientTlsConfig, Error> {
        let config = match &self.ca {
            Some(ca) => {
                ClientTlsConfig::new().ca_certificate(Certificate::from_pem(read(ca, "CERTIFICATE")?))
            }
            None => ClientTlsConfig::new().with_native_roots(),
        };
        let Some((certificate, key)) = &self.identity else { return Ok(config) };
        Ok(config.identity(Identity::from_pem(read(certificate, "CERTIFICATE")?, read(key, "PRIVATE KEY")?)))
    }
}

/// tonic would take a file without the section for one that trusts nobody, and not say which file it was.
fn read(path: &Path, section: &str) -> Result<String, Error> {
    let unreadable = |why: String| Error::Settings(format!("cannot read {}: {why}", path.display()));
    let text = std::fs::read_to_string(path).map_err(|error| unreadable(error.to_string()))?;
    if !text.contains(&format!("{section}-----")) {
        return Err(unreadable(format!("it holds no PEM {}", section.to_lowercase())));
    }
    Ok(text.replace('\u{feff}', ""))
}
