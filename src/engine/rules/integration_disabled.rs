use crate::engine::finding::{Category, RuleDoc};
use crate::engine::lookup::LookupRequirement::Optional;
use crate::engine::messages::get_queue_entry;
use crate::engine::review::Review;
use crate::engine::rule::{Report, Rule, Scope};
use crate::settings::Support;
use crate::text::quote;

pub static RULE: Rule = Rule {
    doc: RuleDoc {
        name: "integration-disabled",
        category: Category::Misconfiguration,
        summary: "The job names a queue, but Kueue is not set up for its kind",
        reason: "Kueue queues only the kinds in `integrations.frameworks`; the others run at once and use no quota. \
        `deployment` and `statefulset` enable Pods only for their own use, so a plain Pod also needs `pod`.",
        example: "kind: JobSet   # where the frameworks are only batch/job
metadata:
  labels:
    kueue.x-k8s.io/queue-name: main",
        fix: "Have the kind added to Kueue's Configuration, or remove the label.",
    },
    scope: Scope::All,
    capability: None,
    is_enforced_by_kueue: false,
    check,
};

fn check(review: &Review, report: &mut Report) {
    let entry = get_queue_entry(review);
    if let Some(framework) = review.job_type.framework.filter(|_| review.job_type.support != Support::Enabled)
        && !entry.text().is_empty()
        && review.namespace.is_managed()
        && !review.ownership.is_suspended_by_parent()
        && review.ownership.is_top_level(Optional)
    {
        let problem = format_args!(
            "Kueue is not set up for this kind, so {} will not wait in queue {}.",
            review.format_object(),
            quote(entry.text())
        );
        report.add(entry, problem, format_args!("Have \"{framework}\" added to its integrations.frameworks."));
    }
}
