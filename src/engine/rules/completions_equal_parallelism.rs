use crate::engine::finding::{Category, Cause, RuleDoc};
use crate::engine::messages::format_suspend_hint;
use crate::engine::review::Review;
use crate::engine::rule::{Report, Rule, Scope};
use crate::job::keys::Key;
use crate::job::names::parse_bool;
use crate::job::view::Parallelism;
use crate::job::{Capability, JobView};
use crate::path;
use crate::text::quote;

pub static RULE: Rule = Rule {
    doc: RuleDoc {
        name: "completions-equal-parallelism",
        category: Category::Invalid,
        summary: "A Job whose completions follow its parallelism is not set up for that",
        reason: "With this annotation Kueue shrinks `completions` together with `parallelism`. Kubernetes allows that \
        only for an Indexed Job in which the two are equal. It cannot be switched while the Job runs.",
        example: r#"kind: Job
metadata:
  annotations:
    kueue.x-k8s.io/job-completions-equal-parallelism: "true"
spec:
  parallelism: 4
  completions: 8"#,
        fix: "Set `completionMode: Indexed` and make `completions` equal to `parallelism`, or remove the annotation.",
    },
    scope: Scope::Handled,
    capability: Some(Capability::Parallelism),
    is_enforced_by_kueue: true,
    check,
};

fn check(review: &Review, report: &mut Report) {
    let Some(Parallelism { parallelism, completions, is_indexed }) = review.job.parallelism else { return };
    let entry = review.job.metadata_ref().annotation(Key::CompletionsEqualParallelism);
    if let Some(text) = entry.value.filter(|text| parse_bool(text).is_none()) {
        report.add(
            entry,
            format_args!("The {entry} is {}, which is not a boolean.", quote(text)),
            "Use \"true\" or \"false\".",
        );
    }
    if is_enabled(review.job) {
        if !is_indexed {
            report
                .add(
                    entry,
                    format_args!("The {entry} is true, but the Job is not Indexed."),
                    "Set spec.completionMode to Indexed.",
                )
                .set_cause(Cause::Conflict);
        }
        let completions = completions.unwrap_or(1);
        if completions != parallelism {
            let problem =
                format_args!("The {entry} is true, but completions is {completions} and parallelism is {parallelism}.");
            report
                .add_at(review.job.path.join(path!["spec", "completions"]), problem, "Make them equal.")
                .set_cause(Cause::from_excess(completions.abs_diff(parallelism).into()));
        }
    }
    if review
        .old
        .is_some_and(|old| !old.is_suspended && !review.is_suspended() && is_enabled(old) != is_enabled(review.job))
    {
        let state = if is_enabled(review.job) { "on" } else { "off" };
        let problem =
            format_args!("{} is running, so its {entry} cannot be switched {state}.", review.format_subject());
        report.add(entry, problem, format_suspend_hint(review, "change it")).set_cause(Cause::Unsupported);
    }
}

fn is_enabled(job: &JobView) -> bool {
    job.metadata.annotations.get(Key::CompletionsEqualParallelism).and_then(parse_bool) == Some(true)
}
