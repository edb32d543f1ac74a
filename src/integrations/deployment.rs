//! Deployment: each of its Pods is queued by itself.

use super::serving::{self, TEMPLATE_PATH};
use crate::job::descriptor::{ApiType, ReleaseDefault, TopologyValidation};
use crate::job::{Capability, Descriptor, Role, Suspension};

pub static DEPLOYMENT: Descriptor = Descriptor {
    api: ApiType { api_version: "apps/v1", kind: "Deployment", plural: "deployments" },
    framework: Some("deployment"),
    release_default: ReleaseDefault::Enabled,
    role: Role::Job,
    suspension: Suspension::PodTemplates("deployment"),
    capabilities: &[Capability::WorkloadPerPod, Capability::ImpliesPods],
    template_path: Some(TEMPLATE_PATH),
    topology_validation: TopologyValidation::Never,
    pod_set_fields: &[TEMPLATE_PATH],
    parse: |reader, _| serving::parse(reader, |_| 1),
    ..Descriptor::METADATA_ONLY
};
