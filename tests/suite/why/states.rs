//! Each state, and how an object is resolved to its job and Workload.

use serde_json::{Value, json};

use super::*;

#[test]
fn unqueued_job_is_not_managed() {
    let cluster = start_cluster();
    cluster.api.create_all(&[
        build_job("ml", "plain").with_suspend(true),
        build_job("ml", "typo").with_label("kueue.x-k8s.io/queue", "main"),
        build_job("kube-system", "system").with_queue("main"),
        build_pod("ml", "ungated").with_queue("deleted"),
        // Its jobs never got this queue, because they existed before it.
        build_local_queue("ml", "default"),
    ]);
    let report = assert_state(&cluster, "job/plain", "NotManaged", "It is suspended, and Kueue will not resume it");
    let expected_fields =
        ["state", "summary", "workload", "findings", "quotaHolders", "position", "admissionChecks", "lastEviction"];
    assert_eq!(report.as_object().unwrap().keys().collect::<Vec<_>>(), expected_fields);
    let report = assert_state(&cluster, "job/typo", "NotManaged", "it has no kueue.x-k8s.io/queue-name label");
    assert_eq!(list_values(&report, "findings", "rule"), ["unknown-key"]);
    let report = assert_state(&cluster, "pod/ungated", "NotManaged", "without Kueue's scheduling gate");
    assert_eq!(report["findings"], json!([]));
    let output = cluster.run_usher(&["why", "job/system", "-n", "kube-system", "-o", "json"]);
    assert_report(output, "NotManaged", r#"does not select namespace "kube-system""#);

    for (object, expected_error) in [("job/none", "does not exist"), ("cq/x", "no kind"), ("ns/ml", "cluster-scoped")] {
        let output = cluster.run_usher(&["why", object, "-n", "ml"]);
        assert!(output.code == Some(2) && output.stderr.contains(expected_error), "{output:?}");
    }
}

#[test]
fn inadmissible_job_reports_finding_with_or_without_workload() {
    let cluster = start_cluster();
    create_with_recorded_status(&cluster, build_queued_job("ml", "typo", "1").with_queue("mian"), "queue-not-found");
    let report = assert_state(&cluster, "job/typo", "Inadmissible", r#"Did you mean "main"?"#);
    assert_eq!(
        (list_values(&report, "findings", "rule"), &report["workload"]),
        (vec!["queue-not-found"], &json!("wl-typo"))
    );
    // Kueue does not update the condition of a Workload until it reaches the head of its queue.
    cluster.api.create(&build_local_queue("ml", "mian")).assert_success();
    assert_state(&cluster, "job/typo", "WaitingForQuota", "has not evaluated it yet");

    create_with_recorded_status(&cluster, build_queued_job("ml", "huge", "100"), "exceeds-capacity");
    let report = assert_state(&cluster, "job/huge", "Inadmissible", "100");
    assert_eq!(list_values(&report, "findings", "rule"), ["exceeds-quota"]);
    let policy = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&policy, "rules: {exceeds-quota: ignore}").unwrap();
    let args = ["why", "job/huge", "-n", "ml", "-o", "json", "--policy", policy.path().to_str().unwrap()];
    assert_eq!(assert_report(cluster.run_usher(&args), "Inadmissible", "100")["findings"], json!([]));

    let build_classless_job = |name| build_queued_job("ml", name, "1").with_label(PRIORITY_CLASS_LABEL, "deleted");
    cluster.api.create(&build_classless_job("no-class")).assert_success();
    let report = assert_state(&cluster, "job/no-class", "Inadmissible", r#""deleted" does not exist"#);
    assert_eq!(report["workload"], Value::Null);
    create_with_recorded_status(&cluster, build_classless_job("had-class"), "not-evaluated");
    assert_eq!(assert_state(&cluster, "job/had-class", "WaitingForQuota", "")["findings"], json!([]));
}

#[test]
fn prebuilt_workload_is_evaluated_instead_of_job() {
    let cluster = start_cluster();
    let job = build_queued_job("ml", "a", "100").with_label("kueue.x-k8s.io/prebuilt-workload-name", "prebuilt");
    cluster.api.create(&job).assert_success();
    assert_state(&cluster, "job/a", "Inadmissible", r#"its prebuilt Workload "prebuilt" does not exist"#);

    let build_spec = |count: usize| {
        let pod_set = json!({"name": "main", "count": count, "template": build_job("ml", "a")["spec"]["template"]});
        json!({"spec": {"queueName": "main", "podSets": [pod_set]}})
    };
    let workload = cluster.api.create(&build_workload("ml", "prebuilt").with_patch(build_spec(40))).assert_success();
    assert_eq!(assert_state(&cluster, "job/a", "WaitingForQuota", "")["workload"], "prebuilt");
    cluster.api.patch(&workload, &build_spec(41)).assert_success();
    for object in ["job/a", "workload/prebuilt"] {
        assert_eq!(
            list_values(&assert_state(&cluster, object, "Inadmissible", "41"), "findings", "rule"),
            ["exceeds-quota"]
        );
    }
}

#[test]
fn pending_job_reports_gate_backoff_or_missing_workload() {
    let cluster = start_cluster();
    cluster.api.create(&build_queued_job("ml", "new", "1")).assert_success();
    assert_state(&cluster, "job/new", "WaitingForQuota", "waits for a Workload");

    let (job, status) = (build_queued_job("ml", "gated", "1"), get_recorded_status("admission-gated"));
    let (_, workload) = create_with_workload(&cluster, job, status, json!({}));
    let gate = json!({}).with_annotation("kueue.x-k8s.io/admission-gated-by", "example.com/x");
    cluster.api.patch(&workload, &gate).assert_success();
    assert_eq!(assert_state(&cluster, "job/gated", "WaitingForQuota", "example.com/x")["position"], Value::Null);

    let backoff = json!({"requeueState": {"count": 2, "requeueAt": "2999-01-01T00:00:00Z"}});
    let status = get_recorded_status("preempted").with_patch(backoff);
    create_with_workload(&cluster, build_queued_job("ml", "evicted", "1"), status, json!({}));
    assert_state(&cluster, "job/evicted", "WaitingForQuota", "its backoff to end at 2999-01-01T00:00:00Z");
}

#[test]
fn admission_checks_deactivation_and_completion_are_reported() {
    let cluster = start_cluster();
    create_with_recorded_status(&cluster, build_queued_job("ml", "checked", "1"), "admission-check-pending");
    let report = assert_state(&cluster, "job/checked", "WaitingForAdmissionChecks", r#"admission check "budget""#);
    let expected_checks = json!([{"name": "budget", "state": "Pending", "message": "waiting for approval"}]);
    assert_eq!(report["admissionChecks"], expected_checks);

    for (name, expected_text, expected_reason) in [
        (
            "deactivated",
            "is deactivated. To queue it again: kubectl patch workload wl-deactivated -n ml",
            "Deactivated",
        ),
        ("admission-check-rejected", r#""budget" (over budget)"#, "DeactivatedDueToAdmissionCheck"),
    ] {
        let job = build_queued_job("ml", name, "1");
        create_with_workload(&cluster, job, get_recorded_status(name), json!({"active": false}));
        let report = assert_state(&cluster, &format!("job/{name}"), "Deactivated", expected_text);
        assert_eq!(report["lastEviction"]["reason"], expected_reason);
    }

    create_with_recorded_status(&cluster, build_queued_job("ml", "done", "1").with_queue("deleted"), "finished");
    assert_eq!(assert_state(&cluster, "job/done", "Finished", "Succeeded")["findings"], json!([]));
    let pod = build_pod("ml", "done").with_queue("deleted").with_label("kueue.x-k8s.io/managed", "true");
    cluster.create_with_status(&pod.with_patch(json!({"status": {"phase": "Failed"}})));
    assert_eq!(assert_state(&cluster, "pod/done", "Finished", "Failed")["findings"], json!([]));
}

#[test]
fn admitted_job_reports_what_blocks_its_pods() {
    let cluster = start_cluster();
    // Its queue was deleted after admission, which is no reason for a finding.
    let job_set = create_with_recorded_status(&cluster, build_job_set("ml", "set").with_queue("deleted"), "admitted");
    let child = cluster.api.create(&build_job("ml", "set-workers-0").with_owner(&job_set)).assert_success();
    let unrelated = cluster.api.create(&build_job("ml", "set-unrelated")).assert_success();
    let create_failure_event = |job: &Value| {
        let Value::Object(metadata) = &job["metadata"] else { panic!("{job}") };
        let reference = json!({
            "apiVersion": "batch/v1", "kind": "Job", "namespace": "ml", "name": metadata["name"], "uid": metadata["uid"],
        });
        let event = json!({
            "apiVersion": "v1", "kind": "Event", "metadata": {"name": metadata["name"], "namespace": "ml"},
            "involvedObject": reference, "type": "Warning", "reason": "FailedCreate", "message": "exceeded quota",
            "lastTimestamp": "2999-01-01T00:00:00Z",
        });
        cluster.api.create(&event).assert_success()
    };
    create_failure_event(&unrelated);
    assert_eq!(assert_state(&cluster, "jobset/set", "Admitted", "has no Pods yet")["findings"], json!([]));
    let event = create_failure_event(&child);
    assert_state(&cluster, "jobset/set", "Admitted", "cannot create Pods (exceeded quota)");
    cluster.api.patch(&event, &json!({"lastTimestamp": "2001-01-01T00:00:00Z"})).assert_success();

    let gates = json!({"spec": {"schedulingGates": [{"name": "example.com/gate"}]}});
    let pod = cluster.api.create(&build_pod("ml", "a").with_owner(&child).with_patch(gates)).assert_success();
    for object in ["jobset/set", "job/set-workers-0", "pod/a", "workload/wl-set"] {
        let expected_summary =
            r#"JobSet "set" is admitted, but 1 Pod cannot pass the scheduling gate example.com/gate."#;
        assert_eq!(assert_state(&cluster, object, "Admitted", expected_summary)["workload"], "wl-set");
    }
    cluster.api.patch(&pod, &json!({"spec": {"schedulingGates": null}})).assert_success();
    let set_status =
        |status: Value| cluster.api.patch_subresource(&pod, "status", &json!({"status": status})).assert_success();
    set_status(
        json!({"conditions": [{"type": "PodScheduled", "status": "False", "message": "0/3 nodes are available"}]}),
    );
    assert_state(&cluster, "pod/a", "Admitted", "1 Pod cannot be scheduled (0/3 nodes are available)");
    set_status(json!({"phase": "Running", "conditions": null}));
    assert_state(&cluster, "pod/a", "Admitted", "Its Pods: 1 Running.");
}

#[test]
fn pod_group_is_explained_as_one_job() {
    let cluster = start_cluster();
    let build_member = |name| {
        let pod = build_pod("ml", name).with_queue("main").with_label("kueue.x-k8s.io/managed", "true");
        pod.with_label("kueue.x-k8s.io/pod-group-name", "wl-a")
            .with_annotation("kueue.x-k8s.io/pod-group-total-count", "2")
    };
    let first = cluster.api.create(&build_member("a")).assert_success();
    assert_state(&cluster, "pod/a", "WaitingForQuota", r#"when all 2 Pods of group "wl-a" exist"#);

    let second = cluster.api.create(&build_member("b")).assert_success();
    let owners = [&first, &second].map(|pod| {
        json!({"apiVersion": "v1", "kind": "Pod", "name": pod["metadata"]["name"], "uid": pod["metadata"]["uid"]})
    });
    let workload = build_job_workload(&first, get_recorded_status("admitted"))
        .with_annotation("kueue.x-k8s.io/is-group-workload", "true")
        .with_patch(json!({"metadata": {"labels": null, "ownerReferences": owners}}));
    cluster.create_with_status(&workload);
    cluster.api.patch_subresource(&first, "status", &json!({"status": {"phase": "Succeeded"}})).assert_success();
    for object in ["pod/a", "pod/b", "workload/wl-a"] {
        assert_state(
            &cluster,
            object,
            "Admitted",
            r#"Pod group "wl-a" is admitted. Its Pods: 1 Pending, 1 Succeeded."#,
        );
    }
}

#[test]
fn cron_job_is_explained_by_its_active_job_or_its_template() {
    let cluster = start_cluster();
    let job = build_queued_job("ml", "nightly-1", "1");
    let template = json!({"metadata": {"labels": {QUEUE_LABEL: "mian"}}, "spec": job["spec"]});
    let cron_job = json!({
        "apiVersion": "batch/v1", "kind": "CronJob", "metadata": {"name": "nightly", "namespace": "ml"},
        "spec": {"schedule": "0 0 * * *", "jobTemplate": template},
    });
    let cron_job = cluster.api.create(&cron_job).assert_success();
    assert_state(&cluster, "cronjob/nightly", "Inadmissible", r#"Did you mean "main"?"#);
    let job = create_with_recorded_status(&cluster, job.with_owner(&cron_job), "admitted");
    let active = json!([{"apiVersion": "batch/v1", "kind": "Job", "name": "nightly-1", "uid": job["metadata"]["uid"]}]);
    cluster.api.patch_subresource(&cron_job, "status", &json!({"status": {"active": active}})).assert_success();
    assert_state(&cluster, "cronjob/nightly", "Admitted", r#"Job "nightly-1" is admitted"#);
}

#[test]
fn deployment_is_explained_by_its_gated_pod() {
    let cluster = start_cluster();
    let deployment = cluster.api.create(&build_app("Deployment", "ml", "api").with_queue("main")).assert_success();
    let replica_set =
        cluster.api.create(&build_app("ReplicaSet", "ml", "api").with_owner(&deployment)).assert_success();
    let build_replica = |name| {
        let pod = build_pod("ml", name).with_owner(&replica_set).with_queue("main").with_label("app", "api");
        pod.with_label("kueue.x-k8s.io/managed", "true")
            .with_annotation("kueue.x-k8s.io/pod-suspending-parent", "deployment")
    };
    create_with_recorded_status(&cluster, build_replica("running"), "admitted");
    assert_eq!(assert_state(&cluster, "deploy/api", "Admitted", "Deployment")["workload"], "wl-running");
    let gated = build_replica("gated").with_patch(json!({"spec": {"schedulingGates": [{"name": ADMISSION_GATE}]}}));
    create_with_recorded_status(&cluster, gated, "insufficient-unused-quota");
    assert_eq!(assert_state(&cluster, "deploy/api", "WaitingForQuota", "Deployment")["workload"], "wl-gated");
    assert_eq!(assert_state(&cluster, "pod/running", "Admitted", r#"Pod "running""#)["workload"], "wl-running");
}
