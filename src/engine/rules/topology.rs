use crate::engine::finding::{Category, Cause, RuleDoc};
use crate::engine::review::Review;
use crate::engine::rule::{Report, Rule, Scope};
use crate::job::descriptor::TopologyValidation;
use crate::job::keys::{Key, Map};
use crate::job::metadata_ref::MetadataEntry;
use crate::job::names::{is_label_key, parse_bool};
use crate::job::{Capability, PodSet};
use crate::settings::{Behavior, Feature};
use crate::text::quote;

pub static RULE: Rule = Rule {
    doc: RuleDoc {
        name: "topology",
        category: Category::Invalid,
        summary: "A pod set's topology request is malformed",
        reason: "A pod set asks for at most one of a required, a preferred or an unconstrained topology. The first two \
        name a level of the Topology by its node label, and an elastic Job can have neither. The third is a \
        boolean. This rule and the two after it only warn of the templates of a queued Deployment, AppWrapper or custom kind, and of a StatefulSet's \
        before Kueue 0.18.10 and 0.19.6.",
        example: "spec:
  template:
    metadata:
      annotations:
        kueue.x-k8s.io/podset-required-topology: example.com/rack
        kueue.x-k8s.io/podset-preferred-topology: example.com/block",
        fix: "Keep one of the three annotations, with a node label's key as its value.",
    },
    scope: Scope::Handled,
    capability: None,
    is_enforced_by_kueue: true,
    check: |review, report| check_topology_requests(review, report, check),
};

/// Whether Kueue's webhook accepts any topology annotations on this kind's template, so that findings only warn.
pub fn is_template_unvalidated(review: &Review) -> bool {
    match review.job_type.topology_validation {
        TopologyValidation::Always => false,
        TopologyValidation::Since(behavior) => !review.config.has_behavior(behavior),
        TopologyValidation::Never => true,
    }
}

/// Runs `check_pod_sets` on the pod sets that may have a topology request.
pub fn check_topology_requests(
    review: &Review,
    report: &mut Report,
    check_pod_sets: fn(&Review, &mut Report, &[PodSet]),
) {
    let is_unvalidated = is_template_unvalidated(review);
    // Kueue 0.19 checks Pods even with the gate off.
    let is_checked = review.job_type.is_pod()
        || (review.config.has(Feature::Topology) && (!is_unvalidated || review.queueing.waits_for_quota()));
    let has_annotations = |set: &PodSet| is_checked && set.metadata.annotations.known().next().is_some();
    check_pod_sets(review, report, &review.job.list_pod_sets().filter(has_annotations).collect::<Vec<_>>());
    for finding in report.findings.iter_mut().filter(|_| is_unvalidated) {
        finding.downgrade_to_warning();
    }
}

pub fn require_node_label(report: &mut Report, entry: MetadataEntry) {
    if let Some(text) = entry.value.filter(|text| !is_label_key(text)) {
        let problem = format_args!("The {entry} is {}, which is not the key of a node label.", quote(text));
        report.add(entry, problem, "Name a level of the Topology, as in \"kubernetes.io/hostname\".");
    }
}

/// Kueue parses the boolean only if no other annotation precedes it.
fn has_invalid_boolean(set: &PodSet) -> bool {
    let annotations = &set.metadata.annotations;
    !annotations.has(Key::RequiredTopology)
        && !annotations.has(Key::PreferredTopology)
        && annotations.get(Key::UnconstrainedTopology).is_some_and(|text| parse_bool(text).is_none())
}

fn check(review: &Review, report: &mut Report, pod_sets: &[PodSet]) {
    for PodSet { metadata, .. } in pod_sets.iter().filter(|set| !set.is_auxiliary || has_invalid_boolean(set)) {
        let modes = [Key::RequiredTopology, Key::PreferredTopology, Key::UnconstrainedTopology]
            .map(|key| metadata.annotation(key));
        let keys: Vec<_> = modes.iter().filter(|entry| entry.is_set()).map(|entry| entry.key.to_string()).collect();
        if keys.len() > 1 {
            let problem = format_args!(
                "The annotations {}{} exclude each other.",
                keys.join(" and "),
                metadata.format_location()
            );
            report
                .add_at(metadata.get_map_path(Map::Annotation), problem, "Keep one.")
                .set_cause(Cause::from_excess(keys.len() as i64 - 1));
        }
        let [required, preferred, unconstrained] = modes;
        for entry in [required, preferred] {
            require_node_label(report, entry);
            if entry.is_set() && review.job_type.has(Capability::Parallelism) && review.config.is_elastic(review.job) {
                report
                    .add_at(
                        entry.get_path(),
                        format_args!("An elastic Job cannot have the {entry}."),
                        format_args!("Remove it or {}.", Key::ElasticJob),
                    )
                    .set_cause(Cause::Conflict);
            }
        }
        if let Some(text) = unconstrained.value.filter(|text| parse_bool(text).is_none()) {
            let problem = format_args!("The {unconstrained} is {}, which is not a boolean.", quote(text));
            report.add(unconstrained, problem, "Use \"true\" or \"false\".");
        }
        if unconstrained.value.and_then(parse_bool) == Some(false)
            && review.config.has(Feature::RejectFalseUnconstrainedTopology)
        {
            let problem = format_args!(
                "The {unconstrained} is false, which the feature gate TASRejectFalseUnconstrainedTopology forbids."
            );
            report.add(unconstrained, problem, "Remove it, or use \"true\".");
        }
        let offset = metadata.annotation(Key::PodIndexOffset);
        if let Some(text) = offset.value.filter(|text| !matches!(text.parse::<i32>(), Ok(0..)))
            && review.config.has_behavior(Behavior::PodIndexOffsetValidation)
        {
            let problem = format_args!("The {offset} is {}, which is not a non-negative integer.", quote(text));
            report.add(offset, problem, "Remove it; Kueue sets it where it is needed.");
        }
    }
}
