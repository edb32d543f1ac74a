//! Admission results as kubectl shows them.

use serde_json::{Value, json};

use crate::support::*;

/// Starts a cluster and a server. Namespace `ml` has the LocalQueues `default`, `main` and `other`.
fn start_cluster_and_server() -> (Cluster, Server) {
    let cluster = Cluster::start();
    cluster.api.create_all(&build_team_objects("ml", &["default", "main", "other"]));
    let server = cluster.start_server();
    (cluster, server)
}

fn apply_object(cluster: &Cluster, object: &Value) -> CommandOutput {
    cluster.run_kubectl(&["apply", "--filename=-", "--output=json"], &object.to_string())
}

/// Asserts that kubectl prints no warning, and returns the stored object.
#[track_caller]
fn apply_without_warnings(cluster: &Cluster, object: &Value) -> Value {
    let run = apply_object(cluster, object).assert_success();
    assert_eq!(run.stderr, "");
    serde_json::from_str(&run.stdout).unwrap()
}

#[test]
fn job_gets_default_queue_and_is_suspended() {
    let (cluster, _server) = start_cluster_and_server();
    let queued = apply_without_warnings(&cluster, &build_job("ml", "train"));
    assert_eq!((get_label(&queued, QUEUE_LABEL), is_suspended(&queued)), (Some("default"), true));

    cluster.api.create(&build_namespace("web")).assert_success();
    let unqueued = apply_without_warnings(&cluster, &build_job("web", "migrate"));
    assert_eq!((get_label(&unqueued, QUEUE_LABEL), is_suspended(&unqueued)), (None, false));
}

#[test]
fn job_set_child_is_annotated_and_not_suspended() {
    let (cluster, _server) = start_cluster_and_server();
    let parent = apply_without_warnings(&cluster, &build_job_set("ml", "train").with_queue("main"));
    assert!(is_suspended(&parent));

    let child = apply_without_warnings(&cluster, &build_job("ml", "train-workers-0").with_owner(&parent));
    assert_eq!((get_label(&child, QUEUE_LABEL), is_suspended(&child)), (None, false));
    let workload = get_annotation(&child, PARENT_WORKLOAD_ANNOTATION).expect("the parent-workload annotation");
    assert_eq!(workload.strip_prefix("jobset-train-").map(str::len), Some(5), "{workload}");
}

#[test]
fn queued_pod_is_gated() {
    let (cluster, _server) = start_cluster_and_server();
    let pod = apply_without_warnings(&cluster, &build_pod("ml", "notebook").with_queue("main"));
    assert!(get_scheduling_gates(&pod).contains(&ADMISSION_GATE), "{pod}");
    assert_eq!(get_label(&pod, "kueue.x-k8s.io/managed"), Some("true"));
    assert_eq!(pod["metadata"]["finalizers"], json!(["kueue.x-k8s.io/managed"]));
    assert_eq!(get_annotation(&pod, "kueue.x-k8s.io/role-hash").map(str::len), Some(8));
}

#[test]
fn fix_in_denial_message_works() {
    let (cluster, _server) = start_cluster_and_server();
    let train = apply_without_warnings(&cluster, &build_job("ml", "train").with_queue("main"));
    let set_suspend = |suspend| cluster.api.patch(&train, &json!({}).with_suspend(suspend)).assert_success();
    let change_queue =
        || cluster.run_kubectl(&["label", "-n=ml", "job/train", "--overwrite", &format!("{QUEUE_LABEL}=other")], "");

    set_suspend(false);
    let denied = change_queue();
    assert_eq!(denied.code, Some(1));
    assert_eq!(
        denied.stderr.trim_end(),
        "Error from server (Forbidden): admission webhook \"validate-job.kueue-usher.test\" denied the request: \
         Job \"train\" is running in queue \"main\" and cannot move to \"other\". \
         Suspend it first: set its Workload's spec.active to false. \
         Then change the label and the Workload's spec.queueName, and set spec.active to true. [queue-change]"
    );

    // On a 409 or 422, `--force` deletes the object and creates it again.
    let moved = build_job("ml", "train").with_queue("other").to_string();
    assert_eq!(cluster.run_kubectl(&["apply", "--force", "--filename=-"], &moved).code, Some(1));
    assert_eq!(cluster.api.get(&train).assert_success()["metadata"]["uid"], train["metadata"]["uid"]);

    set_suspend(true);
    change_queue().assert_success();
    assert_eq!(get_label(&cluster.api.get(&train).assert_success(), QUEUE_LABEL), Some("other"));
}

#[test]
fn warning_is_shown_once_and_job_is_queued() {
    let (cluster, _server) = start_cluster_and_server();
    let run = apply_object(&cluster, &build_job("ml", "train").with_annotation(QUEUE_LABEL, "main")).assert_success();
    assert_eq!(
        run.stderr,
        "Warning: The annotation kueue.x-k8s.io/queue-name of Job \"train\" is deprecated; Kueue reads only the label. \
         Name the queue in the label kueue.x-k8s.io/queue-name alone. [queue-annotation]\n"
    );
    let stored = serde_json::from_str(&run.stdout).unwrap();
    assert_eq!((get_label(&stored, QUEUE_LABEL), is_suspended(&stored)), (Some("main"), true));
}
