//! What keeps the Pods of an admitted job from running.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{Event, ObjectReference, Pod};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use k8s_openapi::jiff::Timestamp;
use kube::api::{ApiResource, ListParams};

use super::reader::ApiReader;
use super::stored_job::StoredJob;
use super::workload::Workload;
use crate::cluster::client::is_forbidden_error;
use crate::inspect::pods::{PodSearch, find_waiting_state};
use crate::job::keys::Key;
use crate::settings::KueueConfig;
use crate::text::format_count;

const MAX_EVENTS: u32 = 1_000;
/// Each candidate costs one request for each of its controllers.
const MAX_EVENT_CANDIDATES: usize = 5;
/// The reasons of the Warning events with which controllers report that they cannot create a Pod.
const CREATION_FAILURE_REASONS: [&str; 2] = ["FailedCreate", "FailedCreatePod"];

/// Returns the Pods of `job`, or of its Pod group. None if the user may not list Pods.
pub async fn find_job_pods(
    reader: &ApiReader<'_>,
    job: &StoredJob,
    workload: Option<&Workload>,
) -> anyhow::Result<Option<Vec<Pod>>> {
    let group = workload.filter(|workload| job.is_pod() && workload.metadata.owner_references.len() > 1);
    let (root_uids, selector) = match group {
        Some(workload) => {
            let uids = workload.metadata.owner_references.iter().map(|owner| owner.uid.clone());
            (uids.collect(), format!("{}=true", Key::Managed))
        }
        None if job.is_pod() => return Ok(Some(vec![serde_json::from_str(&job.json)?])),
        None => ([job.metadata.uid.clone()].into_iter().collect(), job.format_pod_selector()),
    };
    let ApiReader { client, catalog, namespace, on_object, .. } = *reader;
    match (PodSearch { client, catalog, namespace, on_object }).find_descendant_pods(&root_uids, true, &selector).await
    {
        Ok(result) => {
            result.forbidden_kinds.iter().for_each(|kind| reader.record_forbidden(kind));
            Ok(Some(result.pods.iter().filter_map(|pod| serde_json::from_str(pod.json()).ok()).collect()))
        }
        Err(error) if is_forbidden_error(&error) => {
            reader.record_forbidden("Pod");
            Ok(None)
        }
        Err(error) => Err(error),
    }
}

pub fn list_gates(pod: &Pod) -> Vec<&str> {
    pod.spec.iter().flat_map(|spec| spec.scheduling_gates.iter().flatten()).map(|gate| &*gate.name).collect()
}

/// Returns a clause for each distinct cause, such as `2 Pods cannot be scheduled (0/3 nodes are available)`.
pub fn list_pod_problems(pods: &[Pod]) -> Vec<String> {
    let mut problems = BTreeMap::new();
    for (predicate, message) in pods.iter().filter_map(find_pod_problem) {
        problems.entry(predicate).or_insert((0, message)).0 += 1;
    }
    let format_problem = |(predicate, (pod_count, message)): (String, (usize, Option<&str>))| {
        let message = message.map_or_default(|message| format!(" ({})", message.trim_end_matches('.')));
        format!("{} {predicate}{message}", format_count(pod_count, "Pod"))
    };
    problems.into_iter().map(format_problem).collect()
}

fn find_pod_problem(pod: &Pod) -> Option<(String, Option<&str>)> {
    let status = pod.status.as_ref()?;
    if pod.metadata.deletion_timestamp.is_some() || matches!(status.phase.as_deref(), Some("Succeeded" | "Failed")) {
        return None;
    }
    let gates = list_gates(pod);
    if !gates.is_empty() {
        return Some((format!("cannot pass the scheduling gate {}", gates.join(", ")), None));
    }
    // The condition about the gates remains until the scheduler has seen the Pod.
    let mut conditions =
        status.conditions.iter().flatten().filter(|found| found.reason.as_deref() != Some("SchedulingGated"));
    if let Some(condition) = conditions.find(|found| found.type_ == "PodScheduled" && found.status == "False") {
        return Some(("cannot be scheduled".to_owned(), condition.message.as_deref()));
    }
    let waiting = find_waiting_state(status)?;
    let reason =
        waiting.reason.as_deref().filter(|reason| !matches!(*reason, "ContainerCreating" | "PodInitializing"))?;
    Some((format!("cannot start a container: {reason}"), waiting.message.as_deref()))
}

