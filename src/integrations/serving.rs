//! What the serving workloads have in common.

use serde::Deserialize;

use crate::job::descriptor::KubernetesObject;
use crate::job::json::Section;
use crate::job::json_reader::{JsonReader, ParseError};
use crate::job::pod::PodTemplate;
use crate::job::view::{PodSetSpec, Replicas};
use crate::job::{FieldPath, JobView};
use crate::path;

pub const TEMPLATE_PATH: &FieldPath = path!["spec", "template"];

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Spec<'a> {
    replicas: Option<i32>,
    template: Section<PodTemplate<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Status {
    pub replicas: Option<i32>,
    pub ready_replicas: Option<i32>,
}

/// `count_pods` gives the Pods in one Workload for a number of replicas.
pub fn parse<'a>(reader: &mut JsonReader<'a>, count_pods: fn(i32) -> i64) -> Result<JobView<'a>, ParseError> {
    let KubernetesObject { metadata, spec, status } = KubernetesObject::<Section<Spec>, Section<Status>>::read(reader)?;
    let replicas = Replicas { desired: spec.replicas.unwrap_or(1), current: status.replicas.unwrap_or(0) };
    let mut pod_set = PodSetSpec::new(TEMPLATE_PATH.clone(), spec.value.template, count_pods(replicas.desired));
    pod_set.missing_depth += usize::from(!spec.present);
    Ok(JobView {
        metadata,
        is_suspended: status.ready_replicas.unwrap_or(0) == 0,
        replicas: Some(replicas),
        pod_sets: vec![pod_set],
        ..JobView::default()
    })
}
