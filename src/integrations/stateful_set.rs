//! StatefulSet: one Workload holds the quota of all of its Pods.

use super::pod::POD;
use super::serving::{self, TEMPLATE_PATH};
use crate::job::descriptor::{ApiType, ReleaseDefault, TopologyValidation};
use crate::job::version::Behavior;
use crate::job::{Capability, Descriptor, FieldPath, Role, Suspension};
use crate::path;

const REPLICAS_PATH: &FieldPath = path!["spec", "replicas"];

pub static STATEFUL_SET: Descriptor = Descriptor {
    api: ApiType { api_version: "apps/v1", kind: "StatefulSet", plural: "statefulsets" },
    framework: Some("statefulset"),
    release_default: ReleaseDefault::Enabled,
    role: Role::Job,
    suspension: Suspension::PodTemplates("statefulset"),
    capabilities: &[Capability::ImmutablePodSets, Capability::DelegatesToParent, Capability::ImpliesPods],
    template_path: Some(TEMPLATE_PATH),
    topology_validation: TopologyValidation::Since(Behavior::StatefulSetTopologyValidation),
    children: &[&POD],
    pod_set_fields: &[TEMPLATE_PATH, REPLICAS_PATH],
    scale_path: Some(REPLICAS_PATH),
    parse: |reader, _| serving::parse(reader, i64::from),
    ..Descriptor::METADATA_ONLY
};
