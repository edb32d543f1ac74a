//! `.kueue-usher.yaml`.

use super::project::*;
use crate::support::*;

const NOT_FOUND: [&str; 1] = ["jobs/a.yaml:6:32 queue-not-found"];

fn create_configured_project() -> Project {
    let project = Project::new();
    project.write("jobs/a.yaml", format_job("mian")).write("jobs/old/b.yaml", format_job("Bad"));
    project.write("ci/state.yaml", format_documents(&build_team_objects("ml", &["main"])));
    project.write("ci/rules.yaml", "rules: {queue-not-found: deny}");
    project.write(
        ".kueue-usher.yaml",
        "state: [ci/state.yaml]\npolicy: ci/rules.yaml\nnamespace: ml\nexclude: [/jobs/old]",
    );
    project
}

#[test]
fn settings_apply_from_any_subdirectory() {
    let project = create_configured_project();
    let report = project.get_report("jobs");
    assert_eq!(format_locations(&report), NOT_FOUND);
    assert_eq!([&report["findings"][0]["severity"], &report["findings"][0]["namespace"]], ["deny", "ml"]);
    let run = run_command(project.build_command("check . -o json").current_dir(project.path("jobs")), "");
    assert_eq!(format_locations(&run.stdout.parse().unwrap()), ["a.yaml:6:32 queue-not-found"]);
}

#[test]
fn flags_override_project_file() {
    let project = create_configured_project();
    project.write("other.yaml", format_documents(&build_team_objects("ml", &["mian"]))).write("empty.yaml", "");
    assert_eq!(project.locate_findings("jobs --state other.yaml"), NO_FINDINGS);
    assert_eq!(project.get_report("jobs --policy empty.yaml")["findings"][0]["severity"], "warn");
    assert_eq!(project.get_report("jobs -n web")["findings"][0]["namespace"], "web");
    for flags in ["--no-project", "--project empty.yaml"] {
        assert_eq!(project.locate_findings(&format!("jobs {flags}")), ["jobs/old/b.yaml:6:32 invalid-queue-name"]);
    }
}

#[test]
fn project_file_above_repository_has_no_effect() {
    let project = create_configured_project();
    project.run_git("init jobs");
    let run = run_command(project.build_command("check a.yaml --strict").current_dir(project.path("jobs")), "");
    run.assert_success();
}

#[test]
fn invalid_project_file_is_reported_with_line() {
    let project = create_configured_project();
    for (content, location, cause) in [
        ("namespace: ml\nexcludes: [a]", "2:1", "Did you mean \"exclude\"?"),
        ("state: {a: b}", "1:1", "a string or a list of strings"),
        ("exclude: [a]\nexclude: [b]", "1:1", "repeated"),
        ("exclude: ['[z-a]']", "1:11", "invalid range"),
        ("charts:\n- path: jobs", "2:9", "has no Chart.yaml"),
        ("namespace: ML", "1:12", "not a valid name"),
        ("- state", "1:1", "a map of settings"),
        ("{}\n---\n{}", "3:1", "a single document"),
    ] {
        let error = project.write(".kueue-usher.yaml", content).run_expecting_error("check jobs");
        assert!(
            error.starts_with(&format!("error: .kueue-usher.yaml:{location}: ")) && error.contains(cause),
            "{error}"
        );
    }
}
