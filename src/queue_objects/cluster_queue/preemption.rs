//! A ClusterQueue's `preemption` and `flavorFungibility`. Each default is the CRD's.

use serde::Deserialize;

use crate::path;
use crate::queue_objects::report::Report;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[allow(dead_code, reason = "some fields are validated only by their types")]
pub struct Preemption {
    reclaim_within_cohort: ReclaimPolicy,
    borrow_within_cohort: BorrowWithinCohort,
    within_cluster_queue: Option<WithinQueuePolicy>,
}

#[derive(Default, PartialEq, Deserialize)]
enum ReclaimPolicy {
    #[default]
    Never,
    LowerPriority,
    Any,
}

#[derive(Deserialize)]
enum WithinQueuePolicy {
    Never,
    LowerPriority,
    LowerOrNewerEqualPriority,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct BorrowWithinCohort {
    policy: BorrowPolicy,
    max_priority_threshold: i64,
}

#[derive(Default, PartialEq, Deserialize)]
enum BorrowPolicy {
    #[default]
    Never,
    LowerPriority,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct FlavorFungibility {
    when_can_borrow: WhenCanBorrow,
    when_can_preempt: WhenCanPreempt,
    preference: Option<Preference>,
}

#[derive(Default, PartialEq, Deserialize)]
enum WhenCanBorrow {
    #[default]
    MayStopSearch,
    TryNextFlavor,
    Borrow,
}

#[derive(Default, PartialEq, Deserialize)]
enum WhenCanPreempt {
    MayStopSearch,
    #[default]
    TryNextFlavor,
    Preempt,
}

#[derive(Deserialize)]
enum Preference {
    BorrowingOverPreemption,
    PreemptionOverBorrowing,
}

pub fn check_preemption(preemption: &Preemption, report: &mut Report) {
    // The API server does not enforce the range of an int32, but the webhook fails to decode the object.
    let threshold = preemption.borrow_within_cohort.max_priority_threshold;
    if i32::try_from(threshold).is_err() {
        report.add(
            path!["spec", "preemption", "borrowWithinCohort", "maxPriorityThreshold"].clone(),
            format_args!("The maxPriorityThreshold cannot be {threshold}."),
            "Use a 32-bit integer.",
        );
    }
    if preemption.borrow_within_cohort.policy != BorrowPolicy::Never
        && preemption.reclaim_within_cohort == ReclaimPolicy::Never
    {
        report.add(
            path!["spec", "preemption", "borrowWithinCohort", "policy"].clone(),
            "The policy of borrowWithinCohort is LowerPriority, but reclaimWithinCohort is Never, which is its default.",
            "Set reclaimWithinCohort to LowerPriority or Any.",
        );
    }
}

pub fn check_fungibility(fungibility: &FlavorFungibility, report: &mut Report) {
    let tries_all_flavors = fungibility.when_can_borrow == WhenCanBorrow::TryNextFlavor
        && fungibility.when_can_preempt == WhenCanPreempt::TryNextFlavor;
    if fungibility.preference.is_some() && !tries_all_flavors {
        report.add(
            path!["spec", "flavorFungibility", "preference"].clone(),
            "The flavorFungibility has a preference, but may stop at the first flavor that fits.",
            "Set whenCanBorrow and whenCanPreempt to TryNextFlavor, or remove the preference.",
        );
    }
}
