//! Where a leader has Pod index 0, topology-aware placement must number the workers from 1.

use crate::engine::finding::Verdict;
use crate::engine::review::Review;
use crate::job::keys::Key;
use crate::settings::Feature;

pub fn apply(review: &Review, verdict: &mut Verdict) {
    for set in review.job.list_pod_sets().filter(|set| set.needs_index_offset) {
        if review.config.has(Feature::Topology) && (!review.job_type.is_serving() || review.queueing.is_managed()) {
            verdict.patch.set_entry(set.metadata.annotation(Key::PodIndexOffset), "1");
        }
    }
}
