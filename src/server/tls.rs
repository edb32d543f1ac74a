//! The TLS configuration for new connections, and certificate reloading.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use k8s_openapi::jiff::Timestamp;
use parking_lot::Mutex;
use rustls::crypto::aws_lc_rs::{cipher_suite, default_provider};
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;
use rustls::server::WebPkiClientVerifier;
use rustls::{RootCertStore, ServerConfig};
use tokio::time::{sleep, timeout};

use super::reload::FileWatcher;
use crate::health::Task;
use crate::metrics::METRICS;
use crate::watched_value::{ValuePublisher, WatchedValue};
use crate::x509::{Certificate, decode_chain};

/// The time allowed for all API servers to observe a changed webhook configuration.
const PROPAGATION_DELAY: Duration = Duration::from_secs(5);

/// A certificate chain and its key, in PEM.
#[derive(Clone, PartialEq)]
pub struct CertificateKeyPair {
    pub chain: String,
    pub key: String,
}

pub struct CertificateFiles {
    pub certificate: PathBuf,
    pub key: PathBuf,
    /// If this file does not exist, the certificate is its own CA.
    pub ca_bundle: PathBuf,
}

/// Reads a file as text.
pub type FileReader = fn(&Path) -> anyhow::Result<String>;

/// Returns the configuration and the expiry of its certificate.
fn build_server_config(
    key_pair: &CertificateKeyPair,
    client_roots: Option<RootCertStore>,
) -> anyhow::Result<(ServerConfig, Timestamp)> {
    let chain = decode_chain(&key_pair.chain).context("cannot parse the certificate")?;
    // The parser's own error message could quote the key.
    let key = PrivateKeyDer::from_pem_slice(key_pair.key.as_bytes())
        .map_err(|_| anyhow!("the key is not a PEM private key"))?;
    let expiry = Certificate::parse(&chain[0])?.not_after;
    let mut provider = default_provider();
    // The fastest cipher suite, which Go clients also prefer.
    provider.cipher_suites.sort_by_key(|suite| *suite != cipher_suite::TLS13_AES_128_GCM_SHA256);
    // Seeding the generator takes tens of milliseconds, which would otherwise delay the first handshake.
    provider.secure_random.fill(&mut [0]).map_err(rustls::Error::from)?;
    let provider = Arc::new(provider);
    let builder = ServerConfig::builder_with_provider(provider.clone()).with_safe_default_protocol_versions()?;
    let builder = match client_roots {
        Some(roots) => builder
            .with_client_cert_verifier(WebPkiClientVerifier::builder_with_provider(roots.into(), provider).build()?),
        None => builder.with_no_client_auth(),
    };
    let mut config = builder.with_single_cert(chain, key).context("the private key does not match the certificate")?;
    config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
    config.ignore_client_order = true;
    // The API server never resumes a session.
    config.send_tls13_tickets = 0;
    Ok((config, expiry))
}

/// A validated certificate with its TLS configuration.
struct LoadedCertificate {
    config: Arc<ServerConfig>,
    expiry: Timestamp,
    /// The PEM CA bundle that verifies the certificate.
    ca_bundle: Arc<String>,
}

/// Receives certificates from files or the Secret, and publishes the TLS configuration.
pub struct CertificateProvider {
    client_ca: Option<PathBuf>,
    read_file: FileReader,
    latest: Mutex<Option<(CertificateKeyPair, String)>>,
    loaded: ValuePublisher<LoadedCertificate>,
    pub ca_bundle: ValuePublisher<String>,
}

impl CertificateProvider {
    pub fn new(client_ca: Option<PathBuf>, read_file: FileReader) -> Arc<CertificateProvider> {
        let (loaded, ca_bundle) = (ValuePublisher::new(None), ValuePublisher::new(None));
        Arc::new(CertificateProvider { client_ca, read_file, latest: Mutex::new(None), loaded, ca_bundle })
    }

    /// The trust anchors of `--client-ca`, or `None` without that flag.
    fn read_client_roots(&self) -> anyhow::Result<Option<RootCertStore>> {
        let Some(path) = &self.client_ca else { return Ok(None) };
        let mut roots = RootCertStore::empty();
        for certificate in decode_chain(&(self.read_file)(path)?).with_context(|| path.display().to_string())? {
            roots.add(certificate)?;
        }
        Ok(Some(roots))
    }

