//! Parsing and verifying X.509 certificates.

use std::net::IpAddr;

use anyhow::ensure;
use k8s_openapi::jiff::Timestamp;
use rustls::RootCertStore;
use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::ServerCertVerifier;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use x509_parser::extensions::GeneralName;
use x509_parser::time::ASN1Time;

pub struct Certificate {
    pub der: Vec<u8>,
    pub not_before: Timestamp,
    pub not_after: Timestamp,
    /// The DER SubjectPublicKeyInfo.
    pub public_key: Vec<u8>,
    /// The valid DNS names and IP addresses among the subject alternative names.
    pub hosts: Vec<String>,
}

impl Certificate {
    pub fn parse(der: &[u8]) -> anyhow::Result<Certificate> {
        let (_, parsed) = x509_parser::parse_x509_certificate(der)?;
        let extension = parsed.subject_alternative_name().ok().flatten();
        let names = extension.iter().flat_map(|extension| &extension.value.general_names);
        Ok(Certificate {
            der: der.to_vec(),
            not_before: to_timestamp(parsed.validity().not_before),
            not_after: to_timestamp(parsed.validity().not_after),
            public_key: parsed.public_key().raw.to_vec(),
            hosts: names.filter_map(format_host).filter(|host| ServerName::try_from(&**host).is_ok()).collect(),
        })
    }

    /// Parses the first certificate in `pem`.
    pub fn parse_first(pem: &str) -> Option<Certificate> {
        Certificate::parse(&decode_valid_blocks(pem).next()?).ok()
    }

    /// Parses the certificates in `pem`, skipping invalid ones.
    pub fn parse_all(pem: &str) -> impl Iterator<Item = Certificate> {
        decode_valid_blocks(pem).filter_map(|der| Certificate::parse(&der).ok())
    }
}

/// Decodes all certificates in `pem`. Fails if a block is malformed or there is none.
pub fn decode_chain(pem: &str) -> anyhow::Result<Vec<CertificateDer<'static>>> {
    let chain: Vec<_> = CertificateDer::pem_slice_iter(pem.as_bytes()).collect::<Result<_, _>>()?;
    ensure!(!chain.is_empty(), "no PEM certificate found");
    Ok(chain)
}

/// Whether a client that trusts `ca_bundle` accepts `chain` for `host` at time `now`.
pub fn is_trusted(chain: &str, ca_bundle: &str, host: &str, now: Timestamp) -> bool {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(decode_valid_blocks(ca_bundle));
    let provider = rustls::crypto::aws_lc_rs::default_provider();
    let verifier = WebPkiServerVerifier::builder_with_provider(roots.into(), provider.into()).build();
    let chain: Vec<_> = decode_valid_blocks(chain).collect();
    let (Ok(verifier), Some((leaf, intermediates)), Ok(host)) =
        (verifier, chain.split_first(), ServerName::try_from(host))
    else {
        return false;
    };
    let now = UnixTime::since_unix_epoch(now.as_duration().unsigned_abs());
    verifier.verify_server_cert(leaf, intermediates, &host, &[], now).is_ok()
}

/// Decodes the certificates in `pem` up to the first malformed block.
fn decode_valid_blocks(pem: &str) -> impl Iterator<Item = CertificateDer<'static>> {
    CertificateDer::pem_slice_iter(pem.as_bytes()).map_while(Result::ok)
}

/// RFC 5280 encodes "no expiry" as 9999-12-31, which is after `Timestamp::MAX`.
fn to_timestamp(time: ASN1Time) -> Timestamp {
    Timestamp::from_second(time.timestamp()).unwrap_or(Timestamp::MAX)
}

fn format_host(name: &GeneralName) -> Option<String> {
    match *name {
        GeneralName::DNSName(name) => Some(name.to_owned()),
        GeneralName::IPAddress(bytes) => {
            let ipv4 = <[u8; 4]>::try_from(bytes).map(IpAddr::from);
            let ipv6 = <[u8; 16]>::try_from(bytes).map(IpAddr::from);
            Some(ipv4.or(ipv6).ok()?.to_string())
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use rcgen::{CertificateParams, KeyPair, date_time_ymd};

    use super::*;

    #[test]
    fn certificate_without_expiry_is_parsed() {
        let hosts = ["example.com", "127.0.0.1", "::1"].map(String::from);
        let mut params = CertificateParams::new(hosts.clone()).unwrap();
        params.not_after = date_time_ymd(9999, 12, 31);
        let pem = params.self_signed(&KeyPair::generate().unwrap()).unwrap().pem();
        let certificate = Certificate::parse_first(&pem).unwrap();
        assert_eq!((certificate.not_after, certificate.hosts), (Timestamp::MAX, hosts.to_vec()));
    }
}
