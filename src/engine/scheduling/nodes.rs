//! Whether a pod set's Pods may run on a flavor's nodes.

use std::cell::OnceCell;
use std::collections::BTreeMap;

use serde::Deserialize;

use super::mismatch::Mismatch;
use super::requests::PodSetRequests;
use crate::engine::records::{FlavorSpec, Taint, Toleration};
use crate::job::FieldPath;
use crate::job::selector::Requirement;
use crate::path;
use crate::text::{escape, quote};

/// The field of a Pod's spec that rules out one of a flavor's `nodeLabels`, with the value that it selects.
enum NodeConstraint<'a> {
    Selector(&'a str),
    RuntimeClass(&'a str),
    Affinity,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Affinity {
    node_affinity: NodeAffinity,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct NodeAffinity {
    required_during_scheduling_ignored_during_execution: NodeSelector,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct NodeSelector {
    node_selector_terms: Vec<Term>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Term {
    #[serde(default)]
    match_expressions: Vec<Requirement>,
}

/// A pod set's node constraints, parsed only when a flavor has labels or taints to match them against.
pub struct Placement<'a, 'd> {
    pub requests: &'d PodSetRequests<'a>,
    /// Whether the `nodeSelector` of its RuntimeClass counts. Kueue sees it only in a Pod.
    has_class_selector: bool,
    tolerations: OnceCell<Option<Vec<Toleration>>>,
    node_constraints: OnceCell<(BTreeMap<String, String>, Vec<Term>)>,
}

impl<'a, 'd> Placement<'a, 'd> {
    pub fn new(requests: &'d PodSetRequests<'a>, adds_class_selector: bool) -> Self {
        let has_class_selector = adds_class_selector || requests.as_pods;
        Placement { requests, has_class_selector, tolerations: OnceCell::new(), node_constraints: OnceCell::new() }
    }

    pub fn matches_flavor(&self, flavor: &FlavorSpec) -> bool {
        !self.is_small()
            || (self.find_label_conflict(flavor).is_none()
                && !flavor.node_taints.iter().any(|taint| self.is_untolerated(taint, flavor)))
    }

    pub fn list_mismatches(&self, flavor: &FlavorSpec) -> Vec<Mismatch> {
        if !self.is_small() {
            return Vec::new();
        }
        let label = self.find_label_conflict(flavor).map(|conflict| self.describe_label_conflict(conflict));
        let taints = flavor.node_taints.iter().filter(|taint| self.is_untolerated(taint, flavor));
        label.into_iter().chain(taints.map(|taint| self.describe_taint(taint))).collect()
    }

    /// Each constraint is matched against every flavor, so above a size limit the flavor is assumed to match.
    fn is_small(&self) -> bool {
        let spec = self.requests.set.spec;
        [spec.tolerations, spec.affinity, spec.node_selector].iter().all(|constraint| constraint.is_small())
    }

    fn build_path(&self, field: &FieldPath) -> FieldPath {
        self.requests.set.extend_spec_path(field.segments().iter().cloned())
    }

    fn describe_taint(&self, Taint { key, value, effect }: &Taint) -> Mismatch {
        let (key, effect) = (escape(key), escape(effect));
        let (taint, condition) = match value.is_empty() {
            true => (format!("{key}:{effect}"), "operator: Exists".to_owned()),
            false => (format!("{key}={}:{effect}", escape(value)), format!("value: {}", quote(value))),
        };
        Mismatch {
            reason: format!("has the untolerated taint {taint}"),
            fix: Some(format!("add the toleration {{key: {key}, {condition}, effect: {effect}}}")),
            field: self.build_path(path!["tolerations"]),
            changes_nodes: false,
        }
    }

    fn describe_label_conflict(&self, (key, actual, constraint): (&str, &str, NodeConstraint)) -> Mismatch {
        let label = format!("{}={}", escape(key), escape(actual));
        let select_fix = format!("select nodes with {label}");
        let (detail, fix, field) = match constraint {
            NodeConstraint::Selector(expected) => {
                (format!("not {}", escape(expected)), select_fix, path!["nodeSelector"].key(key))
            }
            NodeConstraint::RuntimeClass(expected) => (
                format!("but the RuntimeClass selects {}", escape(expected)),
                "use another RuntimeClass".to_owned(),
                path!["runtimeClassName"].clone(),
            ),
            NodeConstraint::Affinity => {
                ("which the node affinity rules out".to_owned(), select_fix, path!["affinity", "nodeAffinity"].clone())
            }
        };
        let reason = format!("has {label}, {detail}");
        Mismatch { reason, fix: Some(fix), field: self.build_path(&field), changes_nodes: true }
    }

    /// The key and the value of one of the flavor's `nodeLabels`, and the constraint that rules it out.
    fn find_label_conflict<'r>(&'r self, flavor: &'r FlavorSpec) -> Option<(&'r str, &'r str, NodeConstraint<'r>)> {
        if flavor.node_labels.is_empty() {
            return None;
        }
        let class = self.requests.runtime_class.filter(|_| self.has_class_selector);
        if let Some((key, expected)) = class.and_then(|class| class.scheduling.find_conflict(&flavor.node_labels)) {
            return Some((key, flavor.node_labels.get(key)?, NodeConstraint::RuntimeClass(expected)));
        }
        let (selector, terms) = self.node_constraints.get_or_init(|| {
            let spec = self.requests.set.spec;
            let required = spec
                .affinity
                .parse::<Affinity>()
                .map(|affinity| affinity.node_affinity.required_during_scheduling_ignored_during_execution);
            (
                spec.node_selector.parse().unwrap_or_default(),
                required.map(|required| required.node_selector_terms).unwrap_or_default(),
            )
        });
        // Kueue ignores every key that the flavor does not set.
        for (key, actual) in &flavor.node_labels {
            if let Some(expected) = selector.get(key).filter(|expected| *expected != actual) {
                return Some((key, actual, NodeConstraint::Selector(expected)));
            }
        }
        let find_conflict = |term: &Term| {
            let labels = term
                .match_expressions
                .iter()
                .filter_map(|constraint| Some((constraint, flavor.node_labels.get_key_value(&constraint.key)?)));
            labels
                .into_iter()
                .find(|(constraint, (_, actual))| !constraint.matches_value(Some(actual)))
                .map(|(_, label)| label)
        };
        let (key, actual) = *terms.iter().map(find_conflict).collect::<Option<Vec<_>>>()?.first()?;
        Some((key, actual, NodeConstraint::Affinity))
    }

    fn is_untolerated(&self, taint: &Taint, flavor: &FlavorSpec) -> bool {
        let PodSetRequests { set, extended, runtime_class, as_pods, may_gain_tolerations, .. } = self.requests;
        let own_tolerations = self.tolerations.get_or_init(|| {
            serde_json::from_str::<Option<_>>(set.spec.tolerations.json()).ok().map(Option::unwrap_or_default)
        });
        // Admission plugins give Pods more tolerations than their manifests show.
        let by_plugin = *as_pods && (extended.contains(&*taint.key) || taint.key.starts_with("node.kubernetes.io/"));
        let by_class = runtime_class.filter(|_| *as_pods).into_iter().flat_map(|class| &class.scheduling.tolerations);
        matches!(&*taint.effect, "NoSchedule" | "NoExecute")
            && !by_plugin
            && !may_gain_tolerations
            && own_tolerations.as_ref().is_some_and(|own_tolerations| {
                !own_tolerations
                    .iter()
                    .chain(&flavor.tolerations)
                    .chain(by_class)
                    .any(|toleration| tolerates(toleration, taint))
            })
    }
}

fn tolerates(toleration: &Toleration, taint: &Taint) -> bool {
    let parse_numbers = || Some((taint.value.parse::<i64>().ok()?, toleration.value.parse::<i64>().ok()?));
    (toleration.effect.is_empty() || toleration.effect == taint.effect)
        && (toleration.key.is_empty() || toleration.key == taint.key)
        && match &*toleration.operator {
            "" | "Equal" => toleration.value == taint.value,
            "Lt" => parse_numbers().is_some_and(|(actual, bound)| actual < bound),
            "Gt" => parse_numbers().is_some_and(|(actual, bound)| actual > bound),
            _ => true,
        }
}
