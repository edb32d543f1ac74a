use crate::engine::constraints::{Violation, report_violation};
use crate::engine::finding::{Category, RuleDoc};
use crate::engine::review::Review;
use crate::engine::rule::{Report, Rule, Scope};
use crate::job::keys::Key;
use crate::job::metadata_ref::MetadataEntry;
use crate::job::quantity::Quantity;

pub static RULE: Rule = Rule {
    doc: RuleDoc {
        name: "exec-time-limit",
        category: Category::Invalid,
        summary: "A queued job may run for longer than a constraint allows",
        reason: "A constraint in the policy sets a `maxExecTimeSeconds.max` for the queued jobs that it matches. A new \
            job without the label gets the constraint's default. An update cannot remove the label, or move a job \
            without one into such a queue. The limit of a prebuilt Workload counts too.",
        example: r#"# With maxExecTimeSeconds: {max: 3600}
metadata:
  labels:
    kueue.x-k8s.io/max-exec-time-seconds: "7200""#,
        fix: "Set the label to at most the maximum, or use a queue without that limit.",
    },
    scope: Scope::Constrained,
    capability: None,
    is_enforced_by_kueue: false,
    check,
};

fn check(review: &Review, report: &mut Report) {
    let constraints = review.get_constraints();
    if constraints.queue.is_none() {
        return;
    }
    // Where each Pod or each run is a job of its own, that job gets the default.
    let template = review.queueing.get_pod_job_template();
    let label = template.unwrap_or(review.job.metadata_ref()).label(Key::MaxExecTime);
    let awaits_default = !label.is_set() && (template.is_some() || review.is_wrapped());
    let prebuilt = constraints.prebuilt.map(|(workload, entry)| (workload.max_exec_seconds, entry));

    for constraint in constraints.list_enforced() {
        let Some(max) = constraint.max_exec_time_seconds.and_then(|limit| limit.max) else { continue };
        let has_default = awaits_default && constraint.get_default_exec_time().is_some();
        let own = (!has_default).then(|| (label.text().parse().ok().filter(|seconds| *seconds > 0), label));
        let is_denied =
            |(seconds, _): &(Option<i64>, MetadataEntry)| seconds.is_none_or(|seconds| seconds > max.get().into());
        let Some((seconds, entry)) = prebuilt.or(own).filter(is_denied) else { continue };
        let limit = seconds.map_or("no time limit".to_owned(), |seconds| format!("a time limit of {seconds} seconds"));
        let (actual, fix) = match entry.key {
            Key::MaxExecTime => {
                (format!("{} has {limit}", review.format_subject()), format!("Set the {entry} to {max} or less."))
            }
            _ => (
                format!("{} has a prebuilt Workload with {limit}", review.format_subject()),
                format!("Set that Workload's spec.maximumExecutionTimeSeconds to {max} or less."),
            ),
        };
        let violation =
            Violation { field: entry.get_path(), subject: "", amount: seconds.map_or(Quantity::MAX, Quantity::units) };
        report_violation(report, constraint, violation, [&actual, &format_args!("allows at most {max} seconds"), &fix]);
    }
}
