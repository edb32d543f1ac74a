//! Precomputed properties of each ClusterQueue, so that an admission request does not traverse the queue objects.

use std::borrow::Cow;
use std::fmt;

use foldhash::HashMap;

use super::cohort_tree::CohortTree;
use super::dependencies::DependencyKind;
use super::health::{InactiveReason, list_inactive_reasons};
use super::typed_lookup::{get_record, list_records};
use crate::engine::lookup::{Lookup, LookupResult};
use crate::engine::records::{AdmissionCheck, ClusterQueue, LocalQueue, Record, ResourceFlavor, ResourceGroup};
use crate::engine::resource::{ObjectRef, Resource};
use crate::job::keys::PROVISIONING_CONTROLLER;
use crate::job::quantity::Quantity;
use crate::settings::{Feature, KueueConfig};
use crate::text::quote;

/// Cluster objects, and the summaries that are computed from them whenever the queues change.
pub trait ClusterState: Lookup {
    fn get_queue_summaries(&self) -> &ClusterQueueSummaries;
}

/// The summary of each ClusterQueue, by name.
#[derive(Debug, Clone, Default)]
pub struct ClusterQueueSummaries(HashMap<String, ClusterQueueSummary>);

#[derive(Debug, Clone)]
pub struct ClusterQueueSummary {
    inactive_reasons: Vec<InactiveReason>,
    /// By flavor name and resource name. [`Quantity::MAX`] if the cohort tree is incomplete.
    max_quotas: HashMap<String, HashMap<String, Quantity>>,
    /// By resource group. None if a flavor is unknown.
    pub topology_supports: Option<Vec<TopologySupport>>,
    /// Also true if an AdmissionCheck is unknown.
    pub may_use_multikueue: bool,
    pub has_provisioning_check: bool,
}

/// Which flavors of a resource group have a `topologyName`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TopologySupport {
    None,
    Partial,
    All,
}

fn get_topology_support(lookup: &dyn Lookup, group: &ResourceGroup) -> Option<TopologySupport> {
    let mut count = 0;
    for flavor in &group.flavors {
        count += usize::from(get_record::<ResourceFlavor>(lookup, &flavor.name).known()?.spec.topology_name.is_some());
    }
    Some(match count {
        0 => TopologySupport::None,
        _ if count < group.flavors.len() => TopologySupport::Partial,
        _ => TopologySupport::All,
    })
}

impl ClusterQueueSummaries {
    /// `lookup` must return results from memory.
    pub fn compute(lookup: &dyn Lookup) -> ClusterQueueSummaries {
        let tree = CohortTree::new(lookup);
        let summarize = |(name, queue): (&str, &ClusterQueue)| {
            let inactive_reasons = list_inactive_reasons(lookup, name, queue, tree.is_in_cycle(queue));
            let checks =
                || queue.list_admission_checks().map(|(name, _)| get_record::<AdmissionCheck>(lookup, name).known());
            let groups = queue.spec.resource_groups.iter();
            let summary = ClusterQueueSummary {
                inactive_reasons,
                max_quotas: tree.compute_max_quotas(queue),
                topology_supports: groups.map(|group| get_topology_support(lookup, group)).collect(),
                may_use_multikueue: checks().any(|check| check.is_none_or(AdmissionCheck::is_multikueue)),
                has_provisioning_check: checks()
                    .flatten()
                    .any(|check| check.spec.controller_name == PROVISIONING_CONTROLLER),
            };
            (name.to_owned(), summary)
        };
        ClusterQueueSummaries(list_records::<ClusterQueue>(lookup).map(summarize).collect())
    }

    pub fn get(&self, cluster_queue: &str) -> Option<&ClusterQueueSummary> {
        self.0.get(cluster_queue)
    }
}

impl ClusterQueueSummary {
    /// Returns the maximum quota, including borrowing, for `resource` in `flavor`.
    pub fn get_max_quota(&self, flavor: &str, resource: &str) -> Quantity {
        self.max_quotas.get(flavor).and_then(|quotas| quotas.get(resource)).copied().unwrap_or_default()
    }
}

/// Returns why a LocalQueue is inactive. `look_up` confirms the absence of each object that the reason depends on.
pub fn find_inactive_reason<'a>(
    state: &'a dyn ClusterState,
    config: &KueueConfig,
    (name, queue): (&str, &LocalQueue),
    look_up: impl Fn(ObjectRef) -> LookupResult<&'a Record>,
) -> Option<Cow<'a, InactiveReason>> {
    let subject = fmt::from_fn(|f| write!(f, "LocalQueue {}", quote(name)));
    if let Some(reason) = InactiveReason::from_stop_policy(&subject, queue.spec.stop_policy) {
        return Some(Cow::Owned(reason));
    }
    let cluster_queue = &queue.spec.cluster_queue;
    if look_up(ObjectRef::new(&Resource::ClusterQueue, "", cluster_queue)).is_absent() {
        let dependency = DependencyKind::ClusterQueue.with_name(cluster_queue);
        return Some(Cow::Owned(InactiveReason::from_missing(state, &subject, dependency)));
    }
    let is_confirmed = |reason: &&InactiveReason| {
        // `count` does not short-circuit as `all` does, so one pass records every cache miss.
        (!reason.requires_topology_gate || config.has(Feature::Topology))
            && reason.missing.iter().filter(|key| !look_up(key.as_ref()).is_absent()).count() == 0
    };
    state.get_queue_summaries().get(cluster_queue)?.inactive_reasons.iter().find(is_confirmed).map(Cow::Borrowed)
}
