//! A Pod cannot be suspended, so one that must wait is gated instead.

use crate::engine::finding::Verdict;
use crate::engine::review::Review;
use crate::job::keys::{ADMISSION_GATE, FINALIZER, Key, TOPOLOGY_GATE};
use crate::settings::Feature;

pub fn apply(review: &Review, Verdict { patch, .. }: &mut Verdict) {
    let Some(pod) = review.job.get_first_pod_set().filter(|_| review.job_type.is_pod()) else { return };
    let (metadata, is_suspended_by_parent) = (pod.metadata, review.ownership.is_suspended_by_parent());
    // The API server rejects a gate on a bound Pod with a message that explains nothing; `bound-pod` gives the fix.
    if review.ownership.get_pod_node().is_some() || !(is_suspended_by_parent || review.queueing.is_managed()) {
        return;
    }
    if !is_suspended_by_parent {
        patch.set_entry(metadata.label(Key::Managed), "true");
        patch.add_finalizer(metadata, FINALIZER);
    }
    patch.add_scheduling_gate(pod, ADMISSION_GATE);
    if review.config.has(Feature::Topology) {
        patch.add_scheduling_gate(pod, TOPOLOGY_GATE);
        if let Some(label) = metadata.annotations.get(Key::PodIndexLabel) {
            // The label may be one that this patch adds.
            let added = Key::parse(label).and_then(|key| patch.get_entry(metadata.label(key))).map(Into::into);
            patch.set_entry(
                metadata.label(Key::PodIndex),
                &added.or_else(|| metadata.labels.get_any(label)).unwrap_or_default(),
            );
        }
    }
    // Kueue reserves quota for one Pod of each role, so Pods that share a hash must be the same size.
    let (annotation, hash) = (metadata.annotation(Key::RoleHash), pod.spec.compute_role_hash());
    let is_trusted = || !review.authorizer.is_copying_template() && review.authorizer.may_create_workloads();
    if annotation.value.is_none_or(|value| value != hash && !is_trusted()) {
        patch.set_entry(annotation, &hash);
    }
}

/// `kubectl apply` and `kubectl replace` remove an annotation that the manifest no longer has.
pub fn restore_role_hash(review: &Review, verdict: &mut Verdict) {
    let annotation = review.job.metadata_ref().annotation(Key::RoleHash);
    if let Some(hash) = review.old.and_then(|old| old.metadata.annotations.get(Key::RoleHash))
        && !annotation.is_set()
        && review.job.metadata.labels.has(Key::Managed)
    {
        verdict.patch.set_entry(annotation, hash);
    }
}
