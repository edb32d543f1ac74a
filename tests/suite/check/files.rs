//! Which files are checked.

use std::os::unix::fs::symlink;
use std::process::Command;

use serde_json::json;

use super::project::*;
use crate::support::*;

fn list_files_with_findings(project: &Project, paths: &str) -> Vec<String> {
    project.locate_findings(paths).iter().map(|location| location.replace(":6:32 invalid-queue-name", "")).collect()
}

fn create_project_with_invalid_jobs(names: &[&str]) -> Project {
    let project = Project::new();
    for name in names {
        project.write(name, format_job("Bad"));
    }
    project
}

#[test]
fn directory_is_searched_in_order_with_case_insensitive_extensions() {
    let project = create_project_with_invalid_jobs(&[
        "z.yaml",
        "a/b/c.YML",
        "a/d.Json",
        ".hidden/e.yaml",
        "notes.txt",
        "._z.yaml",
    ]);
    assert_eq!(list_files_with_findings(&project, "."), [".hidden/e.yaml", "a/b/c.YML", "a/d.Json", "z.yaml"]);
}

#[test]
fn ignored_file_is_checked_only_when_named() {
    let project = create_project_with_invalid_jobs(&["jobs/a.yaml", "jobs/out/b.yaml", "c.txt"]);
    project.write(".gitignore", "out/\n");
    assert_eq!(list_files_with_findings(&project, "jobs"), ["jobs/a.yaml"]);
    assert_eq!(list_files_with_findings(project.commit(), "jobs"), ["jobs/a.yaml"]);
    assert_eq!(list_files_with_findings(&project, "jobs/out/b.yaml c.txt"), ["jobs/out/b.yaml", "c.txt"]);
}

#[test]
fn gitignore_above_repository_has_no_effect() {
    let project = create_project_with_invalid_jobs(&["repo/a.yaml"]);
    project.write(".gitignore", "*.yaml\n").run_git("init repo");
    assert_eq!(list_files_with_findings(&project, "repo"), ["repo/a.yaml"]);
}

#[test]
fn duplicate_path_is_checked_once() {
    assert_eq!(
        list_files_with_findings(&create_project_with_invalid_jobs(&["a.yaml"]), "a.yaml ./a.yaml ."),
        ["a.yaml"]
    );
}

#[test]
fn directory_symlink_is_followed_only_when_named() {
    let project = create_project_with_invalid_jobs(&["base/a.yaml", "jobs/b.yaml"]);
    for (target, link) in [("../base/a.yaml", "a.yaml"), ("../base", "base"), (".", "loop.yaml"), ("pid", ".#b.yaml")] {
        symlink(target, project.path("jobs").join(link)).unwrap();
    }
    assert_eq!(list_files_with_findings(&project, "jobs"), ["jobs/a.yaml", "jobs/b.yaml"]);
    assert_eq!(list_files_with_findings(&project, "jobs/base"), ["jobs/base/a.yaml"]);

    symlink("gone", project.path("jobs/broken.yaml")).unwrap();
    assert!(project.run_expecting_error("check jobs").starts_with("error: jobs/broken.yaml: No such file"));
}

#[test]
fn dash_reads_stdin() {
    let rendered = format!("---\n# Source: chart/templates/job.yaml\n{}", format_job("Bad"));
    let run = run_command(&mut Project::new().build_command("check - -o json"), &rendered);
    assert_eq!(format_locations(&run.stdout.parse().unwrap()), ["<stdin>:8:32 invalid-queue-name"]);
}

#[test]
fn other_documents_are_skipped_and_counted() {
    let project = Project::new();
    project.write("values.yaml", "kind: Job\nreplicas: 2").write("playbook.yml", "- hosts: all").write("a.json", "[1]");
    project.write("others.yaml", "apiVersion: v1\nkind: Service\n---\napiVersion: example.com/v1\nkind: AllowList");
    assert_eq!(project.get_report(".")["summary"], json!({"files": 4, "checked": 0, "passedOver": 5}));
    let summary = project.run("check .").assert_success().stdout;
    assert_eq!(summary, "Checked 0 workloads in 4 files, skipped 5 others: no problems.\n");
}

#[test]
fn parallel_check_preserves_finding_order() {
    let project = Project::with_job_file(format!("{}---\n", format_job("Bad")).repeat(300));
    let expected: Vec<_> = (0..300).map(|index| format!("job.yaml:{}:32 invalid-queue-name", 6 + 14 * index)).collect();
    assert_eq!(project.locate_findings("."), expected);
}

