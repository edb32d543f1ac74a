//! Files are parsed as kubectl parses them, and a finding points to the source location of its value.

use serde_json::json;

use super::project::*;
use crate::support::*;

/// The line and column of each invalid queue name.
#[track_caller]
fn locate_invalid_queue_names(content: impl AsRef<[u8]>) -> Vec<String> {
    let strip_location = |location: &String| location.replace("job.yaml:", "").replace(" invalid-queue-name", "");
    Project::with_job_file(content).locate_findings("job.yaml").iter().map(strip_location).collect()
}

#[track_caller]
fn get_only_message(content: &str) -> String {
    let report = Project::with_job_file(content).get_report("job.yaml");
    assert_eq!(get_findings(&report).len(), 1, "{report}");
    get_string(&get_findings(&report)[0], "message").to_owned()
}

const JSON_JOB: &str =
    r#"{"apiVersion": "batch/v1", "kind": "Job", "metadata": {"labels": {"kueue.x-k8s.io/queue-name": "Bad"}}}"#;

#[test]
fn all_documents_are_checked_and_empty_ones_are_not_counted() {
    let invalid_job = format_job("Bad");
    let content =
        format!("---\n# nothing\n---\n{invalid_job}--- # next\n{}...\n---# last\n{invalid_job}---", format_job("main"));
    assert_eq!(locate_invalid_queue_names(&content), ["9:32", "38:32"]);
    assert_eq!(
        Project::with_job_file(content).get_report(".")["summary"],
        json!({"files": 1, "checked": 3, "passedOver": 0})
    );
}

#[test]
fn json_is_parsed_alone_in_stream_and_between_separators() {
    assert_eq!(locate_invalid_queue_names(JSON_JOB), ["1:96"]);
    assert_eq!(locate_invalid_queue_names(JSON_JOB.replace(", ", ",\n\t")), ["3:55"]);
    assert_eq!(
        locate_invalid_queue_names(format!("{JSON_JOB}{JSON_JOB}\n\u{feff}\n{JSON_JOB}")),
        ["1:96", "1:199", "3:96"]
    );
    assert_eq!(locate_invalid_queue_names(format!("{JSON_JOB}\n---\n{}", format_job("Bad"))), ["1:96", "8:32"]);
}

#[test]
fn json_allows_duplicate_key_and_decimal_count() {
    assert_eq!(
        locate_invalid_queue_names(JSON_JOB.replacen('{', "{\"kind\": \"Pod\", \"metadata\": {},\n", 1)),
        ["2:95"]
    );
    assert_eq!(locate_invalid_queue_names(JSON_JOB.replacen('{', "{\"spec\": {\"parallelism\": 2.0},\n", 1)), ["2:95"]);
}

