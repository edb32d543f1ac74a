//! The kinds that are validated, and the API versions in which each release of Kueue serves them.

use crate::engine::{KUEUE_GROUP, Resource};
use crate::job::names::split_api_version;
use crate::settings::KueueVersion;

static KINDS: [Resource; 8] = {
    use Resource::*;
    [
        ClusterQueue,
        Cohort,
        ResourceFlavor,
        LocalQueue,
        Topology,
        AdmissionCheck,
        WorkloadPriorityClass,
        MultiKueueConfig,
    ]
};

/// Longer names are not compared, since the edit distance takes quadratic time.
const MAX_TYPE_NAME_BYTES: usize = 64;

/// The kind in [`KINDS`] that `api_version` and `kind` name, even if one of them has a typo.
pub fn find_intended_kind(api_version: &str, kind: &str) -> Option<&'static Resource> {
    let group = split_api_version(api_version).0;
    let is_within = |distance: usize, actual: &str, expected: &str| {
        actual.len() <= MAX_TYPE_NAME_BYTES
            && strsim::osa_distance(&actual.to_lowercase(), &expected.to_lowercase()) <= distance
    };
    if group == KUEUE_GROUP {
        return KINDS.iter().find(|resource| is_within(1, kind, resource.kind()));
    }
    // Other groups have kinds of the same names, such as Topology.
    let resource = KINDS.iter().find(|resource| resource.kind() == kind)?;
    (is_within(3, group, KUEUE_GROUP) || api_version == KUEUE_GROUP || group == "kueue").then_some(resource)
}

/// The schema of one API version in one release of Kueue.
#[derive(Clone, Copy)]
pub struct Schema {
    pub is_v1beta1: bool,
    pub release: KueueVersion,
}

impl Schema {
    pub fn is_at_least(self, minor: u32, patch: u32) -> bool {
        self.release >= KueueVersion::new(0, minor, patch)
    }

    /// Whether this API version has the field or variant `member` of the Rust type `type_name`.
    pub fn has_member(self, type_name: &str, member: &str) -> bool {
        match (type_name, member) {
            ("ClusterQueueSpec", "cohort" | "admissionChecks")
            | ("AdmissionCheckSpec", "retryDelayMinutes")
            | ("WhenCanBorrow", "Borrow")
            | ("WhenCanPreempt", "Preempt") => self.is_v1beta1,
            ("ClusterQueueSpec", "cohortName" | "concurrentAdmissionPolicy")
            | ("MultiKueueConfigSpec", "quotaManagement") => !self.is_v1beta1,
            _ => true,
        }
    }
}

/// The API versions of `resource` that `release` serves, the preferred one first.
pub fn list_served_versions(resource: &Resource, release: KueueVersion) -> &'static [&'static str] {
    let first_beta_minor = match resource {
        Resource::Topology => 14,
        Resource::Cohort => 13,
        Resource::MultiKueueConfig => 9,
        _ => 0,
    };
    match (release.major, release.minor) {
        (0, minor) if minor < first_beta_minor => &["v1alpha1"],
        (0, ..15) => &["v1beta1"],
        (0, 15..20) => &["v1beta2", "v1beta1"],
        _ => &["v1beta2"],
    }
}
