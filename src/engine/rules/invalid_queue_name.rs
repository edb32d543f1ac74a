use crate::engine::finding::{Category, RuleDoc};
use crate::engine::messages::{format_invalid_name_fix, require_valid_name};
use crate::engine::review::Review;
use crate::engine::rule::{Report, Rule, Scope};
use crate::job::keys::Key;
use crate::job::names::is_queue_label;
use crate::text::quote;

pub static RULE: Rule = Rule {
    doc: RuleDoc {
        name: "invalid-queue-name",
        category: Category::Invalid,
        summary: "The queue's name is not one that a LocalQueue can have",
        reason: "No LocalQueue can have such a name, so the job would be suspended and never resumed. An empty label is \
        denied too. The deprecated annotation is copied to the label, so it must also fit in 63 characters.",
        example: "metadata:
  labels:
    kueue.x-k8s.io/queue-name: Team_A",
        fix: "Use lower-case letters, digits, `-` and `.`, starting and ending with a letter or digit.",
    },
    scope: Scope::Handled,
    capability: None,
    is_enforced_by_kueue: true,
    check,
};

fn check(review: &Review, report: &mut Report) {
    if let Some(finding) = require_valid_name(report, review.job.metadata_ref().label(Key::QueueName), "queue") {
        finding.set_allowed_by_kueue(review.is_pod_update());
    }
    let annotation = review.job.metadata_ref().annotation(Key::QueueName);
    let name = annotation.text();
    if !name.is_empty() && !is_queue_label(name) && review.queueing.takes_default_at_creation() {
        let problem = format_args!(
            "The {annotation} is {}, which is not a valid queue name of at most 63 characters.",
            quote(name)
        );
        report.add(annotation, problem, format_invalid_name_fix(name)).set_allowed_by_kueue(true);
    }
}
