use crate::engine::finding::{Category, RuleDoc};
use crate::engine::lookup::LookupRequirement::{self, Optional, Required};
use crate::engine::lookup::LookupResult;
use crate::engine::messages::report_role_changes;
use crate::engine::records::Workload;
use crate::engine::review::Review;
use crate::engine::rule::{Report, Rule, Scope};
use crate::job::Capability;
use crate::job::names::{generate_workload_name, split_api_version};
use crate::job::view::Replicas;
use crate::settings::{Behavior, Feature};
use crate::text::format_count;

pub static RULE: Rule = Rule {
    doc: RuleDoc {
        name: "statefulset-change",
        category: Category::Invalid,
        summary: "An update changes the replica count or the Pod spec of a queued StatefulSet",
        reason: "One Workload holds the quota for all of a StatefulSet's Pods. So the fields that decide what a Pod needs \
        (requests, ports, node selectors, affinity, tolerations and the like) are fixed, and the replica count \
        can go only to 0, or from 0 once the previous Pods and their quota are gone. Before Kueue 0.18.8 and \
        0.19.4 the Workload keeps its first size, so scaling up from 0 with more replicas causes a warning: those \
        Pods stay gated.",
        example: "kind: StatefulSet
spec:
  replicas: 5   # was: 3",
        fix: "To resize it, scale to 0, wait for its Pods to go, and scale up. To reshape its Pods, or to grow it before \
        Kueue 0.18.8 and 0.19.4, delete it and create it again.",
    },
    scope: Scope::Handled,
    capability: Some(Capability::ImmutablePodSets),
    is_enforced_by_kueue: true,
    check,
};

const RECREATE_FIX: &str = "Delete it and create it again with the size that you want.";

fn check(review: &Review, report: &mut Report) {
    let Some(old) = review.old.filter(|_| review.queueing.is_managed()) else { return };
    let subject = review.format_subject();
    report_role_changes(review, report, old);

    let (Some(path), Some(old), Some(new)) = (review.job_type.scale_path, old.replicas, review.job.replicas) else {
        return;
    };
    let requirement = if report.is_denying() { Required } else { Optional };
    if let Some((problem, fix)) = find_resize_error(review, old, new, requirement) {
        let problem = format_args!("{subject} cannot go from {} to {} replicas: {problem}.", old.desired, new.desired);
        report.add_at(path.clone(), problem, fix);
    } else if old.desired == 0
        && new.desired > 0
        && !review.config.may_have_behavior(Behavior::StatefulSetResize)
        && let Some(count) =
            find_workload(review, Optional).and_then(|workload| workload.pod_count).filter(|count| *count < new.desired)
    {
        // Kueue keeps the count, finishes the Workload as out of sync, and creates no other.
        let pods = format_count(count.max(0) as usize, "Pod");
        let problem = format_args!(
            "{subject} has a Workload for {pods}, so with {} replicas its Pods will stay gated.",
            new.desired
        );
        report.add_at(path.clone(), problem, RECREATE_FIX).downgrade_to_warning();
    }
}

/// The problem and the fix.
fn find_resize_error(
    review: &Review,
    old: Replicas,
    new: Replicas,
    requirement: LookupRequirement,
) -> Option<(&'static str, &'static str)> {
    match (old.desired, new.desired) {
        (from, to) if from == to || to == 0 => None,
        (0, _) if new.current > 0 => Some(("its earlier Pods are still there", "Wait until they are gone.")),
        (0, _) => find_workload(review, requirement).is_some_and(|workload| !workload.is_unreserved).then_some((
            "Kueue has not yet released its earlier Workload",
            "Try again in a moment. If this persists, delete it and create it again.",
        )),
        (from, to) if to > from && !review.config.has_behavior(Behavior::StatefulSetResize) => {
            Some(("its quota is for a fixed number of Pods", RECREATE_FIX))
        }
        _ => Some(("its quota is for a fixed number of Pods", "Scale it to 0 first, then to the size that you want.")),
    }
}

fn find_workload<'a>(review: &Review<'a>, requirement: LookupRequirement) -> Option<&'a Workload> {
    let (metadata, is_short) = (&review.job.metadata, review.config.has(Feature::ShortWorkloadNames));
    let (group, kind) = (split_api_version(&review.job_type.api_version).0, &review.job_type.kind);
    let get_by_uid = |uid| {
        review
            .reader
            .get::<Workload>(&generate_workload_name(group, kind, &metadata.name, Some(uid), is_short), requirement)
    };
    match get_by_uid(&metadata.uid) {
        // Earlier releases of Kueue hashed an empty uid.
        LookupResult::Absent => get_by_uid("").known(),
        result => result.known(),
    }
}
