//! Settings from the variables that the command and the other clients read too.

use crate::{Client, Error};

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

impl Client {
    /// Connects to `TASSEL_ADDRESS`, by default `127.0.0.1:7700`, with `TASSEL_TOKEN` or `TASSEL_TOKEN_FILE`,
    /// and `TASSEL_TLS_CA`, `TASSEL_TLS_CERT` and `TASSEL_TLS_KEY`.
    pub async fn from_env() -> Result<Self, Error> {
        let mut builder = Self::builder(variable("TASSEL_ADDRESS").unwrap_or("127.0.0.1:7700".to_owned()));
        if let Some(token) = variable("TASSEL_TOKEN") {
            builder = builder.token(token);
        } else if let Some(file) = variable("TASSEL_TOKEN_FILE") {
            let token = std::fs::read_to_string(&file)
                .map_err(|error| Error::Settings(format!("cannot read {file}: {error}")))?;
            builder = builder.token(token.trim_start_matches('\u{feff}'));
        }
        if let Some(ca) = variable("TASSEL_TLS_CA") {
            builder = builder.tls_ca(ca);
        }
        match (variable("TASSEL_TLS_CERT"), variable("TASSEL_TLS_KEY")) {
            (Some(certificate), Some(key)) => builder.tls_identity(certificate, key).connect().await,
            (None, None) => builder.connect().await,
            _ => Err(Error::Settings("TASSEL_TLS_CERT and TASSEL_TLS_KEY must be given together".to_owned())),
        }
    }
}
