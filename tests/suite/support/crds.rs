//! Schemaless CRDs with the names, scopes and versions of the real ones.

use reqwest::Method;
use serde_json::{Value, json};

use super::api::pluralize_kind;
use super::{Cluster, wait_until};

#[derive(Clone, Copy)]
pub enum Crds {
    Kueue019,
    Kueue06,
    JobSet,
    /// The kinds of [`OPERATOR_KINDS`], and TrainJob's runtimes.
    Operators,
    Spark,
    /// A custom job kind.
    Training,
}

/// The kind, its scope, and its API version in Kueue 0.6. Kueue 0.19 serves all of them as v1beta2.
const KUEUE_KINDS: [(&str, &str, Option<&str>); 11] = [
    ("AdmissionCheck", "Cluster", Some("v1beta1")),
    ("ClusterQueue", "Cluster", Some("v1beta1")),
    ("Cohort", "Cluster", None),
    ("LocalQueue", "Namespaced", Some("v1beta1")),
    ("MultiKueueCluster", "Cluster", Some("v1alpha1")),
    ("MultiKueueConfig", "Cluster", Some("v1alpha1")),
    ("ProvisioningRequestConfig", "Cluster", Some("v1beta1")),
    ("ResourceFlavor", "Cluster", Some("v1beta1")),
    ("Topology", "Cluster", None),
    ("Workload", "Namespaced", Some("v1beta1")),
    ("WorkloadPriorityClass", "Cluster", Some("v1beta1")),
];

/// The group, version and kind of each custom resource that Kueue has a webhook for, except JobSet.
pub const OPERATOR_KINDS: [(&str, &str, &str); 13] = [
    ("ray.io", "v1", "RayJob"),
    ("ray.io", "v1", "RayCluster"),
    ("ray.io", "v1", "RayService"),
    ("kubeflow.org", "v1", "PyTorchJob"),
    ("kubeflow.org", "v1", "TFJob"),
    ("kubeflow.org", "v1", "XGBoostJob"),
    ("kubeflow.org", "v1", "PaddleJob"),
    ("kubeflow.org", "v1", "JAXJob"),
    ("kubeflow.org", "v2beta1", "MPIJob"),
    ("trainer.kubeflow.org", "v1alpha1", "TrainJob"),
    ("workload.codeflare.dev", "v1beta2", "AppWrapper"),
    ("sparkoperator.k8s.io", "v1beta2", "SparkApplication"),
    ("leaderworkerset.x-k8s.io", "v1", "LeaderWorkerSet"),
];

impl Crds {
    fn build_definitions(self) -> Vec<Value> {
        let build_kueue_crd = |kind, scope, version| build_crd("kueue.x-k8s.io", version, kind, scope);
        match self {
            Crds::Kueue019 => {
                let crds = KUEUE_KINDS.iter().map(|&(kind, scope, _)| build_kueue_crd(kind, scope, "v1beta2"));
                crds.map(add_selectable_field).collect()
            }
            Crds::Kueue06 => KUEUE_KINDS
                .iter()
                .filter_map(|&(kind, scope, old_version)| Some(build_kueue_crd(kind, scope, old_version?)))
                .collect(),
            Crds::Training => vec![build_crd("example.com", "v1", "Training", "Namespaced")],
            Crds::Operators => {
                let runtimes = [("ClusterTrainingRuntime", "Cluster"), ("TrainingRuntime", "Namespaced")]
                    .map(|(kind, scope)| build_crd("trainer.kubeflow.org", "v1alpha1", kind, scope));
                let jobs = OPERATOR_KINDS.map(|(group, version, kind)| build_crd(group, version, kind, "Namespaced"));
                runtimes.into_iter().chain(jobs).collect()
            }
            Crds::Spark => vec![build_crd("sparkoperator.k8s.io", "v1beta2", "SparkApplication", "Namespaced")],
            Crds::JobSet => vec![build_crd("jobset.x-k8s.io", "v1alpha2", "JobSet", "Namespaced")],
        }
    }
}

/// Lets a field selector select Workloads by `status.admission.clusterQueue`, as in Kueue 0.19.
fn add_selectable_field(mut crd: Value) -> Value {
    if crd["spec"]["names"]["kind"] == "Workload" {
        let wrap_schema = |field: &str, schema: Value| json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true, "properties": {field: schema}});
        let admission = wrap_schema("clusterQueue", json!({"type": "string"}));
        let version = &mut crd["spec"]["versions"][0];
        version["schema"]["openAPIV3Schema"] = wrap_schema("status", wrap_schema("admission", admission));
        version["selectableFields"] = json!([{"jsonPath": ".status.admission.clusterQueue"}]);
    }
    crd
}

fn build_crd(group: &str, version: &str, kind: &str, scope: &str) -> Value {
    let plural = pluralize_kind(kind);
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {
            "name": format!("{plural}.{group}"),
            "annotations": {"api-approved.kubernetes.io": "unapproved, for tests"},
        },
        "spec": {
            "group": group,
            "scope": scope,
            "names": {"kind": kind, "plural": plural},
            "versions": [{
                "name": version, "served": true, "storage": true, "subresources": {"status": {}},
                "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}},
            }],
        },
    })
}

impl Cluster {
    pub fn install_crds(&self, sets: &[Crds]) {
        let definitions: Vec<_> = sets.iter().flat_map(|set| set.build_definitions()).collect();
        for crd in &definitions {
            self.api.create(crd).assert_success();
        }
        wait_until("the CRDs to be served", || definitions.iter().filter(|crd| !self.is_served(crd)).count() == 0);
    }

    pub fn uninstall_crds(&self, sets: &[Crds]) {
        let definitions: Vec<_> = sets.iter().flat_map(|set| set.build_definitions()).collect();
        for crd in &definitions {
            self.api.delete(crd).assert_success();
        }
        wait_until("the CRDs to be deleted", || definitions.iter().all(|crd| self.api.get(crd).status == 404));
    }

    fn is_served(&self, crd: &Value) -> bool {
        let spec = &crd["spec"];
        let parts = [&spec["group"], &spec["versions"][0]["name"], &spec["names"]["plural"]];
        let path = format!("/apis/{}", parts.map(|part| part.as_str().unwrap()).join("/"));
        self.api.send_request(Method::GET, &path, None).is_ok()
    }
}
