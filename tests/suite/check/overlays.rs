//! Kustomizations.

use std::io::{BufRead, BufReader, ErrorKind, Write};
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use super::project::*;
use crate::support::*;

const QUEUE_POINTER: &str = "/metadata/labels/kueue.x-k8s.io~1queue-name";

/// `base` holds a Job, which `dev` and `prod` include with a name prefix.
fn create_overlays(queue: &str) -> Project {
    let project = Project::new();
    project.write("base/job.yaml", format_job(queue)).write("base/kustomization.yaml", "resources: [job.yaml]");
    for name in ["dev", "prod"] {
        write_overlay(&project, name, "");
    }
    project
}

/// `settings` starts on line 4.
fn write_overlay(project: &Project, name: &str, settings: &str) {
    let content = format!("resources: [../base]\nnamespace: ml\nnamePrefix: {name}-\n{settings}");
    project.write(&format!("{name}/kustomization.yaml"), content);
}

/// The queue is at 6:32.
fn format_queue_patch(queue: &str) -> String {
    format_job(queue).split("spec:").next().unwrap().to_owned()
}

#[test]
fn finding_common_to_overlays_is_reported_once_in_base() {
    let report = create_overlays("Bad").get_report(".");
    assert_eq!(format_locations(&report), ["base/job.yaml:6:32 invalid-queue-name"]);
    assert!(get_string(&report["findings"][0], "message").ends_with(" Rendered from dev, prod."));
    assert_eq!(report["summary"]["checked"], 2);
}

#[test]
fn findings_are_merged_across_namespaces_but_not_values() {
    let project = create_overlays("mian");
    project.write("web/kustomization.yaml", "resources: [../base]\nnamespace: web");
    write_overlay(&project, "prod", "commonLabels: {kueue.x-k8s.io/queue-name: other}");
    let state = [build_local_queue("ml", "main"), build_local_queue("web", "main")];
    let report = project.write("state.yaml", format_documents(&state)).get_report(". --state state.yaml");
    let expected = ["base/job.yaml:6:32 queue-not-found", "prod/kustomization.yaml:4:43 queue-not-found"];
    assert_eq!(format_locations(&report), expected);
    assert!(get_string(&report["findings"][0], "message").ends_with(" Rendered from dev, web."));
}

#[test]
fn patches_and_bases_are_not_checked_as_objects() {
    let project = create_overlays("Bad");
    project.write("component/patch.yaml", format_queue_patch("main").replace("batch/v1", "batch"));
    let component = "kind: Component\npatches: [{path: patch.yaml, target: {kind: Job}}]";
    project.write("component/kustomization.yaml", component);
    for name in ["dev", "prod"] {
        write_overlay(&project, name, "components: [../component]");
    }
    project.run("check . --strict").assert_success();
    assert_eq!(get_rule_names(&project.get_report(". --no-render")), ["invalid-queue-name", "malformed"]);
}

#[test]
fn finding_is_located_where_its_value_is_set() {
    let project = create_overlays("main");
    let operation = format!("- op: replace\n  path: {QUEUE_POINTER}\n  value: Bad\n");
    project.write("prod/merge.yaml", format_queue_patch("Bad")).write("prod/operations.yaml", &operation);
    project.write("shared/merge.yaml", format_queue_patch("Bad"));
    let inline = format!("patches:\n- target: {{kind: Job}}\n  patch: |\n    {}", operation.replace('\n', "\n    "));
    for (settings, location) in [
        ("patches: [{path: merge.yaml}]", "prod/merge.yaml:6:32"),
        ("patchesStrategicMerge: [../shared/merge.yaml]", "shared/merge.yaml:6:32"),
        ("patches: [{path: operations.yaml, target: {kind: Job}}]", "prod/operations.yaml:3:10"),
        (&inline, "prod/kustomization.yaml:9:14"),
        ("labels:\n- pairs:\n    kueue.x-k8s.io/queue-name: Bad", "prod/kustomization.yaml:6:32"),
    ] {
        write_overlay(&project, "prod", settings);
        assert_eq!(project.locate_findings("prod/kustomization.yaml"), [format!("{location} invalid-queue-name")]);
    }
}

