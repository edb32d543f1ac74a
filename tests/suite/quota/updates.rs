//! Updates that would start Pods which Kueue has not admitted.

use super::*;

fn build_resume_patch() -> Value {
    json!({"spec": {"suspend": false}})
}

#[track_caller]
fn assert_reverted(response: ApiResponse) -> Value {
    assert!(response.warnings.iter().any(|warning| warning.ends_with("[not-admitted]")), "{response:?}");
    response.assert_success()
}

#[test]
fn pending_job_starts_only_when_admitted_or_resumed_by_kueue() {
    let mut scenario = Scenario::start();
    let Scenario { editor, .. } = &scenario;
    let (resume_patch, ungate_patch) = (build_resume_patch(), json!({"spec": {"schedulingGates": null}}));
    let [job_a, job_b, parent_job_set] =
        [build_job(NAMESPACE, "a"), build_job(NAMESPACE, "b"), build_job_set(NAMESPACE, "set")]
            .map(|object| editor.create(&object).assert_success());
    let [pod_a, pod_b] = ["a", "b"].map(|name| editor.create(&build_pod(NAMESPACE, name)).assert_success());
    for api in [editor, scenario.admin()] {
        for waiting in [&job_a, &parent_job_set] {
            assert!(is_suspended(&assert_reverted(api.patch(waiting, &resume_patch))));
            assert!(is_suspended(&assert_reverted(api.patch(waiting, &json!({"spec": {"suspend": null}})))));
        }
        assert_eq!(get_scheduling_gates(&assert_reverted(api.patch(&pod_a, &ungate_patch))), [ADMISSION_GATE]);
    }

    // The Workload of another job does not admit this job.
    let workload = scenario.admit_job(&job_a, "main", 1);
    let prebuilt_patch =
        json!({}).with_label("kueue.x-k8s.io/prebuilt-workload-name", workload["metadata"]["name"].clone());
    editor.patch(&job_b, &prebuilt_patch).assert_success();
    assert!(is_suspended(&assert_reverted(editor.patch(&job_b, &resume_patch))));

    assert!(!is_suspended(&editor.patch(&job_a, &resume_patch).assert_success()));
    scenario.admit_job(&pod_a, "main", 1);
    assert!(get_scheduling_gates(&editor.patch(&pod_a, &ungate_patch).assert_success()).is_empty());

    // An evicted Workload keeps its Admitted condition until its Pods are deleted.
    editor.patch(&job_a, &json!({}).with_suspend(true)).assert_success();
    let evicted = json!([{"type": "Admitted", "status": "True"}, {"type": "Evicted", "status": "True"}]);
    scenario
        .admin()
        .patch_subresource(&workload, "status", &json!({"status": {"conditions": evicted}}))
        .assert_success();
    assert!(is_suspended(&assert_reverted(editor.patch(&job_a, &resume_patch))));

    let moved = editor.patch(&job_a, &json!({}).with_queue("main"));
    assert!(moved.warnings[0].contains(r#"Set the Workload's spec.queueName to "main""#), "{moved:?}");

    let kueue = scenario.connect_as_kueue();
    scenario.server.kill();
    scenario.editor.patch(&parent_job_set, &resume_patch).assert_failed_closed();
    scenario.editor.patch(&pod_b, &ungate_patch).assert_failed_closed();
    assert!(!is_suspended(&kueue.patch(&parent_job_set, &resume_patch).assert_success()));
    assert!(get_scheduling_gates(&kueue.patch(&pod_b, &ungate_patch).assert_success()).is_empty());
}

#[test]
fn running_job_that_exceeds_its_workload_is_suspended() {
    let scenario = Scenario::start();
    let editor = &scenario.editor;
    let build_parallelism_patch = |parallelism: u32| json!({"spec": {"parallelism": parallelism}});
    let running = editor.create(&build_job(NAMESPACE, "a").with_patch(build_parallelism_patch(2))).assert_success();
    scenario.admit_job(&running, "main", 2);
    editor.patch(&running, &build_resume_patch()).assert_success();
    for parallelism in [1, 2] {
        assert!(!is_suspended(&editor.patch(&running, &build_parallelism_patch(parallelism)).assert_success()));
    }
    let stopped = assert_reverted(editor.patch(&running, &build_parallelism_patch(100)));
    assert!(is_suspended(&stopped) && get_annotation(&stopped, "kueue.x-k8s.io/stopping") == Some("true"));
    assert!(is_suspended(&assert_reverted(editor.patch(&running, &build_resume_patch()))));
}

#[test]
fn job_that_an_administrator_grows_is_suspended_too() {
    let scenario = Scenario::start();
    let job = build_job(NAMESPACE, "a").with_patch(json!({"spec": {"parallelism": 1}}));
    let running = scenario.editor.create(&job).assert_success();
    scenario.admit_job(&running, "main", 1);
    assert!(!is_suspended(&scenario.admin().patch(&running, &build_resume_patch()).assert_success()));
    assert!(is_suspended(&assert_reverted(scenario.admin().patch(&running, &json!({"spec": {"parallelism": 20}})))));
}

#[test]
fn gates_of_stateful_set_and_elastic_pods_cannot_be_removed() {
    let scenario = Scenario::start();
    let (editor, ungate_patch) = (&scenario.editor, json!({"spec": {"schedulingGates": null}}));
    let app = editor.create(&build_app("StatefulSet", NAMESPACE, "db")).assert_success();
    let replica = build_pod(NAMESPACE, "db-0")
        .with_patch(json!({"metadata": app["spec"]["template"]["metadata"]}))
        .with_owner(&app);
    let replica = scenario.connect_as_controller("statefulset-controller").create(&replica).assert_success();
    editor.patch(&replica, &ungate_patch).assert_denied_by("not-admitted");
    editor
        .patch(&replica, &json!({"metadata": {"annotations": {"kueue.x-k8s.io/pod-suspending-parent": null}}}))
        .assert_success();
    editor.patch(&replica, &ungate_patch).assert_denied_by("not-admitted");

    let elastic = editor
        .create(&build_job(NAMESPACE, "elastic").with_annotation("kueue.x-k8s.io/elastic-job", "true"))
        .assert_success();
    let template =
        editor.patch(&elastic, &json!({"spec": {"template": ungate_patch}})).assert_success()["spec"]["template"]
            .clone();
    assert_eq!(get_scheduling_gates(&template), ["kueue.x-k8s.io/elastic-job"]);
    let added =
        build_pod(NAMESPACE, "added").with_patch(json!({"spec": template["spec"]})).with_label(POD_SET_LABEL, "main");
    let added = scenario.connect_as_controller("job-controller").create(&added.with_owner(&elastic)).assert_success();
    editor.patch(&added, &ungate_patch).assert_denied_by("not-admitted");
}

#[test]
fn child_job_is_resumed_and_resized_only_by_its_controller_even_in_an_outage() {
    let mut scenario = Scenario::start();
    let rules =
        json!([{"apiGroups": ["batch", "jobset.x-k8s.io"], "resources": ["jobs", "jobsets/status"], "verbs": ["*"]}]);
    let controller = scenario.connect_as("default", "any-jobset-controller", rules);
    let parent_job_set = scenario.editor.create(&build_job_set(NAMESPACE, "set")).assert_success();
    let child = build_job(NAMESPACE, "set-workers-0").with_patch(json!({"spec": {"parallelism": 1, "suspend": true}}));
    let child = controller.create(&child.with_owner(&parent_job_set)).assert_success();
    assert!(is_suspended(&assert_reverted(scenario.editor.patch(&child, &build_resume_patch()))));
    scenario.editor.patch(&child, &json!({"spec": {"parallelism": 100}})).assert_denied_by("not-admitted");

    scenario.server.kill();
    let start_patch =
        build_resume_patch().with_patch(json!({"spec": {"template": json!({}).with_label(POD_SET_LABEL, "workers")}}));
    scenario.editor.patch(&child, &start_patch).assert_failed_closed();
    assert!(!is_suspended(&controller.patch(&child, &start_patch).assert_success()));
}

#[test]
fn role_hash_is_recomputed_and_immutable() {
    let scenario = Scenario::start();
    let editor = &scenario.editor;
    let build_member = |name: &str, cpu: &str| {
        let mut member = build_pod(NAMESPACE, name).with_label("kueue.x-k8s.io/pod-group-name", "group");
        member["spec"]["containers"][0]["resources"]["requests"]["cpu"] = cpu.into();
        member
            .with_annotation("kueue.x-k8s.io/pod-group-total-count", "2")
            .with_annotation(ROLE_HASH_ANNOTATION, "shared")
    };
    let [small, large] =
        [("small", "1"), ("large", "100")].map(|(name, cpu)| editor.create(&build_member(name, cpu)).assert_success());
    let [small_hash, large_hash] = [&small, &large].map(|member| get_annotation(member, ROLE_HASH_ANNOTATION).unwrap());
    assert!(small_hash != large_hash && small_hash != "shared");
    editor
        .patch(&large, &json!({}).with_annotation(ROLE_HASH_ANNOTATION, small_hash))
        .assert_denied_by("pod-set-change");
    let kept =
        editor.patch(&large, &json!({"metadata": {"annotations": {ROLE_HASH_ANNOTATION: null}}})).assert_success();
    assert_eq!(get_annotation(&kept, ROLE_HASH_ANNOTATION), Some(large_hash));

    let by_admin = scenario.admin().create(&build_member("prebuilt", "1")).assert_success();
    assert_eq!(get_annotation(&by_admin, ROLE_HASH_ANNOTATION), Some("shared"));
    // Where controllers share an administrator's identity, a template must not inherit its permissions.
    let replica_set = editor.create(&build_app("ReplicaSet", NAMESPACE, "copies")).assert_success();
    let copied = scenario.admin().create(&build_member("copied", "1").with_owner(&replica_set)).assert_success();
    assert_eq!(get_annotation(&copied, ROLE_HASH_ANNOTATION), Some(small_hash));
}
