//! An elastic job's Pods are gated, so that those of a scale-up wait for quota.

use crate::engine::finding::Verdict;
use crate::engine::review::Review;
use crate::job::Capability;
use crate::job::keys::ELASTIC_GATE;

pub fn apply(review: &Review, verdict: &mut Verdict) {
    if review.job_type.has(Capability::ElasticGate) && review.config.is_elastic(review.job) {
        for set in review.job.list_pod_sets() {
            verdict.patch.add_scheduling_gate(set, ELASTIC_GATE);
        }
    }
}

/// The template of a suspended job can change, and without the gate a later scale-up would not wait for quota.
pub fn restore(review: &Review, verdict: &mut Verdict) {
    if review.old.is_some_and(|old| old.list_pod_sets().any(|set| set.spec.has_gate(ELASTIC_GATE))) {
        apply(review, verdict);
    }
}
