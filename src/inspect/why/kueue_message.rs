//! Interprets the QuotaReserved condition that Kueue wrote, for what the engine cannot see.

use super::workload::{Condition, Workload};

/// Phrases in the scheduler's message for causes that no release of quota removes.
const PERMANENT_CAUSES: [&str; 7] = [
    "> maximum capacity",
    "unavailable in ClusterQueue",
    "untolerated taint",
    "doesn't match node affinity",
    "doesn't match ClusterQueue selector",
    "resources validation failed",
    "didn't satisfy LimitRange",
];
/// Phrases that show that some flavor can admit the Workload later.
const TRANSIENT_CAUSES: [&str; 3] = ["insufficient unused quota", "topology", "preemption"];

/// Whether the condition reports a missing or inactive queue.
pub fn is_about_queue(condition: &Condition) -> bool {
    ["LocalQueue ", "ClusterQueue "].iter().any(|kind| condition.message.starts_with(kind))
}

/// Whether Kueue has marked the Workload as unable to start until something is corrected.
pub fn has_inadmissible_reason(condition: &Condition) -> bool {
    matches!(&*condition.reason, "Inadmissible" | "Misconfigured" | "Suspended")
}

/// Whether the scheduler found that no flavor could ever fit. By default its reason is `Pending` in either case.
pub fn has_permanent_cause(workload: &Workload, condition: &Condition) -> bool {
    let contains = |phrase: &&str| condition.message.contains(phrase);
    // Another flavor for an earlier pod set, or fewer Pods, might fit.
    let has_alternatives = workload.spec.pod_sets.iter().any(|set| set.min_count.is_some())
        || condition.message.split("podsets requests ").skip(1).any(|amount| !amount.starts_with("(0)"));
    PERMANENT_CAUSES.iter().any(contains) && !TRANSIENT_CAUSES.iter().any(contains) && !has_alternatives
}
