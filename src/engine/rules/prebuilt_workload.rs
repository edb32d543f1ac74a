use crate::engine::finding::{Category, Cause, RuleDoc};
use crate::engine::messages::{report_change_while_running, require_valid_name};
use crate::engine::review::Review;
use crate::engine::rule::{Report, Rule, Scope};
use crate::job::Capability;
use crate::job::keys::Key;
use crate::job::names::MAX_LABEL_VALUE_LENGTH;

pub static RULE: Rule = Rule {
    doc: RuleDoc {
        name: "prebuilt-workload",
        category: Category::Invalid,
        summary: "The prebuilt Workload's name is invalid, or changes while the job runs",
        reason: "The job is tied to the Workload that it names, and runs on that Workload's quota. The name can change \
        only while the job is suspended, or if the job is elastic. A JAXJob or SparkApplication cannot have one.",
        example: "metadata:
  labels:
    kueue.x-k8s.io/prebuilt-workload-name: My_Workload",
        fix: "Give the name of a Workload in the job's namespace. To change it, suspend the job first. \
        To keep it suspended, set its Workload's `spec.active` to false.",
    },
    scope: Scope::Handled,
    capability: None,
    is_enforced_by_kueue: true,
    check,
};

fn check(review: &Review, report: &mut Report) {
    if review.job_type.is_serving() {
        return;
    }
    let is_allowed_by_kueue = review.is_pod_update() && !review.is_suspended();
    let effective = review.config.get_prebuilt_workload(review.job);
    // Kueue checks an annotation that is too long for a label even where it then uses the label.
    let annotation = review.job.metadata_ref().annotation(Key::PrebuiltWorkload);
    let entry = if annotation.text().len() > MAX_LABEL_VALUE_LENGTH { annotation } else { effective };
    if let Some(finding) = require_valid_name(report, entry, "Workload") {
        finding.set_allowed_by_kueue(is_allowed_by_kueue);
    }

    if !entry.text().is_empty() && review.job_type.has(Capability::NoPrebuiltWorkload) {
        let problem = format_args!("Kueue cannot run a {} on a prebuilt Workload.", review.format_kind());
        report.add(entry, problem, format_args!("Remove the {entry}.")).set_cause(Cause::Unsupported);
    }

    let Some(old) = review.old.filter(|old| !review.is_suspended() && !review.config.is_elastic(old)) else { return };
    let values = [review.config.get_prebuilt_workload(old).text(), effective.text()];
    if values[0] != values[1] {
        // Activating the old Workload again would reserve its quota for nothing.
        let fix = match review.job_type.is_pod() {
            true => "Delete it and create it again with the change.",
            false => "Suspend it first: set its Workload's spec.active to false. Then change it.",
        };
        report_change_while_running(review, report, entry, values, fix).set_allowed_by_kueue(is_allowed_by_kueue);
    }
}
