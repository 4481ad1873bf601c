//! Reads and patches Secrets in a pod's own namespace.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::Certificate;
use reqwest::blocking::{Client, RequestBuilder};
use reqwest::header::CONTENT_TYPE;
use serde_json::{Value, json};
use tassel_node::security::create_http_client_builder;

use crate::terminal;

/// A Secret's values by key, decoded.
pub type SecretData = BTreeMap<String, String>;

pub struct SecretsClient {
    client: Client,
    base_url: String,
    token: String,
}

impl SecretsClient {
    pub fn new(host: &str, port: u16, service_account: &Path) -> Result<Self> {
        let read_file = |name| {
            let path = service_account.join(name);
            let text = fs::read_to_string(&path).with_context(|| format!("cannot read {}", path.display()));
            text.map(|text| text.trim().to_owned())
        };
        let authorities = Certificate::from_pem_bundle(read_file("ca.crt")?.as_bytes())?;
        let host = if host.contains(':') { format!("[{host}]") } else { host.to_owned() };
        Ok(Self {
            client: create_http_client_builder().tls_certs_only(authorities).build()?,
            base_url: format!("https://{host}:{port}/api/v1/namespaces/{}/secrets", read_file("namespace")?),
            token: read_file("token")?,
        })
    }

    /// Writes the keys that `edit` adds or changes. Fails if the Secret has changed since it was read.
    pub fn update(&self, name: &str, edit: impl FnOnce(&mut SecretData) -> Result<()>) -> Result<()> {
        let url = format!("{}/{name}", self.base_url);
        let secret =
            self.send(self.client.get(&url)).with_context(|| format!("cannot read the Secret {name}"))?;
        let mut stored = SecretData::new();
        for (key, encoded) in secret["data"].as_object().into_iter().flatten() {
            let bytes = BASE64_STANDARD.decode(encoded.as_str().unwrap_or_default())?;
            stored.insert(key.clone(), String::from_utf8_lossy(&bytes).into_owned());
        }
        let mut changed = stored.clone();
        edit(&mut changed)?;
        changed.retain(|key, value| stored.get(key) != Some(value));
        if !changed.is_empty() {
            let version = &secret["metadata"]["resourceVersion"];
            let patch = json!({"metadata": {"resourceVersion": version}, "stringData": changed});
            let request = self.client.patch(&url).header(CONTENT_TYPE, "application/merge-patch+json");
            self.send(request.json(&patch)).with_context(|| format!("cannot write the Secret {name}"))?;
        }
        terminal::note(format!("Secret {name}: wrote {:?}", changed.keys()));
        Ok(())
    }

    fn send(&self, request: RequestBuilder) -> Result<Value> {
        let response = request.bearer_auth(&self.token).send()?;
        let (status, body) = (response.status(), response.json::<Value>());
        ensure!(status.is_success(), "{status}: {}", body.unwrap_or_default()["message"]);
        Ok(body?)
    }
}
