use crate::engine::finding::{Category, RuleDoc};
use crate::engine::messages::{report_immutable_field, report_role_changes};
use crate::engine::review::Review;
use crate::engine::rule::{Report, Rule, Scope};
use crate::job::Capability;
use crate::settings::Feature;

pub static RULE: Rule = Rule {
    doc: RuleDoc {
        name: "group-change",
        category: Category::Invalid,
        summary: "An update changes the groups of a queued LeaderWorkerSet",
        reason: "Each group has a Workload that holds the quota for its Pods. So the group's `size`, whether it has a \
        `leaderTemplate`, and the fields that decide what a Pod needs are fixed. The number of groups may change.",
        example: "kind: LeaderWorkerSet
spec:
  leaderWorkerTemplate:
    size: 4   # was: 2",
        fix: "Change `spec.replicas` instead, or delete it and create it again.",
    },
    scope: Scope::Handled,
    capability: Some(Capability::WorkloadPerGroup),
    is_enforced_by_kueue: true,
    check,
};

fn check(review: &Review, report: &mut Report) {
    let Some(old) = review.old.filter(|_| review.queueing.is_managed()) else { return };
    for (job, other, change) in [(review.job, old, "be added"), (old, review.job, "be removed")] {
        for set in job.pod_sets.iter().filter(|set| other.pod_sets.iter().all(|other| other.path != set.path)) {
            report_immutable_field(review, report, set.path.clone(), change);
        }
    }
    report_role_changes(review, report, old);
    if let Some((_, path)) = review.job.group_size.filter(|size| Some(*size) != old.group_size)
        && review.config.has(Feature::LwsImmutableGroupSize)
    {
        report_immutable_field(review, report, path.clone(), "change");
    }
}
