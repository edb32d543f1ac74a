//! The annotation that names a child Job's Workload.

use serde_json::Value;

use crate::support::*;

const JOB_UID_LABEL: &str = "kueue.x-k8s.io/job-uid";

fn build_parent() -> Value {
    build_job_set("ml", "train").with_uid("uid-train").with_queue("main")
}

fn build_child() -> Value {
    build_job("ml", "train-workers-0").with_owner(&build_parent())
}

fn start_server(parent: Value, policy: &str) -> Server {
    let objects = vec![
        parent,
        build_workload("ml", "labelled-ours").with_label(JOB_UID_LABEL, "uid-train"),
        build_workload("ml", "owned-by-ours").with_owner(&build_parent()),
        build_workload("ml", "someone-else").with_label(JOB_UID_LABEL, "uid-other"),
    ];
    Server::configure_with_state(&[build_team_objects("ml", &["main"]), objects].concat())
        .with_file("--policy", policy)
        .start()
}

fn get_annotated_workload(parent: Value, policy: &str) -> Option<String> {
    get_annotation(&start_server(parent, policy).create(&build_child()).assert_allowed(), PARENT_WORKLOAD_ANNOTATION)
        .map(str::to_owned)
}

#[test]
fn annotation_matches_kueue_workload_name() {
    assert_eq!(get_annotated_workload(build_parent(), "").unwrap(), "jobset-train-8cf60");
    assert_eq!(get_annotated_workload(build_parent(), "workloadNaming: without-uid").unwrap(), "jobset-train-7e6a6");
}

#[test]
fn prebuilt_workload_name_takes_precedence() {
    let prebuilt = build_parent().with_label("kueue.x-k8s.io/prebuilt-workload-name", "made-earlier");
    assert_eq!(get_annotated_workload(prebuilt, "").unwrap(), "made-earlier");
}

#[test]
fn child_of_unqueued_or_elastic_parent_is_not_annotated() {
    assert_eq!(get_annotated_workload(build_parent().with_label(QUEUE_LABEL, Value::Null), ""), None);
    assert_eq!(get_annotated_workload(build_parent().with_annotation("kueue.x-k8s.io/elastic-job", "true"), ""), None);
}

#[test]
fn job_set_templates_are_not_annotated() {
    let admitted = start_server(build_parent(), "").create(&build_parent()).assert_allowed();
    assert_eq!(admitted, build_parent().with_suspend(true));
}

#[test]
fn annotation_requires_owner() {
    let orphan = build_job("ml", "orphan").with_annotation(PARENT_WORKLOAD_ANNOTATION, "labelled-ours");
    assert!(
        start_server(build_parent(), "").create(&orphan).assert_denied_by("parent-workload").contains("has no owner")
    );
}

#[test]
fn annotation_cannot_name_workload_of_another_job() {
    let server = start_server(build_parent(), "");
    let create_annotated_child =
        |workload| server.create(&build_child().with_annotation(PARENT_WORKLOAD_ANNOTATION, workload));
    for own_workload in ["labelled-ours", "owned-by-ours"] {
        assert_eq!(
            get_annotation(&create_annotated_child(own_workload).assert_no_findings(), PARENT_WORKLOAD_ANNOTATION),
            Some(own_workload)
        );
    }
    assert!(
        create_annotated_child("someone-else").assert_denied_by("parent-workload").contains("belongs to another job")
    );

    let missing_workload = create_annotated_child("not-yet");
    assert!(missing_workload.assert_warned_by("parent-workload").contains("does not exist yet"));
    assert_eq!(get_annotation(&missing_workload.assert_allowed(), PARENT_WORKLOAD_ANNOTATION), Some("not-yet"));
}

#[test]
fn annotation_is_immutable() {
    let server = start_server(build_parent(), "");
    let build_annotated_child =
        |workload: Option<&str>| build_child().with_annotation(PARENT_WORKLOAD_ANNOTATION, workload);
    let own_workload = Some("jobset-train-8cf60");
    for (from, to) in [(own_workload, Some("labelled-ours")), (own_workload, None), (None, own_workload)] {
        server.update(&build_annotated_child(from), &build_annotated_child(to)).assert_denied_by("parent-workload");
    }
    server
        .update(&build_annotated_child(own_workload), &build_annotated_child(own_workload).with_label("team", "vision"))
        .assert_allowed();
}
