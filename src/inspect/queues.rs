//! Lists LocalQueues with their health and quota usage.

use std::collections::BTreeMap;

use serde::Serialize;

use super::queue_status::{UsageStatus, WithStatus};
use crate::cluster::state::{State, get_setup_resource};
use crate::engine::queues::{Dependency, DependencyKind, find_inactive_reason, get_record, match_namespace};
use crate::engine::records::{ClusterQueue, LocalQueue, Status};
use crate::engine::{Lookup, Resource};
use crate::job::quantity::Quantity;
use crate::manifest::FileError;
use crate::path;
use crate::settings::KueueConfig;
use crate::text::quote;

/// The resources that determine whether a LocalQueue is active.
pub const QUEUE_RESOURCES: [Resource; 10] = {
    use Resource::*;
    [
        Namespace,
        Topology,
        ResourceFlavor,
        MultiKueueCluster,
        MultiKueueConfig,
        ProvisioningRequestConfig,
        AdmissionCheck,
        Cohort,
        ClusterQueue,
        LocalQueue,
    ]
};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct QueueReport {
    pub namespace: String,
    pub name: String,
    pub cluster_queue: String,
    /// The cohort from which the ClusterQueue can borrow.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cohort: Option<String>,
    /// None if the ClusterQueue is unknown and the LocalQueue has no status conditions.
    pub active: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cause: Option<String>,
    pub pending: usize,
    pub reserving: usize,
    pub admitted: usize,
    pub usage: Vec<QuotaUsage>,
    /// Without a status, the counts and the usage are 0.
    #[serde(skip)]
    pub has_status: bool,
}

/// A LocalQueue's usage of one resource in one flavor.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct QuotaUsage {
    pub flavor: String,
    pub resource: String,
    pub used: String,
    pub reserved: String,
    pub nominal_quota: Option<String>,
    /// The part of `reserved` that exceeds the nominal quota.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub above_nominal_quota: Option<String>,
    /// `used` and `reserved` as fractions of the nominal quota. They exceed 1 when the queue borrows.
    #[serde(skip)]
    pub quota_fractions: Option<(f64, f64)>,
}

pub struct QueueFilter<'a> {
    /// None selects all namespaces.
    pub namespace: Option<&'a str>,
    pub using: Option<Dependency<'a>>,
}

/// Returns the LocalQueues in `state` that match `filter`, sorted by namespace and name.
pub fn list_queues(state: &State, config: &KueueConfig, filter: &QueueFilter) -> Result<Vec<QueueReport>, FileError> {
    let default_namespace = filter.namespace.unwrap_or("default");
    let store = state.store(config, default_namespace)?;
    let mut queues = BTreeMap::new();
    for (source, item) in state.items().filter(|(_, item)| get_setup_resource(item) == Some(Resource::LocalQueue)) {
        let (namespace, name) = item.identity(default_namespace);
        let queue: LocalQueue = source.decode(&item)?;
        let cluster_queue_name = &queue.spec.cluster_queue;
        let root = DependencyKind::ClusterQueue.with_name(cluster_queue_name);
        if filter.namespace.is_some_and(|selected| selected != namespace)
            || filter.using.is_some_and(|using| !root.reaches(&store, using))
        {
            continue;
        }
        let usage_status = source.decode::<WithStatus<UsageStatus>>(&item)?.status;
        let status = source.decode::<WithStatus<Status>>(&item)?.status;
        let cluster_queue = get_record::<ClusterQueue>(&store, cluster_queue_name).known();
        // Kueue's Active condition names no root cause, so it is only the fallback.
        let cause = find_inactive_reason(&store, config, (&name, &queue), |reference| store.get(reference))
            .map(|reason| format!("{}. {}", reason.cause, reason.fix))
            .or_else(|| find_namespace_exclusion(&store, cluster_queue_name, &namespace))
            .or_else(|| Some(status.find_false_condition("Active")?.message.clone()));
        let is_known = cause.is_some() || cluster_queue.is_some() || status != Status::default();
        let report = QueueReport {
            namespace: namespace.clone(),
            name: name.clone(),
            cluster_queue: cluster_queue_name.clone(),
            cohort: cluster_queue.map(|queue| queue.spec.cohort_name.clone()).filter(|name| !name.is_empty()),
            active: is_known.then_some(cause.is_none()),
            cause,
            pending: usage_status.pending_workloads,
            reserving: usage_status.reserving_workloads,
            admitted: usage_status.admitted_workloads,
            usage: compute_usage(cluster_queue, &usage_status),
            has_status: item.has(path!["status"]),
        };
        queues.insert((namespace, name), report);
    }
    Ok(queues.into_values().collect())
}

/// Kueue reports such a LocalQueue as active, but admits none of its Workloads.
fn find_namespace_exclusion(lookup: &dyn Lookup, cluster_queue_name: &str, namespace: &str) -> Option<String> {
    let fix = match &get_record::<ClusterQueue>(lookup, cluster_queue_name).known()?.spec.namespace_selector {
        Some(selector) if match_namespace(lookup, selector, namespace)? => return None,
        Some(_) => "Use another queue, or have its namespaceSelector widened.",
        None => "It has no namespaceSelector; {} would admit every namespace.",
    };
    Some(format!("ClusterQueue {} does not admit namespace {}. {fix}", quote(cluster_queue_name), quote(namespace)))
}

fn compute_usage(cluster_queue: Option<&ClusterQueue>, usage_status: &UsageStatus) -> Vec<QuotaUsage> {
    let flavors = cluster_queue.into_iter().flat_map(ClusterQueue::list_flavors);
    let quotas = flavors.flat_map(|flavor| {
        flavor.resources.iter().map(|resource| ((&*flavor.name, &*resource.name), Some(resource.nominal_quota)))
    });
    let mut quotas_by_key: Vec<_> = quotas.collect();
    for (key, _) in usage_status.flavors_reservation.iter().chain(usage_status.flavors_usage.iter()) {
        if quotas_by_key.iter().all(|(known, _)| *known != key) {
            quotas_by_key.push((key, None));
        }
    }
    let build_usage = |((flavor, resource), quota): ((&str, &str), Option<Quantity>)| {
        let [used, reserved] = [&usage_status.flavors_usage, &usage_status.flavors_reservation]
            .map(|totals| totals.get_total(flavor, resource));
        let get_fraction = |amount: Quantity, quota: Quantity| amount.to_f64() / quota.to_f64().max(f64::MIN_POSITIVE);
        QuotaUsage {
            flavor: flavor.to_owned(),
            resource: resource.to_owned(),
            used: used.format_for(resource).to_string(),
            reserved: reserved.format_for(resource).to_string(),
            nominal_quota: quota.map(|quota| quota.format_for(resource).to_string()),
            above_nominal_quota: quota
                .filter(|quota| reserved > *quota)
                .map(|quota| reserved.saturating_sub(quota).format_for(resource).to_string()),
            quota_fractions: quota.map(|quota| (get_fraction(used, quota), get_fraction(reserved, quota))),
        }
    };
    quotas_by_key.into_iter().map(build_usage).collect()
}