#[test]
fn tracked_file_is_checked_despite_gitignore() {
    let project = create_project_with_invalid_jobs(&["a.yaml", "out/deep/b.yaml", "vendor/c.yaml"]);
    project.commit().write(".gitignore", "a.yaml\nout/\n").write(".ignore", "vendor/\n");
    project.write("out/deep/untracked.yaml", format_job("Bad"));
    assert_eq!(list_files_with_findings(&project, "."), ["a.yaml", "out/deep/b.yaml"]);

    let without_git = run_command(project.build_command("check . -o json").env("PATH", project.path("none")), "");
    assert_eq!(format_locations(&without_git.stdout.parse().unwrap()).len(), 3);
}

#[test]
fn nested_repository_has_its_own_ignore_rules() {
    let project = create_project_with_invalid_jobs(&["inner/a.yaml", "inner/b.yaml", "inner/c.yaml"]);
    project.write(".gitignore", "a.yaml\n").run_git("init").run_git("init inner");
    project.write("inner/.git/info/exclude", "b.yaml\n");
    assert_eq!(list_files_with_findings(&project, "."), ["inner/a.yaml", "inner/c.yaml"]);
}

#[test]
fn braces_in_gitignore_are_literal() {
    let project = create_project_with_invalid_jobs(&["jobs/a.yaml", "jobs/b.yaml", "jobs/{c.yaml", "jobs/d.yaml"]);
    project.write(".gitignore", "{a,b}.yaml\n{c.yaml\n[z-a]\nd.yaml\n").run_git("init");
    assert_eq!(list_files_with_findings(&project, "jobs"), ["jobs/a.yaml", "jobs/b.yaml"]);
}

#[test]
fn fifo_is_not_opened_during_search() {
    let project = create_project_with_invalid_jobs(&["jobs/a.yaml"]);
    let names = [".ignore", ".gitignore", "kustomization.yaml", "jobs/.ignore", "jobs/.gitignore", "jobs/b.yaml"];
    run_command(Command::new("mkfifo").args(names.map(|name| project.path(name))), "").assert_success();
    assert_eq!(list_files_with_findings(&project, "jobs"), ["jobs/a.yaml"]);
}

#[test]
fn process_substitution_without_objects_fails() {
    let check_output_of = |producer: &str| {
        let (project, mut shell) = (Project::new(), Command::new("bash"));
        shell.arg("-c").arg(format!("\"$0\" check <({producer})")).arg(build_usher_command().get_program());
        run_command(shell.current_dir(project.path("")), "")
    };
    for (producer, error) in [("false", "is empty\n"), ("echo error: no such chart", "holds no Kubernetes object\n")] {
        let run = check_output_of(producer);
        assert!(run.code == Some(2) && run.stderr.ends_with(error), "{run:?}");
    }
    check_output_of("echo '# Source: a'").assert_success();
}

#[test]
fn array_of_objects_is_expanded() {
    let job = build_job("ml", "train").with_queue("Bad");
    let padding = "x".repeat(2 << 20);
    for content in
        [json!([job, 1.0, job]).to_string(), json!([job, padding, job]).to_string(), format!("- {job}\n- {job}")]
    {
        let project = Project::with_job_file(&content);
        let report = project.get_report(".");
        assert_eq!(get_rule_names(&report), ["invalid-queue-name"; 2]);
        let [line, column] = ["line", "column"].map(|key| report["findings"][1][key].as_u64().unwrap() as usize - 1);
        assert!(content.lines().nth(line).unwrap()[column..].starts_with("\"Bad\""));
    }
}

/// Runs `check .` with 256 MiB of writable memory, so that it aborts if it needs more.
fn check_with_memory_limit(project: &Project) -> CommandOutput {
    let mut shell = Command::new("sh");
    shell.args(["-c", "ulimit -d 262144; exec \"$0\" check ."]).arg(build_usher_command().get_program());
    run_command(shell.current_dir(project.path("")).env("RAYON_NUM_THREADS", "2"), "")
}

