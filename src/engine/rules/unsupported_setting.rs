use crate::engine::finding::{Category, RuleDoc};
use crate::engine::messages::report_violation;
use crate::engine::review::Review;
use crate::engine::rule::{Report, Rule, Scope};
use crate::job::violation::{Condition, ViolationType};

pub static RULE: Rule = Rule {
    doc: RuleDoc {
        name: "unsupported-setting",
        category: Category::Invalid,
        summary: "A job uses a setting of its kind that Kueue cannot queue",
        reason: "Each of these would run Pods without quota, or keep Kueue from creating a Workload. A queued Ray object \
        autoscales only if it is elastic, has at most 17 worker groups (9 in Kueue 0.18), and names none of them `head`. \
        A queued RayJob shuts its cluster down, and does not both define a cluster and select one. From Kueue 0.20 a \
        queued RayService that is not elastic has the upgrade strategy `None`. A queued SparkApplication runs in `cluster` \
        mode, without dynamic allocation. A LeaderWorkerSet has at most 1,000,000 replicas.",
        example: "kind: RayJob
spec:
  shutdownAfterJobFinishes: false",
        fix: "Change the field that the message names.",
    },
    scope: Scope::Handled,
    capability: None,
    is_enforced_by_kueue: true,
    check,
};

fn check(review: &Review, report: &mut Report) {
    for violation in review.job.list_violations(ViolationType::Unsupported) {
        let Condition { requires_queue, is_elastic, feature } = violation.condition;
        if feature.is_none_or(|feature| review.config.has(feature))
            && is_elastic.is_none_or(|is_elastic| is_elastic == review.config.is_elastic(review.job))
            && (!requires_queue || review.queueing.needs_queue())
        {
            report_violation(review, report, violation, "");
        }
    }
}
