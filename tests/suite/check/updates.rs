//! `--since` and `--old`.

use super::project::*;
use crate::support::*;

fn format_queue_change(file: &str) -> [String; 1] {
    [format!("{file}:6:32 queue-change")]
}

fn create_committed_project(content: String) -> Project {
    let project = Project::with_job_file(content);
    project.commit();
    project
}

#[test]
fn queue_change_of_running_job_is_denied() {
    let project = create_committed_project(format_job("main"));
    assert_eq!(project.locate_findings(". --since HEAD"), NO_FINDINGS);
    project.write("job.yaml", format_job("other"));
    assert_eq!(project.locate_findings("."), NO_FINDINGS);
    assert_eq!(project.locate_findings(". --since HEAD"), format_queue_change("job.yaml"));
    assert_eq!(project.commit().locate_findings(". --since HEAD~1"), format_queue_change("job.yaml"));
}

#[test]
fn suspended_job_can_change_queue() {
    let format_suspended_job = |queue| format_job(queue) + "  suspend: true\n";
    assert_eq!(
        create_committed_project(format_suspended_job("main"))
            .write("job.yaml", format_suspended_job("other"))
            .locate_findings(". --since HEAD"),
        NO_FINDINGS
    );
}

#[test]
fn job_is_matched_across_file_rename() {
    let project = create_committed_project(format_job("main"));
    project.run_git("mv job.yaml renamed.yaml").write("renamed.yaml", format_job("other"));
    assert_eq!(project.locate_findings("renamed.yaml --since HEAD"), format_queue_change("renamed.yaml"));
}

#[test]
fn job_in_new_file_is_checked_as_creation() {
    let project = create_committed_project(format_job("Bad"));
    project.write("copy.yaml", format_job("Bad")).write("other.yaml", format_job("other"));
    assert_eq!(project.locate_findings(". --since HEAD"), ["copy.yaml:6:32 invalid-queue-name"]);
}

#[test]
fn overlays_with_same_name_are_matched_by_path() {
    let project = Project::new();
    project.write("new/dev/job.yaml", format_job("dev")).write("new/prod/job.yaml", format_job("prod"));
    project.write("old/dev/job.yaml", format_job("dev")).write("old/prod/job.yaml", format_job("prod")).commit();
    project.write("new/prod/job.yaml", format_job("dev"));
    assert_eq!(project.locate_findings("new --since HEAD"), format_queue_change("new/prod/job.yaml"));
    assert_eq!(project.locate_findings("new --old old"), format_queue_change("new/prod/job.yaml"));
}

#[test]
fn since_works_from_subdirectory() {
    let project = Project::new();
    project.write("a b/job.yaml", format_job("main")).commit().write("a b/job.yaml", format_job("other"));
    let run = run_command(project.build_command("check . --since HEAD -o json").current_dir(project.path("a b")), "");
    assert_eq!(format_locations(&run.stdout.parse().unwrap()), format_queue_change("job.yaml"));
}

#[test]
fn since_fails_without_history() {
    let project = create_committed_project(format_job("main"));
    assert!(project.run_expecting_error("check . --since origin/main").contains("no revision \"origin/main\""));
    let piped = run_command(&mut project.build_command("check - --since HEAD"), &format_job("main"));
    assert!(piped.code == Some(2) && piped.stderr.contains("--old"), "{piped:?}");
}

#[test]
fn old_matches_by_kind_namespace_and_name() {
    let project = Project::with_job_file(format_job("other"));
    assert_eq!(
        project.write("old.yaml", format_job("main")).locate_findings("job.yaml --old old.yaml"),
        format_queue_change("job.yaml")
    );
    for other_identity in ["name: test", "name: train\n  namespace: web"] {
        project.write("old.yaml", format_job("main").replace("name: train", other_identity));
        assert_eq!(project.locate_findings("job.yaml --old old.yaml"), NO_FINDINGS);
    }
}

#[test]
fn default_queue_absent_from_both_manifests_is_preserved() {
    let unlabelled = format_job("main").replace(QUEUE_LABEL, "app");
    let project = Project::with_job_file(unlabelled.replace("train:1", "train:2"));
    project.write("state.yaml", format_documents(&build_team_objects("default", &["default"])));
    let args = "job.yaml --old old.yaml --state state.yaml";
    assert_eq!(project.write("old.yaml", unlabelled).locate_findings(args), NO_FINDINGS);
    assert_eq!(project.write("old.yaml", format_job("default")).locate_findings(args), ["job.yaml:5:3 queue-change"]);
}
