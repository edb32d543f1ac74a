use crate::engine::finding::{Category, RuleDoc};
use crate::engine::messages::report_violation;
use crate::engine::review::Review;
use crate::engine::rule::{Report, Rule, Scope};
use crate::job::violation::ViolationType;

pub static RULE: Rule = Rule {
    doc: RuleDoc {
        name: "uncounted-resources",
        category: Category::Misconfiguration,
        summary: "A job's Pods use more than Kueue reserves for them",
        reason: "That part of the job runs outside its quota. Kueue ignores a Kubeflow replica type that it does not know, \
        such as `worker` in lower case. In an AppWrapper it ignores Ray's `numOfHosts`, autoscaling and submitter, and the \
        kinds whose `podSets` it cannot infer. Before 0.18.10 and 0.19.6 it ignores Spark's `cores`, default memory and \
        `memoryOverhead`.",
        example: "kind: SparkApplication
spec:
  executor:
    instances: 2
    cores: 4   # without coreRequest",
        fix: "State the size in the field that Kueue reads, which the message names.",
    },
    scope: Scope::Queued,
    capability: None,
    is_enforced_by_kueue: false,
    check,
};

fn check(review: &Review, report: &mut Report) {
    for violation in review.job.list_violations(ViolationType::Uncounted) {
        report_violation(review, report, violation, ", so part of it will run outside its quota");
    }
}
