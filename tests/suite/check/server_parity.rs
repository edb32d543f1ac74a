//! `check` and `serve` return the same verdict for every golden case.

use serde_json::Value;

use super::project::*;
use crate::support::golden::{Case, SCENARIOS, Scenario};
use crate::support::*;

#[test]
fn check_and_serve_return_same_verdicts() {
    let (mut differences, mut update_count) = (Vec::new(), 0);
    for scenario in SCENARIOS {
        let server = scenario.start_server();
        for Case { id, review, .. } in scenario.load_cases() {
            let request = &review["request"];
            update_count += usize::from(request["operation"] == "UPDATE");
            let (served, checked) = (review_with_server(&server, review.clone()), review_with_check(scenario, request));
            if !verdicts_match(&served, get_findings(&checked)) {
                differences.push(format!("{id}: serve: {} {:?}\ncheck: {checked}", served.status, served.warnings));
            }
        }
    }
    assert!(update_count > 100, "only {update_count} updates were compared");
    assert!(differences.is_empty(), "{} verdicts differ:\n{}", differences.len(), differences.join("\n"));
}

fn review_with_server(server: &Server, mut review: Value) -> Verdict {
    // `check` simulates an ordinary user, whereas updates by Kueue are never denied.
    review["request"]["userInfo"]["username"] = "someone".into();
    review["request"]["object"] = server.send_review("/mutate", &review).assert_allowed();
    server.send_review("/validate", &review)
}

fn review_with_check(scenario: Scenario, request: &Value) -> Value {
    let project = Project::with_job_file(format!("{:#}", request["object"]));
    let mut command = project.build_command("check job.yaml -o json");
    command.args(["-n", get_string(request, "namespace")]);
    command.arg("--config").arg(scenario.config_path()).arg("--state").arg(scenario.state_path());
    if request["operation"] == "UPDATE" {
        project.write("old.json", request["oldObject"].to_string());
        command.args(["--old", "old.json"]);
    }
    let output = command.output().unwrap();
    assert!(matches!(output.status.code(), Some(0 | 1)), "{output:?}");
    serde_json::from_slice(&output.stdout).unwrap()
}

/// The server leaves findings out of a long denial, and clauses out of a long warning.
fn verdicts_match(served: &Verdict, checked: &[Value]) -> bool {
    let (denials, warnings): (Vec<_>, Vec<_>) = checked.iter().partition(|finding| finding["severity"] == "deny");
    let format_finding =
        |finding: &&Value| format!("{} [{}]", get_string(finding, "message"), get_string(finding, "rule"));
    let causes = served.status["details"]["causes"].as_array().into_iter().flatten();
    let same_causes = sort_unique(causes.map(|cause| (get_string(cause, "message"), get_string(cause, "field"))))
        == sort_unique(denials.iter().map(|finding| (get_string(finding, "rule"), get_string(finding, "field"))));
    let omitted_count =
        denials.iter().map(format_finding).filter(|format_finding| !served.message().contains(format_finding)).count();
    let same_denial = omitted_count == 0 || served.message().contains(&format!(" And {omitted_count} more: ["));
    let is_truncation_of = |truncated: &String, original: &String| {
        let (message, rule) = truncated.rsplit_once(" [").unwrap();
        let mut sentences = message.split(". ").map(|sentence| sentence.trim_end_matches('.'));
        original.ends_with(&format!(" [{rule}")) && sentences.all(|sentence| original.contains(sentence))
    };
    let warnings = sort_unique(warnings.iter().map(format_finding));
    let same_warnings = warnings.len() == served.warnings.len()
        && served
            .warnings
            .iter()
            .all(|truncated| warnings.iter().any(|original| is_truncation_of(truncated, original)));
    served.is_allowed == denials.is_empty() && same_causes && same_denial && same_warnings
}

fn sort_unique<T: Ord>(items: impl Iterator<Item = T>) -> Vec<T> {
    let mut items: Vec<_> = items.collect();
    items.sort();
    items.dedup();
    items
}
