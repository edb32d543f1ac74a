//! An object of any kind as the API server stores it, and its chain of controllers.

use std::sync::Arc;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use serde::Deserialize;
use serde_json::Value;

use super::reader::ApiReader;
use super::workload::Metadata;
use crate::job::keys::Key;
use crate::job::{JobView, Role};
use crate::settings::{JobType, KueueConfig};
use crate::text::{escape, quote};

/// Kueue follows 10 owner references, and the `owner-chain` rule needs one more.
const MAX_CHAIN_LENGTH: usize = 12;

pub struct StoredJob {
    pub api_version: String,
    pub kind: String,
    pub metadata: Metadata,
    pub object: Value,
    pub json: String,
    /// None for a kind that Kueue does not know.
    pub job_type: Option<Arc<JobType>>,
}

impl StoredJob {
    pub fn new(object: Value, config: &KueueConfig) -> serde_json::Result<StoredJob> {
        let [api_version, kind] = ["apiVersion", "kind"].map(|key| object[key].as_str().unwrap_or_default().to_owned());
        Ok(StoredJob {
            job_type: config.job_type(&api_version, &kind).or(config.get_reviewed_type(&api_version, &kind)).cloned(),
            metadata: Metadata::deserialize(&object["metadata"])?,
            json: object.to_string(),
            api_version,
            kind,
            object,
        })
    }

    /// None if the object does not exist, has another uid than `reference`, or may not be read.
    pub async fn fetch(
        reader: &ApiReader<'_>,
        config: &KueueConfig,
        reference: &OwnerReference,
    ) -> anyhow::Result<Option<StoredJob>> {
        let Some(served) = reader.catalog.get(&reference.api_version, &reference.kind) else { return Ok(None) };
        let namespace = if served.namespaced { reader.namespace } else { "" };
        let object = reader.get_object(&served.api_type, namespace, &reference.name).await?;
        let job = object.map(|object| StoredJob::new(object, config)).transpose()?;
        Ok(job.filter(|job| job.metadata.uid == reference.uid))
    }

    /// Returns this object and its readable controllers, nearest first.
    pub async fn fetch_chain(self, reader: &ApiReader<'_>, config: &KueueConfig) -> anyhow::Result<Vec<StoredJob>> {
        let mut chain = vec![self];
        while chain.len() < MAX_CHAIN_LENGTH
            && let Some(reference) = chain.last().and_then(StoredJob::get_controller)
            && chain.iter().all(|job| job.metadata.uid != reference.uid)
            && let Some(owner) = StoredJob::fetch(reader, config, reference).await?
        {
            chain.push(owner);
        }
        Ok(chain)
    }

    pub fn get_controller(&self) -> Option<&OwnerReference> {
        self.metadata.owner_references.iter().find(|owner| owner.controller == Some(true))
    }

    pub fn parse_view(&self) -> Option<JobView<'_>> {
        self.job_type.as_ref()?.parse_view(&self.json).ok()
    }

    pub fn is_pod(&self) -> bool {
        self.job_type.as_ref().is_some_and(|job_type| job_type.is_pod())
    }

    pub fn is_wrapper(&self) -> bool {
        self.job_type.as_ref().is_some_and(|job_type| matches!(job_type.role, Role::Wrapper(_)))
    }

    pub fn has_label(&self, key: Key) -> bool {
        self.metadata.labels.get(key.as_str()).is_some_and(|value| !value.is_empty())
    }

    /// The name of its prebuilt Workload, or of its Pod group's.
    pub fn get_workload_name(&self, config: &KueueConfig) -> Option<String> {
        let view = self.parse_view()?;
        let group = if self.is_pod() { config.get_pod_group(&view).text() } else { "" };
        [config.get_prebuilt_workload(&view).text(), group].into_iter().find(|name| !name.is_empty()).map(str::to_owned)
    }

    /// The `matchLabels` of `spec.selector` as a label selector. Empty for a kind that has none.
    pub fn format_pod_selector(&self) -> String {
        let labels = self.object["spec"]["selector"]["matchLabels"].as_object().into_iter().flatten();
        let requirements = labels.filter_map(|(key, value)| Some(format!("{key}={}", value.as_str()?)));
        requirements.collect::<Vec<_>>().join(",")
    }

    pub fn format_name(&self) -> String {
        format!("{} {}", escape(&self.kind), quote(&self.metadata.name))
    }
}
