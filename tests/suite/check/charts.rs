//! Helm charts.

use std::io::ErrorKind;
use std::net::TcpListener;

use serde_json::json;

use super::project::*;
use crate::support::*;

const CHART_FILE: &str = "apiVersion: v2\nname: demo\nversion: 0.1.0\n";
const INVALID_QUEUE: [&str; 1] = ["chart/templates/job.yaml:11:5 invalid-queue-name"];

/// The template has a ConfigMap and then a Job, whose queue is on line 11.
fn create_chart(default_queue: &str) -> Project {
    let project = Project::new();
    let config_map = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: {{ .Release.Name }}}\n---\n";
    let job = format_job("{{ required \"set a queue\" .Values.queue }}");
    project.write("chart/templates/job.yaml", format!("{config_map}{{{{- if true }}}}\n{job}{{{{- end }}}}\n"));
    project.write("chart/Chart.yaml", CHART_FILE).write("chart/values.yaml", format!("queue: {default_queue}"));
    project
}

#[test]
fn finding_is_located_in_template() {
    let project = create_chart("Bad");
    for path in [".", "chart/templates", "chart/templates/job.yaml", "chart/values.yaml"] {
        let report = project.get_report(path);
        assert_eq!(format_locations(&report), INVALID_QUEUE, "{path}");
        assert!(get_string(&report["findings"][0], "message").ends_with("the chart chart with its default values."));
    }
}

#[test]
fn chart_is_rendered_for_each_release_of_project_file() {
    let project = create_chart("Bad");
    project.write("state.yaml", format_documents(&build_team_objects("ml", &["main"])));
    project.write("dev,1.yaml", "queue: main").write("prod.yaml", "queue: mian");
    let releases =
        ["dev,1.yaml", "prod.yaml"].map(|values| json!({"path": "chart", "values": [values], "namespace": "ml"}));
    project.write(".kueue-usher.yaml", json!({"state": "state.yaml", "charts": releases}).to_string());
    // The directory also holds the three Kueue objects of the state.
    for (path, expected_count) in [(".", 5), ("prod.yaml", 2)] {
        let report = project.get_report(path);
        assert_eq!(format_locations(&report), ["chart/templates/job.yaml:11:5 queue-not-found"]);
        assert!(get_string(&report["findings"][0], "message").ends_with("the chart chart with prod.yaml."));
        assert_eq!(report["summary"]["checked"], expected_count);
    }
}

#[test]
fn subchart_is_rendered_only_with_its_parent() {
    let project = create_chart("main");
    project.write("chart/charts/sub/Chart.yaml", CHART_FILE.replace("demo", "sub"));
    project.write("chart/charts/sub/templates/job.yaml", format_job("{{ .Values.queue }}"));
    project.write("chart/values.yaml", "queue: main\nsub: {queue: Bad}");
    project.write("library/Chart.yaml", format!("{CHART_FILE}type: library"));
    let report = project.get_report(".");
    assert_eq!(format_locations(&report), ["chart/charts/sub/templates/job.yaml:6:5 invalid-queue-name"]);
    assert_eq!((list_unrendered(&report), &report["summary"]["checked"]), (vec![], &json!(2)));
}

#[test]
fn chart_that_does_not_render_is_named() {
    let project = create_chart("null");
    let run = project.run("check .").assert_success();
    assert!(run.stderr.contains("set a queue"), "{run:?}");
    assert!(run.stdout.ends_with("no problems. 1 input not rendered: chart/Chart.yaml.\n"), "{run:?}");
    let without_helm = run_command(project.build_command("check .").env("PATH", project.path("none")), "");
    assert!(without_helm.assert_success().stderr.contains("helm is not on PATH"));
}

#[test]
fn schema_and_dependency_are_not_fetched() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let project = create_chart("Bad");
    project.write("chart/values.schema.json", json!({"$ref": format!("{url}/schema.json")}).to_string());
    assert_eq!(project.locate_findings("."), INVALID_QUEUE);
    project.write(
        "chart/Chart.yaml",
        format!("{CHART_FILE}dependencies: [{{name: a, version: 1.0.0, repository: '{url}'}}]"),
    );
    assert_eq!(list_unrendered(&project.get_report(".")), ["chart/Chart.yaml"]);
    assert_eq!(listener.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
}

#[test]
fn since_renders_old_values() {
    let project = create_chart("unused");
    project.write(".kueue-usher.yaml", "charts: [{path: chart, values: prod.yaml}]").write("prod.yaml", "queue: main");
    assert_eq!(project.commit().locate_findings(". --since HEAD"), NO_FINDINGS);
    project.write("prod.yaml", "queue: other");
    assert_eq!(project.locate_findings(". --since HEAD"), ["chart/templates/job.yaml:11:5 queue-change"]);
}

#[test]
fn comment_in_template_suppresses_finding() {
    let project = create_chart("Bad");
    project.write("chart/templates/_job.tpl", format!("{{{{ define \"job\" }}}}\n{}{{{{ end }}}}", format_job("Bad")));
    for template in [format_job("{{ .Values.queue }}"), "{{ include \"job\" . }}".to_owned()] {
        assert_eq!(project.write("chart/templates/job.yaml", &template).locate_findings(".").len(), 1);
        project.write("chart/templates/job.yaml", format!("# kueue-usher: ignore[invalid-queue-name]\n{template}"));
        assert_eq!(project.locate_findings("."), NO_FINDINGS);
    }
}
