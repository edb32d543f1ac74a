//! Cluster state that is read from files.

use serde_json::json;

use super::project::*;
use crate::support::*;

const NOT_FOUND: [&str; 1] = ["job.yaml:6:32 queue-not-found"];

fn create_project_with_state(job: String) -> Project {
    let project = Project::with_job_file(job);
    project.write("state.yaml", format_documents(&build_team_objects("default", &["main"])));
    project
}

#[test]
fn queue_is_missing_only_if_state_lists_queues() {
    let project = create_project_with_state(format_job("mian"));
    project.write("quota.yaml", format_documents(&build_quota_objects()));
    assert_eq!(project.locate_findings("job.yaml"), NO_FINDINGS);
    assert_eq!(project.locate_findings("job.yaml --state quota.yaml"), NO_FINDINGS);
    assert_eq!(project.locate_findings("job.yaml --state state.yaml"), NOT_FOUND);
}

#[test]
fn state_merges_files_and_directories() {
    let project = create_project_with_state(format_job("new"));
    project.write("queues/team/new.yml", format_documents(&[build_local_queue("default", "new")]));
    assert_eq!(project.locate_findings("job.yaml --state state.yaml"), NOT_FOUND);
    assert_eq!(project.locate_findings("job.yaml --state state.yaml --state queues"), NO_FINDINGS);
}

#[test]
fn queue_added_with_its_job_passes() {
    let project = create_project_with_state(format_job("new"));
    project.write("queue.yaml", format_documents(&[build_local_queue("default", "new")]));
    assert_eq!(project.locate_findings("job.yaml queue.yaml --state state.yaml"), NO_FINDINGS);
}

#[test]
fn checked_queue_does_not_make_other_queues_missing() {
    assert_eq!(create_project_with_state(format_job("other")).locate_findings("."), NO_FINDINGS);
}

#[test]
fn checked_quota_overrides_state_unless_overlays_conflict() {
    let project = create_project_with_state(format_job("main").replace("cpu: 1", "cpu: 50"));
    project
        .write("prod.yaml", format_documents(&build_quota_objects()).replace("40", "60"))
        .write("dev.yaml", format_documents(&build_quota_objects()));
    assert_eq!(project.locate_findings("job.yaml prod.yaml --state state.yaml"), NO_FINDINGS);
    assert_eq!(project.locate_findings("job.yaml dev.yaml --state state.yaml"), ["job.yaml:13:37 exceeds-quota"]);
    assert_eq!(project.locate_findings("job.yaml prod.yaml dev.yaml --state state.yaml"), NO_FINDINGS);
}

#[test]
fn unreadable_state_fails() {
    let project = Project::with_job_file(format_job("main"));
    project.write("state.yaml", "apiVersion: kueue.x-k8s.io/v1beta2\nkind: LocalQueue\nspec:\n  clusterQueue: [a]");
    assert!(
        project
            .run_expecting_error("check job.yaml --state state.yaml")
            .starts_with("error: state.yaml:4:3: spec.clusterQ")
    );
    assert!(project.run_expecting_error("check job.yaml --state gone").starts_with("error: gone: No such file"));
    assert!(
        project
            .write("state.yaml", "")
            .run_expecting_error("check job.yaml --state state.yaml")
            .ends_with("holds no Kubernetes object\n")
    );
}

#[test]
fn show_mutations_lists_changes() {
    let project = Project::with_job_file(format_job("main").replace(QUEUE_LABEL, "app"));
    project.write("state.yaml", format_documents(&build_team_objects("default", &["default"])));
    let args = "job.yaml --state state.yaml";
    assert_eq!(project.get_report(args).get("mutations"), None);
    let changes = json!([
        {"field": format!("metadata.labels[{QUEUE_LABEL}]"), "value": "default"},
        {"field": "spec.suspend", "value": true},
    ]);
    assert_eq!(project.get_report(&format!("{args} --show-mutations"))["mutations"][0]["changes"], changes);
    insta::assert_snapshot!(project.run(&format!("check {args} --show-mutations")).assert_success().stdout, @r#"
    Job "train" (job.yaml:1) would get:
      + metadata.labels[kueue.x-k8s.io/queue-name]: "default"
      + spec.suspend: true

    Checked 1 workload in 1 file: no problems.
    "#);
    let sarif = project.run(&format!("check {args} --show-mutations -o sarif"));
    assert!(sarif.stderr.contains("+ spec.suspend: true") && sarif.stdout.parse::<serde_json::Value>().is_ok());
}
