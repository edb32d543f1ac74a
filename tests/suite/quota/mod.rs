//! Attempts to bypass quota by a user with the `edit` role, on a real API server with real RBAC.

mod lookups;
mod other_kinds;
mod owners;
mod subresources;
mod updates;

use kueue_usher::job::names::generate_workload_name;
use reqwest::Method;
use serde_json::{Value, json};

use crate::support::*;

const NAMESPACE: &str = "ml";
const ROLE_HASH_ANNOTATION: &str = "kueue.x-k8s.io/role-hash";
const POD_SET_LABEL: &str = "kueue.x-k8s.io/podset";

/// An installation where namespace `ml` has the queues `default` and `main`. Kueue's controller is down.
struct Scenario {
    editor: ApiClient,
    server: Server,
    installation: Installation,
}

impl Scenario {
    fn start() -> Scenario {
        Scenario::start_with(|_, builder| builder)
    }

    fn start_with(configure: impl FnOnce(&Cluster, ServerBuilder) -> ServerBuilder) -> Scenario {
        let installation = Installation::start();
        let cluster = &installation.cluster;
        cluster.api.create_all(&build_team_objects(NAMESPACE, &["default", "main"]));
        // No controller aggregates these into `edit`.
        for role in ["system:aggregate-to-edit", "system:aggregate-to-view"] {
            let (role_flag, user_flag) = (format!("--clusterrole={role}"), format!("--user={GUEST}"));
            cluster
                .run_kubectl(&["create", "rolebinding", role, "-n", NAMESPACE, &role_flag, &user_flag], "")
                .assert_success();
        }
        let custom_jobs = json!({"apiGroups": ["jobset.x-k8s.io", "example.com"], "resources": ["jobsets", "trainings"], "verbs": ["*"]});
        cluster.grant_permissions(GUEST, json!([custom_jobs]));
        let server = configure(cluster, installation.configure_replica()).start();
        installation.wait_until_registered();
        Scenario { editor: cluster.connect_with_token(GUEST), server, installation }
    }

    fn admin(&self) -> &ApiClient {
        &self.installation.cluster.api
    }

    /// A client with the permissions that Kubernetes gives one of its controllers.
    fn connect_as_controller(&self, name: &str) -> ApiClient {
        let cluster = &self.installation.cluster;
        cluster.connect_with_token(&cluster.create_token("kube-system", name))
    }

    /// A client with a service account of that name and these RBAC rules.
    fn connect_as(&self, namespace: &str, account: &str, rules: Value) -> ApiClient {
        let cluster = &self.installation.cluster;
        cluster.grant_permissions(&format!("system:serviceaccount:{namespace}:{account}"), rules);
        cluster.connect_with_token(&cluster.create_token(namespace, account))
    }

    fn connect_as_kueue(&self) -> ApiClient {
        self.connect_as("kueue-system", "my-kueue", json!([{"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]}]))
    }

    /// Creates an admitted Workload for `job`, with 1 cpu for each Pod.
    fn admit_job(&self, job: &Value, pod_set: &str, pod_count: u32) -> Value {
        let [api_version, kind, name, uid] =
            [&job["apiVersion"], &job["kind"], &job["metadata"]["name"], &job["metadata"]["uid"]]
                .map(|field| field.as_str().unwrap());
        let group = api_version.rsplit_once('/').map_or("", |(group, _)| group);
        let spec = json!({"spec": {"podSets": [{"name": pod_set, "count": pod_count}]}});
        let workload = build_workload(NAMESPACE, &generate_workload_name(group, kind, name, Some(uid), false))
            .with_patch(spec)
            .with_owner(job);
        let workload = self.admin().create(&workload).assert_success();
        let assignment = json!({"name": pod_set, "count": pod_count, "resourceUsage": {"cpu": pod_count.to_string()}});
        let status = json!({
            "admission": {"clusterQueue": "shared", "podSetAssignments": [assignment]},
            "conditions": [{"type": "QuotaReserved", "status": "True"}, {"type": "Admitted", "status": "True"}],
        });
        self.admin().patch_subresource(&workload, "status", &json!({"status": status})).assert_success()
    }
}

#[track_caller]
fn assert_queued_in(pod: &Value, queue: &str) {
    assert!(get_scheduling_gates(pod).contains(&ADMISSION_GATE) && get_label(pod, QUEUE_LABEL) == Some(queue), "{pod}");
}

#[track_caller]
fn assert_not_gated(pod: &Value) {
    assert!(get_scheduling_gates(pod).is_empty() && get_label(pod, QUEUE_LABEL).is_none(), "{pod}");
}

fn build_config(frameworks: Value) -> String {
    let integrations = json!({"frameworks": frameworks});
    json!({"apiVersion": "config.kueue.x-k8s.io/v1beta2", "kind": "Configuration", "integrations": integrations})
        .to_string()
}
