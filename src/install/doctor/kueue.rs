//! Checks of Kueue's Configuration and webhooks.

use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ManagedFieldsEntry;
use k8s_openapi::jiff::Timestamp;
use kube::api::ListParams;
use kube::{Api, ResourceExt};

use super::context::Doctor;
use super::diagnosis::{CheckStatus, Diagnosis};
use super::flags::has_flag;
use crate::NAME;
use crate::cluster::kueue::KueueInstallation;
use crate::cluster::kueue_webhooks::{KueueWebhooks, WebhookOwnership};
use crate::install::webhooks::{Configuration, SHADOW_ANNOTATION};

/// When the Pod's containers last started, which is when Kueue reads its Configuration.
fn get_start_time(pod: &Pod) -> Option<Timestamp> {
    let containers = pod.status.iter().flat_map(|status| status.container_statuses.iter().flatten());
    let running = containers.filter_map(|container| container.state.as_ref()?.running.as_ref()?.started_at.clone());
    running
        .min()
        .or_else(|| pod.status.as_ref()?.start_time.clone())
        .or_else(|| pod.creation_timestamp())
        .map(|time| time.0)
}

impl Doctor<'_> {
    async fn list_pods(&self, params: ListParams) -> kube::Result<Vec<Pod>> {
        let pods = Api::<Pod>::namespaced(self.client.clone(), self.namespace).list(&params).await?;
        Ok(pods.into_iter().filter(|pod| pod.metadata.deletion_timestamp.is_none()).collect())
    }

    pub(super) async fn check_kueue_settings(&self) -> kube::Result<Diagnosis> {
        let KueueInstallation { deployment, config_map, .. } = match self.installation {
            Ok(installation) => installation,
            Err(_) if self.has_config_file => return Ok(Diagnosis::ok("Kueue's settings are those of --config.")),
            Err(error) => {
                let finding = format!("Kueue's settings were not found: {error:#}.");
                return Ok(Diagnosis::note(finding, "Unless the server has --config, it cannot become ready."));
            }
        };
        let (name, config_map_name) = (deployment.name_any(), config_map.name_any());
        let owns_data =
            |entry: &&ManagedFieldsEntry| entry.fields_v1.as_ref().is_some_and(|fields| !fields.0["f:data"].is_null());
        let writes = config_map.managed_fields().iter().filter(owns_data).filter_map(|entry| entry.time.clone());
        let last_write_time = writes.chain(config_map.creation_timestamp()).map(|time| time.0).max();
        let selector = deployment.spec.as_ref().and_then(|spec| spec.selector.clone().try_into().ok());
        let pods = self.list_pods(ListParams::default().labels_from(&selector.unwrap_or_default())).await?;
        Ok(match pods.iter().find(|pod| get_start_time(pod) < last_write_time) {
            Some(pod) => Diagnosis::fail(
                format!(
                    "ConfigMap {config_map_name} is newer than Kueue's Pod {}. Kueue reads it only at start, so \
                    Kueue and the server may use different settings.",
                    pod.name_any()
                ),
                format!("Run `kubectl rollout restart -n {} deploy/{name}`.", self.namespace),
            ),
            None => Diagnosis::ok(format!(
                "Kueue's settings are those of Deployment {name} and ConfigMap {config_map_name}."
            )),
        })
    }

    /// Describes the evidence that the installation is in shadow mode, or returns `None` if it is not.
    async fn detect_shadow_mode(&self) -> kube::Result<Option<String>> {
        let pods = self.list_pods(ListParams::default().labels(&format!("app.kubernetes.io/name={NAME}"))).await?;
        let pod = pods.iter().find(|pod| pod.spec.as_ref().is_some_and(|spec| has_flag(spec, "--shadow")));
        let stored = Configuration::Mutating.fetch_object(self.client).await?.unwrap_or_default();
        if let Some(pod) = pod {
            return Ok(Some(format!("Pod {} has --shadow", pod.name_any())));
        }
        if stored.annotations().get(SHADOW_ANNOTATION).is_some_and(|value| value == "true") {
            return Ok(Some("The server has --shadow".to_owned()));
        }
        let all_fail_open = stored.webhooks.iter().all(|webhook| webhook.failure_policy.as_deref() == Some("Ignore"));
        let is_shadow = all_fail_open && !stored.webhooks.is_empty();
        Ok(is_shadow.then(|| "Every webhook has failurePolicy: Ignore (shadow mode)".to_owned()))
    }

    pub(super) async fn check_takeover(&self) -> kube::Result<Diagnosis> {
        let webhooks = KueueWebhooks::read(self.client).await?;
        let WebhookOwnership { active_kinds, inactive_kinds, partially_active_kinds, .. } =
            WebhookOwnership::new(&webhooks, self.config, self.catalog);
        let join_kinds = |kinds: &[String]| kinds.join(", ");
        if inactive_kinds.is_empty() && self.is_kueue_older().await? {
            return Ok(Diagnosis::note(
                format!(
                    "Kueue's webhooks are still active for {}, and the server does not enforce.",
                    join_kinds(&active_kinds)
                ),
                "Keep them enabled until Kueue is upgraded.",
            ));
        }
        let is_split_by_kind =
            !active_kinds.is_empty() && !inactive_kinds.is_empty() && partially_active_kinds.is_empty();
        let mut diagnosis = match self.detect_shadow_mode().await? {
            // The state after an upgrade that adds kinds, which --shadow leaves to Kueue.
            Some(evidence) if is_split_by_kind => Diagnosis::note(
                format!(
                    "{evidence}, so the server enforces only for {}. Kueue's webhooks are still active for {}.",
                    join_kinds(&inactive_kinds),
                    join_kinds(&active_kinds)
                ),
                "To take over these kinds, remove --shadow from every replica first, then apply the patches in \
                manifests/kueue/off.",
            ),
            Some(evidence) if !inactive_kinds.is_empty() => Diagnosis::fail(
                format!("{evidence}, but Kueue's webhooks are disabled for {}.", join_kinds(&inactive_kinds)),
                "Remove --shadow, or enable Kueue's webhooks again.",
            ),
            Some(evidence) => Diagnosis::note(
                format!("{evidence}, so only Kueue's webhooks enforce; they are still active."),
                "To take over, remove --shadow from every replica first, then disable Kueue's webhooks.",
            ),
            None if !partially_active_kinds.is_empty() => Diagnosis::fail(
                format!(
                    "Only one of Kueue's mutating and validating webhooks is active for {}.",
                    join_kinds(&partially_active_kinds)
                ),
                "Apply the matching patches to both of Kueue's webhook configurations.",
            ),
            None if active_kinds.is_empty() => {
                Diagnosis::ok("Kueue's webhooks are disabled, and no replica has --shadow.")
            }
            None => Diagnosis::note(
                format!(
                    "Kueue's webhooks are still active for {}, so an outage of Kueue still blocks these kinds.",
                    join_kinds(&active_kinds)
                ),
                "To take over these kinds, apply this version's patches in manifests/kueue/off. To uninstall, Kueue's \
                webhooks must be active for every kind.",
            ),
        };
        if webhooks.has_legacy_takeover_patch() {
            let rollback = "The patches of version 0.1.0 were used, so roll back with both manifests/kueue/on-0.1.0 and \
                manifests/kueue/on.";
            diagnosis = match diagnosis.status {
                CheckStatus::Ok => Diagnosis::note(diagnosis.finding, rollback),
                _ => Diagnosis { remedy: format!("{} {rollback}", diagnosis.remedy), ..diagnosis },
            };
        }
        Ok(diagnosis)
    }
}
