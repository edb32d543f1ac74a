//! The quota that a ClusterQueue has available now, given what its cohort tree has reserved.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::explanation::QuotaAvailability;
use crate::cluster::Store;
use crate::cluster::state::{State, get_setup_resource};
use crate::engine::queues::get_record;
use crate::engine::records::{Amounts, ClusterQueue, Cohort, Record};
use crate::engine::{ClusterState, Lookup, ObjectRef, Resource};
use crate::inspect::queue_status::UsageStatus;
use crate::job::quantity::Quantity;
use crate::manifest::FileError;

/// Bounds the walk up a cohort tree, whose parents may form a cycle.
const MAX_COHORT_DEPTH: usize = 64;

/// The fields of a LocalQueue or a ClusterQueue that the engine's records omit.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct QueueDetails {
    pub spec: SchedulingSpec,
    pub status: UsageStatus,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct SchedulingSpec {
    pub queueing_strategy: String,
    pub preemption: Preemption,
    pub admission_scope: AdmissionScope,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Preemption {
    pub within_cluster_queue: String,
    pub reclaim_within_cohort: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct AdmissionScope {
    pub admission_mode: String,
}

/// The details of each ClusterQueue, by name.
pub type ClusterQueueDetails = BTreeMap<String, QueueDetails>;

pub fn read_cluster_queue_details(state: &State) -> Result<ClusterQueueDetails, FileError> {
    let queues = state.items().filter(|(_, item)| get_setup_resource(item) == Some(Resource::ClusterQueue));
    queues.map(|(source, item)| Ok((item.identity("").1, source.decode(&item)?))).collect()
}

/// Returns a row for each flavor of ClusterQueue `name` and each resource in `needed`.
///
/// A queue's available quota equals its maximum quota in a tree in which every reservation is subtracted from the
/// nominal quota, so `store` is changed in that way and the engine computes the result.
pub fn compute_availability(
    mut store: Store,
    details: &ClusterQueueDetails,
    name: &str,
    needed: &Amounts,
) -> Vec<QuotaAvailability> {
    let (Some(queue), Some(own_details)) =
        (get_record::<ClusterQueue>(&store, name).known().cloned(), details.get(name))
    else {
        return Vec::new();
    };
    for (name, QueueDetails { status, .. }) in details {
        let Some(mut queue) = get_record::<ClusterQueue>(&store, name).known().cloned() else { continue };
        for flavor in queue.spec.resource_groups.iter_mut().flat_map(|group| &mut group.flavors) {
            for quota in &mut flavor.resources {
                let reserved = status.flavors_reservation.get_total(&flavor.name, &quota.name);
                quota.nominal_quota = quota.nominal_quota.saturating_sub(reserved);
            }
        }
        store.set(ObjectRef::new(&Resource::ClusterQueue, "", name), Some(Record::ClusterQueue(Box::new(queue))));
    }
    let Some(summary) = store.get_queue_summaries().get(name) else { return Vec::new() };
    let is_tree_known = queue.spec.cohort_name.is_empty()
        || [Resource::Cohort, Resource::ClusterQueue].iter().all(|resource| store.is_complete(resource));
    let mut rows = Vec::new();
    for flavor in queue.list_flavors() {
        for quota in &flavor.resources {
            let Some(&needed) = needed.get(&quota.name).filter(|amount| **amount > Quantity::ZERO) else { continue };
            let reserved = own_details.status.flavors_reservation.get_total(&flavor.name, &quota.name);
            let unreserved = quota.nominal_quota.saturating_sub(reserved).max(Quantity::ZERO);
            let available = summary.get_max_quota(&flavor.name, &quota.name).max(Quantity::ZERO);
            let free = unreserved.min(available);
            rows.push(QuotaAvailability {
                flavor: flavor.name.clone(),
                resource: quota.name.clone(),
                needed,
                nominal_quota: quota.nominal_quota,
                reserved,
                free,
                lent: unreserved.saturating_sub(free),
                borrowable: is_tree_known.then(|| available.saturating_sub(free)),
            });
        }
    }
    rows
}

/// Returns the row of a resource that no flavor has enough of, for the flavor that has the most.
pub fn find_shortage(rows: &[QuotaAvailability]) -> Option<(&QuotaAvailability, Quantity)> {
    rows.iter().find_map(|row| {
        let flavors = rows.iter().filter(|other| other.resource == row.resource);
        let available = flavors.map(|row| Some((row, row.free.saturating_add(row.borrowable?))));
        let largest = available.collect::<Option<Vec<_>>>()?.into_iter().max_by_key(|(_, amount)| *amount);
        largest.filter(|(row, amount)| *amount < row.needed)
    })
}

/// The other ClusterQueues in the cohort tree of `name` that borrow a resource of `needed` in one of its flavors.
pub fn list_borrowers(store: &Store, details: &ClusterQueueDetails, name: &str, needed: &Amounts) -> Vec<String> {
    let Some(queue) = get_record::<ClusterQueue>(store, name).known() else { return Vec::new() };
    let Some(root) = find_root_cohort(store, queue) else { return Vec::new() };
    let is_borrowing = |other_name: &str, status: &UsageStatus| {
        let Some(other) = get_record::<ClusterQueue>(store, other_name).known() else { return false };
        let mut flavors = other.list_flavors().filter(|flavor| queue.list_flavors().any(|own| own.name == flavor.name));
        find_root_cohort(store, other) == Some(root)
            && flavors.any(|flavor| {
                let mut quotas = flavor.resources.iter().filter(|quota| needed.contains_key(&quota.name));
                quotas
                    .any(|quota| status.flavors_reservation.get_total(&flavor.name, &quota.name) > quota.nominal_quota)
            })
    };
    let borrowers = details.iter().filter(|(other, details)| *other != name && is_borrowing(other, &details.status));
    borrowers.map(|(name, _)| name.clone()).collect()
}

fn find_root_cohort<'a>(store: &'a Store, queue: &'a ClusterQueue) -> Option<&'a str> {
    let get_parent = |name: &&str| Some(&*get_record::<Cohort>(store, name).known()?.spec.parent_name);
    let path = std::iter::successors(Some(&*queue.spec.cohort_name), get_parent);
    path.take_while(|name| !name.is_empty()).take(MAX_COHORT_DEPTH).last()
}

/// Describes which Workloads a Workload with `priority` may preempt.
pub fn describe_preemption(preemption: &Preemption, priority: i64, has_cohort: bool) -> String {
    let within_queue = match &*preemption.within_cluster_queue {
        "LowerPriority" => format!("It may preempt Workloads in its ClusterQueue with a priority below {priority}."),
        "LowerOrNewerEqualPriority" => format!(
            "It may preempt Workloads in its ClusterQueue with a priority below {priority}, or newer ones with the same."
        ),
        _ => "It may not preempt Workloads in its ClusterQueue (withinClusterQueue: Never).".to_owned(),
    };
    let within_cohort = match &*preemption.reclaim_within_cohort {
        _ if !has_cohort => "",
        "Any" => " It may reclaim lent quota.",
        "LowerPriority" => " It may reclaim lent quota from Workloads with a lower priority.",
        _ => " It may not reclaim lent quota (reclaimWithinCohort: Never).",
    };
    within_queue + within_cohort
}
