//! Files that are generated from the code are committed in their current form.

mod kinds;

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use serde_json::{Map, Value};

use crate::support::{build_tool_command, build_usher_command, run_command};

#[test]
fn rule_reference_is_up_to_date() {
    assert_up_to_date("docs/rules.md", &get_stdout(&["explain", "--markdown"]));
}

#[test]
fn policy_schema_is_up_to_date() {
    assert_up_to_date("docs/policy.schema.json", &get_stdout(&["schema"]));
}

/// Helm resolves no reference to another file, so the policy's schema is copied into the chart's.
#[test]
fn chart_values_schema_is_up_to_date() {
    const HANDWRITTEN_DEFINITIONS: [&str; 2] = ["strings", "peers"];
    let mut policy: Map<String, Value> = serde_json::from_str(&get_stdout(&["schema"])).unwrap();
    let mut values: Value = include_str!("../../manifests/chart/values.schema.json").parse().unwrap();
    let definitions = values["definitions"].as_object_mut().unwrap();
    definitions.retain(|name, _| HANDWRITTEN_DEFINITIONS.contains(&name.as_str()));
    definitions.append(policy.shift_remove("definitions").unwrap().as_object_mut().unwrap());
    policy.shift_remove("$schema");
    values["properties"]["policy"] = policy.into();
    assert_up_to_date("manifests/chart/values.schema.json", &format!("{values:#}\n"));
}

#[test]
fn project_schema_is_up_to_date() {
    assert_up_to_date("docs/project.schema.json", &get_stdout(&["schema", "project"]));
}

fn get_stdout(args: &[&str]) -> String {
    run_command(build_usher_command().args(args), "").assert_success().stdout
}

/// Under `make generate`, the file is rewritten first.
#[track_caller]
fn assert_up_to_date(file: &str, expected: &str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(file);
    if env::var_os("KUEUE_USHER_GENERATE").is_some() {
        fs::write(&path, expected).unwrap();
    }
    let diff = run_command(Command::new("diff").arg("-u").arg(&path).arg("-"), expected);
    assert!(diff.code == Some(0), "{}{}\n{file} is stale. Run `make generate`.", diff.stdout, diff.stderr);
}

#[test]
fn install_yaml_matches_the_chart() {
    let mut helm = build_tool_command("helm");
    helm.current_dir(env!("CARGO_MANIFEST_DIR")).args([
        "template",
        "kueue-usher",
        "manifests/chart",
        "--namespace",
        "kueue-system",
    ]);
    let rendered = run_command(&mut helm, "").assert_success().stdout;
    // Helm's versions differ in the blank lines that they leave.
    assert_up_to_date(
        "manifests/install.yaml",
        &rendered.split_inclusive('\n').filter(|line| *line != "\n").collect::<String>(),
    );
}
