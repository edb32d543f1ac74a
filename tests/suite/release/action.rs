//! The script with which the GitHub Action runs `check`.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use super::{get_source_path, prepend_to_path};
use crate::support::*;

/// Creates a directory in which `file_name` holds a Job that names a missing queue.
fn create_workspace(file_name: &str) -> TempDir {
    let workspace = tempfile::tempdir().unwrap();
    fs::write(workspace.path().join(file_name), build_job("ml", "train").with_queue("mian").to_string()).unwrap();
    workspace
}

fn run_action(workspace: &TempDir, inputs: &[(&str, &str)]) -> CommandOutput {
    let mut script = Command::new(get_source_path(".github/actions/check/check"));
    script.env("PATH", prepend_to_path(Path::new(env!("CARGO_BIN_EXE_kueue-usher")).parent().unwrap()));
    script.envs([("INPUT_PATHS", "."), ("INPUT_SINCE", ""), ("INPUT_STRICT", "false"), ("INPUT_SARIF_FILE", "")]);
    script.env("INPUT_ARGS", format!("--state\n{}\n", get_source_path("manifests/sample/state.yaml").display()));
    run_command(script.envs(inputs.iter().copied()).current_dir(workspace), "")
}

#[test]
fn warning_is_annotated_and_fails_only_if_strict() {
    let workspace = create_workspace("job.yaml");
    for (strict, expected_code) in [("false", 0), ("true", 1)] {
        let output = run_action(&workspace, &[("INPUT_STRICT", strict)]);
        assert_eq!(output.code, Some(expected_code), "{output:?}");
        assert!(output.stdout.contains("::warning file=job.yaml,line=1,"), "{output:?}");
    }
    let output = run_action(&workspace, &[("INPUT_STRICT", "yes")]);
    assert!(output.code == Some(2) && output.stderr.contains("must be true or false, not yes"), "{output:?}");
}

#[test]
fn sarif_file_is_written_when_the_check_fails() {
    let workspace = create_workspace("job.yaml");
    let output = run_action(&workspace, &[("INPUT_STRICT", "true"), ("INPUT_SARIF_FILE", "kueue report.sarif")]);
    assert_eq!(output.code, Some(1), "{output:?}");
    let report: Value = fs::read_to_string(workspace.path().join("kueue report.sarif")).unwrap().parse().unwrap();
    assert_eq!(report["runs"][0]["results"][0]["ruleId"], "queue-not-found");
}

#[test]
fn inputs_are_not_parsed_by_the_shell() {
    let text = "-a $(touch marker) `touch marker`; touch marker \"*\" 'b'.yaml";
    let workspace = create_workspace(text);
    let output = run_action(&workspace, &[("INPUT_PATHS", &format!("\n{text}\n"))]).assert_success();
    assert!(output.stdout.contains(&format!("::warning file={text},")), "{output:?}");
    for name in ["INPUT_SINCE", "INPUT_STRICT", "INPUT_ARGS"] {
        assert_eq!(run_action(&workspace, &[(name, text)]).code, Some(2), "{name}");
    }
    assert!(!workspace.path().join("marker").exists());
}

/// GitHub substitutes an expression in `run` before the shell parses the script.
#[test]
fn action_has_no_expression_in_a_script() {
    let action = fs::read_to_string(get_source_path(".github/actions/check/action.yml")).unwrap();
    let scripts: Vec<_> = action.split("\n  - ").filter_map(|step| Some(step.split_once("run:")?.1)).collect();
    assert!(!scripts.is_empty());
    for script in scripts {
        assert!(!script.contains("${{"), "{script}");
    }
}