#[test]
fn list_items_are_checked() {
    let item = format_job("Bad").replace('\n', "\n  ");
    assert_eq!(
        locate_invalid_queue_names(format!("apiVersion: v1\nkind: List\nitems:\n- {item}\n- {item}")),
        ["9:34", "23:34"]
    );
    let untyped = JSON_JOB.replace(r#""apiVersion": "batch/v1", "kind": "Job", "#, "");
    let typed_list = format!("{{\"apiVersion\": \"batch/v1\", \"kind\": \"JobList\", \"items\": [\n{untyped}]}}");
    assert_eq!(locate_invalid_queue_names(typed_list), ["2:55"]);
}

#[test]
fn line_endings_and_encodings_preserve_locations() {
    let two_documents = format!("{0}---\n{0}", format_job("Bad"));
    let with_bom = format!("\u{feff}{two_documents}");
    let contents: [Vec<u8>; 7] = [
        two_documents.replace('\n', "\r\n").into(),
        two_documents.replace('\n', "\r").into(),
        with_bom.clone().into(),
        with_bom.replace("---\n", "---\n\u{feff}").replace('\n', "\r\n").into(),
        with_bom.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        with_bom.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        [two_documents.as_bytes(), b"# Ren\xe9\n"].concat(),
    ];
    for (index, content) in contents.iter().enumerate() {
        assert_eq!(locate_invalid_queue_names(content), ["6:32", "20:32"], "content {index}");
    }
}

#[test]
fn column_counts_characters() {
    assert_eq!(locate_invalid_queue_names(JSON_JOB.replacen('{', r#"{"é": "日本", "#, 1)), ["1:107"]);
}

#[test]
fn merge_keys_follow_kubectl_order_and_finding_points_to_anchor() {
    let locate_with_labels = |labels: &str| {
        let anchors = format!("bad: &bad {{{QUEUE_LABEL}: Bad}}\ngood: &good {{{QUEUE_LABEL}: main}}");
        locate_invalid_queue_names(format!(
            "{anchors}\napiVersion: batch/v1\nkind: Job\nmetadata: {{labels: {labels}}}"
        ))
    };
    for labels in ["*bad", "{<<: *bad}", "{<<: [*bad, *good]}", &format!("{{{QUEUE_LABEL}: main, <<: *bad}}")] {
        assert_eq!(locate_with_labels(labels), ["1:39"], "{labels}");
    }
    for labels in ["{<<: [*good, *bad]}", &format!("{{<<: *bad, {QUEUE_LABEL}: main}}")] {
        assert_eq!(locate_with_labels(labels), NO_FINDINGS, "{labels}");
    }
}

#[test]
fn last_duplicate_key_takes_precedence() {
    assert_eq!(locate_invalid_queue_names(format_job(&format!("main\n    {QUEUE_LABEL}: Bad"))), ["7:32"]);
    assert_eq!(locate_invalid_queue_names(format_job(&format!("Bad\n    {QUEUE_LABEL}: main"))), NO_FINDINGS);
}

#[test]
fn yes_and_no_are_booleans() {
    let get_changes = |word: &str| {
        let content = format_job("main").replace("\nspec:", &format!("\nspec:\n  suspend: {word}"));
        Project::with_job_file(content).get_report(". --show-mutations")["mutations"][0]["changes"].clone()
    };
    assert_eq!(get_changes("yes"), json!(null));
    assert_eq!(get_changes("no"), json!([{"field": "spec.suspend", "value": true}]));
}

#[test]
fn quantity_accepts_any_yaml_number() {
    for (cpu, exceeds_40) in [(".5", false), ("1e9", true), ("050", false), ("0644", true), ("0x29", true)] {
        let project = Project::with_job_file(format_job("main").replace("cpu: 1", &format!("cpu: {cpu}")));
        project.write("state.yaml", format_documents(&build_team_objects("default", &["main"])));
        let expected = Vec::from_iter(exceeds_40.then_some("job.yaml:13:37 exceeds-quota"));
        assert_eq!(project.locate_findings("job.yaml --state state.yaml"), expected, "{cpu}");
    }
}

#[test]
fn null_map_is_empty_and_null_label_is_empty_string() {
    assert_eq!(
        locate_invalid_queue_names("apiVersion: batch/v1\nkind: Job\nmetadata:\n  labels:\n  annotations: ~\nspec:\n"),
        NO_FINDINGS
    );
    assert_eq!(locate_invalid_queue_names(format_job("main\n    other:")), NO_FINDINGS);
    assert_eq!(locate_invalid_queue_names(format_job("")), ["6:5"]);
}

#[test]
fn dates_and_tagged_values_are_strings() {
    for queue in ["2027-01-02", "!!str 12", "!!binary bWFpbg=="] {
        assert_eq!(locate_invalid_queue_names(format_job(queue)), NO_FINDINGS, "{queue}");
    }
}

#[test]
fn nonstandard_yaml_that_kubectl_accepts_is_parsed() {
    for nonstandard in [
        "a:\n  b: [\n  1,\n2\n]",
        "a:\n  b: \"one\ntwo\"\n\n",
        "a:\n  b: [\n\t1,\n\t\t'2'\n\t]",
        "a: [python, -]\nb: [-, -]\n\n\n",
        "a: \"it\\'s \\\\' \\'\"\n\n\n\n",
        "a: \"x\"#c\nb: [x]#c\nc: |#c\n  x\nd:\t1",
    ] {
        assert_eq!(
            locate_invalid_queue_names(format!("{nonstandard}\n{}", format_job("Bad"))),
            ["11:32"],
            "{nonstandard}"
        );
    }
}

#[test]
fn unquoted_label_fix_preserves_source_text() {
    for value in ["3600", "1.10", "0x1F", "0644", "1e3", "yes", "Off"] {
        for (content, location) in
            [(format_job(value), "6:32"), (format_job(&format!("main\n    version: {value}")), "7:14")]
        {
            assert_eq!(
                Project::with_job_file(&content).locate_findings("."),
                [format!("job.yaml:{location} malformed")]
            );
            assert!(
                get_only_message(&content).ends_with(&format!("Quote it: \"{value}\".")),
                "{}",
                get_only_message(&content)
            );
        }
        assert_eq!(locate_invalid_queue_names(format_job(&format!("main\n    version: \"{value}\""))), NO_FINDINGS);
    }
}

#[test]
fn aliased_or_tagged_number_gets_specific_fix() {
    let aliased = get_only_message(&format!("count: &count 0x10\n{}", format_job("*count")));
    assert!(aliased.ends_with("Write \"0x10\" in place of the alias on line 7."), "{aliased}");
    let tagged = get_only_message(&format_job("!!int '7'"));
    assert!(tagged.ends_with("Remove the tag and quote it: \"7\"."), "{tagged}");
}

#[test]
fn wrong_field_type_is_finding() {
    let content = format_job("main").replace("\nspec:", "\nspec:\n  parallelism: many");
    assert_eq!(Project::with_job_file(content).locate_findings("."), ["job.yaml:8:16 malformed"]);
}

#[test]
fn wrong_api_version_is_denied_and_other_group_is_skipped() {
    let format_with_first_line = |first_line: &str| format_job("Bad").replace("apiVersion: batch/v1", first_line);
    for (first_line, location) in
        [("apiVersion: v1", "1:13"), ("apiVersion: bacth/v1", "1:13"), ("apiversion: batch/v1", "1:1"), ("", "2:1")]
    {
        assert_eq!(
            Project::with_job_file(format_with_first_line(first_line)).locate_findings("."),
            [format!("job.yaml:{location} malformed")]
        );
        assert!(get_only_message(&format_with_first_line(first_line)).ends_with("Write apiVersion: batch/v1."));
    }
    for kind in ["JOB", "Jbo", "Jobs", "Ｊｏｂ"] {
        assert!(get_only_message(&format_job("main").replace("Job", kind)).ends_with("Write kind: Job."));
    }
    assert_eq!(
        locate_invalid_queue_names(format_with_first_line("apiVersion: batch.volcano.sh/v1alpha1")),
        NO_FINDINGS
    );
}

#[test]
fn missing_value_is_located_at_nearest_parent_key() {
    let project = Project::with_job_file(format_job("main").replace(QUEUE_LABEL, "app"));
    project.write("policy.yaml", "rules: {queue-required: deny}");
    assert_eq!(project.locate_findings("job.yaml --policy policy.yaml"), ["job.yaml:5:3 queue-required"]);
}

#[test]
fn job_without_labels_inherits_template_labels() {
    let template = format!("  template:\n    metadata:\n      labels: {{{QUEUE_LABEL}: Bad}}");
    assert_eq!(
        locate_invalid_queue_names(format!(
            "apiVersion: batch/v1\nkind: Job\nmetadata: {{name: a}}\nspec:\n{template}"
        )),
        ["7:43"]
    );
}

#[test]
fn namespace_is_optional_and_generate_name_is_used() {
    let get_namespace_and_name = |content: String, flags: &str| {
        let report = Project::with_job_file(content).get_report(&format!(". {flags}"));
        ["namespace", "name"].map(|key| get_string(&get_findings(&report)[0], key).to_owned())
    };
    assert_eq!(get_namespace_and_name(format_job("Bad"), ""), ["default", "train"]);
    assert_eq!(
        get_namespace_and_name(format_job("Bad").replace("name: train", "generateName: run-"), "-n ml"),
        ["ml", "run-"]
    );
    assert_eq!(
        get_namespace_and_name(format_job("Bad").replace("name: train", "namespace: web"), "-n ml"),
        ["web", ""]
    );
}
