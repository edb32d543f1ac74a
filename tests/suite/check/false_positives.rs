//! Admissible jobs, each paired with the nearest inadmissible one.

use serde_json::{Value, json};

use super::project::*;
use crate::support::*;

/// The rules that report `object`, given the queue `ml/main` of 40 cpu and `extra_state`.
#[track_caller]
fn get_rules(object: &Value, extra_state: &[Value], flags: &str) -> Vec<String> {
    let project = Project::with_job_file(object.to_string());
    project.write("state.yaml", format_documents(&[&build_team_objects("ml", &["main"]), extra_state].concat()));
    let report = project.get_report(&format!("job.yaml --state state.yaml {flags}"));
    get_rule_names(&report).into_iter().map(str::to_owned).collect()
}

fn build_tainted_flavor() -> Value {
    let [flavor, _] = build_quota_objects();
    flavor.with_patch(json!({"spec": {"nodeTaints": [{"key": "gpu", "effect": "NoSchedule"}]}}))
}

#[test]
fn deployment_pods_may_gain_tolerations() {
    let state = [build_tainted_flavor()];
    let build_queued_app = |kind| build_app(kind, "ml", "web").with_queue("main");
    assert_eq!(get_rules(&build_queued_app("Deployment"), &state, ""), NO_FINDINGS);
    // Kueue builds a StatefulSet's Workload from its template.
    assert_eq!(get_rules(&build_queued_app("StatefulSet"), &state, ""), ["no-matching-flavor"]);
}

