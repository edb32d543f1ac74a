//! A serving workload is queued through its Pods, so its template is marked for them to be gated.

use super::default_priority_class::get_priority_class;
use crate::engine::finding::Verdict;
use crate::engine::review::Review;
use crate::job::keys::Key;
use crate::job::{Capability, Suspension};

pub fn apply(review: &Review, Verdict { patch, .. }: &mut Verdict) {
    let Suspension::PodTemplates(suspending_parent) = review.job_type.suspension else { return };
    if !review.queueing.is_managed() {
        return;
    }
    for template in review.job.list_pod_sets().map(|set| set.metadata) {
        patch.set_entry(template.annotation(Key::SuspendingParent), suspending_parent);
        let [is_per_pod, is_per_group] = [Capability::WorkloadPerPod, Capability::WorkloadPerGroup]
            .map(|capability| review.job_type.has(capability));
        if is_per_group {
            patch.set_entry(template.annotation(Key::PodGroupServing), "true");
        }
        // Otherwise Kueue's controller labels the Pods once they exist.
        if is_per_pod || is_per_group {
            let labels = [
                (Key::Managed, is_per_pod.then_some("true")),
                (Key::QueueName, review.queueing.get_queue()),
                (Key::PriorityClass, get_priority_class(review)),
            ];
            for (key, value) in labels {
                if let Some(value) = value {
                    patch.set_entry(template.label(key), value);
                }
            }
        }
    }
}
