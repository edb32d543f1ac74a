//! Whether the constraints were already applied to an object, through the parent or the template that it comes from.

use super::subject::Subject;
use crate::engine::ancestry::{Ancestor, Ancestry};
use crate::engine::lookup::LookupRequirement::Required;
use crate::job::keys::Key;
use crate::job::{Capability, Role};
use crate::settings::{JobType, Support};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin<'a> {
    /// It is checked as the requester's own.
    Requester,
    /// A controller copied it from the template of this kind. It is a job of its own, and so still gets defaults.
    Template(&'a str),
    /// It is part of another job, or Kueue never queues it.
    Exempt,
}

pub fn find_origin<'a>(subject: &Subject<'a>) -> Origin<'a> {
    if subject.job_type.support != Support::Enabled || subject.job.is_skipped {
        return Origin::Exempt;
    }
    // Whoever wrote the old version, its violations are not the present requester's.
    if subject.is_previous_version {
        return Origin::Requester;
    }
    if subject.job.metadata.queue().is_none() && subject.ownership.is_node_daemon() {
        return Origin::Exempt;
    }
    let Some(owner) = subject.job.get_object_metadata().controller() else { return Origin::Requester };
    if let Role::OwnerLink(_) = subject.request.job_type.role {
        let is_copy = subject.job_type.is(&owner.api_version, &owner.kind)
            && subject.authorizer.may_update_status(subject.job_type, &owner.name);
        return if is_copy { Origin::Exempt } else { Origin::Requester };
    }
    match subject.config.get_reviewed_type(&owner.api_version, &owner.kind) {
        _ if subject.is_wrapped() => Origin::Requester,
        Some(wrapper) if is_created_by_wrapper(subject, wrapper) => Origin::Template(&wrapper.kind),
        _ => find_origin_in_ancestry(subject, subject.ownership.get_ancestry(Required)),
    }
}

pub fn is_child(subject: &Subject) -> bool {
    find_origin_in_ancestry(subject, subject.ownership.get_ancestry(Required)) != Origin::Requester
}

fn is_created_by_wrapper(subject: &Subject, wrapper: &JobType) -> bool {
    // `kubectl create job --from` writes the same owner reference, so it is not trusted offline either.
    let is_controller = || {
        subject.request.requester.is_some_and(|requester| wrapper.controller_users.contains(&requester.username))
            || (subject.reader.state.can_authorize() && subject.authorizer.is_controller(Required))
    };
    matches!(wrapper.role, Role::Wrapper(wrapped) if wrapped.api == subject.job_type.api) && is_controller()
}

fn find_origin_in_ancestry<'a>(subject: &Subject<'a>, ancestry: &Ancestry<'a>) -> Origin<'a> {
    // On a cluster the engine runs again once the owner is read.
    if ancestry.unknown.is_some() {
        return Origin::Exempt;
    }
    let parent = if subject.ownership.is_owned_by_pod() { ancestry.pod_parent_job } else { ancestry.nearest_enabled };
    let Some(parent) = parent.filter(|parent| !parent.job_type.is_pod()) else { return Origin::Requester };
    let is_authorized = subject.authorizer.is_controller(Required)
        || (subject.ownership.is_owned_by_pod() && subject.authorizer.may_update_status(parent.job_type, parent.name));
    let has_owner_link =
        subject.ownership.get_controller_type().is_some_and(|owner| matches!(owner.role, Role::OwnerLink(_)));
    if !is_authorized {
        Origin::Requester
    } else if parent.job_type.has(Capability::WorkloadPerPod) {
        Origin::Template(&parent.job_type.kind)
    } else if has_owner_link || has_own_workload(subject, ancestry, parent) {
        Origin::Requester
    } else {
        Origin::Exempt
    }
}

/// Whether a child is queued by itself, through labels that its parent's template gave it.
fn has_own_workload(subject: &Subject, ancestry: &Ancestry, parent: Ancestor) -> bool {
    let metadata = &subject.job.metadata;
    let is_managed_pod =
        subject.job_type.is_pod() && metadata.labels.has(Key::Managed) && !parent.job_type.is_serving();
    metadata.names_queue() && (!ancestry.is_counted || is_managed_pod)
}
