//! Checks a server's certificate as libpq does: the chain if there are roots, and the name only if asked.

use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WebPkiServerVerifier, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, CertificateRevocationListDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use x509_cert::der::Decode;

use crate::security::provider;

#[derive(Debug)]
pub struct Verifier {
    /// Without these, any certificate is accepted.
    pub trusted: Option<Vec<CertificateDer<'static>>>,
    pub revocation_lists: Vec<CertificateRevocationListDer<'static>>,
    pub checks_name: bool,
    pub algorithms: WebPkiSupportedAlgorithms,
}

impl Verifier {
    /// rustls does not check the dates of a root, so only those that are valid `now` are given to it.
    fn build_chain_verifier(
        &self,
        trusted: &[CertificateDer<'static>],
        now: UnixTime,
    ) -> Result<Arc<WebPkiServerVerifier>, Error> {
        let mut roots = RootCertStore::empty();
        roots
            .add_parsable_certificates(trusted.iter().filter(|root| check_dates(root, now).is_ok()).cloned());
        if let Some(root) = trusted.first().filter(|_| roots.is_empty()) {
            check_dates(root, now)?;
        }
        WebPkiServerVerifier::builder_with_provider(Arc::new(roots), provider())
            .with_crls(self.revocation_lists.iter().cloned())
            .enforce_revocation_expiration()
            .build()
            .map_err(|error| Error::General(error.to_string()))
    }
}

fn check_dates(certificate: &CertificateDer<'_>, now: UnixTime) -> Result<(), CertificateError> {
    let parsed = x509_cert::Certificate::from_der(certificate).map_err(|_| CertificateError::BadEncoding)?;
    let validity = parsed.tbs_certificate().validity();
    let [not_before, not_after] = [validity.not_before, validity.not_after]
        .map(|time| UnixTime::since_unix_epoch(time.to_unix_duration()));
    if now < not_before {
        return Err(CertificateError::NotValidYetContext { time: now, not_before });
    }
    if now > not_after {
        return Err(CertificateError::ExpiredContext { time: now, not_after });
    }
    Ok(())
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        server: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        use CertificateError::{NotValidForName, NotValidForNameContext};
        let Some(trusted) = &self.trusted else { return Ok(ServerCertVerified::assertion()) };
        // A self-signed certificate is its own root, and rustls builds no chain of one.
        let result = if trusted.contains(server) {
            check_dates(server, now)?;
            verify_server_name(&ParsedCertificate::try_from(server)?, name)
        } else {
            let verifier = self.build_chain_verifier(trusted, now)?;
            verifier.verify_server_cert(server, intermediates, name, ocsp_response, now).map(drop)
        };
        match result {
            // The name is checked last.
            Err(Error::InvalidCertificate(NotValidForName | NotValidForNameContext { .. }))
                if !self.checks_name => {}
            result => result?,
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