    /// Validates `key_pair` and makes it the next certificate to serve. On error, the current one stays in use.
    pub fn load_certificate(&self, key_pair: CertificateKeyPair, ca_bundle: String) -> anyhow::Result<()> {
        let (config, expiry) = build_server_config(&key_pair, self.read_client_roots()?)?;
        let is_serving = self.loaded.borrow().as_ref().is_some_and(|certificate| certificate.expiry > Timestamp::now());
        ensure!(expiry > Timestamp::now() || !is_serving, "the certificate has expired");
        *self.latest.lock() = Some((key_pair, ca_bundle.clone()));
        let certificate = LoadedCertificate { config: Arc::new(config), expiry, ca_bundle: Arc::new(ca_bundle) };
        self.ca_bundle.send_replace(Some(certificate.ca_bundle.clone()));
        self.loaded.send_replace(Some(Arc::new(certificate)));
        Ok(())
    }

    /// Loads `files`, if given. The returned future reloads when they or `--client-ca` change.
    pub fn watch_files(self: Arc<Self>, files: Option<CertificateFiles>) -> anyhow::Result<impl Future<Output = ()>> {
        let paths = files.iter().flat_map(|files| [&files.certificate, &files.key, &files.ca_bundle]);
        let mut watcher = FileWatcher::new(paths.chain(&self.client_ca));
        self.read_client_roots()?;
        let read_file = self.read_file;
        let load = move || match &files {
            Some(CertificateFiles { certificate, key, ca_bundle }) => {
                let key_pair = CertificateKeyPair { chain: read_file(certificate)?, key: read_file(key)? };
                let ca_bundle = if ca_bundle.exists() { read_file(ca_bundle)? } else { key_pair.chain.clone() };
                self.load_certificate(key_pair, ca_bundle)
                    .with_context(|| format!("{} and {}", certificate.display(), key.display()))
            }
            None => {
                let latest = self.latest.lock().clone();
                latest.map_or(Ok(()), |(key_pair, ca_bundle)| self.load_certificate(key_pair, ca_bundle))
            }
        };
        load()?;
        Ok(async move {
            let task = Task::new("reload certificate");
            loop {
                watcher.wait_for_change().await;
                match load() {
                    Ok(()) => task.record_success(),
                    Err(error) => task.record_failure(&format!("keeping the old certificate: {error:#}")),
                }
            }
        })
    }

    /// Publishes each loaded certificate to `current`. With `registered`, a certificate from a new CA waits until that
    /// CA is in the `caBundle` or the old certificate is about to expire. Never returns.
    pub async fn publish_server_config(
        self: Arc<Self>,
        current: ValuePublisher<ServerConfig>,
        mut registered: Option<WatchedValue<String>>,
    ) {
        let (mut loaded, mut serving) = (self.loaded.subscribe(), None::<Arc<LoadedCertificate>>);
        loaded.mark_changed();
        while loaded.changed().await.is_ok() {
            let Some(certificate) = loaded.borrow_and_update().clone() else { continue };
            if let (Some(old), Some(registered)) = (&serving, &mut registered)
                && old.ca_bundle != certificate.ca_bundle
            {
                let trusted = async {
                    let _ = registered.wait_for(|trusted| trusted.as_ref() == Some(&certificate.ca_bundle)).await;
                    sleep(PROPAGATION_DELAY).await;
                };
                let time_to_expiry = old.expiry.duration_since(Timestamp::now()).try_into().unwrap_or(Duration::ZERO);
                tokio::select! {
                    _ = timeout(time_to_expiry.saturating_sub(PROPAGATION_DELAY), trusted) => {}
                    _ = loaded.changed() => {
                        loaded.mark_changed();
                        continue;
                    }
                }
            }
            current.send_replace(Some(certificate.config.clone()));
            METRICS.certificate_expiry_timestamp_seconds.set(certificate.expiry.as_second());
            tracing::info!(expires = %certificate.expiry, "certificate loaded");
            serving = Some(certificate);
        }
    }
}
