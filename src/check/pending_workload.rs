//! A Workload that waits for quota.

use serde::Deserialize;

use crate::engine::{WorkloadJob, WorkloadPodSet};
use crate::job::json::or_default;

#[derive(Deserialize)]
pub struct PendingWorkload {
    spec: WorkloadSpec,
    #[serde(default, deserialize_with = "or_default")]
    status: WorkloadStatus,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WorkloadSpec {
    active: Option<bool>,
    queue_name: String,
    pod_sets: Vec<WorkloadPodSet>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WorkloadStatus {
    conditions: Vec<Condition>,
    reclaimable_pods: Vec<WorkloadPodSet>,
}

#[derive(Deserialize)]
struct Condition {
    r#type: String,
    status: String,
}

impl PendingWorkload {
    /// None if the Workload holds quota, has finished, is deactivated or cannot be decoded.
    pub fn parse(json: &str) -> Option<PendingWorkload> {
        let workload: PendingWorkload = serde_json::from_str(json).ok()?;
        let has_started = |condition: &Condition| {
            matches!(&*condition.r#type, "QuotaReserved" | "Finished") && condition.status == "True"
        };
        let is_pending = workload.spec.active != Some(false) && !workload.status.conditions.iter().any(has_started);
        is_pending.then_some(workload)
    }

    pub fn get_queue_name(&self) -> &str {
        &self.spec.queue_name
    }

    pub fn to_job_json(&self) -> String {
        let (pod_sets, reclaimable_pods) = (&self.spec.pod_sets, &self.status.reclaimable_pods);
        WorkloadJob { name: "", queue_name: &self.spec.queue_name, pod_sets, reclaimable_pods }.to_json()
    }
}
