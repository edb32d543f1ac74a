//! Whether the job is queued, and where.

use std::cell::OnceCell;

use super::authorization::Authorizer;
use super::context::Context;
use super::lookup::LookupRequirement::{self, Optional, Required};
use super::lookup::LookupResult;
use super::namespace::{DEFAULT_QUEUE, NamespaceState};
use super::ownership::Ownership;
use super::records::{LocalQueue, StopPolicy};
use super::request::Phase;
use crate::job::keys::{Key, Map};
use crate::job::metadata_ref::{MetadataEntry, MetadataRef};
use crate::job::names::{is_dns_subdomain, is_queue_label};
use crate::job::{Capability, JobView};
use crate::settings::{Feature, Support};

pub struct Queueing<'a> {
    context: &'a Context<'a>,
    namespace: &'a NamespaceState<'a>,
    ownership: &'a Ownership<'a>,
    /// Of the lookups that decide whether the job is managed, which a mutation and some denials of updates depend on.
    requirement: LookupRequirement,
    queue: OnceCell<Option<&'a str>>,
}

impl<'a> Queueing<'a> {
    pub fn new(context: &'a Context<'a>, namespace: &'a NamespaceState<'a>, ownership: &'a Ownership<'a>) -> Self {
        let requirement = if context.phase == Phase::Mutate || context.old.is_some() { Required } else { Optional };
        Queueing { context, namespace, ownership, requirement, queue: OnceCell::new() }
    }

    /// Whether Kueue would treat the object as a job of its own, given a queue.
    pub fn can_be_queued(&self, requirement: LookupRequirement) -> bool {
        let Context { config, job, job_type, .. } = self.context;
        let is_deleted =
            !job_type.is_pod() && job.metadata.deletion_timestamp.is_some() && config.has(Feature::SkipDeleted);
        job_type.support == Support::Enabled
            && !job.is_skipped
            && !is_deleted
            && !self.ownership.is_suspended_by_parent()
            && self.ownership.find_managed_ancestor(requirement).is_none()
    }

    pub fn is_managed(&self) -> bool {
        let needs_quota = self.get_queue().is_some() || (self.context.config.manage_all && !self.is_exempt());
        needs_quota && self.can_be_queued(self.requirement)
    }

    /// Whether it names a queue or must have one, whatever its owners. Kueue's webhooks validate some fields only then.
    pub fn needs_queue(&self) -> bool {
        self.context.job.metadata.queue().is_some() || (self.context.config.manage_all && !self.is_exempt())
    }

    /// Whether the job, or each of its Pods, waits for quota.
    pub fn waits_for_quota(&self) -> bool {
        self.is_managed() || self.get_template_queue().is_some()
    }

    /// A Pod that is gated on behalf of a parent, and for which Kueue creates a Workload because it has the `managed`
    /// label. The Pods of a serving workload are left out, since their template is validated.
    pub fn is_self_queued_pod(&self) -> bool {
        let Context { job, job_type, .. } = self.context;
        let metadata = &job.metadata;
        job_type.is_pod()
            && metadata
                .annotations
                .get(Key::SuspendingParent)
                .is_some_and(|parent| job_type.support == Support::Enabled || !parent.is_empty())
            && metadata.labels.get(Key::Managed) == Some("true")
            && metadata.queue().is_some()
            && !metadata.controller().is_some_and(|owner| owner.has_built_in_controller())
    }

    /// Whether it is queued only if it names a queue: a node's daemon, or what the administrator has excluded.
    pub fn is_exempt(&self) -> bool {
        self.is_excluded() || self.ownership.is_node_daemon()
    }

    fn is_excluded(&self) -> bool {
        let Context { config, policy, job, job_type, .. } = self.context;
        let is_outside_scope = |kind: &str, metadata: MetadataRef| {
            config.webhook_scopes.iter().find(|scope| scope.kind == kind).is_some_and(|scope| {
                !metadata.labels.matches(&scope.object_selector)
                    || self.namespace.matches(&scope.namespace_selector, Required) == Some(false)
            })
        };
        let is_excluded_pod = |metadata: MetadataRef| {
            let mut pod_types = config.job_types().filter(|job_type| job_type.is_pod());
            policy.excluded_pod_selector.as_ref().is_some_and(|selector| metadata.labels.matches(selector))
                || (!config.webhook_scopes.is_empty() && pod_types.any(|pod| is_outside_scope(&pod.kind, metadata)))
        };
        // A serving workload is queued through its Pods, so it is excluded with them.
        let is_queued_as_pods = job_type.is_pod() || job_type.is_serving();
        (is_queued_as_pods && job.list_pod_sets().any(|set| is_excluded_pod(set.metadata)))
            || is_outside_scope(&job_type.kind, job.metadata_ref())
    }

