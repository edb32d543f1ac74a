//! The kinds of other operators and of the policy's `customKinds`, through the registered webhooks.

use serde_json::{Value, json};

use super::exclusions::{apply_patches, build_kueue_configurations, is_core_webhook};
use super::takeover::wait_for_doctor_checks;
use crate::support::*;

const POD_SET_LABEL: &str = "kueue.x-k8s.io/podset";
const SUSPENDING_PARENT_ANNOTATION: &str = "kueue.x-k8s.io/pod-suspending-parent";
const LWS_FRAMEWORK: &str = "leaderworkerset.x-k8s.io/leaderworkerset";
const CUSTOM_KINDS_POLICY: &str = "customKinds:
- apiVersion: example.com/v1
  kind: Training
  suspendPath: spec.control.paused
  podSets: [{name: main, templatePath: spec.template}]";

/// Enables every kind, and the external framework Training.
fn format_config() -> String {
    let operators = OPERATOR_KINDS.map(|(group, _, kind)| format!("{group}/{}", kind.to_lowercase())).join(", ");
    format_kueue_config(&format!(
        "featureGates: {{SparkApplicationIntegration: true}}
integrations:
  frameworks: [batch/job, jobset.x-k8s.io/jobset, pod, deployment, statefulset, {operators}]
  externalFrameworks: [Training.v1.example.com]"
    ))
}

/// Every kind is enabled, and namespace `ml` has a default queue.
fn start_installation(crds: &[Crds]) -> Installation {
    let installation = Installation::start();
    let cluster = &installation.cluster;
    let config_map = build_kueue_config_map(&format_config());
    cluster.api.patch(&config_map, &config_map).assert_success();
    cluster.api.create_all(&build_team_objects("ml", &["default", "main"]));
    cluster.install_crds(crds);
    installation
}

fn build_template() -> Value {
    build_job("ml", "a")["spec"]["template"].clone()
}

/// A Pod template as Kueue leaves it on admission.
fn build_admitted_template() -> Value {
    build_template().with_label(POD_SET_LABEL, "main")
}

/// A valid job in namespace `ml`, and the JSON pointer of a field that mutation sets to make it wait.
fn build_operator_job(kind: &str, template: &Value) -> (Value, &'static str) {
    let ray_cluster = json!({"headGroupSpec": {"template": template}});
    let build_kubeflow_spec =
        |field: &str| (json!({field: {"Worker": {"replicas": 1, "template": template}}}), "/spec/runPolicy/suspend");
    let (spec, pointer) = match kind {
        "RayJob" => (json!({"rayClusterSpec": ray_cluster, "shutdownAfterJobFinishes": true}), "/spec/suspend"),
        "RayCluster" => (ray_cluster, "/spec/suspend"),
        "RayService" => (json!({"rayClusterConfig": ray_cluster}), "/spec/rayClusterConfig/suspend"),
        "PyTorchJob" => build_kubeflow_spec("pytorchReplicaSpecs"),
        "TFJob" => build_kubeflow_spec("tfReplicaSpecs"),
        "XGBoostJob" => build_kubeflow_spec("xgbReplicaSpecs"),
        "PaddleJob" => build_kubeflow_spec("paddleReplicaSpecs"),
        "JAXJob" => build_kubeflow_spec("jaxReplicaSpecs"),
        "MPIJob" => build_kubeflow_spec("mpiReplicaSpecs"),
        "TrainJob" => (json!({"runtimeRef": {"name": "torch"}}), "/spec/suspend"),
        "AppWrapper" => (json!({"components": [{"template": build_job("ml", "a")}]}), "/spec/suspend"),
        "SparkApplication" => {
            let role = json!({"coreRequest": "1", "labels": template["metadata"]["labels"]});
            (json!({"mode": "cluster", "driver": role, "executor": role}), "/spec/suspend")
        }
        "LeaderWorkerSet" => (
            json!({"leaderWorkerTemplate": {"size": 2, "workerTemplate": template}}),
            "/spec/leaderWorkerTemplate/workerTemplate/metadata/annotations/kueue.x-k8s.io~1pod-group-serving",
        ),
        _ => panic!("{kind} is not in OPERATOR_KINDS"),
    };
    let (group, version, _) = OPERATOR_KINDS.into_iter().find(|(_, _, name)| *name == kind).unwrap();
    let job = json!({"apiVersion": format!("{group}/{version}"), "kind": kind, "spec": spec});
    (build_training("ml", "a").with_patch(job), pointer)
}

