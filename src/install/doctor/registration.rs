//! Checks of the server's webhook configurations and certificate.

use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use kube::Api;

use super::context::Doctor;
use super::diagnosis::Diagnosis;
use crate::install::secret::{SECRET_NAME, get_service_host, read_certificates};
use crate::install::webhooks::Configuration;
use crate::x509::{Certificate, is_trusted};

/// An issuer renews a certificate before this much time is left, or before the last quarter of a short lifetime.
const MIN_TIME_TO_EXPIRY: SignedDuration = SignedDuration::from_hours(7 * 24);

impl Doctor<'_> {
    pub(super) async fn check_registration(&self) -> kube::Result<Diagnosis> {
        // The mutating configurations are empty if Kueue manages none of the kinds that the server mutates.
        let has_mutated_kinds = self.config.job_types().any(|job| job.is_handled());
        let mut webhook_count = 0;
        for configuration in Configuration::ALL {
            let Some(stored) = configuration.fetch_object(self.client).await? else {
                let remedy = "Apply the manifests; the server then adds its webhooks.";
                return Ok(Diagnosis::fail(format!("{configuration} does not exist."), remedy));
            };
            if stored.webhooks.is_empty() && (has_mutated_kinds || configuration == Configuration::Validating) {
                let remedy =
                    format!("A server with --register adds its webhooks once it is ready; {}", self.format_logs_hint());
                return Ok(Diagnosis::fail(format!("{configuration} is empty."), remedy));
            }
            webhook_count += stored.webhooks.len();
        }
        Ok(Diagnosis::ok(format!("The three webhook configurations have {webhook_count} webhooks.")))
    }

    pub(super) async fn check_certificate(&self) -> kube::Result<Diagnosis> {
        let configuration = Configuration::Validating.fetch_object(self.client).await?.unwrap_or_default();
        let ca_bundle = configuration.get_ca_bundle();
        let volumes = self.fetch_server_pod_spec().await?.and_then(|pod| pod.volumes).unwrap_or_default();
        let name = volumes.into_iter().find_map(|volume| volume.secret?.secret_name).unwrap_or(SECRET_NAME.to_owned());
        let secret = Api::<Secret>::namespaced(self.client.clone(), self.namespace).get_opt(&name).await?;
        let chain = secret.map_or_default(|secret| read_certificates(&secret).tls_crt);
        let logs_hint = self.format_logs_hint();

        let latest_ca = Certificate::parse_all(ca_bundle).max_by_key(|ca| ca.not_after);
        let (subject, certificate) = match (Certificate::parse_all(&chain).next(), latest_ca) {
            (Some(leaf), _) => (format!("The certificate in Secret {name}"), leaf),
            (None, Some(ca)) => ("The CA in caBundle".to_owned(), ca),
            (None, None) => {
                return Ok(Diagnosis::fail(
                    format!("caBundle is empty, and Secret {name} contains no certificate."),
                    format!("A server with --register writes both; {logs_hint}"),
                ));
            }
        };
        let (now, host) = (Timestamp::now(), get_service_host(self.namespace));
        let uses_service = configuration.webhooks.first().is_some_and(|first| first.client_config.service.is_some());
        let lifetime = certificate.not_after.duration_since(certificate.not_before);
        let expiry_date = certificate.not_after.strftime("%F");
        let renewal_remedy = format!("It should have been renewed by now; {logs_hint}");
        Ok(match certificate.not_after.duration_since(now) {
            remaining if remaining <= SignedDuration::ZERO => {
                Diagnosis::fail(format!("{subject} expired on {expiry_date}."), renewal_remedy)
            }
            _ if uses_service && !chain.is_empty() && !is_trusted(&chain, ca_bundle, &host, now) => Diagnosis::fail(
                format!("{subject} is not valid for {host}, or its CA is not in caBundle."),
                format!("Issue it for that name, with its CA in ca.crt; {logs_hint}"),
            ),
            remaining if remaining < MIN_TIME_TO_EXPIRY && remaining > lifetime / 4 => Diagnosis::note(
                format!("{subject} is short-lived, and expires on {expiry_date}."),
                "Check that it is renewed automatically.",
            ),
            remaining if remaining < MIN_TIME_TO_EXPIRY => {
                Diagnosis::fail(format!("{subject} expires on {expiry_date}, within a week."), renewal_remedy)
            }
            _ => Diagnosis::ok(format!("{subject} expires on {expiry_date}.")),
        })
    }
}
