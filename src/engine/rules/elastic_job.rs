use crate::engine::finding::{Category, RuleDoc};
use crate::engine::review::Review;
use crate::engine::rule::{Report, Rule, Scope};
use crate::job::Capability;
use crate::job::keys::Key;

pub static RULE: Rule = Rule {
    doc: RuleDoc {
        name: "elastic-job",
        category: Category::Invalid,
        summary: "A kind that cannot be elastic asks to be, or a job changes whether it is",
        reason: "Kueue can resize only a batch Job and Ray's kinds while they run. Whether a job is elastic \
        decides how its Workloads are named and its Pods gated, so it is fixed at creation.",
        example: r#"kind: JobSet
metadata:
  annotations:
    kueue.x-k8s.io/elastic-job: "true""#,
        fix: "Remove the annotation, or create the Job again with the setting that you want.",
    },
    scope: Scope::Handled,
    capability: None,
    is_enforced_by_kueue: true,
    check,
};

fn check(review: &Review, report: &mut Report) {
    let entry = review.job.metadata_ref().annotation(Key::ElasticJob);
    let is_elastic = review.config.is_elastic(review.job);
    if is_elastic && !review.job_type.has(Capability::Elastic) {
        let problem =
            format_args!("The {entry} is \"true\", but Kueue cannot resize a {} while it runs.", review.format_kind());
        report.add(entry, problem, "Remove the annotation.").set_allowed_by_kueue(review.is_pod_update());
    } else if review.old.is_some_and(|old| review.config.is_elastic(old) != is_elastic) && !review.job_type.is_serving()
    {
        let change = if is_elastic { "become" } else { "stop being" };
        let problem =
            format_args!("{} cannot {change} elastic: the {entry} is fixed at creation.", review.format_subject());
        report
            .add(entry, problem, "Leave it as it was, or create the job again.")
            .set_allowed_by_kueue(review.is_pod_update());
    }
}
