use crate::engine::ancestry::{MAX_ANCESTORS, OwnerChainError};
use crate::engine::finding::{Category, RuleDoc};
use crate::engine::lookup::LookupRequirement::Optional;
use crate::engine::review::Review;
use crate::engine::rule::{Report, Rule, Scope};
use crate::job::Capability;
use crate::path;

pub static RULE: Rule = Rule {
    doc: RuleDoc {
        name: "owner-chain",
        category: Category::Inadmissible,
        summary: "The job's controller owner references are too deep, or form a cycle",
        reason: "Kueue follows a job's controllers to find out whether it is part of another job. It fails on a cycle \
        and on an eleventh ancestor, and then creates no Workload.",
        example: "kind: Job
metadata:
  uid: uid-train
  ownerReferences:
  - {apiVersion: batch/v1, kind: Job, name: train, uid: uid-train, controller: true}",
        fix: "Remove `controller: true` from the owner reference.",
    },
    scope: Scope::Queued,
    capability: None,
    is_enforced_by_kueue: false,
    check,
};

fn check(review: &Review, report: &mut Report) {
    // Kueue does not follow the owners of a queued Pod.
    if review.job_type.is_pod() || review.job_type.has(Capability::WorkloadPerPod) {
        return;
    }
    let error = match review.ownership.get_ancestry(Optional).error {
        Some(OwnerChainError::TooDeep) => format!("has more than {MAX_ANCESTORS} controllers above it"),
        Some(OwnerChainError::Cycle) => "has controllers that form a cycle".to_owned(),
        None => return,
    };
    let problem = format_args!("{} {error}, so it will not start.", review.format_subject());
    report.add_at(
        path!["metadata", "ownerReferences"].clone(),
        problem,
        "Remove controller: true from its owner reference.",
    );
}
