//! `explain` and `completions`.

use kueue_usher::engine::rules::RULES;

use super::project::Project;

#[test]
fn every_rule_is_listed_with_example_and_fix() {
    let project = Project::new();
    let list = project.run("explain").assert_success().stdout;
    for rule in RULES.iter().map(|rule| &rule.doc) {
        assert!(list.contains(&format!("\n  {} ", rule.name)), "{} is not listed", rule.name);
        assert!([rule.summary, rule.reason, rule.example, rule.fix].iter().all(|part| !part.is_empty()), "{rule:?}");
        let page = project.run(&format!("explain {}", rule.name)).assert_success().stdout;
        assert!(page.contains(rule.summary) && page.contains(rule.example) && page.contains("\nFix: "), "{page}");
    }
}

#[test]
fn rule_name_accepts_brackets_and_typo_gets_suggestion() {
    let project = Project::new();
    assert!(project.run("explain [queue-change]").assert_success().stdout.starts_with("# queue-change\n"));
    assert!(project.run_expecting_error("explain queue-chnage").contains("Did you mean \"queue-change\"?"));
}

#[test]
fn completions_include_flags() {
    for shell in ["bash", "zsh", "fish"] {
        assert!(Project::new().run(&format!("completions {shell}")).assert_success().stdout.contains("show-mutations"));
    }
}
