//! Writing snapshots and reading them back.

use serde_json::{Value, json};

use super::project::*;
use crate::support::*;

/// Written by the first release. It must stay readable, so it is never regenerated.
const SNAPSHOT_V1: &str = include_str!("snapshot-v1.yaml");
const SECRET: &str = "hunter2";
const EXPECTED_FINDINGS: [&str; 3] =
    ["job.yaml:20:32 queue-not-found", "job.yaml:41:37 exceeds-quota", "job.yaml:49:36 priority-class-not-found"];

fn create_project() -> Project {
    let large = format_job("main").replace("cpu: 1", "cpu: 64");
    let urgent = format_job(&format!("main\n    {PRIORITY_CLASS_LABEL}: urgent"));
    Project::with_job_file([format_job("main"), format_job("mian"), large, urgent].join("---\n"))
}

fn assert_round_trip(crds: Crds, convert_version: fn(Value) -> Value) {
    let cluster = Cluster::start_with_crds(&[crds]);
    let secret = json!({"kind": "Secret", "spec": null, "stringData": {"password": SECRET}});
    for object in
        build_team_objects("ml", &["other", "main"]).into_iter().chain([build_pod("ml", "login").with_patch(secret)])
    {
        let object = if object["apiVersion"] == "v1" { object } else { convert_version(object) };
        cluster.api.create(&object.with_annotation("token", SECRET)).assert_success();
    }
    let (project, kubeconfig_flag) = (create_project(), format!("--kubeconfig {}", cluster.kubeconfig.display()));
    let take_snapshot =
        |format: &str| project.run(&format!("snapshot {kubeconfig_flag} -o {format}")).assert_success().stdout;

    let (yaml, json) = (take_snapshot("yaml"), take_snapshot("json"));
    cluster
        .api
        .patch(&convert_version(build_local_queue("ml", "main")), &json!({"metadata": {"annotations": {"a": "b"}}}))
        .assert_success();
    let status = json!({"status": {"pendingWorkloads": 7}});
    cluster
        .api
        .patch_subresource(&convert_version(build_local_queue("ml", "main")), "status", &status)
        .assert_success();
    assert_eq!(take_snapshot("yaml"), yaml);
    assert!(take_snapshot("yaml --usage").contains("pendingWorkloads: 7"));
    assert!(!yaml.contains(SECRET) && !yaml.contains("Secret"), "{yaml}");
    let list: Value = json.parse().unwrap();
    let queues = list["items"].as_array().unwrap().iter().filter(|item| item["kind"] == "LocalQueue");
    assert_eq!(queues.map(|queue| &queue["metadata"]["name"]).collect::<Vec<_>>(), ["main", "other"]);

    let live = project.get_report(&format!("job.yaml -n ml --cluster {kubeconfig_flag}"));
    assert_eq!(format_locations(&live), EXPECTED_FINDINGS);
    for saved in [yaml, json] {
        assert_eq!(project.write("state", saved).get_report("job.yaml -n ml --state state"), live);
    }
}

#[test]
fn snapshot_is_deterministic_omits_secrets_and_matches_cluster() {
    assert_round_trip(Crds::Kueue019, |object| object);
}

#[test]
fn snapshot_round_trips_with_kueue_0_6() {
    assert_round_trip(Crds::Kueue06, ObjectExt::into_v1beta1);
}

#[test]
fn snapshot_of_first_release_is_readable() {
    assert_eq!(
        create_project().write("state", SNAPSHOT_V1).locate_findings("job.yaml -n ml --state state"),
        EXPECTED_FINDINGS
    );
}

#[test]
fn snapshot_in_newer_format_is_rejected() {
    let newer_snapshot = SNAPSHOT_V1.replace("kueue-usher.io/v1", "kueue-usher.io/v2");
    assert!(
        create_project()
            .write("state", newer_snapshot)
            .run_expecting_error("check job.yaml --state state")
            .ends_with("upgrade\n")
    );
}

#[test]
fn queues_notes_state_without_usage() {
    let queue = build_local_queue("ml", "main");
    let get_stderr = |queue: &serde_json::Value| {
        Project::new().write("state.yaml", queue.to_string()).run("queues -A --state state.yaml").stderr
    };
    assert!(get_stderr(&queue).contains("snapshot --usage"));
    assert_eq!(get_stderr(&queue.with_patch(serde_json::json!({"status": {"pendingWorkloads": 0}}))), "");
}
