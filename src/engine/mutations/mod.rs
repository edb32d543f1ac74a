//! One file for each mutation. Each is idempotent, and harmless if Kueue's own webhook has run too.

mod default_exec_time;
mod default_priority_class;
mod default_queue;
mod elastic_gate;
mod keep_suspended;
mod managed_by;
mod missing_item;
mod parent_workload;
mod pod_gates;
mod pod_index_offset;
mod serving_template;
mod suspend;

use super::finding::Verdict;
use super::review::Review;

type Mutation = fn(&Review, &mut Verdict);

/// For a new object, and for every update of a serving workload.
const DEFAULTS: &[Mutation] = &[
    default_queue::apply,
    default_priority_class::apply,
    default_exec_time::apply,
    suspend::apply,
    managed_by::apply,
    elastic_gate::apply,
    parent_workload::apply,
    pod_gates::apply,
    serving_template::apply,
    pod_index_offset::apply,
    missing_item::apply,
];

/// For an update of any other kind.
const UPDATE_GUARDS: &[Mutation] = &[
    elastic_gate::restore,
    missing_item::restore,
    suspend::finish_stop_on_queueing,
    pod_gates::restore_role_hash,
    keep_suspended::apply,
];

pub(super) fn apply(review: &Review) -> Verdict {
    let mut verdict = Verdict::default();
    if review.is_wrapped() || review.job.is_skipped || !review.job_type.is_handled() {
        return verdict;
    }
    // Kueue's controller ignores the other namespaces, so nothing would resume what was suspended there.
    if review.namespace.is_managed() {
        let mutations = if review.is_creation() || review.job_type.is_serving() { DEFAULTS } else { UPDATE_GUARDS };
        for mutation in mutations {
            mutation(review, &mut verdict);
        }
    }
    if review.is_creation() && (!review.namespace.is_managed() || review.queueing.get_queue().is_none()) {
        review.namespace.confirm_labels();
    }
    verdict
}
