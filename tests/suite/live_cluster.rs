//! The server on a live cluster whose permissions, CRDs and processes change.

use serde_json::json;

use crate::support::*;

#[test]
fn reviews_fail_until_caches_sync() {
    let cluster = Cluster::start();
    cluster.api.create_all(&build_team_objects("ml", &["default"]));
    // Without the `list` permission, the caches cannot sync until the test grants it.
    let mut server =
        Server::configure().with_flag("--kubeconfig", cluster.write_kubeconfig(GUEST, cluster.url())).spawn();
    server.wait_for_log("forbidden");
    let review = build_create_review(&build_job("ml", "train"));
    assert_eq!(server.get_admin_endpoint("/healthz").status(), 200);
    assert_eq!(server.get_admin_endpoint("/readyz").status(), 503);
    for path in ["/mutate", "/validate"] {
        assert_eq!(server.post(path, review.to_string()).status(), 503, "{path}");
    }

    let grant = ["create", "clusterrolebinding", GUEST, "--clusterrole=cluster-admin", "--user", GUEST];
    cluster.run_kubectl(&grant, "").assert_success();
    server.wait_until_ready();
    assert_eq!(get_label(&server.send_review("/mutate", &review).assert_allowed(), QUEUE_LABEL), Some("default"));
}

#[test]
fn kueue_0_6_queues_and_classes_are_read() {
    let cluster = Cluster::start_with_crds(&[Crds::Kueue06, Crds::JobSet]);
    cluster.api.create(&build_namespace("ml")).assert_success();
    for object in
        build_quota_objects().into_iter().chain([build_local_queue("ml", "default"), build_priority_class("high")])
    {
        cluster.api.create(&object.into_v1beta1()).assert_success();
    }
    let _server = cluster.start_server();

    let train = cluster.api.create(&build_job("ml", "train")).assert_success();
    assert_eq!((get_label(&train, QUEUE_LABEL), is_suspended(&train)), (Some("default"), true));

    cluster.api.patch(&train, &json!({}).with_label(PRIORITY_CLASS_LABEL, "high").with_suspend(true)).assert_success();
    cluster.api.patch(&train, &json!({}).with_suspend(false)).assert_success();
    let denied = cluster.api.patch(&train, &json!({}).with_label(PRIORITY_CLASS_LABEL, "hihg"));
    assert_eq!(denied.status, 403);
    assert!(denied.message().contains("Did you mean \"high\"?"), "{}", denied.message());
}

#[test]
fn job_set_crd_can_be_installed_and_removed_at_runtime() {
    let cluster = Cluster::start_with_crds(&[Crds::Kueue019]);
    cluster.api.create_all(&build_team_objects("ml", &["default"]));
    let server = cluster.start_server();
    assert!(is_suspended(&cluster.api.create(&build_job("ml", "before")).assert_success()));

    cluster.install_crds(&[Crds::JobSet]);
    let parent = cluster.api.create(&build_job_set("ml", "train")).assert_success();
    let child = cluster.api.create(&build_job("ml", "train-workers-0").with_owner(&parent)).assert_success();
    assert!(is_suspended(&parent));
    assert!(!is_suspended(&child) && get_annotation(&child, PARENT_WORKLOAD_ANNOTATION).is_some(), "{child}");

    cluster.uninstall_crds(&[Crds::JobSet]);
    assert!(is_suspended(&cluster.api.create(&build_job("ml", "after")).assert_success()));
    assert_eq!(server.get_admin_endpoint("/readyz").status(), 200);
}

#[test]
fn job_controller_pods_are_not_gated() {
    let mut cluster = Cluster::start();
    cluster.api.create_all(&build_team_objects("ml", &["default"]));
    let _server = cluster.start_server();
    cluster.start_controllers();
    let train = cluster.api.create(&build_job("ml", "train")).assert_success();
    cluster.api.patch(&train, &json!({}).with_suspend(false)).assert_success();

    let list_pods =
        || cluster.api.send_request(reqwest::Method::GET, "/api/v1/namespaces/ml/pods", None).assert_success();
    let pod = wait_until("the Job's Pod", || list_pods()["items"].get(0).cloned());
    assert_eq!((get_label(&pod, QUEUE_LABEL), get_scheduling_gates(&pod)), (None, vec![]));
}

#[test]
fn jobs_are_queued_after_api_server_or_webhook_restart() {
    let mut cluster = Cluster::start();
    cluster.api.create_all(&build_team_objects("ml", &[]));
    let mut server = cluster.start_server();
    let train = build_job("ml", "train");

    cluster.start_api_server();
    cluster.api.create(&build_local_queue("ml", "default")).assert_success();
    wait_until("the new default queue to apply", || is_suspended(&cluster.api.dry_run(&train).body));

    server.kill();
    assert_eq!(cluster.api.create(&train).status, 500);
    server.restart();
    server.wait_until_ready();
    assert!(is_suspended(&cluster.api.create(&train).assert_success()));
}
