//! The fields of a Workload that `why` reads.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use k8s_openapi::jiff::Timestamp;
use serde::Deserialize;

use super::explanation::{AdmissionCheckState, Eviction, JobState};
use crate::engine::WorkloadPodSet;
use crate::engine::records::Amounts;
use crate::job::keys::Key;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Workload {
    pub metadata: Metadata,
    pub spec: Spec,
    pub status: Status,
}

/// Unlike `ObjectMeta`, it skips `managedFields`, which would dominate the parsing time.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Metadata {
    pub name: String,
    pub namespace: String,
    pub uid: String,
    pub creation_timestamp: Timestamp,
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
    pub owner_references: Vec<OwnerReference>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Spec {
    pub queue_name: String,
    pub priority: i64,
    pub active: Option<bool>,
    pub pod_sets: Vec<WorkloadPodSet>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Status {
    conditions: Vec<Condition>,
    pub admission: Admission,
    pub admission_checks: Vec<AdmissionCheckState>,
    pub resource_requests: Vec<PodSetRequests>,
    pub reclaimable_pods: Vec<WorkloadPodSet>,
    pub requeue_state: RequeueState,
    /// The MultiKueue worker cluster.
    pub cluster_name: Option<String>,
    scheduling_stats: SchedulingStats,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Condition {
    r#type: String,
    status: String,
    pub reason: String,
    pub message: String,
    pub last_transition_time: Option<Timestamp>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Admission {
    pub cluster_queue: String,
    pub pod_set_assignments: Vec<PodSetAssignment>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PodSetAssignment {
    /// Flavor names by resource name.
    pub flavors: BTreeMap<String, String>,
    pub resource_usage: Amounts,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct PodSetRequests {
    pub resources: Amounts,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct RequeueState {
    pub count: Option<usize>,
    pub requeue_at: Option<Timestamp>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct SchedulingStats {
    evictions: Vec<Condition>,
}

impl Workload {
    pub fn find_true_condition(&self, condition_type: &str) -> Option<&Condition> {
        self.find_condition(condition_type, "True")
    }

    pub fn find_false_condition(&self, condition_type: &str) -> Option<&Condition> {
        self.find_condition(condition_type, "False")
    }

    fn find_condition(&self, condition_type: &str, status: &str) -> Option<&Condition> {
        self.status.conditions.iter().find(|found| found.r#type == condition_type && found.status == status)
    }

    pub fn get_job_uid(&self) -> Option<&str> {
        self.metadata.labels.get(Key::JobUid.as_str()).map(String::as_str)
    }

    pub fn format_namespaced_name(&self) -> String {
        format!("{}/{}", self.metadata.namespace, self.metadata.name)
    }

    /// A finished Workload keeps its `status.admission` and its QuotaReserved condition.
    pub fn holds_quota(&self) -> bool {
        self.find_true_condition("QuotaReserved").is_some() && self.find_true_condition("Finished").is_none()
    }

    /// Whether Kueue has released its quota because its job has no Pods, as for a StatefulSet with 0 replicas.
    pub fn is_on_hold(&self) -> bool {
        self.find_false_condition("QuotaReserved").is_some_and(|condition| condition.reason == "OnHold")
    }

    pub fn get_admission_gates(&self) -> Option<&str> {
        self.metadata
            .annotations
            .get(Key::AdmissionGatedBy.as_str())
            .map(|gates| gates.trim())
            .filter(|gates| !gates.is_empty())
    }

    pub fn get_backoff_end(&self) -> Option<Timestamp> {
        self.status.requeue_state.requeue_at.filter(|time| *time > Timestamp::now())
    }

    /// The state that its own fields show, which is never `Inadmissible`.
    pub fn get_state(&self) -> JobState {
        if self.find_true_condition("Finished").is_some() {
            JobState::Finished
        } else if self.spec.active == Some(false) || self.is_on_hold() {
            JobState::Deactivated
        } else if !self.holds_quota() || self.find_true_condition("Evicted").is_some() {
            JobState::WaitingForQuota
        } else if self.find_true_condition("Admitted").is_some() {
            JobState::Admitted
        } else {
            JobState::WaitingForAdmissionChecks
        }
    }

    /// Whether Kueue's scheduler considers it.
    pub fn is_in_queue(&self) -> bool {
        self.get_state() == JobState::WaitingForQuota
            && !self.holds_quota()
            && self.get_backoff_end().is_none()
            && self.get_admission_gates().is_none()
    }

    /// The time that orders Workloads of equal priority, with Kueue's default `requeuingStrategy`.
    pub fn get_queue_order_time(&self) -> Timestamp {
        let eviction = self.find_true_condition("Evicted");
        let eviction = eviction.filter(|found| matches!(&*found.reason, "PodsReadyTimeout" | "AdmissionCheck"));
        eviction.and_then(|found| found.last_transition_time).unwrap_or(self.metadata.creation_timestamp)
    }

    pub fn get_last_eviction(&self) -> Option<Eviction> {
        if let Some(Condition { reason, message, last_transition_time, .. }) = self.find_true_condition("Evicted") {
            let (reason, message) = (Some(reason.clone()), message.clone());
            return Some(Eviction { reason, time: *last_transition_time, message, preempted_by: None });
        }
        let message = self.find_false_condition("Evicted")?.message.trim_start_matches("Previously: ").to_owned();
        // The statistics have no times, so they identify the last reason only if all reasons are equal.
        let evictions = &self.status.scheduling_stats.evictions;
        let eviction = evictions.first().filter(|first| evictions.iter().all(|other| other.reason == first.reason));
        Some(Eviction { reason: eviction.map(|found| found.reason.clone()), time: None, message, preempted_by: None })
    }
}
