//! LeaderWorkerSet: each group of a leader and its workers has a Workload of its own.

use serde::Deserialize;

use super::serving::Status;
use crate::job::descriptor::{ApiType, KubernetesObject, ParseOptions, ReleaseDefault};
use crate::job::json::{Section, Text};
use crate::job::json_reader::{JsonReader, ParseError};
use crate::job::keys::Key;
use crate::job::pod::PodTemplate;
use crate::job::view::{PodSetSpec, Replicas};
use crate::job::violation::{Condition, Violation};
use crate::job::{Capability, Descriptor, FieldPath, JobView, Role, Suspension};
use crate::path;

const FRAMEWORK: &str = "leaderworkerset.x-k8s.io/leaderworkerset";
const MAX_REPLICAS: i32 = 1_000_000;
const REPLICAS_PATH: &FieldPath = path!["spec", "replicas"];
const LEADER_PATH: &FieldPath = path!["spec", "leaderWorkerTemplate", "leaderTemplate"];
const WORKER_PATH: &FieldPath = path!["spec", "leaderWorkerTemplate", "workerTemplate"];

pub static LEADER_WORKER_SET: Descriptor = Descriptor {
    api: ApiType { api_version: "leaderworkerset.x-k8s.io/v1", kind: "LeaderWorkerSet", plural: "leaderworkersets" },
    framework: Some(FRAMEWORK),
    release_default: ReleaseDefault::Enabled,
    role: Role::Job,
    suspension: Suspension::PodTemplates(FRAMEWORK),
    capabilities: &[
        Capability::ParentOfJobs,
        Capability::PodsOwnChildren,
        Capability::ImpliesPods,
        Capability::WorkloadPerGroup,
        Capability::PodSetGroups,
    ],
    other_template_paths: &[LEADER_PATH, WORKER_PATH],
    pod_set_fields: &[path!["spec", "leaderWorkerTemplate"], REPLICAS_PATH],
    parse,
    ..Descriptor::METADATA_ONLY
};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct Spec<'a> {
    replicas: Option<i32>,
    leader_worker_template: Section<GroupTemplate<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct GroupTemplate<'a> {
    size: Option<i32>,
    leader_template: Section<PodTemplate<'a>>,
    worker_template: Section<PodTemplate<'a>>,
}

fn parse<'a>(reader: &mut JsonReader<'a>, _: ParseOptions) -> Result<JobView<'a>, ParseError> {
    let KubernetesObject { metadata, spec, status } = KubernetesObject::<Section<Spec>, Section<Status>>::read(reader)?;
    let missing_depth = usize::from(!spec.present) + usize::from(!spec.leader_worker_template.present);
    let replicas = Replicas { desired: spec.replicas.unwrap_or(1), current: status.replicas.unwrap_or(0) };
    let GroupTemplate { size, leader_template, worker_template } = spec.value.leader_worker_template.value;
    let (size, has_leader) = (size.unwrap_or(1), leader_template.present);

    let mut worker = PodSetSpec::new(WORKER_PATH.clone(), worker_template, i64::from(size) - i64::from(has_leader));
    worker.missing_depth += missing_depth;
    worker.name = Text(if has_leader { "worker" } else { "main" }.into());
    worker.needs_index_offset = has_leader && !worker.template.metadata.annotations.has(Key::PodSetGroup);
    let leader =
        has_leader.then(|| PodSetSpec::new(LEADER_PATH.clone(), leader_template, 1).with_name(Text("leader".into())));

    let violation = (!(0..=MAX_REPLICAS).contains(&replicas.desired)).then(|| {
        let problem = format!("has {} replicas, but Kueue takes 0 to {MAX_REPLICAS}", replicas.desired);
        let violation = Violation::unsupported(
            Condition::ALWAYS,
            REPLICAS_PATH.clone(),
            problem,
            "Set spec.replicas to a number in that range.",
        );
        Violation { excess: Some(i64::from(replicas.desired).abs()), ..violation }
    });
    Ok(JobView {
        metadata,
        is_suspended: status.ready_replicas.unwrap_or(0) == 0,
        replicas: Some(replicas),
        group_size: Some((size, path!["spec", "leaderWorkerTemplate", "size"])),
        pod_sets: leader.into_iter().chain([worker]).collect(),
        violations: Vec::from_iter(violation),
        ..JobView::default()
    })
}
