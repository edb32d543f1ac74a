//! The four modes of `priorityClassMutability`.

use crate::support::*;

#[derive(Clone, Copy, PartialEq)]
enum Allowed {
    Yes,
    WhileSuspended,
    No,
}
use Allowed::*;

fn start_server(policy: &str) -> Server {
    let state =
        [build_team_objects("ml", &["main"]), vec![build_priority_class("low"), build_priority_class("high")]].concat();
    Server::configure_with_state(&state).with_file("--policy", policy).start()
}

fn assert_mutability(policy: &str, [change, add, remove]: [Allowed; 3]) {
    let server = start_server(policy);
    for (from, to, allowed) in
        [(Some("low"), Some("high"), change), (None, Some("high"), add), (Some("low"), None, remove)]
    {
        for object in [build_job("ml", "train"), build_job_set("ml", "train")] {
            for suspended in [true, false] {
                let build_with_class = |class| {
                    object.clone().with_queue("main").with_suspend(suspended).with_label(PRIORITY_CLASS_LABEL, class)
                };
                let verdict = server.update(&build_with_class(from), &build_with_class(to));
                let expected = allowed == Yes || (allowed == WhileSuspended && suspended);
                assert_eq!(
                    verdict.is_allowed, expected,
                    "{} {from:?} to {to:?}, suspended: {suspended}",
                    object["kind"]
                );
                if !expected {
                    verdict.assert_denied_by("priority-class-change");
                }
            }
        }
    }
}

#[test]
fn mode_always_allows_change_addition_and_removal() {
    assert_mutability("priorityClassMutability: always", [Yes, Yes, Yes]);
}

#[test]
fn default_mode_allows_running_job_only_to_change_class() {
    assert_mutability("priorityClassMutability: change", [Yes, WhileSuspended, No]);
    assert_mutability("", [Yes, WhileSuspended, No]);
}

#[test]
fn mode_suspended_allows_only_suspended_job_to_change_or_add_class() {
    assert_mutability("priorityClassMutability: suspended", [WhileSuspended, WhileSuspended, No]);
}

#[test]
fn mode_never_makes_class_immutable() {
    assert_mutability("priorityClassMutability: never", [No, No, No]);
}

#[test]
fn running_job_cannot_change_to_missing_class() {
    for mode in ["always", "change", "suspended", "never"] {
        let server = start_server(&format!("priorityClassMutability: {mode}"));
        let build_with_class =
            |class| build_job("ml", "train").with_queue("main").with_label(PRIORITY_CLASS_LABEL, class);
        assert!(
            server
                .update(&build_with_class("low"), &build_with_class("hihg"))
                .assert_denied_by("priority-class-change")
                .contains("\"hihg\"")
        );
        let suspended_verdict =
            server.update(&build_with_class("low").with_suspend(true), &build_with_class("hihg").with_suspend(true));
        assert_eq!(suspended_verdict.is_allowed, mode != "never", "{mode}");
    }
}

#[test]
fn job_counts_as_running_in_suspending_update() {
    let build_with_class = |class, suspended| {
        build_job("ml", "train").with_queue("main").with_label(PRIORITY_CLASS_LABEL, class).with_suspend(suspended)
    };
    let (default, strict) = (start_server(""), start_server("priorityClassMutability: suspended"));
    default
        .update(&build_with_class("low", false), &build_with_class("hihg", true))
        .assert_denied_by("priority-class-change");
    default.update(&build_with_class("low", false), &build_with_class("high", true)).assert_allowed();
    strict
        .update(&build_with_class("low", false), &build_with_class("high", true))
        .assert_denied_by("priority-class-change");
    strict.update(&build_with_class("low", true), &build_with_class("high", true)).assert_allowed();
}