    /// Whether the object would be queued or denied if it had no owner.
    pub fn would_be_queued(&self) -> bool {
        let Context { config, job, .. } = self.context;
        let queues_every_job = || {
            config.manage_all
                || self.namespace.requires_queue()
                || self.namespace.get_default_queue(Required).known().is_some()
        };
        job.metadata.names_queue() || (!self.is_excluded() && queues_every_job())
    }

    /// Whether a label that the job lacks may get its default.
    pub fn takes_default(&self, key: Key) -> bool {
        // A new default must not gate a Deployment that is already serving; `kubectl replace` keeps its label.
        let had_label = self.context.old.is_none_or(|old| old.metadata.labels.get_non_empty(key).is_some());
        (had_label || (key == Key::QueueName && self.is_first_gating_update())) && self.takes_default_at_creation()
    }

    pub fn takes_default_at_creation(&self) -> bool {
        match self.context.job_type.is_pod() {
            true => !self.ownership.is_node_daemon() && self.can_be_queued(self.requirement),
            false => !self.ownership.has_enabled_parent() && !self.ownership.is_suspended_by_parent(),
        }
    }

    /// Whether this update makes Kueue gate the Pods of a serving workload that ran without any queue.
    pub fn is_first_gating_update(&self) -> bool {
        let Context { config, job, job_type, phase, .. } = self.context;
        let Some(old) = self.context.old.filter(|_| config.manage_all && job_type.is_serving()) else { return false };
        let is_marked =
            |job: &JobView| job.list_pod_sets().any(|set| set.metadata.annotations.has(Key::SuspendingParent));
        let pods_had_queue =
            job_type.has(Capability::WorkloadPerPod) && old.list_pod_sets().any(|set| set.metadata.queue().is_some());
        old.metadata.queue().is_none()
            && !pods_had_queue
            && !is_marked(old)
            && (*phase == Phase::Mutate || is_marked(job))
            && self.can_be_queued(self.requirement)
    }

    /// Whether the job has yet to be given its defaults, here or by Kueue's webhook for its kind.
    pub fn awaits_defaults(&self) -> bool {
        let Context { job_type, phase, request, .. } = self.context;
        let precedes_kueue_webhook =
            request.requester.is_none() && job_type.is_metadata_only() && job_type.framework.is_some();
        *phase == Phase::Mutate || self.context.is_wrapped() || precedes_kueue_webhook
    }

