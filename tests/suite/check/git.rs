//! `--since` in repositories with submodules, symlinks, filters and worktrees.

use std::os::unix::fs::symlink;

use super::project::*;
use crate::support::run_command;

/// A running Job cannot change its queue, so this finding shows that its previous version was found.
#[track_caller]
fn assert_queue_change(project: &Project, args: &str) {
    assert_eq!(get_rule_names(&project.get_report(&format!("{args} --since HEAD"))), ["queue-change"], "{args}");
}

#[test]
fn file_in_submodule_is_compared_with_the_recorded_commit() {
    let project = Project::new();
    project
        .write("a-module/job.yaml", format_job("main"))
        .write("own.yaml", format_job("main").replace("train", "own"));
    project.run_git("-C a-module init").run_git("-C a-module add --all").run_git("-C a-module commit --message=first");
    project.commit().write("a-module/job.yaml", format_job("other"));
    project.run_git("-C a-module commit --all --message=second");
    assert_queue_change(&project, "a-module/job.yaml own.yaml");
    project.commit().write("own.yaml", format_job("other").replace("train", "own"));
    assert_queue_change(&project, "a-module/job.yaml own.yaml");
}

#[test]
fn symlink_is_followed_as_it_was() {
    let project = Project::new();
    project.write("a/job.yaml", format_job("main")).write("b/job.yaml", format_job("other"));
    let set_links = |target: &str| {
        for (link, target) in [("current", target.to_owned()), ("link.yaml", format!("{target}/job.yaml"))] {
            let _ = std::fs::remove_file(project.path(link));
            symlink(target, project.path(link)).unwrap();
        }
    };
    set_links("a");
    project.commit();
    set_links("b");
    assert_queue_change(&project, "link.yaml");
    assert_queue_change(&project, "current/job.yaml");
}

#[test]
fn smudge_filter_is_applied() {
    let project = Project::with_job_file(format_job("main"));
    project.write(".gitattributes", "*.yaml filter=reverse\n").run_git("init");
    project.run_git("config filter.reverse.clean rev").run_git("config filter.reverse.smudge rev");
    project.commit().write("job.yaml", format_job("other"));
    assert_queue_change(&project, "job.yaml");
}

#[test]
fn every_object_is_new_before_the_first_commit() {
    let project = Project::with_job_file(format_job("main"));
    assert_eq!(project.run_git("init").locate_findings("job.yaml --since HEAD"), NO_FINDINGS);
    assert!(project.run_expecting_error("check job.yaml --since main").contains("no revision"));
}

#[test]
fn hook_environment_of_linked_worktree_is_ignored() {
    let project = Project::new();
    project.write("jobs/job.yaml", format_job("main")).commit().run_git("worktree add linked");
    project.write("linked/jobs/job.yaml", format_job("other"));
    let mut command = project.build_command("check jobs --since HEAD");
    command.current_dir(project.path("linked")).env("GIT_DIR", project.path(".git/worktrees/linked"));
    let run = run_command(&mut command, "");
    assert!(run.stdout.contains("error[queue-change]"), "{run:?}");
}
