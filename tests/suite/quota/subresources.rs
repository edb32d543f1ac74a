//! The `scale` and `resize` subresources, which change resource usage without an update of the job.

use super::*;

#[test]
fn scale_is_validated_like_update() {
    let mut scenario = Scenario::start();
    let build_replicas_patch = |replicas: u32| json!({"spec": {"replicas": replicas}});
    let queued = scenario
        .editor
        .create(&build_app("StatefulSet", NAMESPACE, "db").with_patch(build_replicas_patch(2)))
        .assert_success();
    let workload = scenario.admit_job(&queued, "main", 2);
    let scale = |replicas| scenario.editor.patch_subresource(&queued, "scale", &build_replicas_patch(replicas));
    for replicas in [1, 100] {
        scale(replicas).assert_denied_by("statefulset-change");
    }
    scale(0).assert_success();
    // Kueue has not released the Workload.
    scale(2).assert_denied_by("statefulset-change");
    // Kueue never puts a pending Workload on hold.
    let waiting =
        json!({"status": {"conditions": [{"type": "QuotaReserved", "status": "False", "reason": "Pending"}]}});
    scenario.admin().patch_subresource(&workload, "status", &waiting).assert_success();
    scale(2).assert_success();

    let unqueued = build_app("StatefulSet", NAMESPACE, "db").with_patch(json!({"metadata": {"namespace": "probe"}}));
    scenario.admin().create(&unqueued).assert_success();
    scenario.admin().patch_subresource(&unqueued, "scale", &build_replicas_patch(3)).assert_success();
    scenario.server.kill();
    scenario.admin().patch_subresource(&unqueued, "scale", &build_replicas_patch(4)).assert_success();
    scenario.editor.patch_subresource(&queued, "scale", &build_replicas_patch(100)).assert_failed_closed();
}

#[test]
fn pod_cannot_be_resized_above_its_reservation() {
    let mut scenario = Scenario::start();
    let admin = scenario.installation.cluster.connect_with_token(ADMIN);
    let resize = |pod: &Value, cpu: &str| {
        let mut resized = admin.get(pod).assert_success();
        resized["spec"]["containers"][0]["resources"]["requests"]["cpu"] = cpu.into();
        admin.send_request(Method::PUT, &format!("{}/resize", get_object_path(pod)), Some(&resized))
    };
    let admitted = admin.create(&build_job(NAMESPACE, "a")).assert_success();
    scenario.admit_job(&admitted, "main", 2);
    let job_pod = admin
        .create(&build_pod(NAMESPACE, "of-job").with_label(POD_SET_LABEL, "main").with_owner(&admitted))
        .assert_success();
    let plain_pod = admin.create(&build_pod(NAMESPACE, "plain")).assert_success();
    scenario.admit_job(&plain_pod, "main", 1);
    admin.patch(&plain_pod, &json!({"spec": {"schedulingGates": null}})).assert_success();
    for running in [&job_pod, &plain_pod] {
        resize(running, "100").assert_denied_by("pod-resize");
        resize(running, "1001m").assert_denied_by("pod-resize");
        resize(running, "500m").assert_success();
        resize(running, "1").assert_success();
    }
    scenario.editor.patch(&job_pod, &json!({}).with_label(POD_SET_LABEL, "larger")).assert_denied_by("pod-set-change");

    let unqueued = admin.create(&build_pod("probe", "unqueued")).assert_success();
    resize(&unqueued, "2").assert_success();
    scenario.server.kill();
    resize(&unqueued, "100").assert_success();
    resize(&job_pod, "100").assert_failed_closed();
}