fn build_custom_job() -> Value {
    build_training("ml", "a").with_pod_template(build_template())
}

fn build_runtime(kind: &str, name: &str, cpu: u32) -> Value {
    let containers = json!([{"name": "node", "resources": {"requests": {"cpu": cpu}}}]);
    let node = json!({"name": "node", "template": {"spec": {"template": {"spec": {"containers": containers}}}}});
    json!({
        "apiVersion": "trainer.kubeflow.org/v1alpha1", "kind": kind,
        "metadata": {"name": name, "namespace": (kind == "TrainingRuntime").then_some("ml")},
        "spec": {"template": {"spec": {"replicatedJobs": [node]}}},
    })
}

fn build_train_job(runtime: &Value) -> Value {
    let reference = json!({"kind": runtime["kind"], "name": runtime["metadata"]["name"]});
    build_operator_job("TrainJob", &build_template()).0.with_patch(json!({"spec": {"runtimeRef": reference}}))
}

/// May write every kind, but no status.
fn connect_as_editor(cluster: &Cluster) -> ApiClient {
    let operator_plurals = OPERATOR_KINDS.map(|(_, _, kind)| format!("{}s", kind.to_lowercase()));
    let rules = json!([
        {"apiGroups": ["*"], "resources": operator_plurals, "verbs": ["*"]},
        {"apiGroups": ["*"], "resources": ["pods", "jobs", "jobsets", "deployments", "statefulsets", "trainings"], "verbs": ["*"]},
    ]);
    cluster.grant_permissions(GUEST, rules);
    cluster.connect_with_token(GUEST)
}

/// May also update the status of every kind, but has no access to Workloads.
fn connect_as_operator(cluster: &Cluster) -> ApiClient {
    let mut groups = vec!["", "apps", "batch", "jobset.x-k8s.io", "example.com"];
    groups.extend(OPERATOR_KINDS.map(|(group, _, _)| group));
    let rules = json!([{"apiGroups": groups, "resources": ["*"], "verbs": ["*"]}]);
    cluster.grant_permissions("system:serviceaccount:kueue-system:operator", rules);
    cluster.connect_with_token(&cluster.create_token("kueue-system", "operator"))
}

