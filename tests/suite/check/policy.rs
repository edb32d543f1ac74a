//! `check` on a policy file.

use super::project::*;
use crate::support::*;

/// Valid in the first release, where the last of two equal keys counted.
const POLICY_V1: &str = "\
priorityClassMutability: never
workloadNaming: with-uid
rules: {queue-not-found: ignore}
rules: {queue-not-found: deny}
namespaces:
- selector: {matchLabels: {team: web}}
  defaultQueue: main
  rules: {queue-required: deny}
";

fn create_project(policy: &str) -> Project {
    let project = Project::with_job_file(format_job("mian"));
    let state = [build_team_objects("default", &["main"]), vec![build_priority_class("low")]].concat();
    project.write("settings.yaml", policy).write("state", format_documents(&state));
    project
}

#[test]
fn policy_of_first_release_still_applies() {
    let report = create_project(POLICY_V1).get_report("job.yaml --state state --policy settings.yaml");
    assert_eq!(get_findings(&report)[0]["severity"], "deny");
}

#[test]
fn repeated_key_is_reported_however_the_policy_is_named() {
    for args in ["--policy settings.yaml", "settings.yaml", "."] {
        assert_eq!(create_project(POLICY_V1).locate_findings(args), ["settings.yaml:3:1 malformed"], "{args}");
    }
}

#[test]
fn default_above_maximum_is_reported_at_its_value() {
    let project = create_project("constraints:\n- maxExecTimeSeconds:\n    default: 7200\n    max: 3600\n");
    assert_eq!(project.locate_findings("settings.yaml"), ["settings.yaml:3:14 malformed"]);
    assert!(project.run_expecting_error("check job.yaml --policy settings.yaml").contains("above the max 3600"));
}

#[test]
fn names_that_the_state_lacks_are_reported() {
    let project = create_project("constraints:\n- allowedQueues: [main, mian]\n  allowedPriorityClasses: [low, lwo]\n");
    assert_eq!(
        project.locate_findings("settings.yaml --state state"),
        ["settings.yaml:2:25 queue-not-found", "settings.yaml:3:33 priority-class-not-found"]
    );
    assert_eq!(project.locate_findings("settings.yaml"), NO_FINDINGS);
}

#[test]
fn misspelt_kind_is_rejected() {
    let project = create_project("constraints: [{match: {kinds: [Rayjob]}, requireQueue: true}]");
    assert!(project.run_expecting_error("check job.yaml --policy settings.yaml").contains(r#"Did you mean "RayJob"?"#));
    assert_eq!(project.locate_findings("settings.yaml"), ["settings.yaml:1:32 malformed"]);
}

#[test]
fn other_tools_configuration_is_not_a_policy() {
    let project = create_project("namespaces: [{name: a}]\nconstraints: {python: '3.14'}\nrules: {indent: 2}\n");
    assert_eq!(project.locate_findings("settings.yaml"), NO_FINDINGS);
}
