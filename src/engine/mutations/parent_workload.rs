//! A child job is told which Workload it is part of. Kueue 0.6, and tools written for it, read this.

use crate::engine::finding::Verdict;
use crate::engine::lookup::LookupRequirement::Optional;
use crate::engine::review::Review;
use crate::engine::workloads::get_parent_workload_name;
use crate::job::Capability;
use crate::job::keys::Key;

pub fn apply(review: &Review, verdict: &mut Verdict) {
    let annotation = review.job.metadata_ref().annotation(Key::ParentWorkload);
    if review.job_type.has(Capability::ParentWorkloadAnnotation)
        && !annotation.is_set()
        && let Some(workload) = get_parent_workload_name(review, review.ownership.get_ancestry(Optional))
    {
        verdict.patch.set_entry(annotation, &workload);
    }
}
