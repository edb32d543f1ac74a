//! An update that would start Pods without quota is undone, so that applying a manifest again does not fail.
//! Kueue's controller would undo it too, but only later, and not while it is down.

use super::suspend::{mark_as_stopping, suspend_job};
use crate::engine::finding::Verdict;
use crate::engine::review::Review;
use crate::engine::rules::not_admitted;
use crate::engine::unadmitted_start::{Start, find_unadmitted_start};

pub fn apply(review: &Review, Verdict { patch, findings }: &mut Verdict) {
    if !not_admitted::is_enforced(review) {
        return;
    }
    let Some((start, old)) = find_unadmitted_start(review).zip(review.old) else { return };
    match start {
        Start::GateRemoval => {
            for (set, old_set) in review.job.list_pod_sets().zip(old.list_pod_sets()) {
                set.spec.list_removed_gates(old_set.spec).for_each(|gate| patch.add_scheduling_gate(set, gate));
            }
        }
        Start::Resume => suspend_job(review, patch),
        Start::Growth => {
            suspend_job(review, patch);
            mark_as_stopping(review, patch);
        }
        Start::ChildGrowth => return,
    }
    findings.push(not_admitted::build_warning(review, start));
}