/// Counts the Pods by phase: `2 Running, 1 Succeeded`.
pub fn format_phase_counts(pods: &[Pod]) -> String {
    let mut counts = BTreeMap::new();
    for pod in pods {
        let phase = pod.status.as_ref().and_then(|status| status.phase.as_deref());
        *counts.entry(phase.unwrap_or("Unknown")).or_insert(0) += 1;
    }
    counts.into_iter().map(|(phase, count)| format!("{count} {phase}")).collect::<Vec<_>>().join(", ")
}

/// Returns the message of the latest failure to create a Pod for `job` or one of its children, if it is not older
/// than `since`.
pub async fn find_creation_failure(
    reader: &ApiReader<'_>,
    config: &KueueConfig,
    job: &StoredJob,
    since: Timestamp,
) -> anyhow::Result<Option<String>> {
    let mut events = Vec::new();
    for reason in CREATION_FAILURE_REASONS {
        events.extend(list_warning_events(reader, &format!("reason={reason}")).await?);
    }
    // Controllers derive the name of a child from that of its parent.
    let is_candidate = |event: &Event| {
        get_event_time(event) >= since
            && event.involved_object.name.as_ref().is_some_and(|name| name.starts_with(&job.metadata.name))
    };
    events.retain(is_candidate);
    let is_about_job = |event: &Event| event.involved_object.uid.as_ref() == Some(&job.metadata.uid);
    events.sort_by_key(|event| std::cmp::Reverse((is_about_job(event), get_event_time(event))));
    for event in events.into_iter().take(MAX_EVENT_CANDIDATES) {
        let Some(object) = StoredJob::fetch(reader, config, &to_owner_reference(event.involved_object)).await? else {
            continue;
        };
        if object.fetch_chain(reader, config).await?.iter().any(|owner| owner.metadata.uid == job.metadata.uid) {
            return Ok(event.message);
        }
    }
    Ok(None)
}

/// Returns the reason and message of the latest Warning event of `job`.
pub async fn find_last_warning(reader: &ApiReader<'_>, job: &StoredJob) -> anyhow::Result<Option<String>> {
    let events = list_warning_events(reader, &format!("involvedObject.uid={}", job.metadata.uid)).await?;
    let event = events.into_iter().max_by_key(get_event_time);
    Ok(event.map(|event| format!("{}: {}", event.reason.unwrap_or_default(), event.message.unwrap_or_default())))
}

async fn list_warning_events(reader: &ApiReader<'_>, field_selector: &str) -> anyhow::Result<Vec<Event>> {
    let params = ListParams::default().fields(&format!("type=Warning,{field_selector}"));
    let api_type = ApiResource::erase::<Event>(&());
    let listing = reader.list_objects(&api_type, reader.namespace, params.limit(MAX_EVENTS)).await?;
    Ok(listing.map_or_default(|listing| listing.items))
}

/// The `events.k8s.io` API sets `series` and `eventTime`, and the core API sets `lastTimestamp`.
fn get_event_time(event: &Event) -> Timestamp {
    let observed = event.series.as_ref().and_then(|series| series.last_observed_time.as_ref());
    let time = observed.or(event.event_time.as_ref()).map(|time| time.0);
    time.max(event.last_timestamp.as_ref().map(|time| time.0)).unwrap_or_default()
}

fn to_owner_reference(ObjectReference { api_version, kind, name, uid, .. }: ObjectReference) -> OwnerReference {
    let [api_version, kind, name, uid] = [api_version, kind, name, uid].map(Option::unwrap_or_default);
    OwnerReference { api_version, kind, name, uid, ..OwnerReference::default() }
}
