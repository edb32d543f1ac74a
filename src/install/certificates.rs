//! Generating and renewing a self-signed CA and a serving certificate.

use std::time::SystemTime;

use k8s_openapi::jiff::{SignedDuration, Timestamp};
use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair, KeyUsagePurpose,
    PublicKeyData,
};

use crate::x509::{Certificate, is_trusted};

/// `notBefore` is backdated by this much.
const MAX_CLOCK_SKEW: SignedDuration = SignedDuration::from_hours(1);
/// A CA outlives a serving certificate by this factor, because a new CA requires a `caBundle` update.
const CA_LIFETIME_FACTOR: i32 = 10;
/// The maximum number of CAs in a `caBundle` in addition to this replica's own.
const MAX_OTHER_CA_COUNT: usize = 4;

/// All fields are PEM.
#[derive(Clone, Default, PartialEq)]
pub struct Certificates {
    /// The signing CA, followed by the previous CAs that have not expired.
    pub ca_crt: String,
    pub ca_key: String,
    pub tls_crt: String,
    pub tls_key: String,
}

impl Certificates {
    /// Each field with its file name, which is also its key in the Secret.
    pub fn get_files_mut(&mut self) -> [(&'static str, &mut String); 4] {
        let Certificates { ca_crt, ca_key, tls_crt, tls_key } = self;
        [("ca.crt", ca_crt), ("ca.key", ca_key), ("tls.crt", tls_crt), ("tls.key", tls_key)]
    }

    /// Issues a serving certificate if the current one is missing, invalid for `hosts`, or has less than a third of
    /// `lifetime` left. Returns whether it did.
    pub fn renew(&mut self, hosts: &[String], lifetime: SignedDuration, now: Timestamp) -> anyhow::Result<bool> {
        let is_trusted = hosts.iter().all(|host| is_trusted(&self.tls_crt, &self.ca_crt, host, now));
        if is_trusted && is_key_pair_valid_at(&self.tls_crt, &self.tls_key, now + lifetime / 3) {
            return Ok(false);
        }
        if !is_key_pair_valid_at(&self.ca_crt, &self.ca_key, now + lifetime) {
            let key = KeyPair::generate()?;
            let name = format!("kueue-usher CA {:08x}", fastrand::u32(..));
            let mut ca = create_params(&name, Vec::new(), now, lifetime * CA_LIFETIME_FACTOR)?;
            ca.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
            ca.key_usages = vec![KeyUsagePurpose::KeyCertSign];
            self.ca_crt = build_ca_bundle([&*ca.self_signed(&key)?.pem(), &self.ca_crt], now);
            self.ca_key = key.serialize_pem();
        }
        let issuer = Issuer::from_ca_cert_pem(&self.ca_crt, KeyPair::from_pem(&self.ca_key)?)?;
        let key = KeyPair::generate()?;
        let mut serving = create_params("kueue-usher", hosts.to_vec(), now, lifetime)?;
        serving.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        serving.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        serving.use_authority_key_identifier_extension = true;
        (self.tls_crt, self.tls_key) = (serving.signed_by(&key, &issuer)?.pem(), key.serialize_pem());
        Ok(true)
    }
}

fn create_params(
    common_name: &str,
    hosts: Vec<String>,
    now: Timestamp,
    lifetime: SignedDuration,
) -> anyhow::Result<CertificateParams> {
    let mut params = CertificateParams::new(hosts)?;
    params.distinguished_name.push(DnType::CommonName, common_name);
    params.not_before = SystemTime::from(now - MAX_CLOCK_SKEW).into();
    params.not_after = SystemTime::from(now + lifetime).into();
    Ok(params)
}

/// Whether `key_pem` matches the first certificate in `certificate_pem`, and that certificate expires after `time`.
fn is_key_pair_valid_at(certificate_pem: &str, key_pem: &str, time: Timestamp) -> bool {
    let (Some(certificate), Ok(key)) = (Certificate::parse_first(certificate_pem), KeyPair::from_pem(key_pem)) else {
        return false;
    };
    certificate.public_key == key.subject_public_key_info() && certificate.not_after > time
}

/// Adds the CAs of `own` to `registered`. Other CAs stay until they expire, because another replica may use one.
pub fn merge_ca_bundles(registered: &str, own: &str, now: Timestamp) -> String {
    let merged = build_ca_bundle([registered, own], now);
    // Without a limit, an issuer that creates a CA per certificate would grow the bundle indefinitely.
    let max_count = MAX_OTHER_CA_COUNT + Certificate::parse_all(own).count();
    let excess_count = Certificate::parse_all(&merged).count().saturating_sub(max_count);
    let newest: String = merged.split_inclusive("-----END CERTIFICATE-----\n").skip(excess_count).collect();
    build_ca_bundle([newest.as_str(), own], now)
}

/// Concatenates the unexpired certificates in `pems`, in order and without duplicates.
pub fn build_ca_bundle<'a>(pems: impl IntoIterator<Item = &'a str>, now: Timestamp) -> String {
    let mut blocks: Vec<pem::Pem> = Vec::new();
    for certificate in pems.into_iter().flat_map(Certificate::parse_all) {
        if certificate.not_after > now && blocks.iter().all(|block| block.contents() != certificate.der) {
            blocks.push(pem::Pem::new("CERTIFICATE", certificate.der));
        }
    }
    pem::encode_many_config(&blocks, pem::EncodeConfig::new().set_line_ending(pem::LineEnding::LF))
}

#[cfg(test)]
mod tests {
    use super::*;

    const LIFETIME: SignedDuration = SignedDuration::from_hours(90 * 24);

    #[test]
    fn renewal_keeps_old_and_new_certificate_trusted() {
        let (hosts, start) = (["usher.kueue-system.svc".to_owned()], Timestamp::now());
        let mut certificates = Certificates::default();
        assert!(certificates.renew(&hosts, LIFETIME, start).unwrap());
        let (mut renewal_count, mut new_ca_count) = (0, 0);
        for now in (1..=100).map(|step| start + SignedDuration::from_hours(10 * 24) * step) {
            let previous = certificates.clone();
            renewal_count += usize::from(certificates.renew(&hosts, LIFETIME, now).unwrap());
            new_ca_count += usize::from(certificates.ca_key != previous.ca_key);
            for served in [&previous.tls_crt, &certificates.tls_crt] {
                assert!(is_trusted(served, &certificates.ca_crt, &hosts[0], now));
            }
        }
        assert_eq!((renewal_count, new_ca_count), (16, 1));
    }

    #[test]
    fn new_host_or_corrupt_key_renews_with_same_ca() {
        let (now, mut certificates) = (Timestamp::now(), Certificates::default());
        certificates.renew(&["a".to_owned()], LIFETIME, now).unwrap();
        let expected_ca = certificates.ca_crt.clone();
        assert!(certificates.renew(&["127.0.0.1".to_owned()], LIFETIME, now).unwrap());
        certificates.tls_key.truncate(40);
        assert!(certificates.renew(&["127.0.0.1".to_owned()], LIFETIME, now).unwrap());
        assert_eq!(certificates.ca_crt, expected_ca);
    }
}
