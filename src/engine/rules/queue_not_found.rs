use crate::engine::finding::{Category, RuleDoc};
use crate::engine::messages::{format_queue_name_fix, get_queue_entry};
use crate::engine::review::Review;
use crate::engine::rule::{Report, Rule, Scope};
use crate::engine::scheduling::QueueError;
use crate::text::quote;

pub static RULE: Rule = Rule {
    doc: RuleDoc {
        name: "queue-not-found",
        category: Category::Inadmissible,
        summary: "The job's LocalQueue does not exist",
        reason: "The job is suspended, and waits until a LocalQueue of that name appears in its namespace.",
        example: "metadata:
  labels:
    kueue.x-k8s.io/queue-name: mian",
        fix: "Correct the name, or create the LocalQueue. `kueue-usher queues` lists those that exist.",
    },
    scope: Scope::Queued,
    capability: None,
    is_enforced_by_kueue: false,
    check,
};

fn check(review: &Review, report: &mut Report) {
    if let Some(QueueError::NotFound(queue)) = review.get_inadmissibility().queue_error {
        let (namespace, job) = (quote(review.namespace.name), review.format_object());
        let problem = format_args!(
            "LocalQueue {} does not exist in namespace {namespace}, so {job} will not start.",
            quote(queue)
        );
        report.add(get_queue_entry(review), problem, format_queue_name_fix(review, queue));
    }
}
