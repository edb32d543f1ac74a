//! A new queued job without a time limit gets the smallest one of the constraints that match it.

use crate::engine::finding::Verdict;
use crate::engine::review::Review;
use crate::job::Capability;
use crate::job::keys::Key;

pub fn apply(review: &Review, verdict: &mut Verdict) {
    let label = review.job.metadata_ref().label(Key::MaxExecTime);
    // Where each Pod has its own Workload, each Pod gets the label, so that no template changes.
    if label.is_set() || !review.is_creation() || review.job_type.has(Capability::WorkloadPerPod) {
        return;
    }
    let constraints = review.get_constraints();
    let seconds = constraints.matched.iter().filter_map(|constraint| constraint.get_default_exec_time()).min();
    // Kueue finishes a prebuilt Workload whose limit differs from its job's.
    if let Some(seconds) = seconds.filter(|_| constraints.queue.is_some() && constraints.prebuilt.is_none()) {
        verdict.patch.set_entry(label, &seconds.to_string());
    }
}
