//! JobSet: one pod set for each replicated job.

use foldhash::HashMap;
use serde::Deserialize;

use super::job::{JOB, JobTemplate, build_pod_set};
use crate::job::descriptor::{ApiType, KubernetesObject, ManagedBy, ParseOptions, ReleaseDefault};
use crate::job::field_path::Segment;
use crate::job::json::{List, Section, Text};
use crate::job::json_reader::{JsonReader, ParseError};
use crate::job::view::PodSetSpec;
use crate::job::{Capability, Descriptor, FieldPath, JobView, Role, Suspension};
use crate::path;

const JOBS_PATH: &FieldPath = path!["spec", "replicatedJobs"];

pub static JOB_SET: Descriptor = Descriptor {
    api: ApiType { api_version: "jobset.x-k8s.io/v1alpha2", kind: "JobSet", plural: "jobsets" },
    framework: Some("jobset.x-k8s.io/jobset"),
    release_default: ReleaseDefault::Enabled,
    role: Role::Job,
    suspension: Suspension::Field(path!["spec", "suspend"]),
    managed_by: Some(ManagedBy { path: path!["spec", "managedBy"], default: "jobset.sigs.k8s.io/jobset-controller" }),
    capabilities: &[Capability::ParentOfJobs, Capability::PodSetGroups],
    pod_set_fields: &[JOBS_PATH],
    pod_set_noun: "Replicated job",
    other_template_paths: &[path!["spec", "replicatedJobs", [0], "template", "spec", "template"]],
    children: &[&JOB],
    child_job_label: Some("jobset.sigs.k8s.io/jobset-name"),
    controller_users: &[
        "system:serviceaccount:jobset-system:jobset-controller-manager",
        "system:serviceaccount:jobset-system:jobset-controller",
    ],
    parse,
    ..Descriptor::METADATA_ONLY
};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct JobSetSpec<'a> {
    suspend: Option<bool>,
    managed_by: Option<Text<'a>>,
    replicated_jobs: List<ReplicatedJob<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a", expecting = "a replicated job")]
struct ReplicatedJob<'a> {
    name: Text<'a>,
    replicas: Option<i32>,
    template: Section<JobTemplate<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct JobSetStatus<'a> {
    replicated_jobs_status: List<ReplicatedJobStatus<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct ReplicatedJobStatus<'a> {
    name: Text<'a>,
    succeeded: Option<i32>,
}

fn parse<'a>(reader: &mut JsonReader<'a>, _: ParseOptions) -> Result<JobView<'a>, ParseError> {
    let KubernetesObject { metadata, spec, status } =
        KubernetesObject::<Section<JobSetSpec>, Section<JobSetStatus>>::read(reader)?;
    let statuses = status.replicated_jobs_status.iter();
    let succeeded_counts: HashMap<_, _> = statuses.filter_map(|job| Some((&*job.name, job.succeeded?))).collect();
    let JobSetSpec { suspend, managed_by, replicated_jobs } = spec.value;
    let to_pod_set = |(index, job): (usize, ReplicatedJob<'a>)| {
        let job_path = JOBS_PATH.extend([Segment::Index(index), Segment::Field("template".into())]);
        let JobTemplate { metadata, spec } = job.template.value;
        let pod_set = build_pod_set(&job_path, spec);
        PodSetSpec {
            replicas: job.replicas.unwrap_or(1).into(),
            finished_count: succeeded_counts.get(&*job.name).copied().unwrap_or(0).into(),
            missing_depth: pod_set.missing_depth + usize::from(!job.template.present),
            name: job.name,
            job_template: Some(Box::new((job_path, metadata))),
            ..pod_set
        }
    };
    Ok(JobView {
        metadata,
        spec_depth: usize::from(spec.present),
        suspend,
        is_suspended: suspend == Some(true),
        managed_by,
        pod_sets: replicated_jobs.value.0.into_iter().enumerate().map(to_pod_set).collect(),
        ..JobView::default()
    })
}
