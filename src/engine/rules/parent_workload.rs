use crate::engine::finding::{Category, RuleDoc};
use crate::engine::lookup::LookupRequirement::Required;
use crate::engine::lookup::LookupResult;
use crate::engine::messages::{format_value, require_valid_name};
use crate::engine::records::Workload;
use crate::engine::review::Review;
use crate::engine::rule::{Report, Rule, Scope};
use crate::engine::workloads::get_parent_workload_name;
use crate::job::Capability;
use crate::job::keys::Key;
use crate::job::names::is_dns_subdomain;
use crate::text::quote;

pub static RULE: Rule = Rule {
    doc: RuleDoc {
        name: "parent-workload",
        category: Category::Invalid,
        summary: "A Job's parent-workload annotation is wrong, or an update changes it",
        reason: "The annotation says which Workload a child Job is part of. Kueue 0.6, and tools written for it, let a \
        Job run on that Workload's quota, so it must not name another job's. It needs an owner, and never \
        changes. A Workload that does not exist yet causes only a warning.",
        example: "kind: Job
metadata:
  annotations:
    kueue.x-k8s.io/parent-workload: someone-else",
        fix: "Leave the annotation out; it is filled in for the Jobs that need it.",
    },
    scope: Scope::Handled,
    capability: Some(Capability::ParentWorkloadAnnotation),
    is_enforced_by_kueue: false,
    check,
};

fn check(review: &Review, report: &mut Report) {
    let (entry, subject) = (review.job.metadata_ref().annotation(Key::ParentWorkload), review.format_subject());
    if let Some(old) = review.old.map(|old| old.metadata_ref().annotation(Key::ParentWorkload)) {
        if old.value != entry.value {
            let problem = format_args!(
                "The {entry} is fixed at creation, and cannot go from {} to {}.",
                format_value(old.text()),
                format_value(entry.text())
            );
            report.add(entry, problem, "Leave it as it was.");
        }
        return;
    }
    let Some(name) = entry.value else { return };
    let owners = &review.job.metadata.owner_references;
    if owners.is_empty() && !review.is_wrapped() {
        let problem = format_args!("{subject} claims to be part of Workload {}, but has no owner.", quote(name));
        report.add(entry, problem, format_args!("Remove the {entry}."));
        return;
    }
    let ancestry = review.ownership.get_ancestry(Required);
    let expected = get_parent_workload_name(review, ancestry);
    if expected.as_deref() == Some(name) {
        return;
    }
    require_valid_name(report, entry, "Workload");
    if !is_dns_subdomain(name) || ancestry.unknown.is_some() {
        return;
    }
    let fix = expected.map_or(format!("Remove the {entry}."), |name| {
        format!("Set the {entry} to {}, or leave it out.", quote(&name))
    });
    let is_ancestor =
        |uid: &String| ancestry.uids.contains(&uid.as_str()) || owners.iter().any(|owner| *owner.uid == **uid);
    match review.reader.get::<Workload>(name, Required) {
        LookupResult::Known(Workload { job_uids, .. }) if !job_uids.is_empty() && !job_uids.iter().any(is_ancestor) => {
            report.add(
                entry,
                format_args!("{subject} claims to be part of Workload {}, which belongs to another job.", quote(name)),
                fix,
            );
        }
        LookupResult::Absent => {
            report
                .add(entry, format_args!("The parent Workload {} does not exist yet.", quote(name)), fix)
                .downgrade_to_warning();
        }
        LookupResult::Known(_) | LookupResult::Unknown => {}
    }
}
