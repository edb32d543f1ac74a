use crate::engine::finding::{Category, Cause, RuleDoc};
use crate::engine::messages::format_suspend_hint;
use crate::engine::review::Review;
use crate::engine::rule::{Report, Rule, Scope};
use crate::job::Capability;
use crate::job::keys::Key;
use crate::path;
use crate::text::quote;

pub static RULE: Rule = Rule {
    doc: RuleDoc {
        name: "min-parallelism",
        category: Category::Invalid,
        summary: "A Job's minimum parallelism is out of range, or the Job is resized while it runs",
        reason: "With this annotation Kueue may start the Job with fewer Pods than it asks for, so the minimum lies \
        between 1 and one less than the full count. Kueue then sets `spec.parallelism` itself, and nobody else \
        may change it until the Job is suspended. An elastic Job cannot have a minimum.",
        example: r#"kind: Job
metadata:
  annotations:
    kueue.x-k8s.io/job-min-parallelism: "8"
spec:
  parallelism: 4"#,
        fix: "Lower the minimum or raise `parallelism`. To resize the Job, suspend it first.",
    },
    scope: Scope::Handled,
    capability: Some(Capability::Parallelism),
    is_enforced_by_kueue: true,
    check,
};

fn check(review: &Review, report: &mut Report) {
    let Some(job) = review.job.parallelism else { return };
    let entry = review.job.metadata_ref().annotation(Key::MinParallelism);
    let old_entry = review.old.map(|old| old.metadata_ref().annotation(Key::MinParallelism));
    // Kueue lowers the parallelism as far as the minimum, so an unchanged minimum is not checked again.
    if let Some(text) = entry.value.filter(|text| old_entry.is_none_or(|old| old.text() != *text)) {
        let pods = job.get_pod_count();
        if !text.parse().is_ok_and(|minimum| (1..pods).contains(&minimum)) {
            let problem = format_args!(
                "The {entry} is {}, but must be a number below the Job's Pod count of {pods}.",
                quote(text)
            );
            let fix = if pods > 1 {
                format!("Use 1 to {}.", pods - 1)
            } else {
                "Remove it, or raise spec.parallelism.".to_owned()
            };
            let finding = report.add(entry, problem, fix);
            if let Some(minimum) = text.parse::<i64>().ok().filter(|minimum| *minimum >= pods) {
                finding.set_cause(Cause::from_excess(minimum.saturating_sub(pods)));
            }
        }
        if review.config.is_elastic(review.job) {
            report
                .add(
                    entry,
                    format_args!("An elastic Job cannot have the {entry}."),
                    format_args!("Remove it or {}.", Key::ElasticJob),
                )
                .set_cause(Cause::Conflict);
        }
    }
    if let Some(old) = review.old.filter(|old| old.suspend != Some(true)).and_then(|old| old.parallelism)
        && old_entry.is_some_and(|old| old.is_set())
        && old.parallelism != job.parallelism
    {
        let (subject, from, to) = (review.format_subject(), old.parallelism, job.parallelism);
        let problem =
            format_args!("{subject} is running with the {entry}, so its parallelism cannot go from {from} to {to}.");
        report.add_at(path!["spec", "parallelism"].clone(), problem, format_suspend_hint(review, "resize it"));
    }
}
