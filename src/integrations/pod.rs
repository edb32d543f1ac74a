//! Pod: a job with one pod set, whose template is the object itself.

use serde::Deserialize;

use crate::job::descriptor::{ApiType, KubernetesObject, ParseOptions, ReleaseDefault};
use crate::job::json::{Section, Text};
use crate::job::json_reader::{JsonReader, ParseError};
use crate::job::keys::ADMISSION_GATE;
use crate::job::pod::{PodSpec, PodTemplate};
use crate::job::view::PodSetSpec;
use crate::job::{Descriptor, JobView, Role, Suspension};

pub static POD: Descriptor = Descriptor {
    api: ApiType { api_version: "v1", kind: "Pod", plural: "pods" },
    framework: Some("pod"),
    release_default: ReleaseDefault::Enabled,
    role: Role::Job,
    suspension: Suspension::SchedulingGate,
    capabilities: &[],
    parse,
    ..Descriptor::METADATA_ONLY
};

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct PodStatus<'a> {
    phase: Text<'a>,
}

fn parse<'a>(reader: &mut JsonReader<'a>, _: ParseOptions) -> Result<JobView<'a>, ParseError> {
    let KubernetesObject { metadata, spec, status } =
        KubernetesObject::<Section<PodSpec>, Section<PodStatus>>::read(reader)?;
    let is_suspended = spec.has_gate(ADMISSION_GATE) || matches!(&*status.phase, "Succeeded" | "Failed");
    let template = PodTemplate { metadata: Section::default(), spec };
    let pod_set = PodSetSpec { template, replicas: 1, pods_per_replica: 1, ..PodSetSpec::default() };
    Ok(JobView { metadata, is_suspended, pod_sets: vec![pod_set], ..JobView::default() })
}
