use std::collections::BTreeMap;

use super::topology::{check_topology_requests, is_template_unvalidated};
use crate::engine::finding::{Category, Cause, RuleDoc};
use crate::engine::review::Review;
use crate::engine::rule::{Report, Rule, Scope};
use crate::job::keys::{Key, Map};
use crate::job::{Capability, PodSet};
use crate::settings::Feature;
use crate::text::{format_count, quote};

pub static RULE: Rule = Rule {
    doc: RuleDoc {
        name: "topology-group",
        category: Category::Invalid,
        summary: "Pod sets that are to be placed together do not form a valid group",
        reason: "`podset-group-name` places a leader and its workers in one topology domain. The name is not a number, \
        and each member asks for a required or preferred topology. Slices need the feature gate \
        TASGroupedPodSetSlicing, which is on by default from Kueue 0.20. In a JobSet, an MPIJob, a LeaderWorkerSet and Ray's kinds a group has \
        exactly two pod sets, one of them a single Pod, and both ask for the same topology.",
        example: "spec:
  template:
    metadata:
      annotations:
        kueue.x-k8s.io/podset-group-name: leader-and-workers",
        fix: "Give the same group name and the same `podset-required-topology` or `podset-preferred-topology` to a \
        one-Pod leader and to its workers.",
    },
    scope: Scope::Handled,
    capability: None,
    is_enforced_by_kueue: true,
    check: |review, report| check_topology_requests(review, report, check),
};

fn check(review: &Review, report: &mut Report, pod_sets: &[PodSet]) {
    // A warning must hold in every version that Kueue may have.
    let allows_slices = if is_template_unvalidated(review) {
        review.config.may_have_feature(Feature::GroupedPodSetSlicing)
    } else {
        review.config.has(Feature::GroupedPodSetSlicing)
    };
    let mut groups: BTreeMap<&str, Vec<PodSet>> = BTreeMap::new();
    for &set in pod_sets {
        let entry = set.metadata.annotation(Key::PodSetGroup);
        let Some(name) = entry.value else { continue };
        if get_topology(&set).is_some() {
            groups.entry(name).or_default().push(set);
        }
        if set.is_auxiliary {
            continue;
        }
        if !name.starts_with('+') && name.parse::<u64>().is_ok() {
            report.add(
                entry,
                format_args!("The {entry} is {}, but Kueue keeps numbers for itself.", quote(name)),
                "Use a word.",
            );
        }
        let mut slicing = [Key::SliceTopology, Key::SliceSize, Key::SliceConstraints].into_iter();
        if let Some(key) = slicing.find(|&key| !allows_slices && set.metadata.annotation(key).is_set()) {
            report
                .add(entry, format_args!("The {entry} excludes {key}."), "Remove one of them.")
                .set_cause(Cause::Conflict);
        }
        if get_topology(&set).is_none() {
            let fix = format_args!("Set {} or {} too.", Key::RequiredTopology, Key::PreferredTopology);
            report.add(entry, format_args!("The {entry} needs a topology to share."), fix).set_cause(Cause::Missing);
        }
    }
    let noun = review.job_type.pod_set_noun;
    for (name, members) in groups.iter().filter(|_| review.job_type.has(Capability::PodSetGroups)) {
        for set in members {
            let (entry, group, member) = (set.metadata.annotation(Key::PodSetGroup), quote(name), quote(set.name));
            let [a, b] = members.as_slice() else {
                let problem = format_args!(
                    "{noun} {member} is in group {group}, which has {}.",
                    format_count(members.len(), "pod set")
                );
                report
                    .add(entry, problem, "A group is one leader and one set of workers.")
                    .set_cause(Cause::from_excess(members.len().abs_diff(2) as i64));
                continue;
            };
            if a.count() != 1 && b.count() != 1 {
                let problem = format_args!(
                    "{noun} {member} is in group {group}, whose pod sets have {} and {} Pods.",
                    a.count(),
                    b.count()
                );
                report.add(entry, problem, "Make one of them a single Pod.").set_cause(Cause::Unsupported);
            }
            if get_topology(a) != get_topology(b) {
                let problem =
                    format_args!("{noun} {member} asks for another topology than its partner in group {group}.");
                report
                    .add_at(
                        set.metadata.get_map_path(Map::Annotation),
                        problem,
                        "Give both the same annotation and value.",
                    )
                    .set_cause(Cause::Conflict);
            }
        }
    }
}

/// The topology that a set asks for. Where it has both annotations, Kueue reads only the required one.
fn get_topology<'a>(set: &PodSet<'a>) -> Option<(Key, &'a str)> {
    [Key::RequiredTopology, Key::PreferredTopology]
        .into_iter()
        .find_map(|key| Some((key, set.metadata.annotation(key).value?)))
}
