use crate::engine::finding::{Category, RuleDoc};
use crate::engine::messages::get_queue_entry;
use crate::engine::review::Review;
use crate::engine::rule::{Report, Rule, Scope};
use crate::engine::scheduling::QueueError;

pub static RULE: Rule = Rule {
    doc: RuleDoc {
        name: "queue-inactive",
        category: Category::Inadmissible,
        summary: "The job's queue is stopped, or something that it depends on is missing",
        reason: "A queue admits nothing while it or its ClusterQueue is stopped or missing; while any of the \
        ClusterQueue's flavors, Topologies or admission checks is missing, or a check is inactive or has no controller; while its \
        cohorts form a cycle; or while MultiKueue has no usable worker cluster or is combined with checks that \
        it excludes. The message names the object at fault.",
        example: "kind: LocalQueue
spec:
  clusterQueue: gone",
        fix: "Have the named object created or resumed, or use another queue. `kueue-usher queues` shows which are \
        active.",
    },
    scope: Scope::Queued,
    capability: None,
    is_enforced_by_kueue: false,
    check,
};

fn check(review: &Review, report: &mut Report) {
    if let Some(QueueError::Inactive(reason)) = &review.get_inadmissibility().queue_error {
        report.add(
            get_queue_entry(review),
            format_args!("{}, so {} will not start.", reason.cause, review.format_object()),
            &reason.fix,
        );
    }
}
