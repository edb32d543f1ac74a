//! Invalid entries in the policy's `customKinds`. Valid ones are in `tests/fixtures/kinds/custom.yaml`.

use kueue_usher::engine::rules::list_configurable_rules;
use kueue_usher::manifest::Source;
use kueue_usher::settings::{KueueVersion, Policy, Settings};

use super::test_cluster::build_default_settings;

const PIPELINE_ENTRY: &str = "- apiVersion: example.com/v1\n  kind: Pipeline\n";

fn parse_policy(entries: &str) -> Result<Policy, String> {
    let source = Source::new("policy.yaml", format!("customKinds:\n{entries}"));
    Policy::parse(&source, &list_configurable_rules()).map_err(|error| error.to_string())
}

fn get_validation_error(entries: &str) -> String {
    let kueue = build_default_settings(KueueVersion::DEFAULT).kueue;
    Settings::new(kueue, parse_policy(entries).unwrap()).validate_kinds().unwrap_err().to_string()
}

#[test]
fn invalid_field_is_rejected_with_its_line() {
    for (field, expected) in [
        ("suspendPath: paused", r#"suspendPath "paused" is not a field below spec"#),
        ("suspendPath: spec..paused", r#"suspendPath "spec..paused" is not a path of field names"#),
        ("podSets: [{templatePath: 'spec.stages[0].template'}]", "for a list, use forEach"),
        ("podSets: [{forEach: stages, templatePath: template}]", r#"forEach "stages" is not a field below spec"#),
        ("podSets: [{templatePath: spec.driver, countPath: size}]", r#"countPath "size" is not a field below spec"#),
        ("podSets: [{name: my_driver, templatePath: spec.driver}]", r#""my_driver" is not a valid pod set name"#),
        ("podSets: [{templatePath: spec.a}, {templatePath: spec.b}]", "each needs name, namePath or forEach"),
    ] {
        let error = parse_policy(&format!("{PIPELINE_ENTRY}  {field}\n")).unwrap_err();
        assert!(error.starts_with("policy.yaml:4:") && error.contains(expected), "{field}: {error}");
    }
}

#[test]
fn duplicate_kind_is_rejected_at_second_entry() {
    let error = parse_policy(&PIPELINE_ENTRY.repeat(2)).unwrap_err();
    assert!(error.starts_with("policy.yaml:5:") && error.contains("Pipeline is declared twice"), "{error}");
}

#[test]
fn kind_missing_from_external_frameworks_is_rejected() {
    let error = get_validation_error(PIPELINE_ENTRY);
    assert!(error.contains("add Pipeline.v1.example.com to its integrations.externalFrameworks"), "{error}");
}

#[test]
fn integrated_kind_is_rejected() {
    let error = get_validation_error("- {apiVersion: ray.io/v1, kind: RayJob, suspendPath: spec.suspend}");
    assert!(error.contains("RayJob of ray.io/v1, which Kueue integrates itself"), "{error}");
}
