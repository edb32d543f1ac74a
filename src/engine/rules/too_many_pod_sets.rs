use crate::engine::finding::{Category, Cause, RuleDoc};
use crate::engine::review::Review;
use crate::engine::rule::{Report, Rule, Scope};

pub static RULE: Rule = Rule {
    doc: RuleDoc {
        name: "too-many-pod-sets",
        category: Category::Inadmissible,
        summary: "A job has more pod sets than a Workload can hold",
        reason: "Each replicated job of a JobSet, and each group of a Ray cluster, becomes a pod set, and a Workload has at most 18 (10 in Kueue 0.18). Kueue cannot \
        create one for a larger job.",
        example: "kind: JobSet
spec:
  replicatedJobs: [   # 19 entries
    {name: a}, {name: b}, {name: c}, {name: d}, {name: e}, {name: f}, {name: g},
    {name: h}, {name: i}, {name: j}, {name: k}, {name: l}, {name: m}, {name: o},
    {name: p}, {name: q}, {name: r}, {name: s}, {name: t}]",
        fix: "Merge replicated jobs that are alike by raising `replicas`, or split the JobSet.",
    },
    scope: Scope::Queued,
    capability: None,
    is_enforced_by_kueue: false,
    check,
};

fn check(review: &Review, report: &mut Report) {
    let count = review.job.pod_sets.len();
    let max_pod_sets = review.config.get_effective_version().get_max_pod_sets();
    if count > max_pod_sets {
        let problem = format_args!(
            "{} has {count} {}s, but Kueue takes at most {max_pod_sets}, so it will not start.",
            review.format_subject(),
            review.job_type.pod_set_noun.to_lowercase()
        );
        let field = review.job_type.get_pod_sets_path();
        report
            .add_at(field, problem, "Merge those that are alike by raising replicas.")
            .set_cause(Cause::from_excess(count as i64));
    }
}
