use crate::engine::finding::{Category, RuleDoc};
use crate::engine::messages::format_value;
use crate::engine::review::Review;
use crate::engine::rule::{Report, Rule, Scope};
use crate::job::keys::{Key, Map};

pub static RULE: Rule = Rule {
    doc: RuleDoc {
        name: "pod-set-change",
        category: Category::Invalid,
        summary: "An update moves a Pod to another pod set of its Workload",
        reason: "The `role-hash` annotation and the `podset` label say which share of a Workload's quota a Pod runs on. \
        Only a requester who may create Workloads can change them. For anyone else, `role-hash` is also recomputed \
        when the Pod is created.",
        example: "kind: Pod
metadata:
  annotations:
    kueue.x-k8s.io/role-hash: workers   # was: 32e4563f",
        fix: "Leave both keys out of the manifest.",
    },
    scope: Scope::Handled,
    capability: None,
    is_enforced_by_kueue: false,
    check,
};

fn check(review: &Review, report: &mut Report) {
    let Some(old) = review.old.filter(|_| review.job_type.is_pod()) else { return };
    for (map, key) in [(Map::Annotation, Key::RoleHash), (Map::Label, Key::PodSet)] {
        let (from, entry) = (old.metadata_ref().entry(map, key), review.job.metadata_ref().entry(map, key));
        if from.is_set() && from.value != entry.value && !review.authorizer.may_create_workloads() {
            let problem = format_args!(
                "{} cannot change its {entry} from {} to {}: that decides which quota it runs on.",
                review.format_subject(),
                format_value(from.text()),
                format_value(entry.text())
            );
            report.add(entry, problem, "Leave this key to Kueue, and out of the manifest.");
        }
    }
}