#[test]
fn container_is_located_by_name_after_reordering() {
    let project = create_overlays("main");
    project.write("base/job.yaml", format_job("main").replace("cpu: 1", "cpu: x") + "        name: main\n");
    let patch = format_queue_patch("main") + "spec: {template: {spec: {containers: [{name: first, image: a}]}}}";
    project.write("prod/patch.yaml", patch);
    write_overlay(&project, "prod", "patches: [{path: patch.yaml}]");
    let report = project.get_report("prod");
    assert!(get_string(&report["findings"][0], "field").contains("containers[1]"));
    assert_eq!(format_locations(&report), ["base/job.yaml:13:37 malformed"]);
}

#[test]
fn each_overlay_uses_its_own_queues() {
    let project = create_overlays("main");
    project.write("base/job.yaml", format_job("main").replace("cpu: 1", "cpu: 50"));
    for (name, quota) in [("dev", "40"), ("prod", "60")] {
        let queues = format_documents(&build_team_objects("ml", &["main"]));
        project.write(&format!("{name}/queues.yaml"), queues.replace("40", quota));
        project.write(&format!("{name}/kustomization.yaml"), "resources: [../base, queues.yaml]");
    }
    let report = project.get_report(". -n ml");
    assert_eq!(format_locations(&report), ["base/job.yaml:13:37 exceeds-quota"]);
    assert!(get_string(&report["findings"][0], "message").ends_with(" Rendered from dev."));
}

#[test]
fn queue_added_by_another_overlay_exists() {
    let project = create_overlays("new");
    project.write("state.yaml", format_documents(&build_team_objects("ml", &["main"])));
    project.write("queues/queue.yaml", format_documents(&[build_local_queue("ml", "new")]));
    project.write("queues/kustomization.yaml", "resources: [queue.yaml]");
    assert_eq!(project.locate_findings("prod --state state.yaml"), ["base/job.yaml:6:32 queue-not-found"]);
    assert_eq!(project.locate_findings("prod queues --state state.yaml"), NO_FINDINGS);
}

#[test]
fn state_directory_is_rendered() {
    let project = create_overlays("main");
    project.write("queues/queue.yaml", format_documents(&[build_local_queue("other", "main")]));
    project.write("queues/kustomization.yaml", "resources: [queue.yaml]\nnamespace: ml");
    assert_eq!(project.locate_findings("prod --state queues"), NO_FINDINGS);
    project.write("queues/kustomization.yaml", "resources: [gone.yaml]");
    assert!(project.run_expecting_error("check prod --state queues").contains("cannot render the state queues"));
}

#[test]
fn named_input_is_checked_in_overlays_that_include_it() {
    let project = create_overlays("Bad");
    project.write("prod/patch.yaml", format_queue_patch("main"));
    write_overlay(&project, "prod", "patches: [{path: patch.yaml}]");
    assert_eq!(project.get_report("prod/patch.yaml")["summary"]["checked"], 1);
    assert_eq!(project.locate_findings("prod/patch.yaml"), NO_FINDINGS);
    let report = project.get_report("base/job.yaml");
    assert!(get_string(&report["findings"][0], "message").ends_with(" Rendered from dev."));

    let mut command = project.build_command("check - --stdin-filename prod/patch.yaml -o json");
    let report = run_command(&mut command, &format_queue_patch("Bad")).assert_success().stdout.parse().unwrap();
    assert_eq!(list_unrendered(&report), ["prod/patch.yaml"]);
}

#[test]
fn previous_version_is_rendered() {
    let project = create_overlays("main");
    project.write("prod/patch.yaml", format_queue_patch("large"));
    write_overlay(&project, "prod", "patches: [{path: patch.yaml}]");
    project.commit().run_git("clone . .git/old");
    write_overlay(&project, "new", "");
    for flags in ["--since HEAD", "--old .git/old"] {
        project.write("prod/patch.yaml", format_queue_patch("large"));
        assert_eq!(project.locate_findings(&format!(". {flags}")), NO_FINDINGS);
        project.write("prod/patch.yaml", format_queue_patch("other"));
        assert_eq!(project.locate_findings(&format!(". {flags}")), ["prod/patch.yaml:6:32 queue-change"]);
    }
    assert!(project.run_expecting_error("check . --since gone").contains("no revision \"gone\""));
}

