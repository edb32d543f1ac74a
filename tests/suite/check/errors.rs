//! Exit codes and input errors.

use std::process::Stdio;

use super::project::*;

#[test]
fn denial_fails_and_warning_fails_only_with_strict() {
    let warned = format_job("main\n    kueue.x-k8s.io/priority-clas: high");
    for (content, default_code, strict_code) in [(format_job("main"), 0, 0), (warned, 0, 1), (format_job("Bad"), 1, 1)]
    {
        let codes = ["check .", "check . --strict"].map(|args| Project::with_job_file(&content).run(args).code);
        assert_eq!(codes, [Some(default_code), Some(strict_code)], "{content}");
    }
}

#[test]
fn parse_error_has_location_and_other_files_are_checked() {
    for (content, location, cause) in [
        (format_job("{{ .Values.queue }}"), "6:33", "render it first"),
        (format_job("main").replace("  name", "\tname"), "4:2", "indent with spaces"),
        (format_job("main").replace("  name", "  \tname"), "4:4", "indent with spaces"),
        (format_job("main").replace("kind: ", "kind:\u{a0}"), "2:1", "no-break space"),
        (format_job("*nowhere"), "6:32", "unknown anchor"),
        (format_job("!!binary '@'"), "6:41", "not base64"),
        ("{\"kind\": \"Job\",\n \"é\": [1 2}".to_owned(), "2:10", "expected `,` or `]`"),
    ] {
        let project = Project::with_job_file(format_job("Bad"));
        let run = project.write("broken.yaml", content).run("check broken.yaml job.yaml -o json");
        assert_eq!(run.code, Some(2));
        assert!(run.stderr.starts_with(&format!("error: broken.yaml:{location}: ")), "{}", run.stderr);
        assert!(run.stderr.contains(cause), "{}", run.stderr);
        assert_eq!(format_locations(&run.stdout.parse().unwrap()), ["job.yaml:6:32 invalid-queue-name"]);
    }
}

#[test]
fn invalid_document_does_not_hide_next_document() {
    let run = Project::with_job_file(format!("a: b: c\n---\n{}", format_job("Bad"))).run("check . -o json");
    assert_eq!(run.code, Some(2));
    assert_eq!(format_locations(&run.stdout.parse().unwrap()), ["job.yaml:8:32 invalid-queue-name"]);
}

#[test]
fn missing_or_empty_input_fails() {
    let project = Project::with_job_file(format_job("main"));
    project.write("docs/README.md", "");
    assert!(project.run_expecting_error("check job.yaml gone.yaml").starts_with("error: gone.yaml: No such file"));
    assert_eq!(project.run_expecting_error("check docs"), "error: docs: holds no YAML or JSON file\n");
    assert_eq!(project.run_expecting_error("check -"), "error: <stdin>: is empty\n");
    project.run("check docs job.yaml").assert_success();
}

#[test]
fn conflicting_flags_are_rejected() {
    let project = Project::with_job_file(format_job("main"));
    assert!(project.run_expecting_error("check - --state -").contains("only once"));
    assert!(project.run_expecting_error("check . --context prod").contains("only with --cluster"));
    assert!(project.run_expecting_error("check . --old . --since HEAD").contains("cannot be used with"));
}

#[test]
fn alias_bomb_is_rejected() {
    let format_level = |index: usize| format!("a{}: &a{0} [{}]\n", index + 1, format!("*a{index}, ").repeat(9));
    let bomb = format!("a0: &a0 lol\n{}kind: Job", (0..30).map(format_level).collect::<String>());
    let error = Project::with_job_file(bomb).run_expecting_error("check .");
    assert!(error.starts_with("error: job.yaml:7:") && error.contains("alias expansion exceeds"), "{error}");
}

#[test]
fn excessive_nesting_is_rejected() {
    let build_nested = |open: &str, close: &str| format!("{}1{}", open.repeat(100_000), close.repeat(100_000));
    let chain: String = (0..200).map(|index| format!("a{}: &a{0} [*a{index}]\n", index + 1)).collect();
    for content in [
        format!("a: {}", build_nested("[", "]")),
        build_nested("- ", ""),
        build_nested("{\"a\": ", "}"),
        format!("{{\"apiVersion\": \"batch/v1\", \"kind\": \"Job\", \"a\": {}}}", build_nested("[", "]")),
        format!("a0: &a0 1\n{chain}"),
    ] {
        let error = Project::with_job_file(content + "\n---\nkind: Job").run_expecting_error("check .");
        assert!(error.starts_with("error: job.yaml:") && error.contains("nest"), "{error}");
    }
}

#[test]
fn closed_pipe_affects_neither_exit_code_nor_stderr() {
    let project = Project::with_job_file(format!("{}---\n", format_job("Bad")).repeat(300));
    let checks = ["text", "json", "sarif", "junit", "github"].map(|format| (format!("check . -o {format}"), 1));
    let others = ["explain --markdown", "schema", "completions bash"].map(|args| (args.to_owned(), 0));
    for (args, code) in checks.into_iter().chain(others) {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output = project.build_command(&args).stdin(Stdio::null()).stdout(writer).output().unwrap();
        assert_eq!((output.status.code(), &*String::from_utf8_lossy(&output.stderr)), (Some(code), ""), "{args}");
    }
}
