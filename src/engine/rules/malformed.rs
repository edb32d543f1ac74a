use crate::engine::finding::{Category, Finding, RuleDoc};
use crate::engine::review::Review;
use crate::engine::rule::{Report, Rule, Scope};
use crate::job::FieldPath;
use crate::text::escape_line;

pub static RULE: Rule = Rule {
    doc: RuleDoc {
        name: "malformed",
        category: Category::Invalid,
        summary: "A field has the wrong type or syntax, so the API server rejects the object",
        reason: "The API server rejects an object with a field of the wrong type. The most common case is a label or \
        annotation that YAML reads as a number or a boolean, such as `3600`, `true` or `no`. `check` also \
        reports an invalid label or annotation key or label value, unless it contains `$` or `{{`. A policy cannot \
        lower this rule, since no other rule can run on such an object.",
        example: "metadata:
  labels:
    kueue.x-k8s.io/max-exec-time-seconds: 3600",
        fix: "Put the value in quotes, or correct its type.",
    },
    scope: Scope::Parsing,
    capability: None,
    is_enforced_by_kueue: false,
    check,
};

fn check(_: &Review, _: &mut Report) {}

pub fn build_malformed_finding(field: FieldPath, problem: &str, fix: &str) -> Finding {
    Finding::new(&RULE.doc, field, escape_line(problem, 400), fix)
}
