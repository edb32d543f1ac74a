mod admission_checks;
mod concurrent_admission;
mod preemption;
mod selector;

use foldhash::HashSet;
use garde::Validate;
use serde::Deserialize;

use super::api_version::Schema;
use super::formats::{validate_name, validate_one_of};
use super::quotas::{FairSharing, GROUPS_PATH, ResourceGroup, check_resource_groups, check_weight};
use super::report::{Report, list_with_paths};
use admission_checks::{CheckStrategy, check_admission_checks};
use concurrent_admission::{ConcurrentAdmissionPolicy, check_concurrent_admission};
use preemption::{FlavorFungibility, Preemption, check_fungibility, check_preemption};
use selector::{LabelSelector, check_selector};

/// The maximum number of flavors, and of covered resources, in all groups together.
const MAX_TOTAL_COUNT: usize = 256;
const MAX_QUOTAS_PER_GROUP: usize = 512;
const ADMISSION_MODES: &[&str] = &["UsageBasedAdmissionFairSharing", "NoAdmissionFairSharing"];

#[derive(Default, Deserialize, Validate)]
#[serde(default, rename_all = "camelCase")]
#[garde(context(Schema))]
#[garde(allow_unvalidated)]
#[allow(dead_code, reason = "some fields are validated only by their types")]
pub struct ClusterQueueSpec {
    #[garde(length(max = 16), dive)]
    resource_groups: Vec<ResourceGroup>,
    #[garde(inner(custom(validate_name)))]
    cohort_name: Option<String>,
    #[garde(inner(custom(validate_name)))]
    cohort: Option<String>,
    queueing_strategy: Option<QueueingStrategy>,
    #[garde(dive)]
    namespace_selector: LabelSelector,
    flavor_fungibility: FlavorFungibility,
    preemption: Preemption,
    #[garde(inner(length(chars, max = 316)))]
    admission_checks: Vec<String>,
    #[garde(dive)]
    admission_checks_strategy: Option<CheckStrategy>,
    stop_policy: Option<StopPolicy>,
    #[garde(dive)]
    fair_sharing: Option<FairSharing>,
    #[garde(dive)]
    admission_scope: Option<AdmissionScope>,
    #[garde(dive)]
    concurrent_admission_policy: Option<ConcurrentAdmissionPolicy>,
}

#[derive(PartialEq, Deserialize)]
enum QueueingStrategy {
    #[serde(rename = "StrictFIFO")]
    StrictFifo,
    #[serde(rename = "BestEffortFIFO")]
    BestEffortFifo,
}

#[derive(Deserialize)]
pub enum StopPolicy {
    None,
    Hold,
    HoldAndDrain,
}

#[derive(Deserialize, Validate)]
#[serde(rename_all = "camelCase")]
#[garde(context(Schema as schema))]
struct AdmissionScope {
    #[garde(required, inner(if(cond = !schema.is_v1beta1, custom(validate_one_of(ADMISSION_MODES)))))]
    admission_mode: Option<String>,
}

impl ClusterQueueSpec {
    fn get_flavor_names(&self) -> HashSet<&str> {
        self.resource_groups.iter().flat_map(|group| &group.flavors).map(|flavor| flavor.name.as_str()).collect()
    }
}

pub fn check(spec: &ClusterQueueSpec, old: Option<&ClusterQueueSpec>, report: &mut Report) {
    let cohort_field = if report.schema.is_v1beta1 { "cohort" } else { "cohortName" };
    let has_cohort = spec.cohort_name.is_some() || spec.cohort.is_some();
    check_resource_groups(&spec.resource_groups, (!has_cohort).then_some(cohort_field), report);
    check_total_sizes(&spec.resource_groups, report);
    check_weight(spec.fair_sharing.as_ref(), report);
    check_selector(&spec.namespace_selector, report);
    check_preemption(&spec.preemption, report);
    check_fungibility(&spec.flavor_fungibility, report);
    check_admission_checks(spec, old, report);
    check_concurrent_admission(spec, old, report);
}

fn check_total_sizes(groups: &[ResourceGroup], report: &mut Report) {
    let flavor_count: usize = groups.iter().map(|group| group.flavors.len()).sum();
    let resource_count: usize = groups.iter().map(|group| group.covered_resources.len()).sum();
    for (count, noun) in [(flavor_count, "flavors"), (resource_count, "covered resources")] {
        if count > MAX_TOTAL_COUNT {
            let problem = format_args!("The resource groups have {count} {noun} in total.");
            report.add(GROUPS_PATH.clone(), problem, format_args!("Use at most {MAX_TOTAL_COUNT}."));
        }
    }
    for (group_path, group) in list_with_paths(GROUPS_PATH.clone(), groups) {
        let quota_count: usize = group.flavors.iter().map(|flavor| flavor.resources.len()).sum();
        if quota_count > MAX_QUOTAS_PER_GROUP {
            let problem = format_args!("This resource group has {quota_count} pairs of a flavor and a resource.");
            report.add(group_path, problem, format_args!("Use at most {MAX_QUOTAS_PER_GROUP}."));
        }
    }
}
