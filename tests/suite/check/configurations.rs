//! Kueue's Configuration and queues among the checked files.

use serde_json::json;

use super::project::*;
use crate::support::*;

const DISABLED: [&str; 1] = ["integration-disabled"];

fn format_configuration(frameworks: &str) -> String {
    format!(
        "apiVersion: config.kueue.x-k8s.io/v1beta2\nkind: Configuration\nintegrations:\n  frameworks: [{frameworks}]\n"
    )
}

#[track_caller]
fn assert_only_message_ends_with(project: &Project, args: &str, expected: &str) {
    let report = project.get_report(args);
    assert_eq!(get_rule_names(&report), DISABLED);
    assert!(get_string(&report["findings"][0], "message").ends_with(expected), "{report}");
}

#[test]
fn configuration_among_files_replaces_assumed_one() {
    let job =
        json!({"apiVersion": "kubeflow.org/v1", "kind": "PyTorchJob", "metadata": {"name": "a"}}).with_queue("main");
    let project = Project::with_job_file(job.to_string());
    assert_only_message_ends_with(&project, ".", "Kueue's release manifest; pass yours with --config.");
    project.write("kueue/config.yaml", format_configuration("kubeflow.org/pytorchjob"));
    assert!(!get_rule_names(&project.get_report(".")).contains(&DISABLED[0]));
}

#[test]
fn flag_overrides_files_and_files_override_state() {
    let project = Project::new();
    project.write("a/job.yaml", format_job("main")).write("a/config.yaml", format_configuration("pod"));
    project.write("jobs.yaml", format_configuration("batch/job"));
    assert_only_message_ends_with(&project, "a --state jobs.yaml", "This uses the Configuration in a/config.yaml.");
    assert_eq!(project.locate_findings("a --config jobs.yaml"), NO_FINDINGS);
    assert_only_message_ends_with(&project, "a --config a/config.yaml", "integrations.frameworks.");
}

#[test]
fn finding_must_hold_under_each_of_several_configurations() {
    let project = Project::with_job_file(format_job("main"));
    project.write("a.yaml", format_configuration("pod")).write("b.yaml", format_configuration("deployment"));
    assert_only_message_ends_with(&project, ".", "all 2 Configurations among the files; pass yours with --config.");
    assert_eq!(project.write("c.yaml", format_configuration("batch/job")).locate_findings("."), NO_FINDINGS);
}

#[test]
fn configuration_of_overlay_applies_even_if_unrendered() {
    let project = Project::with_job_file(format_job("main"));
    project.write("kueue/config.yaml", format_configuration("pod"));
    let generator = "configMapGenerator: [{name: manager-config, files: [config.yaml]}]\n";
    project.write("kueue/kustomization.yaml", generator);
    assert_only_message_ends_with(&project, ".", "in kueue/kustomization.yaml.");
    project.write("kueue/kustomization.yaml", format!("{generator}resources: [downloaded.yaml]"));
    assert_only_message_ends_with(&project, ".", "in kueue/config.yaml.");
}

#[test]
fn invalid_configuration_is_error() {
    let project = Project::with_job_file(format_job("main"));
    project.write("config.yaml", format_configuration("batch/jobs"));
    assert!(project.run_expecting_error("check .").starts_with("error: config.yaml:4:16: integrations.frameworks[0]"));
}

#[test]
fn app_wrapper_may_get_queue_from_its_controller() {
    let project = Project::with_job_file(format_job("main").replace(QUEUE_LABEL, "app"));
    let wrapper = json!({
        "apiVersion": "workload.codeflare.dev/v1beta2", "kind": "AppWrapper", "metadata": {"name": "a"},
        "spec": {"components": [{"template": build_job("default", "a")}]},
    });
    project.write("wrapper.yaml", wrapper.to_string());
    let frameworks = "batch/job, workload.codeflare.dev/appwrapper";
    project.write("config.yaml", format_configuration(frameworks) + "manageJobsWithoutQueueName: true");
    assert_eq!(project.locate_findings("."), ["job.yaml:5:3 queue-required"]);
}

#[test]
fn job_without_namespace_ignores_queue_of_unrelated_directory() {
    let job = format_job("main").replace("cpu: 1", "cpu: 50");
    let project = Project::new();
    project.write("a/queues.yaml", format_documents(&build_team_objects("default", &["main"])));
    project.write("a/jobs/below.yaml", &job).write("above.yaml", &job).write("b/unrelated.yaml", &job);
    project.write("b/explicit.yaml", job.replace("name: train", "namespace: default"));
    let list_files = |args| -> Vec<_> {
        project.locate_findings(args).iter().map(|location| location.replace(":13:37 exceeds-quota", "")).collect()
    };
    assert_eq!(list_files("."), ["a/jobs/below.yaml", "above.yaml", "b/explicit.yaml"]);
    assert_eq!(list_files(". -n default").len(), 4);
}

#[test]
fn committed_snapshot_does_not_conflict_with_changed_queue() {
    let project = Project::with_job_file(format_job("main").replace("cpu: 1", "cpu: 30"));
    let header = json!({"apiVersion": "kueue-usher.io/v1", "kind": "Snapshot", "covers": ["Cohort", "LimitRange"]});
    let quota = format_documents(&build_quota_objects());
    let team = format_documents(&build_team_objects("default", &["main"]));
    project.write("cluster.yaml", format_documents(&[header]) + &team).write("quota.yaml", quota.replace("40", "20"));
    assert_eq!(project.locate_findings(". --state cluster.yaml"), ["job.yaml:13:37 exceeds-quota"]);
}
