use crate::engine::constraints::{Violation, format_allowed_names, report_violation};
use crate::engine::finding::{Category, RuleDoc};
use crate::engine::messages::get_queue_entry;
use crate::engine::review::Review;
use crate::engine::rule::{Report, Rule, Scope};
use crate::text::quote;

pub static RULE: Rule = Rule {
    doc: RuleDoc {
        name: "queue-not-allowed",
        category: Category::Invalid,
        summary: "A constraint does not allow the job's queue",
        reason: "A constraint in the policy lists the `allowedQueues` of the jobs that it matches. The queue counts \
            however the job got it: from its label, its template, the deprecated annotation, the namespace's default \
            or a prebuilt Workload.",
        example: r#"# With allowedQueues: [main]
metadata:
  labels:
    kueue.x-k8s.io/queue-name: other"#,
        fix: "Use one of the queues that the message lists, or ask an administrator for an exemption.",
    },
    scope: Scope::Constrained,
    capability: None,
    is_enforced_by_kueue: false,
    check,
};

fn check(review: &Review, report: &mut Report) {
    let constraints = review.get_constraints();
    let own = constraints.queue.map(|queue| (queue, get_queue_entry(review), "is in"));
    let prebuilt =
        constraints.prebuilt.map(|(workload, entry)| (&*workload.queue, entry, "has a prebuilt Workload in"));
    for constraint in constraints.list_enforced() {
        let Some(allowed) = &constraint.allowed_queues else { continue };
        let is_denied = |queue: &str| !queue.is_empty() && !allowed.iter().any(|name| name == queue);
        if let Some((queue, entry, verb)) = own.into_iter().chain(prebuilt).find(|(queue, ..)| is_denied(queue)) {
            let actual = format_args!("{} {verb} queue {}", review.format_subject(), quote(queue));
            let requirement = format_allowed_names(allowed, "does not let you use it");
            let violation = Violation::new(entry.get_path(), queue);
            report_violation(report, constraint, violation, [&actual, &requirement, &"Use another queue."]);
        }
    }
}