#[test]
fn since_omits_old_violation_unless_old_version_cannot_be_rendered() {
    let project = create_overlays("Bad");
    assert_eq!(project.commit().locate_findings(". --since HEAD"), NO_FINDINGS);
    project.run_git("rm --cached base/job.yaml").run_git("commit --message=remove");
    let run = project.run("check prod --since HEAD");
    assert!(run.code == Some(1) && run.stderr.contains("previous version of prod/kustomization.yaml"), "{run:?}");
}

#[test]
fn remote_reference_is_fetched_only_when_allowed() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let url = format!("http://{}/job.yaml", listener.local_addr().unwrap());
    let project = create_overlays("main");
    let transformer =
        json!({"apiVersion": "builtin", "kind": "PatchTransformer", "metadata": {"name": "a"}, "path": url});
    project.write("base/transformer.yaml", transformer.to_string());
    project.write("base/plugins/transformer.yaml", transformer.to_string());
    project.write("base/plugins/kustomization.yaml", "resources: [transformer.yaml]");
    for settings in [
        json!({"bases": [url.replace("job.yaml", "org/repo//base?ref=main")]}),
        json!({"Resources": [url]}),
        json!({"components": [url]}),
        json!({"crds": [url]}),
        json!({"configurations": [url]}),
        json!({"openapi": {"path": url}}),
        json!({"patches": [{"path": url}]}),
        json!({"patchesStrategicMerge": [url]}),
        json!({"replacements": [{"path": url}]}),
        json!({"configMapGenerator": [{"name": "a", "files": [format!("key={url}")]}]}),
        json!({"secretGenerator": [{"name": "a", "envs": [url]}]}),
        json!({"transformers": ["transformer.yaml"]}),
        json!({"transformers": ["plugins"]}),
        json!({"transformers": [transformer.to_string()]}),
        json!({"helmCharts": [{"name": "a", "repo": url}]}),
        json!({"resources": [url]}),
    ] {
        let run = project.write("base/kustomization.yaml", settings.to_string()).run("check prod").assert_success();
        assert!(run.stderr.contains("pass --allow-fetch"), "{settings}: {run:?}");
        assert!(run.stdout.ends_with(" 1 input not rendered: prod/kustomization.yaml.\n"), "{run:?}");
        assert_eq!(listener.accept().unwrap_err().kind(), ErrorKind::WouldBlock, "{settings}");
    }
    listener.set_nonblocking(false).unwrap();
    std::thread::spawn(move || {
        let (mut stream, job) = (listener.accept().unwrap().0, format_job("Bad"));
        BufReader::new(&stream).lines().find(|line| line.as_ref().unwrap().is_empty());
        write!(stream, "HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n{job}", job.len()).unwrap();
    });
    assert_eq!(project.locate_findings("prod --allow-fetch"), ["prod/kustomization.yaml:1:1 invalid-queue-name"]);
}

fn write_script(project: &Project, name: &str, body: &str) {
    project.write(name, format!("#!/bin/sh\n{body}\n"));
    std::fs::set_permissions(project.path(name), std::fs::Permissions::from_mode(0o755)).unwrap();
}

#[test]
fn plugin_is_not_run() {
    let project = create_overlays("main");
    write_script(&project, "prod/plugin.sh", &format!("touch {}", project.path("has-run").display()));
    let annotations = json!({"config.kubernetes.io/function": "exec: {path: ./plugin.sh}"});
    let plugin = json!({"apiVersion": "example.com/v1", "kind": "Script", "metadata": {"name": "a", "annotations": annotations}});
    project.write("prod/plugin.yaml", plugin.to_string());
    write_overlay(&project, "prod", "generators: [plugin.yaml]");
    assert_eq!(list_unrendered(&project.get_report(". --allow-fetch")), ["prod/kustomization.yaml"]);
    assert!(!project.path("has-run").exists());
}

