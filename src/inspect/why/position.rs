//! The position of a pending Workload in its ClusterQueue.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use futures_util::{StreamExt, TryStreamExt, stream};
use k8s_openapi::jiff::Timestamp;
use kube::api::{ApiResource, ListParams};
use serde::Deserialize;

use super::holders::{MAX_LISTED_WORKLOADS, list_by_admission};
use super::quota::QueueDetails;
use super::reader::ApiReader;
use super::workload::Workload;
use crate::engine::Resource;
use crate::engine::records::LocalQueueSpec;
use crate::inspect::queue_status::UsageStatus;

const VISIBILITY_API_PATH: &str = "/apis/visibility.kueue.x-k8s.io/v1beta2";
const MAX_VISIBILITY_ITEMS: usize = 100_000;
const MAX_PRECEDING_WORKLOADS: usize = 5;
const MAX_LISTED_NAMESPACES: usize = 100;
const MAX_CONCURRENT_LISTS: usize = 8;

pub struct Position {
    /// The number of pending Workloads that precede it.
    pub index: usize,
    /// `NAMESPACE/NAME` of the first of them that the user may read.
    pub preceding_workloads: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct PendingWorkloads {
    items: Option<Vec<PendingWorkload>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PendingWorkload {
    metadata: NamespacedName,
    position_in_cluster_queue: usize,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct NamespacedName {
    namespace: String,
    name: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct LocalQueue {
    metadata: NamespacedName,
    spec: LocalQueueSpec,
    status: UsageStatus,
}

/// Asks Kueue's visibility API, which has the scheduler's own order. None if it is disabled or forbidden.
pub async fn fetch_position(reader: &ApiReader<'_>, workload: &Workload, cluster_queue: &str) -> Option<Position> {
    let local_queue_path = format!("namespaces/{}/localqueues/{}", reader.namespace, workload.spec.queue_name);
    let local_items = fetch_pending_workloads(reader, &local_queue_path, MAX_VISIBILITY_ITEMS).await?;
    let index = local_items.iter().find(|item| item.metadata.name == workload.metadata.name)?.position_in_cluster_queue;
    let cluster_queue_path = format!("clusterqueues/{cluster_queue}");
    let items = fetch_pending_workloads(reader, &cluster_queue_path, MAX_PRECEDING_WORKLOADS).await;
    let items = items.unwrap_or(local_items).into_iter().filter(|item| item.position_in_cluster_queue < index);
    let names = items.map(|item| format!("{}/{}", item.metadata.namespace, item.metadata.name));
    Some(Position { index, preceding_workloads: names.take(MAX_PRECEDING_WORKLOADS).collect() })
}

async fn fetch_pending_workloads(
    reader: &ApiReader<'_>,
    queue_path: &str,
    limit: usize,
) -> Option<Vec<PendingWorkload>> {
    let request = http::Request::get(format!("{VISIBILITY_API_PATH}/{queue_path}/pendingworkloads?limit={limit}"));
    reader.client.request::<PendingWorkloads>(request.body(Vec::new()).ok()?).await.ok()?.items
}

/// Sorts the pending Workloads as Kueue does. None unless all of them can be read, and are few enough to list.
pub async fn compute_position(
    reader: &ApiReader<'_>,
    api_type: &ApiResource,
    workload: &Workload,
    (cluster_queue, details): (&str, &QueueDetails),
) -> anyhow::Result<Option<Position>> {
    // With admission fair sharing, the order depends on usage history that only the scheduler has.
    if details.status.pending_workloads > MAX_LISTED_WORKLOADS as usize
        || details.spec.admission_scope.admission_mode == "UsageBasedAdmissionFairSharing"
    {
        return Ok(None);
    }
    let Some(local_queues) = list_pending_queues(reader, cluster_queue, details).await? else { return Ok(None) };
    let mut queue_names = BTreeMap::from([(reader.namespace, vec![&*workload.spec.queue_name])]);
    for LocalQueue { metadata, .. } in &local_queues {
        queue_names.entry(&metadata.namespace).or_default().push(&metadata.name);
    }
    if queue_names.len() > MAX_LISTED_NAMESPACES {
        return Ok(None);
    }
    let mut listings = stream::iter(queue_names.keys())
        .map(|namespace| list_by_admission(reader, api_type, namespace, ""))
        .buffer_unordered(MAX_CONCURRENT_LISTS);
    let mut preceding = Vec::new();
    while let Some(listing) = listings.try_next().await? {
        let Some(listing) = listing.filter(|listing| !listing.is_truncated) else { return Ok(None) };
        preceding.extend(listing.items.into_iter().filter(|other| {
            let names = queue_names.get(&*other.metadata.namespace);
            names.is_some_and(|names| names.contains(&&*other.spec.queue_name))
                && other.is_in_queue()
                && get_sort_key(other) < get_sort_key(workload)
        }));
    }
    preceding.sort_by(|a, b| get_sort_key(a).cmp(&get_sort_key(b)));
    let names = preceding.iter().take(MAX_PRECEDING_WORKLOADS).map(Workload::format_namespaced_name);
    Ok(Some(Position { index: preceding.len(), preceding_workloads: names.collect() }))
}

fn get_sort_key(workload: &Workload) -> (Reverse<i64>, Timestamp, &str) {
    (Reverse(workload.spec.priority), workload.get_queue_order_time(), &workload.metadata.uid)
}

/// The LocalQueues of `cluster_queue` that have pending Workloads. Other namespaces are read only if they have some.
async fn list_pending_queues(
    reader: &ApiReader<'_>,
    cluster_queue: &str,
    details: &QueueDetails,
) -> anyhow::Result<Option<Vec<LocalQueue>>> {
    let Some(api_type) = reader.catalog.find(&Resource::LocalQueue) else { return Ok(None) };
    let is_pending =
        |queue: &LocalQueue| queue.spec.cluster_queue == cluster_queue && queue.status.pending_workloads > 0;
    let has_all_pending = |queues: &[LocalQueue]| {
        let counts = queues.iter().filter(|queue| is_pending(queue)).map(|queue| queue.status.pending_workloads);
        counts.fold(0, usize::saturating_add) >= details.status.pending_workloads
    };
    let mut listing = reader.list_objects(api_type, reader.namespace, ListParams::default()).await?;
    if listing.as_ref().is_some_and(|listing| !has_all_pending(&listing.items)) {
        listing = reader.list_objects(api_type, "", ListParams::default()).await?;
    }
    Ok(listing.map(|listing| listing.items.into_iter().filter(is_pending).collect()))
}
