//! While the server is down, only new jobs that need a queue are rejected.

use serde_json::{Value, json};

use crate::support::*;

/// Tolerates every taint, so that a DaemonSet gets a Pod on a Node that is not ready.
fn build_tolerating_app(kind: &str, namespace: &str) -> Value {
    build_app(kind, namespace, &kind.to_lowercase())
        .with_pod_template(json!({"spec": {"tolerations": [{"operator": "Exists"}]}}))
}

#[test]
fn outage_blocks_only_new_queued_jobs() {
    let mut installation = Installation::start();
    installation.cluster.start_controllers();
    let Installation { cluster, .. } = &installation;
    let api = &cluster.api;
    let node = json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "node-1"}});
    api.create_all(
        &[build_team_objects("ml", &["default"]), vec![build_namespace("web"), build_local_queue("web", "main"), node]]
            .concat(),
    );
    let existing_deployment = api
        .create(&build_tolerating_app("Deployment", "ml").with_patch(json!({"spec": {"replicas": 0}})))
        .assert_success();
    let mut server = installation.configure_replica().start();
    installation.wait_until_registered();
    let [queued, waiting] =
        [build_pod("ml", "queued"), build_job("ml", "waiting")].map(|object| api.create(&object).assert_success());
    server.kill();

    for unrelated in [
        build_pod("web", "a"),
        build_job("web", "a"),
        build_tolerating_app("Deployment", "web"),
        build_pod("kube-system", "a").with_queue("main"),
    ] {
        api.create(&unrelated).assert_success();
        api.patch(&unrelated, &json!({}).with_label("version", "2")).assert_success();
    }
    api.patch(
        &existing_deployment,
        &json!({"spec": {"template": {"metadata": {"annotations": {"restarted": "now"}}}}}),
    )
    .assert_success();
    api.patch(&queued, &json!({"metadata": {"finalizers": null, "labels": {"colour": "red"}}})).assert_success();

    for managed in [
        build_job("web", "b").with_queue("main"),
        build_job("ml", "b"),
        build_pod("ml", "b"),
        build_job_set("ml", "b"),
        build_tolerating_app("StatefulSet", "ml"),
    ] {
        api.create(&managed).assert_failed_closed();
    }
    api.create(&build_pod("ml", "forged").with_label("kueue.x-k8s.io/podset", "main")).assert_failed_closed();
    let pod_set_patch = json!({"spec": {"template": {"metadata": {"labels": {"kueue.x-k8s.io/podset": "main"}}}}});
    let cron_job = build_job("ml", "nightly").with_patch(json!({"kind": "CronJob"})).with_uid("1");
    cluster
        .connect_with_token(CONTROLLERS)
        .create(&build_job("ml", "copied").with_patch(pod_set_patch).with_owner(&cron_job))
        .assert_failed_closed();
    for object in [&queued, &waiting] {
        api.patch(object, &json!({"metadata": {"labels": {QUEUE_LABEL: null}}})).assert_failed_closed();
    }

    api.create(&build_tolerating_app("DaemonSet", "ml")).assert_success();
    let account = "system:serviceaccount:kueue-system:my-kueue";
    cluster.grant_permissions(account, json!([{"apiGroups": ["batch"], "resources": ["jobs"], "verbs": ["patch"]}]));
    let kueue = cluster.connect_with_token(&cluster.create_token("kueue-system", "my-kueue"));
    let resume =
        json!({"spec": {"suspend": false, "template": {"metadata": {"labels": {"kueue.x-k8s.io/podset": "main"}}}}});
    wait_until("Kueue's permission", || kueue.patch(&waiting, &resume).is_ok());
    for selector in ["app=daemonset", "job-name=waiting"] {
        wait_until(selector, || {
            !cluster.run_kubectl(&["get", "pods", "-n", "ml", "-l", selector, "-o", "name"], "").stdout.is_empty()
        });
    }
}