#[test]
fn file_outside_repository_is_not_loaded() {
    let project = Project::new();
    project.write("job.yaml", format_job("Bad")).write("repo/kustomization.yaml", "resources: [../job.yaml]");
    assert_eq!(list_unrendered(&project.run_git("init repo").get_report("repo")), ["repo/kustomization.yaml"]);
}

#[test]
fn missing_or_slow_renderer_is_named_and_fails_only_with_strict() {
    let project = create_overlays("Bad");
    let run = |args| run_command(project.build_command(args).env("PATH", project.path("bin")), "");
    assert!(run("check prod").assert_success().stderr.contains("neither kustomize nor kubectl is on PATH"));
    assert_eq!(run("check prod --strict").code, Some(1));
    write_script(&project, "bin/kustomize", "exec /bin/sleep 600");
    assert!(
        run("check prod --render-timeout 1").assert_success().stderr.contains("kustomize did not finish within 1 s")
    );
}

#[test]
fn kustomization_that_does_not_build_is_named() {
    let project = create_overlays("main");
    write_overlay(&project, "prod", "components: [../gone]");
    project.write("a/kustomization.yaml", "resources: [../b]").write("b/kustomization.yaml", "resources: [../a]");
    project
        .write("unused/Kustomization", "kind: Component\nresources: [job.yaml]")
        .write("unused/job.yaml", format_job("Bad"));
    project.write("patches/kustomization.yaml", "kind: Component\npatches: [{path: patch.yaml}]");
    project.write("patches/patch.yaml", format_queue_patch("Bad"));
    let report = project.get_report(".");
    assert_eq!(list_unrendered(&report), ["a/kustomization.yaml", "prod/kustomization.yaml", "unused/Kustomization"]);
    assert!(get_string(&report["unrendered"][0], "message").contains("cycle"), "{report}");
    assert_eq!(report["summary"]["checked"], 1);
}

#[test]
fn broken_resource_is_reported_once_as_error() {
    let project = create_overlays("main");
    project.write("base/job.yaml", format_job("main").replace("  name", "\tname"));
    assert_eq!(project.run_expecting_error("check .").matches("error: base/job.yaml:4:2: ").count(), 1);
}

#[test]
fn flux_kustomization_is_plain_object() {
    let project = Project::with_job_file(format_job("Bad"));
    project.write(
        "kustomization.yaml",
        "apiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\nspec: {path: .}",
    );
    let report = project.get_report(".");
    assert_eq!((get_rule_names(&report), list_unrendered(&report)), (vec!["invalid-queue-name"], vec![]));
}

#[test]
fn policy_of_config_map_generator_is_checked() {
    let project = Project::new();
    project.write("kustomization.yaml", "configMapGenerator: [{name: a, files: [usher.yaml]}]");
    project.write("usher.yaml", "priorityClassMutability: nevr");
    assert_eq!(project.locate_findings("."), ["usher.yaml:1:26 malformed"]);
}

#[test]
fn since_renders_before_first_commit_and_in_hook_of_linked_worktree() {
    let project = create_overlays("main");
    assert_eq!(project.run_git("init").locate_findings(". --since HEAD"), NO_FINDINGS);
    project.commit().run_git("worktree add linked").write("linked/base/job.yaml", format_job("other"));
    let index_path = project.path(".git/worktrees/linked/index");
    let index = std::fs::read(&index_path).unwrap();
    let mut command = project.build_command("check . --since HEAD -o json");
    command.current_dir(project.path("linked")).env("GIT_INDEX_FILE", &index_path);
    let run = run_command(command.env("GIT_DIR", project.path(".git/worktrees/linked")), "");
    assert_eq!(format_locations(&run.stdout.parse().unwrap()), ["base/job.yaml:6:32 queue-change"]);
    assert_eq!(std::fs::read(index_path).unwrap(), index);
}