    /// The job's queue, defaults included.
    pub fn get_queue(&self) -> Option<&'a str> {
        *self.queue.get_or_init(|| match self.context.job.metadata.queue() {
            Some(queue) if !self.is_defaulted_by_kueue(Key::QueueName) => Some(queue),
            label => self.compute_default_queue().or(label),
        })
    }

    /// Whether Kueue's own mutating webhook has just set the label to `default`, which the policy's default replaces.
    pub fn is_defaulted_by_kueue(&self, key: Key) -> bool {
        let Context { job, job_type, old, phase, request, .. } = self.context;
        let has_default = |metadata: MetadataRef| metadata.labels.get(key) == Some(DEFAULT_QUEUE);
        // With server-side apply, nobody manages the labels that a Job inherits from its template.
        let is_inherited = || !job_type.is_serving() && job.list_metadata(1).skip(1).any(has_default);
        *phase == Phase::Mutate
            && request.requester.is_some()
            && has_default(job.metadata_ref())
            && old.is_none_or(|old| !has_default(old.metadata_ref()))
            && job.is_label_from_webhook(key)
            && !is_inherited()
    }

    /// The label that names the job's priority class: its own, else that of the template of its queued Pods.
    pub fn get_priority_class_label(&self) -> MetadataEntry<'a> {
        let own = self.context.job.metadata_ref().label(Key::PriorityClass);
        let template = self.get_pod_job_template().map(|template| template.label(Key::PriorityClass));
        template.filter(|label| own.text().is_empty() && !label.text().is_empty()).unwrap_or(own)
    }

    fn compute_default_queue(&self) -> Option<&'a str> {
        let Context { job, job_type, old, .. } = self.context;
        if !self.awaits_defaults() || !self.takes_default(Key::QueueName) {
            return None;
        }
        let annotation = job.metadata.annotations.get(Key::QueueName);
        if let Some(name) = annotation.filter(|name| !job_type.is_metadata_only() && is_queue_label(name)) {
            return Some(name);
        }
        // A serving workload cannot drop its queue, so one that has it keeps it through `kubectl replace`.
        let had_queue = old.is_some_and(|old| old.metadata.queue().is_some());
        if self.ownership.get_pod_node().is_some() || (self.ownership.get_template_node().is_some() && !had_queue) {
            return None;
        }
        self.get_implicit_queue(self.requirement).known()
    }

    /// The queue that the job gets if it names none.
    pub fn get_implicit_queue(&self, requirement: LookupRequirement) -> LookupResult<&'a str> {
        let Context { job_type, reader, .. } = self.context;
        if self.is_excluded() {
            return LookupResult::Absent;
        }
        if job_type.is_metadata_only() {
            // Kueue's own webhook labels this kind. It knows no policy, and skips a stopped queue.
            return match reader.get::<LocalQueue>(DEFAULT_QUEUE, requirement) {
                LookupResult::Known(queue) if queue.spec.stop_policy != StopPolicy::None => LookupResult::Absent,
                result => result.and_then_known(|_| Some(DEFAULT_QUEUE)),
            };
        }
        let default_queue = self.namespace.get_default_queue(requirement);
        let owner_queue = if job_type.is_pod() { self.ownership.get_ancestry(requirement).queue } else { None };
        let Some(owner_queue) = owner_queue else { return default_queue };
        // The default queue takes precedence over an owner reference that was not authorized.
        let trusts_owner =
            || self.ownership.is_owned_by_pod() || Authorizer(self.context).trusts_controller(requirement);
        if default_queue.known().is_some() && !trusts_owner() {
            default_queue
        } else {
            LookupResult::Known(owner_queue)
        }
    }

    /// The job's queue, if a LocalQueue could have that name.
    pub fn get_valid_queue(&self) -> Option<&'a str> {
        let queue = self.get_queue().or_else(|| self.get_template_queue()?.value);
        queue.filter(|name| self.context.job_type.is_metadata_only() || is_dns_subdomain(name))
    }

    /// The label on a template that names the queue of each Pod, where the job itself names none.
    pub fn get_template_queue(&self) -> Option<MetadataEntry<'a>> {
        let (label, config) = (self.get_pod_job_template()?.label(Key::QueueName), self.context.config);
        let is_effective = !label.text().is_empty()
            && (config.manage_all || config.get_pod_support() == Support::Enabled)
            && self.get_queue().is_none()
            && self.can_be_queued(self.requirement);
        is_effective.then_some(label)
    }

    /// The template of a kind whose Pods are each a job, so that a job's keys count there too.
    pub fn get_pod_job_template(&self) -> Option<MetadataRef<'a>> {
        let Context { job, job_type, .. } = self.context;
        if job_type.has(Capability::WorkloadPerPod) { job.get_first_pod_set().map(|set| set.metadata) } else { None }
    }

    /// Whether something other than Kueue's job controller creates its Workload, so that the job does not show whether
    /// it will start.
    pub fn has_external_workload(&self) -> bool {
        let Context { config, job, .. } = self.context;
        let is_prebuilt =
            |metadata: MetadataRef| Map::BOTH.iter().any(|&map| metadata.entry(map, Key::PrebuiltWorkload).is_set());
        !config.get_prebuilt_workload(job).text().is_empty()
            || job.metadata.labels.has(Key::MultiKueueOrigin)
            || self.get_pod_job_template().is_some_and(is_prebuilt)
    }
}
