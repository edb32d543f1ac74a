use crate::engine::finding::{Category, RuleDoc};
use crate::engine::lookup::LookupRequirement::Required;
use crate::engine::lookup::LookupResult;
use crate::engine::records::{PodSetAssignment, Workload};
use crate::engine::review::Review;
use crate::engine::rule::{Report, Rule, Scope};
use crate::engine::scheduling::{get_pod_requests, get_request_path, list_increases};
use crate::engine::workloads::{get_ancestor_workload_name, get_own_workload, get_workload};
use crate::job::JobView;
use crate::job::keys::{ADMISSION_GATE, Key};
use crate::text::escape;

pub static RULE: Rule = Rule {
    doc: RuleDoc {
        name: "pod-resize",
        category: Category::Invalid,
        summary: "A Pod is resized above what its Workload reserved",
        reason: "The `resize` subresource changes a Pod's requests in place, and Kueue does not count the change. A Pod \
        of a queued job may shrink, and may grow back to its share of the admitted Workload. A Pod that waits alone \
        may be resized freely.",
        example: "# A Pod whose Workload reserved 1 cpu for it:
resources:
  requests:
    cpu: 100   # was: 1",
        fix: "Create the job again with the larger request.",
    },
    scope: Scope::Handled,
    capability: None,
    is_enforced_by_kueue: false,
    check,
};

fn check(review: &Review, report: &mut Report) {
    let Some(old) = review.old.filter(|_| review.job_type.is_pod()) else { return };
    let (Some(new_set), Some(old_set)) = (review.job.get_first_pod_set(), old.get_first_pod_set()) else { return };
    let (new_spec, old_spec) = (new_set.spec, old_set.spec);
    // Kueue replaces the Workload of a single Pod that changes while it waits.
    let is_pending_single_pod = old_spec.has_gate(ADMISSION_GATE)
        && review.config.get_pod_group(old).text().is_empty()
        && !review.ownership.is_suspended_by_parent();
    if !new_spec.is_resized(old_spec) || is_pending_single_pod {
        return;
    }
    let increases = list_increases(get_pod_requests(review, new_set), &get_pod_requests(review, old_set));
    if increases.is_empty() {
        return;
    }
    let assignment = match find_workload(review, old) {
        None | Some(LookupResult::Unknown) => return,
        Some(result) => result.known().and_then(|workload| find_assignment(workload, old)),
    };
    for (resource, amount) in increases {
        let is_covered = assignment.and_then(|assignment| assignment.covers_request(resource, amount));
        // A resource that the queue does not count is never in an assignment.
        if is_covered.unwrap_or(assignment.is_some() && review.config.ignores_undeclared_resources()) {
            continue;
        }
        let problem = format_args!(
            "{} cannot be resized to {} {}, which is more than its Workload reserved for it.",
            review.format_subject(),
            amount.format_for(resource),
            escape(resource)
        );
        report.add_at(get_request_path(&new_set, resource), problem, "Create the job again with the larger request.");
    }
}

/// None for a Pod that is not part of queued work.
fn find_workload<'a>(review: &Review<'a>, pod: &'a JobView<'a>) -> Option<LookupResult<&'a Workload>> {
    if pod.metadata.labels.has(Key::Managed) || review.ownership.is_suspended_by_parent() {
        return Some(get_own_workload(review, pod, Required));
    }
    let ancestor = review.ownership.get_ancestry(Required).managed?;
    // Under manageJobsWithoutQueueName, a job from before that setting runs with no Workload.
    ancestor.record.queue.as_ref()?;
    let name = get_ancestor_workload_name(review, ancestor)
        .or_else(|| pod.metadata.annotations.get_non_empty(Key::Workload).map(str::to_owned));
    Some(match name.map_or(LookupResult::Absent, |name| get_workload(review, &name, Required)) {
        LookupResult::Known(workload) if !workload.belongs_to(&ancestor.record.uid) => LookupResult::Absent,
        result => result,
    })
}

fn find_assignment<'a>(workload: &'a Workload, pod: &JobView) -> Option<&'a PodSetAssignment> {
    match workload.admission.as_deref()? {
        [only] => Some(only),
        assignments => {
            let name = pod.metadata.annotations.get(Key::RoleHash).filter(|_| pod.metadata.labels.has(Key::Managed));
            let name = name.or(pod.metadata.labels.get(Key::PodSet))?;
            assignments.iter().find(|assignment| assignment.name == name)
        }
    }
}
