use crate::engine::finding::{Category, RuleDoc};
use crate::engine::lookup::LookupRequirement::Optional;
use crate::engine::messages::get_queue_entry;
use crate::engine::review::Review;
use crate::engine::rule::{Report, Rule, Scope};
use crate::engine::scheduling::QueueError;
use crate::job::selector::{Requirement, Selector};
use crate::text::{escape, quote};

pub static RULE: Rule = Rule {
    doc: RuleDoc {
        name: "namespace-not-admitted",
        category: Category::Inadmissible,
        summary: "The ClusterQueue does not admit jobs from this namespace",
        reason: "A ClusterQueue admits only jobs from the namespaces that its `namespaceSelector` selects. Without a \
        selector it selects none; `{}` selects all.",
        example: "kind: ClusterQueue
spec:
  namespaceSelector:
    matchLabels:
      team: another",
        fix: "Use another queue, or have the namespace labelled or the selector widened.",
    },
    scope: Scope::Queued,
    capability: None,
    is_enforced_by_kueue: false,
    check,
};

fn check(review: &Review, report: &mut Report) {
    let Some(QueueError::NamespaceNotSelected { cluster_queue, selector }) = review.get_inadmissibility().queue_error
    else {
        return;
    };
    let (queue, namespace, job) = (quote(cluster_queue), quote(review.namespace.name), review.format_object());
    let problem = format_args!("ClusterQueue {queue} does not admit namespace {namespace}, so {job} will not start.");
    let is_unmatched = |requirement: &&Requirement| {
        review.namespace.matches(&Selector(vec![(*requirement).clone()]), Optional) == Some(false)
    };
    // The selector's values could name other namespaces, so only its keys are shown.
    let fix = match selector.and_then(|selector| selector.0.iter().find(is_unmatched)) {
        Some(failed) => {
            format!("Use another queue, or have its namespaceSelector (on {}) widened.", escape(&failed.key))
        }
        None => "It has no namespaceSelector; {} would admit every namespace.".to_owned(),
    };
    report.add(get_queue_entry(review), problem, fix);
}