#[test]
fn pod_manifest_may_gain_default_tolerations_of_namespace() {
    let tolerating = build_namespace("ml")
        .with_annotation("scheduler.alpha.kubernetes.io/defaultTolerations", r#"[{"operator":"Exists"}]"#);
    let (state, pod) = ([build_tainted_flavor(), tolerating], build_pod("ml", "a").with_queue("main"));
    assert_eq!(get_rules(&pod, &state, ""), NO_FINDINGS);
    assert_eq!(get_rules(&pod, &state[..1], ""), ["no-matching-flavor"]);
    assert_eq!(get_rules(&pod.with_uid("uid-a"), &state, ""), ["no-matching-flavor"]);
}

fn build_partly_completed_job(completion_mode: &str, status: Value) -> Value {
    let spec = json!({"parallelism": 50, "completions": 60, "completionMode": completion_mode, "suspend": true});
    build_job("ml", "train").with_queue("main").with_patch(json!({"spec": spec, "status": status}))
}

#[test]
fn succeeded_pods_of_job_need_no_quota() {
    for mode in ["NonIndexed", "Indexed"] {
        let build_with_progress = |succeeded: u32| build_partly_completed_job(mode, json!({"succeeded": succeeded}));
        assert_eq!(get_rules(&build_with_progress(20), &[], ""), NO_FINDINGS);
        assert_eq!(get_rules(&build_with_progress(19), &[], ""), ["exceeds-quota"]);
        assert_eq!(
            get_rules(&build_with_progress(20), &[], "--feature-gates ReclaimablePods=false"),
            ["exceeds-quota"]
        );
    }
}

#[test]
fn failed_indexes_need_no_quota() {
    let build_with_progress = |failed: &str| {
        build_partly_completed_job("Indexed", json!({"completedIndexes": "0-8,12", "failedIndexes": failed}))
    };
    assert_eq!(get_rules(&build_with_progress("20-29"), &[], ""), NO_FINDINGS);
    assert_eq!(get_rules(&build_with_progress("20-28"), &[], ""), ["exceeds-quota"]);
}

#[test]
fn status_of_old_object_applies_to_manifest_without_status() {
    let project = Project::with_job_file(build_partly_completed_job("NonIndexed", Value::Null).to_string());
    project.write("state.yaml", format_documents(&build_team_objects("ml", &["main"])));
    for (succeeded, expected_count) in [(20, 0), (19, 1)] {
        let old = build_partly_completed_job("NonIndexed", json!({"succeeded": succeeded})).with_queue("other");
        project.write("old.yaml", old.to_string());
        assert_eq!(project.locate_findings("job.yaml --state state.yaml --old old.yaml").len(), expected_count);
    }
}

#[test]
fn succeeded_jobs_of_job_set_need_no_quota() {
    let build_with_progress = |name: &str, succeeded: u32| {
        let mut job_set = build_job_set("ml", "train").with_queue("main");
        job_set["spec"]["replicatedJobs"][0]["replicas"] = 6.into();
        job_set["spec"]["replicatedJobs"][0]["template"]["spec"]["parallelism"] = 10.into();
        job_set.with_patch(json!({"status": {"replicatedJobsStatus": [{"name": name, "succeeded": succeeded}]}}))
    };
    assert_eq!(get_rules(&build_with_progress("workers", 2), &[], ""), NO_FINDINGS);
    assert_eq!(get_rules(&build_with_progress("workers", 1), &[], ""), ["exceeds-quota"]);
    assert_eq!(get_rules(&build_with_progress("driver", 2), &[], ""), ["exceeds-quota"]);
}

#[test]
fn managed_pod_with_suspending_parent_has_own_workload() {
    let pod = build_pod("ml", "executor").with_annotation("kueue.x-k8s.io/pod-suspending-parent", "spark-driver");
    let managed = pod.clone().with_label("kueue.x-k8s.io/managed", "true");
    assert_eq!(get_rules(&managed.clone().with_queue("main"), &[], ""), NO_FINDINGS);
    assert_eq!(get_rules(&managed, &[], ""), ["misplaced-key"]);
    assert_eq!(get_rules(&pod.with_queue("main"), &[], ""), ["misplaced-key"]);
}

const PODS_ONLY_CONFIG: &str =
    "apiVersion: config.kueue.x-k8s.io/v1beta2\nkind: Configuration\nintegrations: {frameworks: [pod]}";

fn build_config_map(namespace: &str, data: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a", "namespace": namespace}, "data": data})
}

#[test]
fn config_map_that_mentions_api_group_is_ignored() {
    let job = build_job("ml", "train").with_queue("main");
    for text in [
        "Move to config.kueue.x-k8s.io/v1beta2.".to_owned(),
        "allowed: [config.kueue.x-k8s.io/v1beta2]".to_owned(),
        format!("Use this:\n```\n{PODS_ONLY_CONFIG}\n```"),
        json!({"managerConfig": {"controllerManagerConfigYaml": PODS_ONLY_CONFIG}}).to_string(),
    ] {
        assert_eq!(get_rules(&job, &[build_config_map("kueue-system", json!({"README": text}))], ""), NO_FINDINGS);
        let with_config = build_config_map("kueue-system", json!({"README": text, "config.yaml": PODS_ONLY_CONFIG}));
        assert_eq!(get_rules(&job, &[with_config], ""), ["integration-disabled"]);
    }
}

#[test]
fn configuration_in_kueue_namespace_takes_precedence() {
    let example = build_config_map("ml", json!({"example.yaml": PODS_ONLY_CONFIG.replace("pod", "batch/job")}));
    let state = [build_config_map("kueue-system", json!({"config.yaml": PODS_ONLY_CONFIG})), example];
    assert_eq!(get_rules(&build_job("ml", "train").with_queue("main"), &state, ""), ["integration-disabled"]);
}

#[test]
fn configuration_with_syntax_error_is_reported() {
    let config_map = build_config_map("kueue-system", json!({"config.yaml": format!("{PODS_ONLY_CONFIG}\na: [")}));
    let project = Project::with_job_file(format_job("main"));
    let error =
        project.write("state.yaml", config_map.to_string()).run_expecting_error("check job.yaml --state state.yaml");
    assert!(error.contains("state.yaml:"), "{error}");
}
