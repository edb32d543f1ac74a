//! The Workloads that hold the quota that a pending Workload needs.

use std::collections::BTreeMap;

use kube::api::{ApiResource, ListParams};

use super::explanation::{QuotaHolder, Reservation};
use super::reader::{ApiReader, Listing};
use super::workload::Workload;
use crate::cluster::client::get_error_status_code;
use crate::engine::records::Amounts;
use crate::job::quantity::Quantity;

/// Finished Workloads keep `status.admission`, and no selector excludes them, so a list may be arbitrarily long.
pub const MAX_LISTED_WORKLOADS: u32 = 2_000;

/// Lists the Workloads that have reserved quota in `cluster_queue`, or with an empty name in none.
pub async fn list_by_admission(
    reader: &ApiReader<'_>,
    api_type: &ApiResource,
    namespace: &str,
    cluster_queue: &str,
) -> anyhow::Result<Option<Listing<Workload>>> {
    let params = ListParams::default().limit(MAX_LISTED_WORKLOADS);
    let selector = format!("status.admission.clusterQueue={cluster_queue}");
    match reader.list_objects(api_type, namespace, params.clone().fields(&selector)).await {
        // Kueue 0.6 does not declare the selectable field, and Kubernetes before 1.31 ignores the declaration.
        Err(error) if get_error_status_code(&error) == Some(400) => {
            reader.list_objects(api_type, namespace, params).await
        }
        result => result,
    }
}

/// Returns the holders of a resource in `needed`, largest first.
pub async fn fetch_holders(
    reader: &ApiReader<'_>,
    api_type: &ApiResource,
    cluster_queue: &str,
    needed: &Amounts,
) -> anyhow::Result<Vec<QuotaHolder>> {
    let is_holder =
        |workload: &&Workload| workload.holds_quota() && workload.status.admission.cluster_queue == cluster_queue;
    let listing = match list_by_admission(reader, api_type, "", cluster_queue).await? {
        None => list_by_admission(reader, api_type, reader.namespace, cluster_queue).await?,
        listing => listing,
    };
    let workloads = listing.map_or_default(|listing| listing.items);
    let mut holders: Vec<_> =
        workloads.iter().filter(is_holder).filter_map(|workload| build_holder(workload, needed)).collect();
    holders.sort_by(|(a, _), (b, _)| b.total_cmp(a));
    Ok(holders.into_iter().map(|(_, holder)| holder).collect())
}

/// Returns the holder with its size: the largest ratio of a reserved amount to the needed amount.
fn build_holder(workload: &Workload, needed: &Amounts) -> Option<(f64, QuotaHolder)> {
    let mut totals = BTreeMap::<(&str, &str), Quantity>::new();
    for assignment in &workload.status.admission.pod_set_assignments {
        for (resource, amount) in &assignment.resource_usage {
            let flavor = assignment.flavors.get(resource).map_or("", String::as_str);
            let total = totals.entry((flavor, resource)).or_default();
            *total = total.saturating_add(*amount);
        }
    }
    let ratios = totals.iter().filter_map(|((_, resource), amount)| {
        let needed = needed.get(*resource).filter(|needed| **needed > Quantity::ZERO && *amount > Quantity::ZERO)?;
        Some(amount.to_f64() / needed.to_f64())
    });
    let size = ratios.max_by(f64::total_cmp)?;
    let build_reservation = |((flavor, resource), amount): ((&str, &str), Quantity)| Reservation {
        flavor: flavor.to_owned(),
        resource: resource.to_owned(),
        amount: amount.format_for(resource).to_string(),
    };
    let holder = QuotaHolder {
        namespace: workload.metadata.namespace.clone(),
        name: workload.metadata.name.clone(),
        job: workload.metadata.owner_references.first().map(|owner| format!("{}/{}", owner.kind, owner.name)),
        cluster_queue: workload.status.admission.cluster_queue.clone(),
        priority: workload.spec.priority,
        reserved: totals.into_iter().map(build_reservation).collect(),
        uid: workload.metadata.uid.clone(),
    };
    Some((size, holder))
}
