//! Kueue's version, and the behaviour that differs between versions without a feature gate.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::text::quote;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(try_from = "String", into = "String")]
pub struct KueueVersion {
    pub major: u32,
    pub minor: u32,
    pub patch: u32,
}

/// How a version relates to the minor releases whose behaviour is implemented, 0.18 to 0.20.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Compatibility {
    Older,
    Supported,
    Newer,
}

/// The `(minor, patch)` of the first 0.x release with a change, per release branch in ascending order.
/// Every release after the last pair has the change.
pub type FirstReleases = &'static [(u32, u32)];

/// A change to Kueue that affects a verdict and has no feature gate.
#[derive(Debug, Clone, Copy)]
pub enum Behavior {
    /// A Pod-level limit is the default for the Pod-level request, and bounds it.
    PodLevelLimits,
    /// A container's missing request defaults to its limit before a LimitRange's `defaultRequest`.
    LimitBeforeDefaultRequest,
    /// A resource in `excludeResourcePrefixes` is still an input and a multiplier of transformations.
    TransformExcludedResources,
    /// Scaling a StatefulSet up from 0 resizes its Workload.
    StatefulSetResize,
    /// The topology annotations of a StatefulSet's template are validated.
    StatefulSetTopologyValidation,
    /// The `pod-index-offset` annotation is validated.
    PodIndexOffsetValidation,
    /// A Spark Pod's requests are those that Spark computes, with `cores` and the memory overhead.
    SparkEffectiveRequests,
    /// A Ray worker group's `replicas` is clamped to `minReplicas` and `maxReplicas`.
    RayReplicaBounds,
    /// A device request for admin access uses no quota, and needs no entry in `deviceClassMappings`.
    UncountedAdminAccess,
}

impl KueueVersion {
    /// Determines mutations and denials when the version is unknown.
    pub const DEFAULT: KueueVersion = KueueVersion::new(0, 19, 2);

    /// With [`Self::DEFAULT`], one release for each combination of request computation and gate defaults that affects
    /// a warning in the supported versions.
    pub const ALTERNATIVES: [KueueVersion; 3] =
        [KueueVersion::new(0, 18, 0), KueueVersion::new(0, 19, 3), KueueVersion::new(0, 20, 3)];

    pub const fn new(major: u32, minor: u32, patch: u32) -> KueueVersion {
        KueueVersion { major, minor, patch }
    }

    pub fn compatibility(self) -> Compatibility {
        match (self.major, self.minor) {
            (0, ..18) => Compatibility::Older,
            (0, 18..=20) => Compatibility::Supported,
            _ => Compatibility::Newer,
        }
    }

    pub fn has_behavior(self, behavior: Behavior) -> bool {
        self.includes_change(match behavior {
            Behavior::SparkEffectiveRequests => &[(18, 10), (19, 6)],
            Behavior::RayReplicaBounds => &[(19, 10), (20, 3)],
            Behavior::UncountedAdminAccess => &[(20, 0)],
            Behavior::PodLevelLimits => &[(18, 3)],
            Behavior::LimitBeforeDefaultRequest => &[(18, 7), (19, 3)],
            Behavior::StatefulSetResize => &[(18, 8), (19, 4)],
            Behavior::PodIndexOffsetValidation => &[(18, 9), (19, 5)],
            Behavior::TransformExcludedResources | Behavior::StatefulSetTopologyValidation => &[(18, 10), (19, 6)],
        })
    }

    /// The maximum length of a Workload's `spec.podSets`.
    pub fn get_max_pod_sets(self) -> usize {
        match (self.major, self.minor) {
            (0, ..18) => 8,
            (0, 18) => 10,
            _ => 18,
        }
    }

    pub fn includes_change(self, first_releases: FirstReleases) -> bool {
        let is_at_least = |&(minor, patch): &(u32, u32)| self >= KueueVersion::new(0, minor, patch);
        first_releases.last().is_some_and(is_at_least)
            || first_releases.iter().any(|release| release.0 == self.minor && is_at_least(release))
    }
}

/// Parses `v0.19.2`. The `v` is optional, a missing patch number is 0, and a suffix such as `-rc.1` is ignored.
impl FromStr for KueueVersion {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let invalid = || format!("{} is not a release version such as v0.19.2", quote(text));
        let unprefixed = text.strip_prefix('v').unwrap_or(text);
        let (release, suffix) = unprefixed.split_once(['-', '+', '_']).unwrap_or((unprefixed, ""));
        let numbers: Vec<u32> = release.split('.').map(str::parse).collect::<Result<_, _>>().map_err(|_| invalid())?;
        match numbers[..] {
            // `v0.20.0-devel` names any commit between 0.19.0 and 0.20.0.
            _ if suffix.starts_with("devel") => Err(invalid()),
            // A larger major number is a date, as in `2026.10.1`.
            [major @ ..10, minor] => Ok(KueueVersion::new(major, minor, 0)),
            [major @ ..10, minor, patch] => Ok(KueueVersion::new(major, minor, patch)),
            _ => Err(invalid()),
        }
    }
}

impl TryFrom<String> for KueueVersion {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<KueueVersion> for String {
    fn from(version: KueueVersion) -> String {
        version.to_string()
    }
}

impl fmt::Display for KueueVersion {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "v{}.{}.{}", self.major, self.minor, self.patch)
    }
}
