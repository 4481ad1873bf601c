//! The nodes' certificate, from an authority whose key is discarded.

use std::time::{Duration, SystemTime};

use anyhow::Result;
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa, KeyPair,
    KeyUsagePurpose,
};

use super::kubernetes::SecretData;

const KEYS: [&str; 3] = ["ca.crt", "tls.crt", "tls.key"];
/// Nothing renews it. The chart's template uses the same lifetime.
const LIFETIME: Duration = Duration::from_hours(3650 * 24);
const CLOCK_SKEW: Duration = Duration::from_hours(24);

pub fn generate_if_missing(data: &mut SecretData, names: &[String]) -> Result<()> {
    if KEYS.iter().all(|key| data.get(*key).is_some_and(|value| !value.is_empty())) {
        return Ok(());
    }
    let mut authority = build_params("tassel-ca", &[])?;
    authority.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    authority.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate()?)?;

    let (mut node, key) = (build_params("tassel", names)?, KeyPair::generate()?);
    node.key_usages = vec![KeyUsagePurpose::DigitalSignature];
    node.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
    // Python's strict verification requires it.
    node.use_authority_key_identifier_extension = true;
    let files = [authority.pem(), node.signed_by(&key, &authority)?.pem(), key.serialize_pem()];
    data.extend(KEYS.map(str::to_owned).into_iter().zip(files));
    Ok(())
}

fn build_params(common_name: &str, names: &[String]) -> Result<CertificateParams> {
    let (mut params, now) = (CertificateParams::new(names)?, SystemTime::now());
    params.distinguished_name.push(DnType::CommonName, common_name);
    (params.not_before, params.not_after) = ((now - CLOCK_SKEW).into(), (now + LIFETIME).into());
    Ok(params)
}
