//! The Pods of a partly completed job for which Kueue no longer reserves quota.

use crate::engine::context::Context;
use crate::job::PodSet;
use crate::job::view::Parallelism;
use crate::settings::Feature;

pub fn count_reclaimable_pods(context: &Context, set: &PodSet) -> i64 {
    // A manifest given to `check` usually has no status; the old object does.
    let old_set = context.old.and_then(|old| old.list_pod_sets().find(|old_set| old_set.name == set.name));
    let finished_count = set.finished_count.max(old_set.map_or(0, |old_set| old_set.finished_count));
    if finished_count <= 0 || !context.config.has(Feature::ReclaimablePods) {
        return 0;
    }
    match context.job.parallelism {
        // Kueue 0.19.2 subtracts from `parallelism` and 0.20 from the pod set's count, which is never larger, so this is
        // an upper bound for both.
        Some(Parallelism { parallelism, completions, .. }) => {
            let remaining_count = (i64::from(completions.unwrap_or(parallelism)) - finished_count).max(0);
            (i64::from(parallelism) - remaining_count).max(0)
        }
        None if finished_count <= set.replicas => finished_count * set.pods_per_replica,
        None => 0,
    }
}
