//! Each report format, with ordinary findings and with text that needs escaping.

use super::project::*;
use crate::support::*;

fn create_project() -> Project {
    let project = Project::new();
    project.write("state.yaml", format_documents(&build_team_objects("default", &["main"])));
    project.write("jobs/denied.yaml", format_job("Team_A")).write("jobs/fine.yaml", format_job("main"));
    project
        .write("jobs/warned.yaml", format_job("mian"))
        .write("jobs/template.yaml", format_job("{{ .Values.queue }}"));
    let injection = r#""a\n::error::b %0A ]]> <&\" \e[31m [c](d)""#;
    let content = format_job(&format!("{injection} # \u{202e}")).replace("name: train", &format!("name: {injection}"));
    project.write("jobs/x\n::error::%0A,]]>\u{1b}[31m.yaml", content);
    project
}

fn render_report(format: &str) -> String {
    let run = create_project().run(&format!("check jobs/template.yaml jobs --state state.yaml -o {format}"));
    assert_eq!(run.code, Some(2));
    assert!(!run.stdout.contains('\u{1b}') && !run.stdout.contains("\n::error::"), "{}", run.stdout);
    run.stdout
}

#[test]
fn text_shows_snippet_and_fix() {
    insta::assert_snapshot!("text", render_report("text"));
}

#[test]
fn json_has_entry_per_finding() {
    insta::assert_snapshot!("json", render_report("json"));
}

#[test]
fn sarif_has_result_per_finding_and_rule_metadata() {
    let mut log: serde_json::Value = render_report("sarif").parse().unwrap();
    let driver = &mut log["runs"][0]["tool"]["driver"];
    assert_eq!(driver["version"].take(), env!("CARGO_PKG_VERSION"));
    driver["rules"].as_array_mut().unwrap().retain(|rule| rule["id"] == "queue-not-found");
    insta::assert_snapshot!("sarif", format!("{log:#}"));
}

#[test]
fn junit_has_test_case_per_workload() {
    insta::assert_snapshot!("junit", render_report("junit"));
    assert!(render_report("junit --strict").contains(r#"tests="5" skipped="0" failures="3" errors="1""#));
}

#[test]
fn github_has_command_per_finding() {
    insta::assert_snapshot!("github", render_report("github"));
}

#[test]
fn color_can_be_forced() {
    let run =
        run_command(Project::with_job_file(format_job("Bad")).build_command("check .").env("CLICOLOR_FORCE", "1"), "");
    assert!(run.stdout.starts_with("\u{1b}["), "{}", run.stdout);
}

#[test]
fn long_line_is_truncated_and_keeps_column() {
    let padding = "é".repeat(5000);
    let content = format!("{{a: {padding}, apiVersion: v1, kind: Pod, metadata: {{labels: {{b: 1}}}}, c: {padding}}}");
    let output = Project::with_job_file(content).run("check .").stdout;
    assert!(output.contains("job.yaml:1:5057\n") && output.len() < 1000, "{output}");
}

#[test]
fn each_format_names_unrendered_input() {
    let project = Project::new();
    project.write("prod/kustomization.yaml", "resources: [https://example.com/base]");
    let parse_report =
        |format: &str| project.run(&format!("check . -o {format}")).stdout.parse::<serde_json::Value>().unwrap();
    let issue = &parse_report("gitlab")[0];
    assert_eq!([&issue["check_name"], &issue["location"]["path"]], ["not-rendered", "prod/kustomization.yaml"]);
    let notification = &parse_report("sarif")["runs"][0]["invocations"][0]["toolExecutionNotifications"][0];
    assert_eq!(notification["locations"][0]["physicalLocation"]["artifactLocation"]["uri"], "prod/kustomization.yaml");
    for (format, expected) in [
        ("github", "::warning file=prod/kustomization.yaml,title=not-rendered::Not rendered"),
        ("junit", r#"tests="1" skipped="1" failures="0""#),
        ("junit --strict", r#"tests="1" skipped="0" failures="1""#),
    ] {
        let output = project.run(&format!("check . -o {format}")).stdout;
        assert!(output.contains(expected), "{output}");
    }
}

#[test]
fn objects_without_namespace_are_named_and_counted() {
    let project = Project::with_job_file(format_job("main"));
    project.write("flavor.yaml", "{apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, metadata: {name: a}}");
    project.write("policy.yaml", "priorityClassMutability: never");
    let xml = project.run("check . -o junit").stdout;
    assert!(xml.contains(r#"name="ResourceFlavor a""#) && xml.contains(r#"name="Policy""#), "{xml}");
    let summary = project.run("check .").stdout;
    assert_eq!(summary, "Checked 1 workload, 1 Kueue object and 1 policy document in 3 files: no problems.\n");
}
