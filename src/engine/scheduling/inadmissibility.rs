//! The reasons why a job would never be admitted.

use std::borrow::Cow;

use super::fit::{FlavorAssignmentError, assign_flavors};
use super::limits::{LimitRanges, LimitViolation};
use super::requests::PodSetRequests;
use crate::engine::context::Context;
use crate::engine::lookup::LookupRequirement::Optional;
use crate::engine::lookup::LookupResult;
use crate::engine::namespace::NamespaceState;
use crate::engine::queues::{InactiveReason, find_inactive_reason};
use crate::engine::records::{ClusterQueue, LocalQueue};
use crate::engine::resource::Resource;
use crate::job::selector::Selector;
use crate::settings::{Feature, KueueVersion};

#[derive(Default)]
pub struct Inadmissibility<'a> {
    /// Requests that Kueue rejects in any queue.
    pub limit_violations: Vec<LimitViolation<'a>>,
    /// The first error in resolving the LocalQueue to a flavor. Any others would follow from it.
    pub queue_error: Option<QueueError<'a>>,
    /// The namespace's, if they are known.
    pub limit_ranges: Option<LimitRanges<'a>>,
}

pub enum QueueError<'a> {
    NotFound(&'a str),
    Inactive(Cow<'a, InactiveReason>),
    NamespaceNotSelected {
        cluster_queue: &'a str,
        selector: Option<&'a Selector>,
    },
    FlavorAssignment {
        cluster_queue: &'a str,
        error: FlavorAssignmentError<'a>,
    },
    /// Kueue admits the job, but only to flavors whose `nodeLabels` make the API server reject this pod set's Pods.
    RuntimeClassConflict {
        cluster_queue: &'a str,
        pod_set_index: usize,
    },
}

impl Inadmissibility<'_> {
    /// Whether it depends on how a version of Kueue computes requests.
    fn depends_on_requests(&self) -> bool {
        !self.limit_violations.is_empty()
            || matches!(
                self.queue_error,
                Some(QueueError::FlavorAssignment { .. } | QueueError::RuntimeClassConflict { .. })
            )
    }
}

/// With the version unknown, requests are reported only if they make the job inadmissible in every supported version.
pub fn find_inadmissibility<'a>(
    context: &Context<'a>,
    namespace: &NamespaceState,
    queue: Option<&'a str>,
) -> Inadmissibility<'a> {
    let limit_ranges = LimitRanges::of_namespace(context);
    let find_in_version = |version: KueueVersion| {
        let mut limit_violations = Vec::new();
        let requests = compute_requests(context, version, limit_ranges.as_ref(), &mut limit_violations);
        let requests = if limit_violations.is_empty() { &requests[..] } else { &[] };
        let queue_error = queue.and_then(|queue| find_queue_error(context, namespace, queue, requests));
        Inadmissibility { limit_violations, queue_error, limit_ranges: None }
    };
    let effective = find_in_version(context.config.get_effective_version());
    let versions = if effective.depends_on_requests() { context.config.get_alternative_versions() } else { &[] };
    let mut alternatives = versions.iter().copied().map(find_in_version);
    let certain = alternatives.find(|alternative| !alternative.depends_on_requests()).unwrap_or(effective);
    Inadmissibility { limit_ranges, ..certain }
}

fn compute_requests<'a>(
    context: &Context<'a>,
    version: KueueVersion,
    ranges: Option<&LimitRanges<'a>>,
    violations: &mut Vec<LimitViolation<'a>>,
) -> Vec<PodSetRequests<'a>> {
    // Above the maximum, `too-many-pod-sets` reports the job.
    if !(1..=context.config.get_effective_version().get_max_pod_sets()).contains(&context.job.pod_sets.len()) {
        return Vec::new();
    }
    context.job.list_pod_sets().map(|set| PodSetRequests::new(context, version, set, ranges, violations)).collect()
}

fn find_queue_error<'a>(
    context: &Context<'a>,
    namespace: &NamespaceState,
    name: &'a str,
    requests: &[PodSetRequests<'a>],
) -> Option<QueueError<'a>> {
    let Context { config, reader, .. } = context;
    let local_queue = match reader.get::<LocalQueue>(name, Optional) {
        LookupResult::Absent => return Some(QueueError::NotFound(name)),
        result => result.known().filter(|_| reader.is_current(&Resource::LocalQueue, name))?,
    };
    if let Some(reason) =
        find_inactive_reason(reader.state, config, (name, local_queue), |object| reader.get_record(object, Optional))
    {
        return Some(QueueError::Inactive(reason));
    }
    let cluster_queue = &*local_queue.spec.cluster_queue;
    let queue = reader.get::<ClusterQueue>(cluster_queue, Optional).known();
    let queue = queue.filter(|_| reader.is_current(&Resource::ClusterQueue, cluster_queue))?;
    let selector = queue.spec.namespace_selector.as_ref();
    if selector.is_none_or(|selector| namespace.matches(selector, Optional) == Some(false)) {
        return Some(QueueError::NamespaceNotSelected { cluster_queue, selector });
    }
    // With this gate, `status.effectiveQuotas` replaces the quotas in the spec and changes over time.
    if config.has(Feature::DynamicQuotaOrchestration) {
        return None;
    }
    let summary = reader.state.get_queue_summaries().get(cluster_queue)?;
    if let Some(error) = assign_flavors(context, queue, summary, requests, None) {
        return Some(QueueError::FlavorAssignment { cluster_queue, error });
    }
    let has_conflict = |&index: &usize| {
        requests[index].runtime_class.is_some_and(|class| !class.scheduling.node_selector.is_empty())
            && assign_flavors(context, queue, summary, requests, Some(index)).is_some()
    };
    let pod_set_index = (0..requests.len()).find(has_conflict)?;
    Some(QueueError::RuntimeClassConflict { cluster_queue, pod_set_index })
}
