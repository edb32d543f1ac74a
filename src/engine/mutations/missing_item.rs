//! A job gets the list item in which Kueue's controller records its admission.

use crate::engine::finding::Verdict;
use crate::engine::review::Review;

pub fn apply(review: &Review, verdict: &mut Verdict) {
    // Kueue's own webhook appends it in any case, and the API server rejects a duplicate.
    if let Some(item) = review.job.missing_item
        && !review.config.kinds_mutated_later.contains(&review.job_type.kind)
    {
        verdict.patch.append_item(item.list_path, item.existing_depth, (item.build_item)());
    }
}

/// `kubectl apply` and `kubectl replace` of a manifest remove the item.
pub fn restore(review: &Review, verdict: &mut Verdict) {
    if let Some(item) = review.job.missing_item
        && review.old.is_some_and(|old| old.missing_item.is_none() && old.is_suspended)
    {
        verdict.patch.append_item(item.list_path, item.existing_depth, (item.build_item)());
    }
}
