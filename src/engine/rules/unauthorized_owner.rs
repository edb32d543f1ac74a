use crate::engine::finding::{Category, Cause, RuleDoc};
use crate::engine::lookup::LookupRequirement::Required;
use crate::engine::review::Review;
use crate::engine::rule::{Report, Rule, Scope};
use crate::job::keys::Key;
use crate::path;
use crate::text::{escape, quote};

pub static RULE: Rule = Rule {
    doc: RuleDoc {
        name: "unauthorized-owner",
        category: Category::Invalid,
        summary: "A job would escape its queue through a controller owner reference",
        reason: "Kueue does not queue the child of a job, and any user can write an owner reference. So the reference is \
        trusted only from a requester who may update the owner's `status`, as its controller does. A job that a Pod \
        owns is never trusted, since the Pod's Workload does not count it; the exceptions are the Pods of a \
        SparkApplication, a LeaderWorkerSet or an external framework. A new Pod is queued by itself instead of being \
        denied.",
        example: "kind: Job
metadata:
  ownerReferences:
  - {apiVersion: v1, kind: Pod, name: launcher, uid: uid-launcher, controller: true}",
        fix: "Remove `controller: true` from the owner reference. The job is still deleted with its owner.",
    },
    scope: Scope::All,
    capability: None,
    is_enforced_by_kueue: false,
    check,
};

fn check(review: &Review, report: &mut Report) {
    let metadata = &review.job.metadata;
    let Some(owner) = metadata.controller().filter(|_| !review.is_wrapped()) else { return };
    let is_written_now = match review.old {
        Some(old) => review.job.gains_controller(old) && !metadata.labels.has(Key::Managed),
        None => !review.job_type.is_pod(),
    };
    let is_known_kind = review.config.job_type(&owner.api_version, &owner.kind).is_some();
    if !is_written_now || !is_known_kind || !review.namespace.is_managed() || review.ownership.is_suspended_by_parent()
    {
        return;
    }
    let ancestry = review.ownership.get_ancestry(Required);
    let has_enabled_owner = review.ownership.has_enabled_parent() || ancestry.nearest_enabled.is_some();
    let is_exempted = ancestry.managed.is_some() || (has_enabled_owner && metadata.queue().is_none());
    let had_queue = review.old.is_some_and(|old| old.metadata.queue().is_some());
    if !is_exempted || !(had_queue || review.queueing.would_be_queued()) {
        return;
    }
    let pod_parent_job = ancestry.pod_parent_job.filter(|_| review.ownership.is_owned_by_pod());
    let reason = if review.ownership.is_owned_by_pod() && pod_parent_job.is_none() && ancestry.unknown.is_none() {
        "no Workload counts what that Pod creates"
    } else if review.authorizer.is_controller(Required)
        || pod_parent_job.is_some_and(|job| review.authorizer.may_update_status(job.job_type, job.name))
    {
        return;
    } else {
        "you may not update that owner's status"
    };
    let index = metadata.owner_references.iter().position(|reference| reference == owner).unwrap_or(0);
    let problem = format_args!(
        "{} would run outside its quota as the child of {} {}, and {reason}.",
        review.format_subject(),
        escape(&owner.kind),
        quote(&owner.name)
    );
    let field = path!["metadata", "ownerReferences"].index(index).field("controller");
    report
        .add_at(field, problem, "Remove controller: true from the owner reference.")
        .set_cause(Cause::from_value(&owner.uid));
}
