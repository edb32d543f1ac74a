//! Whether reading Kueue's objects depends on Kueue's conversion webhook.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::Api;

use super::context::Doctor;
use super::diagnosis::Diagnosis;
use crate::engine::Resource;

const KUEUE_GROUP: &str = "kueue.x-k8s.io";

/// A resource that may have objects stored in another version than the one that the server reads.
struct ConvertedResource<'a> {
    plural: &'a str,
    read_version: &'a str,
    stored_version: String,
    /// Whether a rewritten object would be stored in `read_version`.
    can_migrate: bool,
}

impl Doctor<'_> {
    async fn list_converted_resources(&self) -> kube::Result<Vec<ConvertedResource<'_>>> {
        let api = Api::<CustomResourceDefinition>::all(self.client.clone());
        let mut converted = Vec::new();
        for resource in Resource::ADMINISTERED.into_iter().chain([Resource::Workload]) {
            let Some(api_type) = self.catalog.find(&resource).filter(|api| api.group == KUEUE_GROUP) else { continue };
            let Some(crd) = api.get_opt(&format!("{}.{KUEUE_GROUP}", api_type.plural)).await? else { continue };
            if !crd.spec.conversion.is_some_and(|conversion| conversion.strategy == "Webhook") {
                continue;
            }
            let stored_versions = crd.status.and_then(|status| status.stored_versions).unwrap_or_default();
            if let Some(stored_version) = stored_versions.into_iter().find(|version| *version != api_type.version) {
                converted.push(ConvertedResource {
                    plural: &api_type.plural,
                    read_version: &api_type.version,
                    stored_version,
                    can_migrate: crd
                        .spec
                        .versions
                        .iter()
                        .any(|version| version.storage && version.name == api_type.version),
                });
            }
        }
        Ok(converted)
    }

    pub(super) async fn check_storage_versions(&self) -> kube::Result<Diagnosis> {
        let converted = self.list_converted_resources().await?;
        let Some(ConvertedResource { read_version, stored_version, .. }) = converted.first() else {
            return Ok(Diagnosis::ok("Kueue's objects can be read without its conversion webhook."));
        };
        let plurals: Vec<_> = converted.iter().map(|resource| resource.plural).collect();
        let finding = format!(
            "The CRDs of {} list {stored_version} in status.storedVersions, and reading such objects as {read_version} \
            calls Kueue's conversion webhook. While Kueue is down those reads fail, and for localqueues a new replica \
            stays unready.",
            plurals.join(", ")
        );
        if !converted.iter().all(|resource| resource.can_migrate) {
            let remedy = format!("Upgrade Kueue to a release that stores {read_version}, then run doctor again.");
            return Ok(Diagnosis::note(finding, remedy));
        }
        let remedy = format!(
            "While Kueue is up, rewrite the objects: `for r in {}; do kubectl get $r.{KUEUE_GROUP} -A -o json | \
            kubectl replace -f - && kubectl patch crd $r.{KUEUE_GROUP} --subresource=status --type=merge \
            -p '{{\"status\":{{\"storedVersions\":[\"{read_version}\"]}}}}'; done`",
            plurals.join(" ")
        );
        Ok(Diagnosis::note(finding, remedy))
    }
}
