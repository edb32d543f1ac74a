//! Whether an update starts Pods for which no admitted Workload holds quota.

use foldhash::HashMap;

use super::lookup::LookupRequirement::Required;
use super::lookup::LookupResult;
use super::records::PodSetAssignment;
use super::review::Review;
use super::scheduling::get_pod_requests;
use super::workloads::{get_ancestor_workload_name, get_own_workload, get_workload};
use crate::job::keys::{ADMISSION_GATE, ELASTIC_GATE};
use crate::job::{JobView, PodSet};

/// How an update would start Pods.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Start {
    Resume,
    GateRemoval,
    /// More Pods for a running top-level job.
    Growth,
    /// More Pods for a job that is part of another job's Workload.
    ChildGrowth,
}

pub fn find_unadmitted_start(review: &Review) -> Option<Start> {
    let (job, authorizer) = (review.job, review.authorizer);
    let old = review.old.filter(|_| job.metadata.deletion_timestamp.is_none())?;
    if review.job_type.is_pod() {
        return removes_required_gate(review, old).then_some(Start::GateRemoval);
    }
    review.job_type.get_suspend_path().filter(|_| !job.is_skipped)?;
    let (is_resumed, is_grown) = (job.resumes(old), find_grown_pod_set(job, old).is_some());
    if !is_resumed && !is_grown {
        return None;
    }
    if let Some(ancestor) = review.ownership.get_ancestry(Required).managed {
        if authorizer.is_controller(Required) {
            return None;
        }
        // The added Pods of an elastic job are gated, and Ray's autoscaler adds them to the child.
        if is_grown && !(ancestor.record.elastic && review.config.is_elastic(job)) {
            return Some(Start::ChildGrowth);
        }
        if !is_resumed {
            return None;
        }
        let workload =
            get_ancestor_workload_name(review, ancestor).and_then(|name| get_workload(review, &name, Required).known());
        return workload.is_none_or(|workload| workload.admission.is_none()).then_some(Start::Resume);
    }
    // A skipped job got no default queue when it was created.
    if job.metadata.queue().is_none()
        && !review.config.manage_all
        && !(old.is_skipped && review.queueing.would_be_queued())
    {
        return None;
    }
    // An external framework's controller resumes its own jobs, and may name their Workloads in any way.
    if review.job_type.is_external() && authorizer.may_update_status(review.job_type, &job.metadata.name) {
        return None;
    }
    if review.config.is_elastic(old) {
        // Its Workload's name changes with each resize, and its Pods are gated one by one.
        return (is_resumed && !authorizer.may_admit_workloads()).then_some(Start::Resume);
    }
    let start = if is_resumed { Start::Resume } else { Start::Growth };
    (job.suspend != Some(true) && !is_admitted(review, old)).then_some(start)
}

/// The first pod set that has more Pods than in `old`.
pub fn find_grown_pod_set<'a>(job: &'a JobView, old: &JobView) -> Option<PodSet<'a>> {
    let old_counts: HashMap<_, _> = old.list_pod_sets().map(|set| (set.name, set.count())).collect();
    job.list_pod_sets()
        .find(|set| !old.has_unknown_pod_sets && set.count() > old_counts.get(set.name).copied().unwrap_or(0))
}

fn removes_required_gate(review: &Review, old: &JobView) -> bool {
    let (Some(set), Some(old_set)) = (review.job.get_first_pod_set(), old.get_first_pod_set()) else { return false };
    // Kueue will never release a gated Pod that has left its queue.
    let is_queued = || {
        old.metadata.queue().is_some() || review.ownership.is_suspended_by_parent() || review.queueing.would_be_queued()
    };
    set.spec.list_removed_gates(old_set.spec).any(|gate| match gate {
        ADMISSION_GATE => is_queued() && !is_admitted(review, old),
        // Kueue removes it from as many Pods as the admitted Workload slice has.
        ELASTIC_GATE => !review.authorizer.may_admit_workloads(),
        _ => false,
    })
}

/// True while the Workload is unknown.
fn is_admitted(review: &Review, old: &JobView) -> bool {
    let workload = match get_own_workload(review, old, Required) {
        LookupResult::Known(workload) => workload,
        result => return !result.is_absent(),
    };
    let Some(assignments) = &workload.admission else { return false };
    let is_covered =
        review.job_type.is_pod() || review.job.list_pod_sets().all(|set| is_covered(review, set, assignments));
    // Anyone can name an admitted Workload as a prebuilt one or as a group, so it must name the job in turn.
    if workload.belongs_to(&old.metadata.uid) && is_covered {
        return true;
    }
    // The requester may be Kueue under another name, which never adds Pods.
    (is_covered || find_grown_pod_set(review.job, old).is_none()) && review.authorizer.may_admit_workloads()
}

fn is_covered<'a>(review: &Review<'a>, set: PodSet<'a>, assignments: &[PodSetAssignment]) -> bool {
    let assignment =
        assignments.iter().find(|assignment| set.name.is_empty() || assignment.name.eq_ignore_ascii_case(set.name));
    let Some(assignment) = assignment else { return assignments.is_empty() };
    set.count() <= assignment.count.unwrap_or(1).into()
        && get_pod_requests(review, set)
            .iter()
            .all(|(name, amount)| assignment.covers_request(name, *amount) != Some(false))
}
