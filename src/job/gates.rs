//! Kueue's feature gates.

use std::collections::BTreeMap;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::names::parse_bool;
use super::version::{FirstReleases, KueueVersion};
use crate::text::quote;

/// A gate is off by default while it is alpha, and on by default once it is beta.
struct GateSpec {
    name: &'static str,
    alpha_since: FirstReleases,
    beta_since: FirstReleases,
}

macro_rules! features {
    ($($feature:ident $name:literal alpha $alpha:tt beta $beta:tt;)*) => {
        /// The gates that change a verdict.
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        pub enum Feature { $($feature),* }

        const FEATURES: &[GateSpec] = &[$(GateSpec { name: $name, alpha_since: &$alpha, beta_since: &$beta }),*];
    };
}

features! {
    Topology "TopologyAwareScheduling" alpha [(9, 0)] beta [(14, 0)];
    MultiLayerTopology "TASMultiLayerTopology" alpha [(17, 0)] beta [(19, 0)];
    GroupedPodSetSlicing "TASGroupedPodSetSlicing" alpha [(18, 8), (19, 4)] beta [(20, 0)];
    PartialSlices "TASPartialSlices" alpha [] beta [(18, 10), (19, 6)];
    RejectFalseUnconstrainedTopology "TASRejectFalseUnconstrainedTopology" alpha [(18, 10), (19, 6)] beta [];
    ElasticJobs "ElasticJobsViaWorkloadSlices" alpha [(13, 0)] beta [(18, 0)];
    AdmissionGatedBy "AdmissionGatedBy" alpha [(17, 0)] beta [(19, 0)];
    ConcurrentAdmission "ConcurrentAdmission" alpha [(18, 0)] beta [];
    RejectStaleOnFlavors "RejectUpdatesToCQWithInvalidOnFlavors" alpha [(18, 0)] beta [(20, 0)];
    MultiKueue "MultiKueue" alpha [(6, 0)] beta [(9, 0)];
    IdentifierAnnotations "WorkloadIdentifierAnnotations" alpha [(17, 4)] beta [(18, 0)];
    SkipDeleted "SkipAncestorCheckForDeletedWorkloads" alpha [] beta [(18, 5), (19, 1)];
    PriorityClassDefaulting "WorkloadPriorityClassDefaulting" alpha [(18, 0)] beta [(20, 0)];
    ShortWorkloadNames "ShortWorkloadNames" alpha [(17, 0)] beta [];
    PartialAdmission "PartialAdmission" alpha [] beta [(5, 0)];
    QuotaCheckStrategy "QuotaCheckStrategy" alpha [(18, 0)] beta [(19, 0)];
    DynamicQuotaOrchestration "DynamicQuotaOrchestration" alpha [(20, 0)] beta [];
    LwsImmutableGroupSize "LWSImmutableGroupSize" alpha [] beta [(18, 5), (19, 1)];
    ValidateRayAndSparkUpdates "ValidateRayAndSparkJobUpdates" alpha [] beta [(18, 6), (19, 2)];
    RayServiceUpgradeStrategy "RayServiceValidateUpgradeStrategy" alpha [] beta [(20, 0)];
    DraIntegration "KueueDRAIntegration" alpha [] beta [(18, 0)];
    RejectClaimsWithoutDra "KueueDRARejectWorkloadsWhenDRADisabled" alpha [] beta [(18, 0)];
    // Releases without this gate always reclaim Pods.
    ReclaimablePods "ReclaimablePods" alpha [] beta [(0, 0)];
}

/// Gates as they were set. Those that no rule reads are kept and have no effect.
#[derive(Debug, Clone, Default, PartialEq, Deserialize, Serialize)]
pub struct Gates(BTreeMap<String, bool>);

impl Gates {
    pub fn extend(&mut self, other: &Gates) {
        self.0.extend(other.0.clone());
    }

    /// One bit per [`Feature`], set if it is enabled in `version`.
    pub fn resolve(&self, version: KueueVersion) -> u32 {
        FEATURES.iter().enumerate().map(|(bit, gate)| u32::from(self.is_enabled(gate, version)) << bit).sum()
    }

    fn is_enabled(&self, gate: &GateSpec, version: KueueVersion) -> bool {
        if let Some(&is_enabled) = self.0.get(gate.name) {
            return is_enabled;
        }
        if version.includes_change(gate.beta_since) {
            return self.0.get("AllBeta") != Some(&false);
        }
        version.includes_change(gate.alpha_since) && self.0.get("AllAlpha") == Some(&true)
    }
}

/// Reads `A=true,B=false`.
impl FromStr for Gates {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let gate = |pair: &str| {
            let parsed =
                pair.split_once('=').and_then(|(name, on)| Some((name.trim().to_owned(), parse_bool(on.trim())?)));
            parsed.ok_or_else(|| format!("{} is not like Name=true or Name=false", quote(pair)))
        };
        text.split(',').filter(|pair| !pair.trim().is_empty()).map(gate).collect::<Result<_, _>>().map(Gates)
    }
}
