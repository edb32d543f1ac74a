//! Builders and accessors for minimal valid objects.

use serde_json::{Value, json};

pub const QUEUE_LABEL: &str = "kueue.x-k8s.io/queue-name";
pub const PRIORITY_CLASS_LABEL: &str = "kueue.x-k8s.io/priority-class";
pub const PARENT_WORKLOAD_ANNOTATION: &str = "kueue.x-k8s.io/parent-workload";
pub const ADMISSION_GATE: &str = "kueue.x-k8s.io/admission";

pub trait ObjectExt: Sized {
    /// Applies a merge patch, in which null removes a key.
    fn with_patch(self, patch: Value) -> Self;

    fn with_label(self, key: &str, value: impl Into<Value>) -> Self {
        self.with_patch(json!({"metadata": {"labels": {key: value.into()}}}))
    }

    fn with_annotation(self, key: &str, value: impl Into<Value>) -> Self {
        self.with_patch(json!({"metadata": {"annotations": {key: value.into()}}}))
    }

    fn with_queue(self, queue: &str) -> Self {
        self.with_label(QUEUE_LABEL, queue)
    }

    fn with_suspend(self, suspend: bool) -> Self {
        self.with_patch(json!({"spec": {"suspend": suspend}}))
    }

    /// Only for state files, because an API server assigns its own UIDs.
    fn with_uid(self, uid: &str) -> Self {
        self.with_patch(json!({"metadata": {"uid": uid}}))
    }

    fn with_owner(self, owner: &Value) -> Self {
        self.with_patch(json!({"metadata": {"ownerReferences": [{
            "apiVersion": owner["apiVersion"], "kind": owner["kind"], "controller": true,
            "name": owner["metadata"]["name"], "uid": owner["metadata"]["uid"],
        }]}}))
    }

    /// Merges `patch` into `spec.template`.
    fn with_pod_template(self, patch: Value) -> Self {
        self.with_patch(json!({"spec": {"template": patch}}))
    }

    /// Sets the API version that Kueue 0.6 serves.
    fn into_v1beta1(self) -> Self {
        self.with_patch(json!({"apiVersion": "kueue.x-k8s.io/v1beta1"}))
    }
}

impl ObjectExt for Value {
    fn with_patch(mut self, patch: Value) -> Value {
        json_patch::merge(&mut self, &patch);
        self
    }
}

pub fn get_label<'a>(object: &'a Value, key: &str) -> Option<&'a str> {
    object["metadata"]["labels"][key].as_str()
}

pub fn get_annotation<'a>(object: &'a Value, key: &str) -> Option<&'a str> {
    object["metadata"]["annotations"][key].as_str()
}

pub fn is_suspended(job: &Value) -> bool {
    job["spec"]["suspend"] == true
}

pub fn get_scheduling_gates(pod: &Value) -> Vec<&str> {
    pod["spec"]["schedulingGates"].as_array().into_iter().flatten().filter_map(|gate| gate["name"].as_str()).collect()
}

pub fn build_namespace(name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
}

pub fn build_job(namespace: &str, name: &str) -> Value {
    build_namespaced_object("batch/v1", "Job", namespace, name, json!({"template": {"spec": build_pod_spec()}}))
}

pub fn build_job_set(namespace: &str, name: &str) -> Value {
    let workers =
        json!({"name": "workers", "replicas": 1, "template": {"spec": {"template": {"spec": build_pod_spec()}}}});
    build_namespaced_object("jobset.x-k8s.io/v1alpha2", "JobSet", namespace, name, json!({"replicatedJobs": [workers]}))
}

/// An `apps/v1` object such as a Deployment, StatefulSet, ReplicaSet or DaemonSet. Its Pods have the label `app=name`.
pub fn build_app(kind: &str, namespace: &str, name: &str) -> Value {
    let labels = json!({"app": name});
    let spec = build_pod_spec().with_patch(json!({"restartPolicy": "Always"}));
    let template = json!({"metadata": {"labels": labels}, "spec": spec});
    build_namespaced_object(
        "apps/v1",
        kind,
        namespace,
        name,
        json!({"selector": {"matchLabels": labels}, "template": template}),
    )
}

/// A LimitRange with the single item `limit`.
pub fn build_limit_range(namespace: &str, name: &str, limit: Value) -> Value {
    build_namespaced_object("v1", "LimitRange", namespace, name, json!({"limits": [limit]}))
}

/// Kueue's Configuration as YAML, with the top-level `fields` appended.
pub fn format_kueue_config(fields: &str) -> String {
    format!("apiVersion: config.kueue.x-k8s.io/v1beta2\nkind: Configuration\n{fields}")
}

pub fn build_training(namespace: &str, name: &str) -> Value {
    build_namespaced_object("example.com/v1", "Training", namespace, name, json!({}))
}

pub fn build_pod(namespace: &str, name: &str) -> Value {
    build_namespaced_object("v1", "Pod", namespace, name, build_pod_spec())
}

/// A LocalQueue that references the ClusterQueue of [`build_quota_objects`].
pub fn build_local_queue(namespace: &str, name: &str) -> Value {
    build_namespaced_object(KUEUE_API_VERSION, "LocalQueue", namespace, name, json!({"clusterQueue": "shared"}))
}

pub fn build_workload(namespace: &str, name: &str) -> Value {
    build_namespaced_object(KUEUE_API_VERSION, "Workload", namespace, name, json!({}))
}

pub fn build_priority_class(name: &str) -> Value {
    json!({"apiVersion": KUEUE_API_VERSION, "kind": "WorkloadPriorityClass", "metadata": {"name": name}, "value": 1})
}

/// The ResourceFlavor `standard`, and the ClusterQueue `shared` with a nominal quota of 40 cpu in it.
pub fn build_quota_objects() -> [Value; 2] {
    let flavor = json!({"name": "standard", "resources": [{"name": "cpu", "nominalQuota": 40}]});
    let spec = json!({"namespaceSelector": {}, "resourceGroups": [{"coveredResources": ["cpu"], "flavors": [flavor]}]});
    [
        json!({"apiVersion": KUEUE_API_VERSION, "kind": "ResourceFlavor", "metadata": {"name": "standard"}}),
        json!({"apiVersion": KUEUE_API_VERSION, "kind": "ClusterQueue", "metadata": {"name": "shared"}, "spec": spec}),
    ]
}

/// The objects of [`build_quota_objects`], the Namespace `name`, and a LocalQueue for each of `queues`.
pub fn build_team_objects(name: &str, queues: &[&str]) -> Vec<Value> {
    build_quota_objects()
        .into_iter()
        .chain([build_namespace(name)])
        .chain(queues.iter().map(|queue| build_local_queue(name, queue)))
        .collect()
}

const KUEUE_API_VERSION: &str = "kueue.x-k8s.io/v1beta2";

fn build_namespaced_object(api_version: &str, kind: &str, namespace: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "namespace": namespace}, "spec": spec})
}

fn build_pod_spec() -> Value {
    json!({
        "restartPolicy": "Never",
        "containers": [{"name": "main", "image": "train:1", "resources": {"requests": {"cpu": "1"}}}],
    })
}
