use crate::engine::finding::{Category, RuleDoc};
use crate::engine::lookup::LookupRequirement::Optional;
use crate::engine::messages::get_queue_entry;
use crate::engine::review::Review;
use crate::engine::rule::{Report, Rule, Scope};
use crate::text::quote;

pub static RULE: Rule = Rule {
    doc: RuleDoc {
        name: "namespace-not-managed",
        category: Category::Misconfiguration,
        summary: "The job names a queue in a namespace that Kueue does not manage",
        reason: "Kueue ignores the namespaces that its `managedJobsNamespaceSelector` leaves out, so the job runs at once \
        and uses no quota. Nothing is changed or denied there, whatever the policy says.",
        example: "metadata:
  namespace: kube-system
  labels:
    kueue.x-k8s.io/queue-name: main",
        fix: "Create the job in a managed namespace, or have this one selected.",
    },
    scope: Scope::All,
    capability: None,
    is_enforced_by_kueue: false,
    check,
};

fn check(review: &Review, report: &mut Report) {
    let entry = get_queue_entry(review);
    if review.namespace.is_selected == Some(false)
        && !entry.text().is_empty()
        && review.ownership.is_top_level(Optional)
    {
        let (namespace, job, queue) = (quote(review.namespace.name), review.format_object(), quote(entry.text()));
        let problem =
            format_args!("Kueue does not manage namespace {namespace}, so {job} will not wait in queue {queue}.");
        report.add(entry, problem, "Use a namespace that its managedJobsNamespaceSelector selects.");
    }
}
