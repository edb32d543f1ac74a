use crate::engine::finding::{Category, Finding, RuleDoc};
use crate::engine::review::Review;
use crate::engine::rule::{Report, Rule, Scope};
use crate::engine::unadmitted_start::{Start, find_grown_pod_set, find_unadmitted_start};
use crate::job::FieldPath;
use crate::path;
use crate::settings::Severity;

pub static RULE: Rule = Rule {
    doc: RuleDoc {
        name: "not-admitted",
        category: Category::Invalid,
        summary: "An update would start Pods for which no Workload is admitted",
        reason: "Only Kueue may resume a queued job or remove its scheduling gate from a Pod, unless the Workload is \
        already admitted. The mutating webhook undoes such an update with a warning, so that applying a manifest \
        again does not fail; it also suspends a running job that grows past its Workload. The update \
        is denied if it gets past that webhook, or if it adds Pods to a job that is part of another job.",
        example: "# While the Job waits for quota:
spec:
  suspend: false   # was: true",
        fix: "Leave `spec.suspend` and the scheduling gates out of the manifest, and wait for Kueue.",
    },
    scope: Scope::Handled,
    capability: None,
    is_enforced_by_kueue: false,
    check,
};

pub fn is_enforced(review: &Review) -> bool {
    review.namespace.get_severity(RULE.doc.name).is_none_or(|severity| severity == Severity::Deny)
}

/// The warning of the mutating webhook, which has undone `start`.
pub fn build_warning(review: &Review, start: Start) -> Finding {
    let field = get_field(review, start);
    let (outcome, fix) = match start {
        Start::Resume => ("stays suspended", format!("Kueue resumes it then; leave {field} out.")),
        Start::GateRemoval => ("stays gated", "Kueue removes its scheduling gates then.".to_owned()),
        Start::Growth | Start::ChildGrowth => ("is suspended", "Kueue resumes it with its new size then.".to_owned()),
    };
    let problem = format_args!("{} {outcome} until a Workload is admitted for its Pods.", review.format_subject());
    let mut finding = Finding::new(&RULE.doc, field, problem, fix);
    finding.downgrade_to_warning();
    finding
}

fn check(review: &Review, report: &mut Report) {
    let Some(start) = find_unadmitted_start(review) else { return };
    let field = get_field(review, start);
    let (action, fix) = match start {
        // Kueue suspends a Job whose Pod count exceeds its Workload's, so its own webhooks allow that.
        Start::Growth => return,
        Start::Resume => ("be resumed", format!("Leave {field} as it is, and wait for Kueue.")),
        Start::GateRemoval => ("be ungated", "Keep the gates, and wait for Kueue.".to_owned()),
        Start::ChildGrowth => ("grow", "Create its owner again with more Pods.".to_owned()),
    };
    // Such a requester could admit the Workload too.
    if !review.authorizer.may_admit_workloads() {
        let problem =
            format_args!("{} cannot {action}: no Workload is admitted for those Pods.", review.format_subject());
        report.add_at(field, problem, fix);
    }
}

fn get_field(review: &Review, start: Start) -> FieldPath {
    let grown_pod_set = || find_grown_pod_set(review.job, review.old?).filter(|_| review.job.parallelism.is_none());
    match start {
        Start::Resume => review.job_type.get_suspend_path().cloned().unwrap_or_default(),
        Start::GateRemoval => path!["spec", "schedulingGates"].clone(),
        Start::Growth | Start::ChildGrowth => {
            grown_pod_set().map_or(path!["spec", "parallelism"], |set| set.metadata.path).clone()
        }
    }
}
