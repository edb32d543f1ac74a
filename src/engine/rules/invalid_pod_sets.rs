use super::pod_set_error;
use crate::engine::finding::Cause;
use crate::engine::finding::{Category, RuleDoc};
use crate::engine::messages::{format_template_fix, report_violation};
use crate::engine::review::Review;
use crate::engine::rule::{Report, Rule, Scope};
use crate::engine::scheduling::{PodSetError, list_pod_set_errors};
use crate::job::FieldPath;
use crate::job::field_path::Segment;
use crate::job::names::is_dns_label;
use crate::job::violation::ViolationType;
use crate::text::quote;

pub static RULE: Rule = Rule {
    doc: RuleDoc {
        name: "invalid-pod-sets",
        category: Category::Inadmissible,
        summary: "Kueue cannot create a Workload from a job's pod sets",
        reason: "A Workload has at least one pod set, and their names are distinct DNS labels once they are in lower case. \
        The names are those of a JobSet's replicated jobs or of Ray's worker groups, beside `head` and a RayJob's \
        `submitter`. An AppWrapper's pod sets are named after it, so its name has no dot and at most 61 characters. \
        A Workload is also stricter than a Pod or a custom resource about its templates: no two `ports`, `hostAliases`, \
        `imagePullSecrets`, `volumes` or items of another keyed list (except `env`) have the same key, labels and annotations \
        are valid, no amount is negative, and a topology level has at most 63 characters.",
        example: "kind: RayCluster
spec:
  workerGroupSpecs:
  - {groupName: gpu_workers, replicas: 1}",
        fix: "Use distinct names of lower-case letters, digits and `-`, or correct the field that the message names.",
    },
    scope: Scope::Queued,
    capability: None,
    is_enforced_by_kueue: false,
    check,
};

const OUTCOME: &str = ", so it will not start";

fn check(review: &Review, report: &mut Report) {
    let (job, subject) = (review.job, review.format_subject());
    for violation in job.list_violations(ViolationType::PodSetError).filter(|_| !pod_set_error::is_applicable(review)) {
        report_violation(review, report, violation, OUTCOME);
    }
    // An external framework's controller names its pod sets itself, and `too-many-pod-sets` reports a long list.
    let max_pod_sets = review.config.get_effective_version().get_max_pod_sets();
    if job.has_unknown_pod_sets || review.job_type.is_external() || job.pod_sets.len() > max_pod_sets {
        return;
    }
    if job.pod_sets.is_empty() {
        let field = review.job_type.get_pod_sets_path();
        let fix = format!("Add one to {field}.");
        report
            .add_at(field, format_args!("{subject} has no Pod template that Kueue counts{OUTCOME}."), fix)
            .set_cause(Cause::Missing);
    }
    for set in job.list_pod_sets() {
        for PodSetError { field, problem, fix } in list_pod_set_errors(review, &set) {
            report
                .add_at(field, format_args!("{subject} {problem}{OUTCOME}."), format_template_fix(review, &fix))
                .set_cause(Cause::from_value(&problem));
        }
    }
    // Kueue names the only pod set of a kind that has no names.
    if job.pod_sets.len() == 1 && job.pod_sets.iter().all(|set| set.name.is_empty()) {
        return;
    }
    for (index, set) in job.list_pod_sets().enumerate() {
        let (problem, fix) = if !is_dns_label(&set.name.to_ascii_lowercase()) {
            (
                "has an invalid pod set name",
                r#"Use at most 63 lower-case letters, digits and "-" in the name that it comes from."#,
            )
        } else if job.pod_sets.iter().take(index).any(|earlier| earlier.name.eq_ignore_ascii_case(set.name)) {
            ("has two pod sets whose name, in any letter case, is", "Rename one of them.")
        } else {
            continue;
        };
        // `unsupported-setting` reports a reserved name.
        let field = get_list_item_path(set.metadata.path);
        if job.list_violations(ViolationType::Unsupported).any(|violation| violation.path.starts_with(&field)) {
            continue;
        }
        let problem = format_args!("{subject} {problem} {}{OUTCOME}.", quote(set.name));
        report.add_at(field, problem, fix).set_cause(Cause::from_value(set.name));
    }
}

/// The list item that holds a template, and so its name.
fn get_list_item_path(template_path: &FieldPath) -> FieldPath {
    let segments = template_path.segments();
    let length = segments
        .iter()
        .position(|segment| matches!(segment, Segment::Index(_)))
        .map_or(segments.len(), |index| index + 1);
    segments.iter().take(length).cloned().collect()
}
