//! `--fix`, `--diff`, SARIF's fixes and GitLab's format.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use proptest::prelude::*;
use serde_json::Value;

use super::project::*;
use crate::support::*;

/// `k/` stands for Kueue's prefix.
fn format_manifest(metadata: &str, template: &str) -> String {
    let containers = "    spec:\n      containers: [{name: main, image: 'train:1'}]  # unchanged\n";
    format!("# A comment\napiVersion: batch/v1\nkind: Job\n{metadata}spec:\n  template:\n{template}{containers}")
        .replace("k/", "kueue.x-k8s.io/")
}

/// The job's metadata and its template's, before and after.
const CASES: [[&str; 4]; 11] = [
    [
        "metadata:\n  labels:\n    k/queue-nmae: main # why\n",
        "",
        "metadata:\n  labels:\n    k/queue-name: main # why\n",
        "",
    ],
    [
        "metadata:\n  labels:\n    k/max-exec-time-seconds: 3600\n    version: 1.10\n",
        "",
        "metadata:\n  labels:\n    k/max-exec-time-seconds: \"3600\"\n    version: \"1.10\"\n",
        "",
    ],
    [
        "metadata:\n  name: a\n  annotations:\n    k/queue-name: 'main' # why\n",
        "",
        "metadata:\n  name: a\n  labels:\n    k/queue-name: 'main' # why\n",
        "",
    ],
    [
        "metadata:\n  labels:\n    k/queue-name: main\n  annotations:\n    k/queue-name: main\n    a: b\n",
        "",
        "metadata:\n  labels:\n    k/queue-name: main\n  annotations:\n    a: b\n",
        "",
    ],
    [
        "metadata: {name: a, labels: {app: a}, annotations: {a: b, k/queue-name: main}}\n",
        "",
        "metadata: {name: a, labels: {k/queue-name: main, app: a}, annotations: {a: b}}\n",
        "",
    ],
    [
        "metadata:\n  name: a\n  annotations:\n    k/podset-required-topolgy: example.com/rack\n",
        "",
        "metadata:\n  name: a\n",
        "    metadata:\n      annotations:\n        k/podset-required-topology: example.com/rack\n",
    ],
    [
        "metadata:\n  labels:\n    app: a\n",
        "    metadata:\n      labels:\n        app: a\n        k/queue-name: main\n        k/priority-class: low\n",
        "metadata:\n  labels:\n    app: a\n    k/queue-name: main\n    k/priority-class: low\n",
        "    metadata:\n      labels:\n        app: a\n",
    ],
    [
        "metadata:\n  labels:\n  annotations:\n    k/queue-name: main\n",
        "",
        "metadata:\n  labels:\n    k/queue-name: main\n",
        "",
    ],
    [
        "metadata:\n  name: a\n  annotations:\n    k/queue-name: main\n    k/priority-class: low\n",
        "",
        "metadata:\n  name: a\n  labels:\n    k/queue-name: main\n    k/priority-class: low\n",
        "",
    ],
    [
        "metadata:\n  annotations:\n    k/queue-name: main # why\n  labels: {app: a}\n",
        "",
        "metadata:\n  # why\n  labels: {k/queue-name: main, app: a}\n",
        "",
    ],
    [
        "metadata:\n  labels:\n    k/queue-name: main\n  annotations:\n    k/queue-name: main # why\n    a: b\n",
        "",
        "metadata:\n  labels:\n    k/queue-name: main\n  annotations:\n    # why\n    a: b\n",
        "",
    ],
];

fn run_fix(text: &str) -> String {
    let project = Project::with_job_file(text);
    let run = project.run("check job.yaml --fix");
    assert!(matches!(run.code, Some(0 | 1)), "{run:?}");
    fs::read_to_string(project.path("job.yaml")).unwrap()
}

#[test]
fn fix_keeps_comments_layout_line_endings_and_byte_order_mark() {
    for [metadata, template, fixed_metadata, fixed_template] in CASES {
        let (before, after) = (format_manifest(metadata, template), format_manifest(fixed_metadata, fixed_template));
        assert_eq!(run_fix(&before), after);
        let convert = |text: &str| format!("\u{feff}{text}---\n{text}").replace('\n', "\r\n");
        assert_eq!(run_fix(&convert(&before)), convert(&after));
    }
}

