use super::topology::is_template_unvalidated;
use crate::engine::finding::{Category, RuleDoc};
use crate::engine::messages::report_violation;
use crate::engine::review::Review;
use crate::engine::rule::{Report, Rule, Scope};
use crate::job::violation::ViolationType;
use crate::settings::Feature;

pub static RULE: Rule = Rule {
    doc: RuleDoc {
        name: "pod-set-error",
        category: Category::Invalid,
        summary: "Kueue cannot compute a job's pod sets",
        reason: "A TrainJob's runtime does not exist, a SparkApplication's size cannot be parsed, or a Ray head with GCS \
        fault tolerance has no container. With topology-aware scheduling, Kueue denies such a job even if it is not queued. \
        Without that feature gate, `invalid-pod-sets` warns instead.",
        example: "kind: SparkApplication
spec:
  driver:
    memory: 4G   # Kueue needs 4g",
        fix: "Correct the value, or create the runtime before the job.",
    },
    scope: Scope::Handled,
    capability: None,
    is_enforced_by_kueue: true,
    check,
};

/// Whether this rule reports the errors, and not `invalid-pod-sets`.
pub fn is_applicable(review: &Review) -> bool {
    review.config.has(Feature::Topology) && !is_template_unvalidated(review)
}

fn check(review: &Review, report: &mut Report) {
    for violation in review.job.list_violations(ViolationType::PodSetError).filter(|_| is_applicable(review)) {
        report_violation(review, report, violation, "");
    }
}
