//! A job in a MultiKueue queue is taken from the local controller, since it will run on a worker cluster.

use crate::engine::finding::Verdict;
use crate::engine::lookup::LookupRequirement::Optional;
use crate::engine::records::{AdmissionCheck, ClusterQueue, LocalQueue};
use crate::engine::review::Review;
use crate::job::keys::MULTIKUEUE_CONTROLLER;
use crate::settings::Feature;

pub fn apply(review: &Review, verdict: &mut Verdict) {
    let Some(field) = review.job_type.managed_by.filter(|_| review.config.has(Feature::MultiKueue)) else { return };
    let controller = match review.job.managed_by.as_deref().unwrap_or(field.default) {
        name if name == field.default && uses_multikueue(review) == Some(true) => MULTIKUEUE_CONTROLLER,
        // Kueue's webhook set it for the queue that the policy's default replaces.
        MULTIKUEUE_CONTROLLER
            if review.queueing.get_queue() != review.job.metadata.queue()
                && review.job.metadata.queue().is_some()
                && uses_multikueue(review) == Some(false) =>
        {
            field.default
        }
        _ => return,
    };
    verdict.patch.set_spec_field(review.job, field.path, controller);
}

fn uses_multikueue(review: &Review) -> Option<bool> {
    let local_queue = review.reader.get::<LocalQueue>(review.queueing.get_valid_queue()?, Optional).known()?;
    let cluster_queue = review.reader.get::<ClusterQueue>(&local_queue.spec.cluster_queue, Optional).known()?;
    let mut checks = cluster_queue
        .list_admission_checks()
        .filter_map(|(name, _)| review.reader.get::<AdmissionCheck>(name, Optional).known());
    Some(checks.any(AdmissionCheck::is_multikueue))
}
