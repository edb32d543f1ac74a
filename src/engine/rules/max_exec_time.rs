use crate::engine::finding::{Category, RuleDoc};
use crate::engine::messages::{format_suspend_hint, report_change_while_running};
use crate::engine::review::Review;
use crate::engine::rule::{Report, Rule, Scope};
use crate::job::keys::Key;
use crate::text::quote;

pub static RULE: Rule = Rule {
    doc: RuleDoc {
        name: "max-exec-time",
        category: Category::Invalid,
        summary: "The time limit is not a positive number, or changes while the job runs",
        reason: "Kueue stops the job once it has run for this many seconds. It silently drops a limit that does not fit \
        in 32 bits, which causes a warning. The limit can change only while the job is, and stays, suspended.",
        example: "metadata:
  labels:
    kueue.x-k8s.io/max-exec-time-seconds: 1h",
        fix: "Give whole seconds from 1 to 2147483647, in quotes.",
    },
    scope: Scope::Handled,
    capability: None,
    is_enforced_by_kueue: true,
    check,
};

const MAX_SECONDS: i64 = i32::MAX as i64;

fn check(review: &Review, report: &mut Report) {
    if review.job_type.is_serving() {
        return;
    }
    let entry = review.job.metadata_ref().label(Key::MaxExecTime);
    match entry.value.map(str::parse::<i64>) {
        None | Some(Ok(1..=MAX_SECONDS)) => {}
        Some(Ok(seconds)) if seconds > MAX_SECONDS => {
            let problem = format_args!("The {entry} is {seconds}, and Kueue ignores a limit above {MAX_SECONDS}.");
            report.add(entry, problem, "Lower it, or remove the label.").downgrade_to_warning();
        }
        Some(_) => {
            let problem =
                format_args!("The {entry} is {}, which is not a number from 1 to {MAX_SECONDS}.", quote(entry.text()));
            report
                .add(entry, problem, "Give whole seconds, as in \"3600\".")
                .set_allowed_by_kueue(review.is_pod_update());
        }
    }
    if let Some(old) = review.old.filter(|old| !old.is_suspended || !review.is_suspended()) {
        let values = [old.metadata_ref().label(Key::MaxExecTime).text(), entry.text()];
        if values[0] != values[1] {
            report_change_while_running(review, report, entry, values, &format_suspend_hint(review, "change it"))
                .set_allowed_by_kueue(review.is_pod_update());
        }
    }
}
