//! Certificates and keys in PEM files. `what` names the setting in errors.

use std::path::Path;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, CertificateRevocationListDer, PrivateKeyDer};

pub(crate) fn certificates(what: &str, path: &Path) -> Result<Vec<CertificateDer<'static>>, String> {
    read_sections(what, path, "certificate")
}

pub(crate) fn read_revocation_lists(
    what: &str,
    path: &Path,
) -> Result<Vec<CertificateRevocationListDer<'static>>, String> {
    read_sections(what, path, "certificate revocation list")
}

fn read_sections<T: PemObject>(what: &str, path: &Path, kind: &str) -> Result<Vec<T>, String> {
    let found: Result<Vec<_>, _> = T::pem_slice_iter(text(what, path)?.as_bytes()).collect();
    let found = found.ok().filter(|found| !found.is_empty());
    found.ok_or_else(|| unreadable(what, path, format!("it holds no PEM {kind}")))
}

pub(crate) fn key(what: &str, path: &Path) -> Result<PrivateKeyDer<'static>, String> {
    // The parser's own errors quote the file.
    PrivateKeyDer::from_pem_slice(text(what, path)?.as_bytes())
        .map_err(|_| unreadable(what, path, "it holds no unencrypted PEM private key"))
}

pub(super) fn text(what: &str, path: &Path) -> Result<String, String> {
    let text = std::fs::read_to_string(path).map_err(|error| unreadable(what, path, error))?;
    Ok(text.replace('\u{feff}', ""))
}

fn unreadable(what: &str, path: &Path, why: impl std::fmt::Display) -> String {
    format!("cannot read {what} {}: {why}", path.display())
}
