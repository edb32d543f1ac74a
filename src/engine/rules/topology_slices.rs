use super::topology::{check_topology_requests, require_node_label};
use crate::engine::finding::{Category, Cause, RuleDoc};
use crate::engine::review::Review;
use crate::engine::rule::{Report, Rule, Scope};
use crate::engine::scheduling::parse_layers;
use crate::job::PodSet;
use crate::job::keys::Key;
use crate::job::metadata_ref::MetadataEntry;
use crate::job::names::is_label_key;
use crate::settings::Feature;
use crate::text::quote;

pub static RULE: Rule = Rule {
    doc: RuleDoc {
        name: "topology-slices",
        category: Category::Invalid,
        summary: "A pod set's topology slices are malformed, or larger than the set",
        reason: "A pod set can be split into slices that each stay within one topology domain. It gives either one level \
        and a size, or a JSON list of one to three `{\"topology\", \"size\"}` layers with distinct levels, where \
        each size divides the one before it. No slice is larger than the pod set. With the feature gate \
        TASPartialSlices, the first of several layers also divides the pod set's count.",
        example: r#"spec:
  template:
    metadata:
      annotations:
        kueue.x-k8s.io/podset-slice-size: "4""#,
        fix: "Set `podset-slice-required-topology` and `podset-slice-size` together, or \
        `podset-slice-required-topology-constraints` alone.",
    },
    scope: Scope::Handled,
    capability: None,
    is_enforced_by_kueue: true,
    check: |review, report| check_topology_requests(review, report, check),
};

fn check(review: &Review, report: &mut Report, pod_sets: &[PodSet]) {
    for set in pod_sets.iter().filter(|set| !set.is_auxiliary || is_unparsable(review, set)) {
        let [level, size, layers] =
            [Key::SliceTopology, Key::SliceSize, Key::SliceConstraints].map(|key| set.metadata.annotation(key));
        require_node_label(report, level);
        match (level.is_set(), size.is_set()) {
            (true, false) => {
                report.add(
                    size,
                    format_args!("The {level} needs a slice size."),
                    format_args!("Set {} too.", size.key),
                );
            }
            (false, true) => {
                report
                    .add(
                        size,
                        format_args!("The {size} needs a topology level."),
                        format_args!("Set {} too.", level.key),
                    )
                    .set_cause(Cause::Missing);
            }
            _ => {}
        }
        match size.value.map(str::parse::<i32>) {
            Some(Ok(pods @ 1..)) => require_within_set(review, report, set, size, pods),
            Some(_) => {
                report.add(
                    size,
                    format_args!("The {size} is {}, which is not a positive number.", quote(size.text())),
                    "Give the Pods per slice.",
                );
            }
            None => {}
        }
        if layers.is_set() {
            check_layers(review, report, set, layers, level.is_set() || size.is_set());
        }
    }
}

/// A single Pod does not give the size of its pod set, and a serving workload can be scaled.
fn has_fixed_pod_count(review: &Review) -> bool {
    !review.job_type.is_pod() && (!review.job_type.is_serving() || review.job.group_size.is_some())
}

fn is_unparsable(review: &Review, set: &PodSet) -> bool {
    let annotations = &set.metadata.annotations;
    match annotations.get(Key::SliceConstraints).filter(|_| review.config.has(Feature::MultiLayerTopology)) {
        Some(layers) => parse_layers(layers).is_none(),
        None => {
            annotations.has(Key::SliceTopology)
                && annotations.get(Key::SliceSize).is_some_and(|size| size.parse::<i32>().is_err())
        }
    }
}

fn require_within_set(review: &Review, report: &mut Report, set: &PodSet, entry: MetadataEntry, size: i32) {
    if has_fixed_pod_count(review) && i64::from(size) > set.count() {
        let problem = format_args!("The {entry} asks for slices of {size} Pods, but the pod set has {}.", set.count());
        report
            .add(entry, problem, "Use smaller slices, or more Pods.")
            .set_cause(Cause::from_excess(i64::from(size).saturating_sub(set.count())));
    }
}

fn check_layers(review: &Review, report: &mut Report, set: &PodSet, entry: MetadataEntry, has_single_layer: bool) {
    if !review.config.has(Feature::MultiLayerTopology) {
        let problem = format_args!("The {entry} needs Kueue's feature gate TASMultiLayerTopology, which is off.");
        report
            .add(entry, problem, format_args!("Use {} and {}.", Key::SliceTopology, Key::SliceSize))
            .set_cause(Cause::Unsupported);
        return;
    }
    if has_single_layer {
        report
            .add(
                entry,
                format_args!("The {entry} excludes {} and {}.", Key::SliceTopology, Key::SliceSize),
                "Keep one way of slicing.",
            )
            .set_cause(Cause::Conflict);
    }
    let Some(layers) = parse_layers(entry.text()) else {
        let problem =
            format_args!("The {entry} is {}, which is not a JSON list of one to three layers.", quote(entry.text()));
        report.add(entry, problem, r#"Write it as in [{"topology": "example.com/rack", "size": 4}]."#);
        return;
    };
    for (i, (level, size)) in layers.iter().enumerate() {
        let mut report_layer = |part: &'static str, problem: String, fix: &str| {
            report
                .add_at(
                    entry.get_path().index(i).field(part),
                    format_args!("Layer {} of the {entry} has {problem}.", i + 1),
                    fix,
                )
                .set_cause(Cause::from_value(&if part == "size" { size.to_string() } else { level.clone() }));
        };
        if !is_label_key(level) {
            report_layer(
                "topology",
                format!("the topology {}, which is not the key of a node label", quote(level)),
                "Name a level of the Topology.",
            );
        } else if layers[..i].iter().any(|(previous_level, _)| previous_level == level) {
            report_layer("topology", format!("the topology {} again", quote(level)), "Name each level once.");
        }
        let outer = layers[..i].last().map(|(_, outer)| *outer);
        if *size < 1 {
            report_layer("size", format!("the size {size}"), "Use 1 or more.");
        } else if let Some(outer) = outer.filter(|outer| outer % size != 0) {
            report_layer(
                "size",
                format!("the size {size}, which does not divide the {outer} before it"),
                "Use a divisor.",
            );
        }
    }
    if let Some((_, outermost)) = layers.first() {
        require_within_set(review, report, set, entry, *outermost);
        let (size, count) = (i64::from(*outermost), set.count());
        let must_divide = layers.len() > 1 && has_fixed_pod_count(review) && review.config.has(Feature::PartialSlices);
        if must_divide && (1..count).contains(&size) && count % size != 0 {
            let problem = format_args!(
                "Layer 1 of the {entry} has the size {size}, which does not divide the pod set's {count} Pods."
            );
            report.add(entry, problem, "Use a divisor, or a single layer.");
        }
    }
}