#[test]
fn uncertain_change_is_not_made() {
    for (metadata, template) in [
        ("metadata:\n  labels: {k/queue-name: a}\n  annotations: {k/queue-name: b}\n", ""),
        ("metadata:\n  labels: {k/pod-group: a}\n", ""),
        ("metadata:\n  annotations: &shared\n    k/queue-name: main\n  other: *shared\n", ""),
    ] {
        let text = format_manifest(metadata, template);
        assert_eq!(run_fix(&text), text);
    }
}

#[test]
fn fix_keeps_symlink_and_permissions() {
    let project = Project::with_job_file(format_manifest(CASES[0][0], ""));
    fs::set_permissions(project.path("job.yaml"), fs::Permissions::from_mode(0o640)).unwrap();
    symlink("job.yaml", project.path("link.yaml")).unwrap();
    assert_eq!(project.run("check link.yaml --fix --strict").assert_success().stderr, "Fixed 1 finding in job.yaml.\n");
    assert!(project.path("link.yaml").is_symlink());
    assert_eq!(project.path("job.yaml").metadata().unwrap().permissions().mode() & 0o777, 0o640);
    assert!(project.run_expecting_error("check - --fix").contains("--diff"));
}

#[test]
fn diff_and_sarif_have_the_same_fix_and_write_nothing() {
    let (before, after) = (format_manifest(CASES[0][0], ""), format_manifest(CASES[0][2], ""));
    let project = Project::with_job_file(&before);
    let sarif: Value = project.run("check job.yaml --output sarif").stdout.parse().unwrap();
    let replacement = &sarif["runs"][0]["results"][0]["fixes"][0]["artifactChanges"][0]["replacements"][0];
    assert_eq!(replacement["insertedContent"]["text"], QUEUE_LABEL);
    assert_eq!(
        replacement["deletedRegion"],
        serde_json::json!({"startLine": 6, "startColumn": 5, "endLine": 6, "endColumn": 30})
    );

    let diff = project.run("check job.yaml --diff");
    assert_eq!((diff.code, fs::read_to_string(project.path("job.yaml")).unwrap()), (Some(1), before));
    project.write("fix.patch", diff.stdout).run_git("apply fix.patch");
    assert_eq!(fs::read_to_string(project.path("job.yaml")).unwrap(), after);
    project.run("check job.yaml --diff").assert_success();
}

#[test]
fn diff_applies_despite_byte_order_mark_symlink_and_absolute_path() {
    let [before, after] =
        [0, 2].map(|index| format!("\u{feff}{}", format_manifest(CASES[0][index], "").replace("# A comment\n", "")));
    // The first line is then part of the hunk.
    let [before, after] = [before, after].map(|text| text.replace("v1\nkind: Job\n", "v1\n") + "kind: Job\n");
    let project = Project::with_job_file(&before);
    symlink("job.yaml", project.path("a-link.yaml")).unwrap();
    let diff = run_command(project.build_command("check --diff").arg(project.path("")), "");
    project.write("fix.patch", diff.stdout).run_git("apply fix.patch");
    assert_eq!(fs::read_to_string(project.path("job.yaml")).unwrap(), after);
}

#[test]
fn utf16_file_gets_one_warning_and_no_fix() {
    let text = format_manifest(CASES[0][0], "");
    let bytes: Vec<_> = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let project = Project::with_job_file(&text);
    project.write("utf16.yaml", &bytes);
    let warning = "warning: utf16.yaml cannot be fixed: it is not valid UTF-8\n";
    let diff = project.run("check utf16.yaml --diff");
    assert!(diff.stdout.is_empty() && diff.stderr.starts_with(warning), "{diff:?}");
    assert_eq!(project.run("check . --fix").stderr, format!("Fixed 1 finding in job.yaml.\n{warning}"));
    assert_eq!(fs::read(project.path("utf16.yaml")).unwrap(), bytes);
}

