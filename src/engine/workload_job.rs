//! A Workload as a job, so that the rules about jobs that will not start apply to it.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;

use crate::job::descriptor::{ApiType, KubernetesObject, ParseOptions};
use crate::job::json::{List, Section, Text};
use crate::job::json_reader::{JsonReader, ParseError};
use crate::job::keys::Key;
use crate::job::pod::PodTemplate;
use crate::job::view::PodSetSpec;
use crate::job::{Descriptor, FieldPath, JobView, Role, Suspension};
use crate::path;
use crate::settings::{JobType, KueueConfig};

const POD_SETS_PATH: &FieldPath = path!["spec", "podSets"];

/// It is not in the registry.
static DESCRIPTOR: Descriptor = Descriptor {
    api: ApiType { api_version: "kueue.x-k8s.io/v1beta2", kind: "Workload", plural: "workloads" },
    role: Role::Job,
    suspension: Suspension::Field(path!["spec", "suspend"]),
    pod_set_fields: &[POD_SETS_PATH],
    parse,
    ..Descriptor::METADATA_ONLY
};

/// An item of a Workload's `spec.podSets` or `status.reclaimablePods`.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct WorkloadPodSet {
    name: String,
    pub count: i64,
    pub min_count: Option<i64>,
    template: Option<Box<RawValue>>,
}

pub struct WorkloadJob<'a> {
    /// If it is empty, findings say "this Workload".
    pub name: &'a str,
    pub queue_name: &'a str,
    pub pod_sets: &'a [WorkloadPodSet],
    pub reclaimable_pods: &'a [WorkloadPodSet],
}

impl WorkloadJob<'_> {
    /// The type that parses the result of [`Self::to_json`].
    pub fn create_job_type(config: &KueueConfig) -> Arc<JobType> {
        Arc::new(JobType::new_enabled(&DESCRIPTOR, config.get_effective_version()))
    }

    /// A job without an owner, in which each pod set has the smallest count that Kueue could admit.
    pub fn to_json(&self) -> String {
        let to_pod_set = |set: &WorkloadPodSet| {
            let reclaimable = self.reclaimable_pods.iter().find(|pods| pods.name == set.name);
            let remaining_count = set.count.saturating_sub(reclaimable.map_or(0, |pods| pods.count));
            let count = remaining_count.min(set.min_count.unwrap_or(i64::MAX)).max(0);
            json!({"name": set.name, "count": count, "template": set.template})
        };
        let pod_sets: Vec<_> = self.pod_sets.iter().map(to_pod_set).collect();
        let metadata = json!({"name": self.name, "labels": {Key::QueueName.as_str(): self.queue_name}});
        json!({"metadata": metadata, "spec": {"podSets": pod_sets}}).to_string()
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct JobSpec<'a> {
    pod_sets: List<JobPodSet<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct JobPodSet<'a> {
    name: Text<'a>,
    count: i64,
    template: Section<PodTemplate<'a>>,
}

fn parse<'a>(reader: &mut JsonReader<'a>, _: ParseOptions) -> Result<JobView<'a>, ParseError> {
    let KubernetesObject { metadata, spec, .. } = KubernetesObject::<JobSpec>::read(reader)?;
    let to_pod_set = |(index, set): (usize, JobPodSet<'a>)| {
        let template_path = POD_SETS_PATH.index(index).field("template");
        PodSetSpec::new(template_path, set.template, set.count).with_name(set.name)
    };
    let pod_sets = spec.pod_sets.value.0.into_iter().enumerate().map(to_pod_set).collect();
    Ok(JobView { pod_sets, ..JobView::new(metadata, Some(true), 1) })
}
