//! With `--since` and `--old`, the old objects are evaluated against the old queues.

use super::*;

/// The flavor, the ClusterQueue, and a LocalQueue `name` in the default namespace.
fn format_queues(cpu_quota: u32, name: &str) -> String {
    format_documents(&[build_flavor(), build_cluster_queue(cpu_quota), build_local_queue("default", name)])
}

/// A repository with a Job that requests 3 cpu from the LocalQueue `main`.
fn create_repository(cpu_quota: u32) -> Project {
    let project = Project::new();
    project.write("jobs/job.yaml", format_job("main").replace("cpu: 1", "cpu: 3"));
    project.write("queues/queues.yaml", format_queues(cpu_quota, "main")).commit();
    project
}

#[test]
fn quota_reduction_is_reported_on_unchanged_job() {
    let project = create_repository(4);
    project.write("queues/queues.yaml", format_queues(3, "main"));
    assert_eq!(project.locate_findings("jobs queues --since HEAD -n default"), NO_FINDINGS);
    project.write("queues/queues.yaml", format_queues(2, "main"));
    for args in ["jobs queues", "jobs --state queues", "jobs queues --state queues"] {
        let findings = project.locate_findings(&format!("{args} --since HEAD -n default"));
        assert_eq!(findings, ["jobs/job.yaml:13:37 exceeds-quota"], "{args}");
    }
}

#[test]
fn existing_problem_is_not_reported_again() {
    let project = create_repository(2);
    project.write("queues/queues.yaml", format_queues(1, "main"));
    assert_eq!(project.locate_findings(". --since HEAD -n default"), NO_FINDINGS);
    project.write("queues/queues.yaml", format_queues(0, "main"));
    assert_eq!(get_rule_names(&project.get_report(". --since HEAD -n default")), ["no-quota"]);
    assert_eq!(project.commit().locate_findings(". --since HEAD -n default"), NO_FINDINGS);
}

#[test]
fn renamed_or_deleted_local_queue_is_reported_on_unchanged_job() {
    let project = create_repository(4);
    let expected = ["jobs/job.yaml:6:32 queue-not-found"];
    project.write("queues/queues.yaml", format_queues(4, "batch"));
    assert_eq!(project.locate_findings("jobs queues --since HEAD"), expected);
    project.run_git("rm --force queues/queues.yaml").write("queues/empty.yaml", "");
    assert_eq!(project.locate_findings("jobs queues --since HEAD"), expected);
    // The state predates the change.
    project.write("state.yaml", format_queues(4, "main"));
    assert_eq!(project.locate_findings("jobs queues --since HEAD --state state.yaml"), expected);
}

#[test]
fn moved_queue_is_not_deleted() {
    let project = create_repository(4);
    project.run_git("mv queues platform");
    for paths in [".", "jobs"] {
        assert_eq!(project.locate_findings(&format!("{paths} --since HEAD")), NO_FINDINGS, "{paths}");
    }
}

#[test]
fn deleted_flavor_is_reported_on_unchanged_cluster_queue() {
    let project = create_repository(4);
    project
        .write("queues/queues.yaml", format_documents(&[build_cluster_queue(4), build_local_queue("default", "main")]));
    assert_eq!(
        get_rule_names(&project.get_report("jobs queues --since HEAD -n default")),
        ["queue-inactive", "missing-reference"]
    );
}

#[test]
fn added_object_is_new_even_if_state_has_it() {
    let project = create_repository(4);
    project.write("queues/new.yaml", build_object("LocalQueue", "new", "{clusterQueue: gone}").to_string());
    assert_eq!(get_rule_names(&project.get_report("queues --state queues --since HEAD")), ["missing-reference"]);
}

#[test]
fn job_counts_as_running_in_its_old_queue() {
    let project = create_repository(4);
    project.write("queues/queues.yaml", format_queues(4, "batch"));
    project.write("jobs/job.yaml", format_job("batch").replace("cpu: 1", "cpu: 3"));
    assert_eq!(get_rule_names(&project.get_report("jobs queues --state queues --since HEAD")), ["queue-change"]);
}

#[test]
fn old_directory_shows_deletion_only_for_whole_new_version() {
    let project = Project::new();
    project.write("old/job.yaml", format_job("main")).write("old/queues.yaml", format_queues(4, "main"));
    project.write("new/job.yaml", format_job("main"));
    assert_eq!(project.locate_findings("new --old old"), ["new/job.yaml:6:32 queue-not-found"]);
    assert_eq!(project.locate_findings("new/job.yaml --old old"), NO_FINDINGS);
}

#[test]
fn each_overlay_is_compared_with_its_own_previous_version() {
    let project = Project::new();
    for cluster in ["prod", "staging"] {
        project.write(&format!("{cluster}/kustomization.yaml"), "resources: [job.yaml, queues.yaml]");
        project.write(&format!("{cluster}/job.yaml"), format_job("main"));
        project.write(&format!("{cluster}/queues.yaml"), format_queues(4, "main"));
    }
    project.commit().write("prod/queues.yaml", format_queues(4, "batch"));
    assert_eq!(project.locate_findings(". --since HEAD"), ["prod/job.yaml:6:32 queue-not-found"]);
}

#[test]
fn with_state_change_in_one_overlay_strands_job_in_another() {
    let project = create_repository(4);
    project
        .write("queues/kustomization.yaml", "resources: [queues.yaml]")
        .write("state.yaml", format_queues(4, "main"));
    project.commit().write("queues/queues.yaml", format_queues(2, "main"));
    let findings = project.locate_findings("jobs queues --since HEAD --state state.yaml");
    assert_eq!(findings, ["jobs/job.yaml:13:37 exceeds-quota"]);
}

#[test]
fn rendered_state_is_compared_with_its_previous_version() {
    let project = create_repository(4);
    let args = "jobs --state queues --since HEAD";
    project.write("queues/kustomization.yaml", "resources: [queues.yaml]").commit();
    assert_eq!(project.locate_findings(args), NO_FINDINGS);
    project.write("queues/queues.yaml", format_queues(2, "main"));
    assert_eq!(project.locate_findings(args), ["jobs/job.yaml:13:37 exceeds-quota"]);
    assert_eq!(project.commit().locate_findings(args), NO_FINDINGS);
}

#[test]
fn excluded_file_deletes_no_queue() {
    let project = create_repository(4);
    project.run_git("rm queues/queues.yaml");
    assert_eq!(project.locate_findings(". --since HEAD"), ["jobs/job.yaml:6:32 queue-not-found"]);
    assert_eq!(project.locate_findings(". --since HEAD --exclude queues/"), NO_FINDINGS);
}

#[test]
fn deleted_overlay_deletes_no_queue_that_another_overlay_has() {
    let project = Project::with_job_file(format_job("main"));
    for cluster in ["prod", "staging"] {
        project.write(&format!("{cluster}/kustomization.yaml"), "resources: [queues.yaml]");
        project.write(&format!("{cluster}/queues.yaml"), format_queues(4, "main"));
    }
    project.commit().run_git("rm -r staging");
    assert_eq!(project.locate_findings(". --since HEAD"), NO_FINDINGS);
}