#[test]
fn overlay_is_not_fixed_and_fails_strict_diff() {
    let text = format_manifest(&CASES[0][0].replace("metadata:\n", "metadata:\n  name: a\n"), "");
    let project = Project::with_job_file(&text);
    project.write("kustomization.yaml", "resources: [job.yaml]");
    let stderr = project.run("check . --fix").stderr;
    assert_eq!(stderr, "note: --fix does not edit kustomizations or charts; correct 1 finding in them manually\n");
    assert_eq!(fs::read_to_string(project.path("job.yaml")).unwrap(), text);
    assert_eq!(["check . --diff", "check . --diff --strict"].map(|args| project.run(args).code), [Some(0), Some(1)]);
}

#[test]
fn node_label_of_flavor_is_quoted() {
    let format_flavor = |value: &str| {
        format!(
            "apiVersion: kueue.x-k8s.io/v1beta2\nkind: ResourceFlavor\nmetadata:\n  name: a\n  labels: {{a: {value}}}\nspec:\n  nodeLabels:\n    spot: {value}\n"
        )
    };
    assert_eq!(run_fix(&format_flavor("true")), format_flavor("\"true\""));
}

#[test]
fn fractional_quota_is_quoted() {
    let format_cohort = |quota: &str| {
        let flavor = format!("{{name: a, resources: [{{name: cpu, nominalQuota: {quota}}}]}}");
        let spec = format!("spec: {{resourceGroups: [{{coveredResources: [cpu], flavors: [{flavor}]}}]}}");
        format!("apiVersion: kueue.x-k8s.io/v1beta2\nkind: Cohort\nmetadata: {{name: a}}\n{spec}\n")
    };
    assert_eq!(run_fix(&format_cohort("0.5")), format_cohort("\"0.5\""));
}

#[test]
fn misspelt_key_with_placeholder_value_is_reported() {
    let project = Project::with_job_file(format_job("${QUEUE}").replace("queue-name", "queue-nmae"));
    assert_eq!(get_rule_names(&project.get_report(".")), ["unknown-key"]);
}

#[test]
fn gitlab_fingerprint_is_unique_and_independent_of_the_line() {
    let get_issues = |prefix: &str| {
        let project = Project::with_job_file(format!("{prefix}{0}---\n{0}", format_job("Main")));
        project.run("check job.yaml --output gitlab").stdout.parse::<Value>().unwrap()
    };
    let (issues, moved) = (get_issues(""), get_issues("\n"));
    assert_eq!([&issues[0]["location"]["lines"]["begin"], &moved[0]["location"]["lines"]["begin"]], [6, 7]);
    assert!(
        issues[0]["fingerprint"] == moved[0]["fingerprint"] && issues[0]["fingerprint"] != issues[1]["fingerprint"]
    );
}

#[test]
fn github_path_keeps_combining_mark() {
    let output = Project::new().write("cafe\u{301}.yaml", format_job("Main")).run("check . --output github").stdout;
    assert!(output.contains("file=cafe\u{301}.yaml,"), "{output}");
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 40, rng_seed: proptest::test_runner::RngSeed::Fixed(19), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn fixed_json_has_the_label_and_no_annotation(
        labels in prop::collection::btree_map("[a-z]", "[a-z]", 0..3),
        annotations in prop::collection::btree_map("[a-z]", "[a-z]", 0..3),
        is_pretty: bool,
    ) {
        let mut job = build_job("ml", "a");
        job = labels.iter().fold(job, |job, (key, value)| job.with_label(key, &**value));
        job = annotations.iter().fold(job, |job, (key, value)| job.with_annotation(key, &**value));
        let broken = job.clone().with_annotation(QUEUE_LABEL, "main");
        let fixed: Value = run_fix(&if is_pretty { format!("{broken:#}") } else { broken.to_string() }).parse().unwrap();
        prop_assert_eq!(fixed, broken.with_annotation(QUEUE_LABEL, Value::Null).with_queue("main"));
    }
}
