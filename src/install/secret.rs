//! The Secret through which replicas share certificates. On a write conflict, a replica uses the stored ones.

use std::time::Duration;

use anyhow::{Context, bail};
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use kube::api::{ApiResource, ObjectMeta};
use kube::runtime::watcher;
use kube::{Api, Client};
use tokio::sync::Notify;
use tokio::time::timeout;

use super::certificates::Certificates;
use crate::NAME;
use crate::cluster::client::{create_post_params, get_status_code, to_anyhow_error};
use crate::cluster::raw::Metadata;
use crate::cluster::watch::signal_changes;
use crate::health::Task;
use crate::x509::Certificate;

pub const SECRET_NAME: &str = "kueue-usher-tls";
const CERTIFICATE_LIFETIME: SignedDuration = SignedDuration::from_hours(365 * 24);
const RENEWAL_CHECK_INTERVAL: Duration = Duration::from_hours(1);
const MAX_WRITE_ATTEMPTS: usize = 5;

pub fn get_service_host(namespace: &str) -> String {
    format!("{NAME}.{namespace}.svc")
}

pub fn read_certificates(secret: &Secret) -> Certificates {
    let mut certificates = Certificates::default();
    for (key, pem) in certificates.get_files_mut() {
        let stored = secret.data.as_ref().and_then(|data| data.get(key));
        *pem = stored.map_or_default(|bytes| String::from_utf8_lossy_owned(bytes.0.clone()));
    }
    certificates
}

/// Keeps the Secret's certificates valid for `hosts`, and calls `on_change` with each new set. Never returns.
pub async fn maintain_certificates(
    client: Client,
    namespace: String,
    hosts: Vec<String>,
    on_change: impl Fn(&Certificates) -> anyhow::Result<()>,
) {
    let (changed, task) = (Notify::new(), Task::new("renew certificate"));
    let api = Api::namespaced(client.clone(), &namespace);
    let renew_periodically = async {
        let mut current = None;
        loop {
            let load_certificates = || async {
                let result = renew_secret(&api, &hosts, current.is_none()).await.and_then(|certificates| {
                    if current.as_ref() != Some(&certificates) {
                        on_change(&certificates)?;
                    }
                    Ok(certificates)
                });
                result.with_context(|| format!("Secret {SECRET_NAME}"))
            };
            current = Some(task.retry_with_trigger(load_certificates, || changed.notified()).await);
            let _ = timeout(RENEWAL_CHECK_INTERVAL, changed.notified()).await;
        }
    };
    let metadata_api = Metadata::create_api(&client, &ApiResource::erase::<Secret>(&()), &namespace);
    let watch_config = watcher::Config::default().fields(&format!("metadata.name={SECRET_NAME}"));
    tokio::join!(renew_periodically, signal_changes(metadata_api, watch_config, "secrets", &changed));
}

/// Returns the Secret's certificates, after renewing them if necessary.
async fn renew_secret(api: &Api<Secret>, hosts: &[String], may_create: bool) -> anyhow::Result<Certificates> {
    for _ in 0..MAX_WRITE_ATTEMPTS {
        let stored = api.get_opt(SECRET_NAME).await.map_err(to_anyhow_error)?;
        let exists = stored.is_some();
        if !exists && !may_create {
            bail!("it has been deleted; apply the manifests again to recreate it");
        }
        let metadata = ObjectMeta { name: Some(SECRET_NAME.to_owned()), ..Default::default() };
        let mut secret = stored.unwrap_or(Secret { metadata, ..Default::default() });
        let mut certificates = read_certificates(&secret);
        // Replicas with different host names would otherwise overwrite each other's certificate.
        let stored_hosts = Certificate::parse_first(&certificates.tls_crt).map_or_default(|stored| stored.hosts);
        let mut hosts = [hosts, &stored_hosts].concat();
        hosts.sort();
        hosts.dedup();
        if !certificates.renew(&hosts, CERTIFICATE_LIFETIME, Timestamp::now())? {
            return Ok(certificates);
        }
        let data = certificates.get_files_mut().map(|(key, pem)| (key.to_owned(), ByteString(pem.clone().into())));
        secret.data.get_or_insert_default().extend(data);
        let params = create_post_params();
        let result =
            if exists { api.replace(SECRET_NAME, &params, &secret).await } else { api.create(&params, &secret).await };
        match result {
            Ok(_) => {
                tracing::info!(secret = SECRET_NAME, "certificate issued");
                return Ok(certificates);
            }
            Err(error) if get_status_code(&error) == Some(409) => {}
            Err(error) => return Err(to_anyhow_error(error)).context("write failed"),
        }
    }
    bail!("write failed with 409 Conflict {MAX_WRITE_ATTEMPTS} times")
}