#[test]
fn every_kind_is_reviewed_when_its_crd_is_installed_after_startup() {
    let installation = start_installation(&[]);
    let (cluster, api) = (&installation.cluster, &installation.cluster.api);
    let server = installation
        .configure_replica()
        .with_file("--config", &format_config())
        .with_file("--policy", CUSTOM_KINDS_POLICY)
        .start();
    installation.wait_until_registered();
    cluster.install_crds(&[Crds::Operators, Crds::Training]);
    api.create(&build_runtime("ClusterTrainingRuntime", "torch", 1)).assert_success();

    let jobs = OPERATOR_KINDS.map(|(_, _, kind)| build_operator_job(kind, &build_template()));
    let (editor, operator) = (connect_as_editor(cluster), connect_as_operator(cluster));
    for (job, pointer) in jobs.into_iter().chain([(build_custom_job(), "/spec/control/paused")]) {
        let kind = job["kind"].as_str().unwrap();
        let invalid = editor.create(&job.clone().with_queue("Not_A_Queue"));
        assert!(invalid.status == 403 && invalid.message().contains("denied the request"), "{kind}: {invalid:?}");
        let created = editor.create(&job).assert_success();
        assert_eq!(get_label(&created, QUEUE_LABEL), Some("default"), "{created}");
        assert!(created.pointer(pointer).is_some_and(|value| value == true || value == "true"), "{created}");
        for phase in ["mutate", "validate"] {
            assert!(server.get_metric(&format!(r#"reviews_total{{phase="{phase}",kind="{kind}""#)) >= 2.0, "{kind}");
        }
        if kind != "LeaderWorkerSet" {
            let resume = pointer[1..].rsplit('/').fold(json!(false), |value, field| json!({field: value}));
            let reverted = editor.patch(&job, &resume).assert_success();
            assert_eq!(reverted.pointer(pointer), Some(&json!(true)), "{reverted}");
        }
    }
    let resumed = operator.patch(&build_custom_job(), &json!({"spec": {"control": {"paused": false}}}));
    assert_eq!(resumed.assert_success()["spec"]["control"]["paused"], false);

    for kind in ["ClusterTrainingRuntime", "TrainingRuntime"] {
        let runtime = build_runtime(kind, "large", 41);
        let job = build_train_job(&runtime).with_patch(json!({"metadata": {"name": "b"}}));
        api.dry_run(&job).assert_denied_by("pod-set-error");
        api.create(&runtime).assert_success();
        let response = api.dry_run(&job);
        assert!(response.warnings.concat().contains("41"), "{response:?}");
        let count_live_reads = || server.get_metric_or_zero(&format!(r#"live_reads_total{{kind="{kind}""#));
        wait_until("a review that reads the runtime from the cache", || {
            let read_count = count_live_reads();
            api.dry_run(&job).warnings == response.warnings && count_live_reads() == read_count
        });
    }
    let snapshot: Value = cluster.run_usher(&["snapshot", "-o", "json"]).assert_success().stdout.parse().unwrap();
    for kind in ["ClusterTrainingRuntime", "TrainingRuntime"] {
        let mut items = snapshot["items"].as_array().unwrap().iter();
        let runtime = items.find(|item| item["kind"] == kind && item["metadata"]["name"] == "large").unwrap();
        assert_eq!(runtime["spec"], build_runtime(kind, "large", 41)["spec"]);
    }
}

#[test]
fn outage_blocks_new_jobs_of_every_kind_but_not_children_of_admitted_jobs() {
    let installation = start_installation(&[Crds::Operators, Crds::Training]);
    let cluster = &installation.cluster;
    let (editor, operator) = (connect_as_editor(cluster), connect_as_operator(cluster));
    let build_owner = |kind: &str| build_operator_job(kind, &build_template()).0.with_uid("1");
    let admitted_pod = build_pod("ml", "a").with_label(POD_SET_LABEL, "main");
    let driver = admitted_pod.clone().with_patch(json!({"metadata": {"name": "driver"}}));
    let driver = driver.with_patch(json!({"spec": {"serviceAccountName": "spark"}}));
    let driver = cluster.api.create(&driver.with_owner(&build_owner("SparkApplication"))).assert_success();
    cluster.create_token("ml", "spark");
    let pod_rules = json!([{"apiGroups": [""], "resources": ["pods"], "verbs": ["create"]}]);
    cluster.grant_permissions("system:serviceaccount:ml:spark", pod_rules);
    let arguments = ["create", "token", "spark", "-n", "ml", "--bound-object-kind=Pod", "--bound-object-name=driver"];
    let as_driver = cluster.connect_with_token(cluster.run_kubectl(&arguments, "").assert_success().stdout.trim());
    let mut server = installation.configure_replica().with_file("--policy", CUSTOM_KINDS_POLICY).start();
    installation.wait_until_registered();
    server.kill();

    let jobs = OPERATOR_KINDS.map(|(_, _, kind)| build_operator_job(kind, &build_template()).0);
    for job in jobs.into_iter().chain([build_custom_job()]) {
        editor.dry_run(&job).assert_failed_closed();
        editor.dry_run(&job.clone().with_queue("main")).assert_failed_closed();
        editor.dry_run(&job.with_patch(json!({"metadata": {"namespace": "probe"}}))).assert_success();
    }

    let template = build_admitted_template();
    let admitted_job = build_job("ml", "a").with_pod_template(template.clone());
    let mut admitted_job_set = build_job_set("ml", "a");
    admitted_job_set["spec"]["replicatedJobs"][0]["template"]["spec"]["template"] = template.clone();
    let build_child = |kind: &str| build_operator_job(kind, &template).0;
    let build_admitted_app =
        |kind| build_app(kind, "ml", "a").with_pod_template(json!({}).with_label(POD_SET_LABEL, "main"));
    let pod_owners = ["RayCluster", "PyTorchJob", "TFJob", "XGBoostJob", "PaddleJob", "JAXJob", "MPIJob"];
    let mut cases = Vec::from_iter(pod_owners.map(|kind| (&operator, build_owner(kind), admitted_pod.clone())));
    let other_children = [
        ("SparkApplication", admitted_pod.clone()),
        ("RayJob", build_child("RayCluster")),
        ("RayJob", admitted_job.clone()),
        ("RayService", build_child("RayCluster")),
        ("MPIJob", admitted_job.clone()),
        ("TrainJob", admitted_job_set.clone()),
        ("AppWrapper", admitted_pod.clone()),
        ("AppWrapper", admitted_job),
        ("AppWrapper", admitted_job_set),
        ("AppWrapper", build_admitted_app("Deployment")),
        ("AppWrapper", build_admitted_app("StatefulSet")),
        ("AppWrapper", build_child("PyTorchJob")),
        ("AppWrapper", build_child("RayJob")),
        ("AppWrapper", build_child("LeaderWorkerSet")),
    ];
    cases.extend(other_children.map(|(kind, child)| (&operator, build_owner(kind), child)));
    cases.push((&operator, build_custom_job().with_uid("1"), admitted_pod.clone()));
    cases.push((&as_driver, driver, admitted_pod));
    let mut failures = Vec::new();
    for (controller, owner, child) in cases {
        for child in [child.clone().with_owner(&owner), child.with_owner(&owner).with_queue("main")] {
            let [by_controller, by_editor] = [controller, &editor].map(|client| client.dry_run(&child));
            if !by_controller.is_ok() || !by_editor.message().contains("failed calling webhook") {
                let messages = [by_controller.message(), by_editor.message()];
                failures.push(format!("{} {}: {messages:?}", child["kind"], child["metadata"]));
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));

    for kind in ["TrainJob", "SparkApplication"] {
        let component = build_child(kind).with_owner(&build_owner("AppWrapper"));
        operator.dry_run(&component).assert_success();
        operator.dry_run(&component.with_queue("main")).assert_failed_closed();
    }

    // The StatefulSets of a LeaderWorkerSet need no authorization, because each of their Pods is gated.
    let marker = json!({}).with_annotation(SUSPENDING_PARENT_ANNOTATION, LWS_FRAMEWORK);
    let stateful_set = build_app("StatefulSet", "ml", "a").with_pod_template(marker.clone());
    let stateful_set = stateful_set.with_owner(&build_owner("LeaderWorkerSet"));
    let created = operator.create(&stateful_set.with_queue("main")).assert_success();
    operator.dry_run(&build_pod("ml", "a-0").with_patch(marker).with_owner(&created)).assert_failed_closed();
}

#[test]
fn upgrade_leaves_added_kinds_to_kueue_until_takeover() {
    let installation = start_installation(&[Crds::Operators]);
    let (cluster, api) = (&installation.cluster, &installation.cluster.api);
    api.create(&build_runtime("ClusterTrainingRuntime", "torch", 1)).assert_success();
    // Their name sorts after ours.
    let configurations = build_kueue_configurations();
    api.create_all(&configurations);
    let get_webhooks = || configurations.each_ref().map(|object| api.get(object).assert_success()["webhooks"].clone());
    let original_webhooks = get_webhooks();
    apply_patches(cluster, "off");
    let disabled_webhooks = get_webhooks();
    for (index, configuration) in configurations.iter().enumerate() {
        let mut webhooks = original_webhooks[index].clone();
        for (position, webhook) in webhooks.as_array_mut().unwrap().iter_mut().enumerate() {
            if is_core_webhook(webhook) {
                *webhook = disabled_webhooks[index][position].clone();
            }
        }
        api.patch(configuration, &json!({"webhooks": webhooks})).assert_success();
    }
    let train_job = build_operator_job("TrainJob", &build_template()).0;

    let mut shadow = installation.configure_replica().with_switch("--shadow").start();
    installation.wait_until_registered();
    let output = wait_for_doctor_checks(cluster, 0, &["note takeover"]);
    assert!(output.contains("enforces only for Job, Pod, JobSet, Deployment, StatefulSet."), "{output}");
    for (_, _, kind) in OPERATOR_KINDS {
        let job = build_operator_job(kind, &build_template()).0.with_queue("Not_A_Queue");
        assert_eq!(api.dry_run(&job).assert_success()["spec"], job["spec"]);
    }
    shadow.send_signal("INT");
    shadow.wait_for_exit();

    let _server = installation.configure_replica().start();
    let mutated = wait_until("the new server", || Some(api.dry_run(&train_job).body).filter(is_suspended));
    assert_eq!(mutated["spec"]["runtimePatches"], Value::Null);
    let output = wait_for_doctor_checks(cluster, 0, &["note takeover"]);
    assert!(output.contains("manifests/kueue/off") && output.contains("TrainJob"), "{output}");

    let has_runtime_patch = || api.dry_run(&train_job).assert_success()["spec"]["runtimePatches"].is_array();
    apply_patches(cluster, "off");
    assert_eq!(get_webhooks(), disabled_webhooks);
    wait_for_doctor_checks(cluster, 0, &[]);
    wait_until("the runtime patch", has_runtime_patch);
    apply_patches(cluster, "on");
    assert_eq!(get_webhooks(), original_webhooks);
    wait_until("the runtime patch to be left to Kueue", || !has_runtime_patch());
}

#[test]
fn runtime_permissions_are_required_only_for_train_jobs() {
    let installation = Installation::start();
    let (cluster, api) = (&installation.cluster, &installation.cluster.api);
    cluster.install_crds(&[Crds::Operators]);
    api.create_all(&build_team_objects("ml", &["main"]));
    let runtime = api.create(&build_runtime("ClusterTrainingRuntime", "torch", 1)).assert_success();
    let role = json!({
        "apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": {"name": "kueue-usher"},
    });
    let mut rules = api.get(&role).assert_success()["rules"].as_array().unwrap().clone();
    rules.retain(|rule| !rule["resources"].to_string().contains("trainingruntimes"));
    api.patch(&role, &json!({"rules": rules})).assert_success();

    let server = installation.configure_replica().start();
    wait_for_doctor_checks(cluster, 0, &[]);
    let train_job = build_train_job(&runtime).with_queue("main");
    assert!(!is_suspended(&api.dry_run(&train_job).assert_success()));
    for arguments in [&["queues", "-A"][..], &["snapshot"]] {
        let mut command = build_usher_command();
        run_command(command.env("KUBECONFIG", &installation.kubeconfig).args(arguments), "").assert_success();
    }
    assert!(!server.read_log().contains("trainingruntimes"), "{}", server.read_log());
    drop(server);

    let config_map = build_kueue_config_map(&format_config());
    api.patch(&config_map, &config_map).assert_success();
    let server = installation.configure_replica_with_files().with_file("--config", &format_config()).start();
    server.wait_for_log("watch clustertrainingruntimes");
    assert!(cluster.run_usher(&["doctor"]).stdout.contains("list clustertrainingruntimes"));
    assert!(is_suspended(&server.create(&build_job("ml", "a").with_queue("main")).assert_allowed()));
    let response = server.post("/validate", build_create_review(&train_job).to_string());
    assert_eq!(response.status(), 503);
    assert!(response.text().unwrap().contains("cannot read ClusterTrainingRuntime"));
}
