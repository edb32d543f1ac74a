//! `batch/v1` Job.

use serde::Deserialize;

use super::pod::POD;
use crate::job::descriptor::{ApiType, KubernetesObject, ManagedBy, ParseOptions, ReleaseDefault};
use crate::job::json::{Section, Text};
use crate::job::json_reader::{JsonReader, ParseError};
use crate::job::keys::{Key, Map};
use crate::job::metadata::ObjectMetadata;
use crate::job::pod::PodTemplate;
use crate::job::view::{Parallelism, PodSetSpec};
use crate::job::{Capability, Descriptor, FieldPath, JobView, Patch, Role, Suspension};
use crate::path;

const TEMPLATE_PATH: &FieldPath = path!["spec", "template"];

pub static JOB: Descriptor = Descriptor {
    api: ApiType { api_version: "batch/v1", kind: "Job", plural: "jobs" },
    framework: Some("batch/job"),
    release_default: ReleaseDefault::Enabled,
    role: Role::Job,
    suspension: Suspension::Field(path!["spec", "suspend"]),
    managed_by: Some(ManagedBy { path: path!["spec", "managedBy"], default: "kubernetes.io/job-controller" }),
    capabilities: &[
        Capability::Elastic,
        Capability::ElasticGate,
        Capability::Parallelism,
        Capability::StoppingAnnotation,
        Capability::ParentWorkloadAnnotation,
    ],
    template_path: Some(TEMPLATE_PATH),
    pod_set_fields: &[
        TEMPLATE_PATH,
        path!["spec", "parallelism"],
        path!["spec", "completions"],
        path!["spec", "completionMode"],
    ],
    children: &[&POD],
    controller_users: &["system:kube-controller-manager", "system:serviceaccount:kube-system:job-controller"],
    parse,
    get_api_defaults,
    ..Descriptor::METADATA_ONLY
};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
pub struct JobSpec<'a> {
    suspend: Option<bool>,
    managed_by: Option<Text<'a>>,
    parallelism: Option<i32>,
    completions: Option<i32>,
    completion_mode: Text<'a>,
    template: Section<PodTemplate<'a>>,
}

/// A Job inside a JobSet or a CronJob.
#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
pub struct JobTemplate<'a> {
    pub metadata: Section<ObjectMetadata<'a>>,
    pub spec: Section<JobSpec<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct JobStatus<'a> {
    start_time: Text<'a>,
    succeeded: Option<i32>,
    completed_indexes: Text<'a>,
    failed_indexes: Text<'a>,
}

impl JobSpec<'_> {
    fn get_parallelism(&self) -> Parallelism {
        // The API server defaults `completions` only together with `parallelism`.
        let completions = if self.parallelism.is_none() { self.completions.or(Some(1)) } else { self.completions };
        let is_indexed = !matches!(&*self.completion_mode, "" | "NonIndexed");
        Parallelism { parallelism: self.parallelism.unwrap_or(1), completions, is_indexed }
    }
}

/// The pod set of the Job at `job_path`.
pub fn build_pod_set<'a>(job_path: &FieldPath, spec: Section<JobSpec<'a>>) -> PodSetSpec<'a> {
    let pod_count = spec.get_parallelism().get_pod_count();
    let mut pod_set = PodSetSpec::new(job_path.join(TEMPLATE_PATH), spec.value.template, pod_count);
    pod_set.missing_depth += usize::from(!spec.present);
    pod_set
}

/// The view of the Job at `path`.
pub fn build_view(path: FieldPath, JobTemplate { metadata, mut spec }: JobTemplate) -> JobView {
    JobView {
        spec_depth: usize::from(spec.present),
        suspend: spec.suspend,
        is_suspended: spec.suspend == Some(true) && metadata.annotations.get(Key::Stopping) != Some("true"),
        managed_by: spec.managed_by.take(),
        parallelism: Some(spec.get_parallelism()),
        pod_sets: vec![build_pod_set(&path, spec)],
        path,
        metadata,
        ..JobView::default()
    }
}

fn parse<'a>(reader: &mut JsonReader<'a>, _: ParseOptions) -> Result<JobView<'a>, ParseError> {
    let KubernetesObject { metadata, spec, status } = KubernetesObject::<_, Section<JobStatus>>::read(reader)?;
    let mut view = build_view(FieldPath::default(), JobTemplate { metadata, spec });
    view.has_started = !status.start_time.is_empty();
    let succeeded_count = count_indexes(&status.completed_indexes).max(status.succeeded.unwrap_or(0).into());
    for pod_set in &mut view.pod_sets {
        pod_set.finished_count = succeeded_count + count_indexes(&status.failed_indexes);
    }
    Ok(view)
}

/// The number of indexes in a list such as `1,3-5`.
fn count_indexes(intervals: &str) -> i64 {
    let get_length = |interval: &str| {
        let (first, last) = interval.split_once('-').unwrap_or((interval, interval));
        let (first, last) = (i64::from(first.parse::<u32>().ok()?), i64::from(last.parse::<u32>().ok()?));
        Some((last - first + 1).max(0))
    };
    intervals.split(',').filter_map(get_length).sum()
}

/// A Job without labels gets those of its Pod template.
fn get_api_defaults(job: &JobView) -> Patch {
    let mut patch = Patch::default();
    if let Some(pod_set) =
        job.get_first_pod_set().filter(|set| job.metadata.labels.is_empty() && !set.metadata.labels.is_empty())
    {
        let labels_path = job.metadata_ref().get_map_path(Map::Label);
        let existing_depth = job.path.segments().len() + usize::from(job.metadata.present);
        patch.set_field(&labels_path, existing_depth, pod_set.metadata.labels.to_json());
    }
    patch
}