#[test]
fn large_data_array_is_skipped_within_memory_limit() {
    for first in ["{}", r#"{"apiVersion": "2024-01-01"}"#] {
        let project = Project::new();
        project.write("data.json", format!("[{first}{}]", r#",{"kind":"a","v":[1.0,2,3,4,5]}"#.repeat(500_000)));
        let summary = check_with_memory_limit(&project).assert_success().stdout;
        assert_eq!(summary, "Checked 0 workloads in 1 file, skipped 1 other: no problems.\n");
    }
}

#[test]
fn alias_expansion_is_limited_across_documents_and_files() {
    let format_level = |index: usize| format!("a{}: &a{0} [{}]\n", index + 1, format!("*a{index}, ").repeat(10));
    let document = format!("---\nkind: Data\na0: &a0 1\n{}", (0..5).map(format_level).collect::<String>());
    Project::with_job_file(&document).run("check .").assert_success();
    let many_files = Project::new();
    for index in 0..3000 {
        many_files.write(&format!("{index}.yaml"), &document);
    }
    for project in [Project::with_job_file(document.repeat(3000)), many_files] {
        let run = check_with_memory_limit(&project);
        assert!(run.code == Some(2) && run.stderr.contains("alias expansion of all documents"), "{:?}", run.code);
    }
}

#[test]
fn unparsable_file_is_error_only_if_it_is_manifest() {
    let project = Project::with_job_file(format_job("main"));
    project
        .write("tsconfig.json", "{\n  // comment\n  \"kind\": \"build\" \"a\": [}")
        .write("vars.yml", "a: {{ b }}\nc: d: e");
    assert_eq!(project.get_report(".")["summary"], json!({"files": 3, "checked": 1, "passedOver": 2}));
    project.run("check tsconfig.json job.yaml").assert_success();

    let utf16_without_mark: Vec<_> = format_job("main").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let with_alert = format_job("main").replace("train:1", "'{{ $labels.pod }}'").replace("  name", "\tname");
    for content in [utf16_without_mark, with_alert.into_bytes(), b"kind: Job\n  a: b: c".to_vec()] {
        assert!(
            project.write("broken.yaml", content).run_expecting_error("check .").starts_with("error: broken.yaml:")
        );
    }
}

#[test]
fn template_outside_chart_is_named_and_fails_only_with_strict() {
    for queue in ["{{ queue }}", "${QUEUE}", "$QUEUE", "<your-queue>", "'{{ queue }}'"] {
        let project = Project::with_job_file(format_job(queue));
        let summary = project.run("check .").assert_success().stdout;
        assert!(summary.ends_with("no problems. 1 input not rendered: job.yaml.\n"), "{summary}");
        assert_eq!(project.run("check . --strict").code, Some(1));
        assert_ne!(project.run("check job.yaml").code, Some(0));
    }
    let project = Project::with_job_file(format_job("Bad").replace("train:1", "${IMAGE}"));
    assert_eq!(list_files_with_findings(&project, "."), ["job.yaml"]);
}

#[test]
fn exclude_applies_to_found_and_named_files() {
    let project = create_project_with_invalid_jobs(&["a.yaml", "x/a.yaml", "x/b.yaml", "x/old/c.yaml"]);
    assert_eq!(list_files_with_findings(&project, ". --exclude a.yaml --exclude old/"), ["x/b.yaml"]);
    assert_eq!(
        list_files_with_findings(&project, ". --exclude ./a.yaml --exclude x/* --exclude !x/a.yaml"),
        ["x/a.yaml"]
    );
    let run = project.run("check x/old/c.yaml --exclude old").assert_success();
    assert_eq!(run.stderr, "note: x/old/c.yaml is excluded\n");
    assert!(project.run_expecting_error("check . --exclude [z-a]").contains("invalid --exclude"));
    assert!(project.run_expecting_error("check old/gone.yaml --exclude old").contains("No such file"));
}

#[test]
fn stdin_filename_is_used_for_report_excludes_and_history() {
    let project = Project::with_job_file(format_job("main"));
    project.commit();
    let locate = |flags: &str, queue| {
        let mut command = project.build_command(&format!("check - -o json --stdin-filename job.yaml {flags}"));
        format_locations(&run_command(&mut command, &format_job(queue)).stdout.parse().unwrap())
    };
    assert_eq!(locate("", "Bad"), ["job.yaml:6:32 invalid-queue-name"]);
    assert_eq!(locate("--exclude job.yaml", "Bad"), NO_FINDINGS);
    assert_eq!(locate("--since HEAD", "other"), ["job.yaml:6:32 queue-change"]);
    assert!(project.run_expecting_error("check . --stdin-filename a.yaml").contains("only with the path -"));
}
