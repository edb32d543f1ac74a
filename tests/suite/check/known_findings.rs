//! Suppression comments and baselines.

use super::project::*;
use crate::support::*;

const COMMENT: &str = "# kueue-usher: ignore[invalid-queue-name]";

#[test]
fn comment_covers_its_line_block_or_document() {
    let job = format_job("Bad");
    for content in [
        format_job(&format!("Bad  {COMMENT} renamed soon")),
        job.replace("    kueue.x", &format!("    {COMMENT}\n\n    # Legacy.\n    kueue.x")),
        job.replace("labels:", "labels: #kueue-usher:ignore[exceeds-quota, invalid-queue-name]"),
        job.replace("metadata:", &format!("{COMMENT}\nmetadata:")),
        format!("{COMMENT}\n---\n{job}"),
        format!("{COMMENT}\n{job}").replace('\n', "\r\n"),
    ] {
        let project = Project::with_job_file(format!("{content}---\n{job}"));
        let run = project.run("check .");
        assert!(run.stdout.ends_with(": 1 denial (1 suppressed).\n"), "{content}{run:?}");
        let line = content.lines().count() + 7;
        assert_eq!(project.locate_findings("."), [format!("job.yaml:{line}:32 invalid-queue-name")]);
    }
}

#[test]
fn comment_covers_no_other_rule_or_field() {
    let job = format_job("Bad");
    for content in [
        format_job("Bad # kueue-usher: ignore[exceeds-quota]"),
        job.replace("name: train", &format!("name: train {COMMENT}")),
        job.replacen("spec:", &format!("{COMMENT}\nspec:"), 1),
    ] {
        assert_eq!(Project::with_job_file(content).locate_findings("."), ["job.yaml:6:32 invalid-queue-name"]);
    }
}

#[test]
fn text_in_block_scalar_is_not_a_comment() {
    for header in ["|", ">- # A note."] {
        let note =
            format!("  annotations:\n    note: {header}\n      # kueue-usher: ignore\n      {COMMENT}\n  labels:");
        let project = Project::with_job_file(format_job("Bad").replace("  labels:", &note));
        assert_eq!(project.locate_findings("."), ["job.yaml:10:32 invalid-queue-name"]);
    }
}

#[test]
fn comment_must_name_existing_rule() {
    for (rules, cause) in
        [("", "must name its rule"), ("[]", "must name its rule"), ("[exceed-quota]", "\"exceeds-quota\"?")]
    {
        let project = Project::with_job_file(format_job(&format!("main # kueue-usher: ignore{rules}")));
        let error = project.run_expecting_error("check .");
        assert!(error.starts_with("error: job.yaml:6:39: ") && error.contains(cause), "{error}");
    }
}

#[test]
fn comment_in_resource_or_patch_applies_to_rendered_object() {
    let project = Project::with_job_file(format_job("main"));
    project.write("kustomization.yaml", "resources: [job.yaml]\npatches: [{path: patch.yaml}]");
    let write_patch = |queue: &str| project.write("patch.yaml", format_job(queue).split("spec:").next().unwrap());
    assert_eq!(write_patch("Bad").locate_findings("."), ["patch.yaml:6:32 invalid-queue-name"]);
    assert_eq!(write_patch(&format!("Bad {COMMENT}")).locate_findings("."), NO_FINDINGS);
    write_patch("Bad").write("job.yaml", format!("{COMMENT}\n{}", format_job("main")));
    assert_eq!(project.locate_findings("."), NO_FINDINGS);
}

#[test]
fn baseline_hides_only_known_findings() {
    let project = Project::new();
    project.write("jobs/a.yaml", format_job("Bad")).run("check . --write-baseline known.json").assert_success();
    let other_job = format_job("Bad").replace("name: train", "name: other");
    project
        .write("jobs/a.yaml", format!("{other_job}---\n{}", format_job("Bad")))
        .write("jobs/b.yaml", format_job("Bad"));
    let expected = ["jobs/a.yaml:6:32 invalid-queue-name", "jobs/b.yaml:6:32 invalid-queue-name"];
    assert_eq!(project.locate_findings(". --baseline known.json"), expected);

    project.write(".kueue-usher.yaml", "baseline: known.json");
    let run = run_command(project.build_command("check .").current_dir(project.path("jobs")), "");
    assert!(run.stdout.ends_with(": 2 denials (1 in the baseline).\n"), "{run:?}");
    project.run("check . --write-baseline known.json").assert_success();
    assert!(project.run("check .").assert_success().stdout.ends_with("no problems (3 in the baseline).\n"));
}

#[test]
fn baseline_is_not_written_after_read_error() {
    let project = Project::with_job_file(format_job("Bad").replace("  name", "\tname"));
    project.run_expecting_error("check . --write-baseline known.json");
    assert!(!project.path("known.json").exists());
}

#[test]
fn invalid_baseline_fails() {
    let project = Project::with_job_file(format_job("Bad"));
    for (content, cause) in
        [("", "is empty"), ("{}", "missing field `findings`"), ("findings: [{file: a}]", "missing field")]
    {
        let error = project.write("known.json", content).run_expecting_error("check job.yaml --baseline known.json");
        assert!(error.starts_with("error: known.json") && error.contains(cause), "{error}");
    }
}
