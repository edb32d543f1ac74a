use std::collections::BTreeSet;

use crate::engine::finding::{Category, Cause, RuleDoc};
use crate::engine::review::Review;
use crate::engine::rule::{MAX_FINDINGS_PER_RULE, Report, Rule, Scope};
use crate::job::keys::Key;
use crate::job::names::{MAX_LABEL_VALUE_LENGTH, is_domain_prefixed_path};
use crate::settings::Feature;
use crate::text::quote;

pub static RULE: Rule = Rule {
    doc: RuleDoc {
        name: "admission-gated-by",
        category: Category::Invalid,
        summary: "The list of admission gates is malformed, or gains an entry",
        reason: "Kueue does not consider the job until every controller in this comma-separated list has removed its own \
        entry. Entries are unique, look like `example.com/name`, and have at most 63 characters. After creation \
        they can only be removed.",
        example: "metadata:
  annotations:
    kueue.x-k8s.io/admission-gated-by: budget-check",
        fix: "Write each entry as `domain/name`, and list them all when the job is created.",
    },
    scope: Scope::Handled,
    capability: None,
    is_enforced_by_kueue: true,
    check,
};

fn check(review: &Review, report: &mut Report) {
    let annotation = review.job.metadata_ref().annotation(Key::AdmissionGatedBy);
    if annotation.text().is_empty() || !review.config.has(Feature::AdmissionGatedBy) {
        return;
    }
    let mut seen = BTreeSet::new();
    let errors = split_gates(annotation.text()).filter_map(|gate| match gate {
        "" => Some((gate, "is empty", "Remove the stray comma.")),
        _ if !seen.insert(gate) => Some((gate, "is there twice", "List it once.")),
        _ if gate.len() > MAX_LABEL_VALUE_LENGTH => Some((gate, "is longer than 63 characters", "Shorten it.")),
        _ if !is_domain_prefixed_path(gate) => {
            Some((gate, "is not like domain/name", "Write it as in \"example.com/my-controller\"."))
        }
        _ => None,
    });
    for (gate, problem, fix) in errors.take(MAX_FINDINGS_PER_RULE) {
        let problem = format_args!("The entry {} of the {annotation} {problem}.", quote(gate));
        report.add(annotation, problem, fix).set_cause(Cause::from_value(gate));
    }

    let Some(old) = review.old.map(|old| old.metadata_ref().annotation(Key::AdmissionGatedBy).text()) else { return };
    let old_gates: BTreeSet<_> = split_gates(old).collect();
    let added = split_gates(annotation.text()).find(|gate| !old_gates.contains(gate));
    if let Some(added) = added.or(old.is_empty().then_some(annotation.text())) {
        let problem =
            format_args!("The {annotation} cannot gain {}: after creation, gates can only be removed.", quote(added));
        report.add(annotation, problem, "Create the job again with all its gates.").set_cause(Cause::Unsupported);
    }
}

fn split_gates(list: &str) -> impl Iterator<Item = &str> {
    let is_blank = list.trim().is_empty();
    list.split(',').map(str::trim).filter(move |_| !is_blank)
}
