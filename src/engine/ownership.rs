//! Whom a job belongs to: a user, a parent job or a node.

use std::cell::OnceCell;

use super::ancestry::{Ancestor, Ancestry};
use super::authorization::Authorizer;
use super::context::Context;
use super::lookup::LookupRequirement::{self, Required};
use crate::job::keys::Key;
use crate::job::{Capability, Suspension};
use crate::settings::JobType;

const MIRROR_ANNOTATION: &str = "kubernetes.io/config.mirror";

pub struct Ownership<'a> {
    context: &'a Context<'a>,
    ancestry: OnceCell<Ancestry<'a>>,
}

impl<'a> Ownership<'a> {
    pub fn new(context: &'a Context<'a>) -> Self {
        Ownership { context, ancestry: OnceCell::new() }
    }

    pub fn get_ancestry(&self, requirement: LookupRequirement) -> &Ancestry<'a> {
        let ancestry = self.ancestry.get_or_init(|| Ancestry::walk(self.context));
        if let Some(unknown) = &ancestry.unknown {
            self.context.reader.add_miss(unknown.as_ref(), requirement);
        }
        ancestry
    }

    /// The ancestor that keeps the object from being queued by itself.
    pub fn find_managed_ancestor(&self, requirement: LookupRequirement) -> Option<Ancestor<'a>> {
        let ancestry = self.get_ancestry(requirement);
        let ancestor = ancestry.managed?;
        // Kueue treats every other kind as a child in any case, so `unauthorized-owner` denies it instead.
        if !self.context.job_type.is_pod() {
            return Some(ancestor);
        }
        let is_child = match self.context.old {
            Some(old) => !old.metadata.labels.has(Key::Managed),
            None => ancestry.is_counted && Authorizer(self.context).trusts_controller(requirement),
        };
        is_child.then_some(ancestor)
    }

    /// None if there is no controller, or if Kueue does not know its kind.
    pub fn get_controller_type(&self) -> Option<&'a JobType> {
        let owner = self.context.job.metadata.controller()?;
        self.context.config.job_type(&owner.api_version, &owner.kind).map(|job_type| &**job_type)
    }

    /// Whether its controller is of a kind that Kueue manages, queued or not.
    pub fn has_enabled_parent(&self) -> bool {
        self.get_controller_type().is_some_and(JobType::is_enabled)
    }

    pub fn is_owned_by_pod(&self) -> bool {
        self.get_controller_type().is_some_and(|job_type| job_type.is_pod())
    }

    /// A Pod that is gated on behalf of its parent, or a serving workload that is part of another one.
    pub fn is_suspended_by_parent(&self) -> bool {
        let Context { job, job_type, .. } = self.context;
        let get_parent = || job.get_first_pod_set()?.metadata.annotation(Key::SuspendingParent).value;
        match job_type.suspension {
            Suspension::SchedulingGate => job.metadata.annotations.has(Key::SuspendingParent),
            Suspension::PodTemplates(own_name) if job_type.has(Capability::DelegatesToParent) => {
                get_parent().is_some_and(|parent| parent != own_name)
            }
            _ => false,
        }
    }

    /// A DaemonSet's Pod or a mirror Pod, which is queued only if it names a queue.
    pub fn is_node_daemon(&self) -> bool {
        if !self.context.job_type.is_pod() {
            return false;
        }
        let (metadata, authorizer) = (&self.context.job.metadata, Authorizer(self.context));
        if metadata.controller().is_some_and(|owner| owner.is_daemon_set()) {
            return authorizer.trusts_controller(Required);
        }
        metadata.annotations.get_any(MIRROR_ANNOTATION).is_some()
            && !authorizer.is_copying_template()
            && (self.context.old.is_some() || authorizer.may_patch_node(self.get_pod_node().unwrap_or_default()))
    }

    /// The `nodeName` of a Pod, which then cannot be gated.
    pub fn get_pod_node(&self) -> Option<&'a str> {
        self.find_node_name().filter(|_| self.context.job_type.is_pod())
    }

    /// The `nodeName` in a serving workload's template.
    pub fn get_template_node(&self) -> Option<&'a str> {
        self.find_node_name().filter(|_| self.context.job_type.is_serving())
    }

    fn find_node_name(&self) -> Option<&'a str> {
        self.context.job.pod_sets.iter().map(|set| &*set.template.spec.node_name).find(|node| !node.is_empty())
    }

    /// Whether it is the job that a user wrote, and so the one to warn about.
    pub fn is_top_level(&self, requirement: LookupRequirement) -> bool {
        let Context { job, job_type, .. } = self.context;
        if self.is_suspended_by_parent() {
            return job_type.is_pod() && job.metadata.owner_references.is_empty();
        }
        let ancestry = self.get_ancestry(requirement);
        if ancestry.unknown.is_some() || self.find_managed_ancestor(requirement).is_some() {
            return false;
        }
        // The Pods of a job that is not queued draw no warning, since that job did.
        ancestry.nearest_enabled.is_none_or(|ancestor| ancestor.job_type.is_pod())
            || ancestry.managed.is_some()
            || job.metadata.queue().is_some()
            || !Authorizer(self.context).trusts_controller(requirement)
    }
}
