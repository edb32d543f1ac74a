//! Workloads with the statuses that Kueue v0.19.2 wrote on a cluster.

use std::sync::LazyLock;

use serde_json::{Value, json};

use super::{Cluster, ObjectExt, QUEUE_LABEL, build_workload, get_label};

static RECORDED_STATUSES: LazyLock<Value> =
    LazyLock::new(|| include_str!("../../fixtures/workload-statuses.json").parse().unwrap());

#[track_caller]
pub fn get_recorded_status(name: &str) -> Value {
    RECORDED_STATUSES.get(name).expect("a key of workload-statuses.json").clone()
}

/// The status of a Workload that is admitted with `cpu` in the flavor `standard`.
pub fn build_admitted_status(cluster_queue: &str, cpu: &str) -> Value {
    let mut status = get_recorded_status("admitted");
    status["admission"]["clusterQueue"] = cluster_queue.into();
    status["admission"]["podSetAssignments"][0]["resourceUsage"]["cpu"] = cpu.into();
    status
}

/// The Workload `wl-NAME` of a stored `job`, with one Pod.
pub fn build_job_workload(job: &Value, status: Value) -> Value {
    let [namespace, name, uid] = ["namespace", "name", "uid"].map(|key| job["metadata"][key].as_str().unwrap());
    let template = match &job["spec"]["template"] {
        _ if job["kind"] == "Pod" => json!({"spec": job["spec"]}),
        Value::Null => json!({}),
        template => template.clone(),
    };
    let pod_set = json!({"name": "main", "count": 1, "template": template});
    let spec = json!({"queueName": get_label(job, QUEUE_LABEL), "priority": 0, "active": true, "podSets": [pod_set]});
    let workload = build_workload(namespace, &format!("wl-{name}")).with_label("kueue.x-k8s.io/job-uid", uid);
    workload.with_owner(job).with_patch(json!({"spec": spec, "status": status}))
}

impl Cluster {
    /// Creates `object`, then writes its status if it has one. Returns the stored object.
    #[track_caller]
    pub fn create_with_status(&self, object: &Value) -> Value {
        let created = self.api.create(object).assert_success();
        match &object["status"] {
            Value::Null => created,
            status => self.api.patch_subresource(object, "status", &json!({"status": status})).assert_success(),
        }
    }
}
