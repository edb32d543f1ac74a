use std::collections::BTreeMap;

use garde::Validate;
use k8s_openapi::jiff::Timestamp;
use serde::Deserialize;

use super::api_version::Schema;
use super::formats::{LABEL_KEY_FIX, LABEL_VALUE_FIX, require};
use super::formats::{validate_label_key, validate_label_value, validate_name};
use super::metadata::check_labels;
use super::report::{Report, list_with_paths};
use crate::job::FieldPath;
use crate::job::metadata_syntax::is_label_value;
use crate::job::names::is_label_key;
use crate::path;
use crate::text::quote;

const LABELS_PATH: &FieldPath = path!["spec", "nodeLabels"];
const TOLERATIONS_PATH: &FieldPath = path!["spec", "tolerations"];
const TOPOLOGY_PATH: &FieldPath = path!["spec", "topologyName"];

#[derive(Default, Deserialize, Validate)]
#[serde(default, rename_all = "camelCase")]
#[garde(context(Schema))]
pub struct ResourceFlavorSpec {
    #[garde(length(max = 8))]
    node_labels: Option<BTreeMap<String, String>>,
    #[garde(length(max = 8), dive)]
    node_taints: Vec<Taint>,
    #[garde(length(max = 8), dive)]
    tolerations: Option<Vec<Toleration>>,
    #[garde(inner(custom(validate_name)))]
    topology_name: Option<String>,
}

#[derive(Default, Deserialize, Validate)]
#[serde(default, rename_all = "camelCase")]
#[garde(context(Schema))]
struct Taint {
    #[garde(custom(validate_label_key))]
    key: String,
    #[garde(custom(validate_label_value))]
    value: String,
    #[garde(required)]
    effect: Option<Effect>,
    #[garde(inner(custom(validate_timestamp)))]
    time_added: Option<String>,
}

#[derive(PartialEq, Deserialize, Validate)]
#[serde(rename_all = "camelCase")]
#[garde(context(Schema))]
#[garde(allow_unvalidated)]
struct Toleration {
    #[garde(inner(custom(validate_toleration_key)))]
    key: Option<String>,
    operator: Option<TolerationOperator>,
    value: Option<String>,
    effect: Option<Effect>,
    toleration_seconds: Option<i64>,
}

#[derive(PartialEq, Deserialize)]
enum TolerationOperator {
    Equal,
    Exists,
}

#[derive(PartialEq, Deserialize)]
enum Effect {
    NoSchedule,
    PreferNoSchedule,
    NoExecute,
}

fn validate_timestamp(text: &str, _: &Schema) -> garde::Result {
    require(text.parse::<Timestamp>().is_ok(), "Use a time such as 2027-01-02T15:04:05Z.")
}

fn validate_toleration_key(key: &str, _: &Schema) -> garde::Result {
    require(key.is_empty() || is_label_key(key), LABEL_KEY_FIX)
}

pub fn check(spec: &ResourceFlavorSpec, old: Option<&ResourceFlavorSpec>, report: &mut Report) {
    if let Some(labels) = &spec.node_labels {
        check_labels(labels, LABELS_PATH, report);
    }
    for (index, taint) in spec.node_taints.iter().enumerate() {
        if spec.node_taints[..index].iter().any(|other| other.key == taint.key && other.effect == taint.effect) {
            let problem = format_args!("Two taints have the key {} and the same effect.", quote(&taint.key));
            report.add(path!["spec", "nodeTaints"].index(index).field("key"), problem, "Remove one of them.");
        }
    }
    let validates_values =
        report.schema.is_at_least(20, 10) && old.is_none_or(|old| old.tolerations != spec.tolerations);
    for (field, toleration) in
        list_with_paths(TOLERATIONS_PATH.clone(), spec.tolerations.as_deref().unwrap_or_default())
    {
        check_toleration(toleration, &field, validates_values, report);
    }
    if spec.topology_name.is_some() && spec.node_labels.as_ref().is_none_or(BTreeMap::is_empty) {
        let problem = "This ResourceFlavor has a topologyName and no nodeLabels.";
        report.add(TOPOLOGY_PATH.clone(), problem, "Add a label that selects its nodes.");
    }
    if let Some(old) = old.filter(|old| old.topology_name.is_some()) {
        check_topology_update(spec, old, report);
    }
}

fn check_toleration(toleration: &Toleration, field: &FieldPath, validates_value: bool, report: &mut Report) {
    let is_exists = toleration.operator == Some(TolerationOperator::Exists);
    if toleration.key.is_none() && !is_exists {
        report.add(field.field("operator"), "This toleration has no key.", "Add a key, or use the operator Exists.");
    }
    match &toleration.value {
        Some(_) if is_exists => {
            let problem = "This toleration has a value and the operator Exists.";
            report.add(field.field("value"), problem, "Remove the value, or use the operator Equal.");
        }
        Some(value) if validates_value && !is_label_value(value) => {
            report.add(
                field.field("value"),
                format_args!("A toleration's value cannot be {}.", quote(value)),
                LABEL_VALUE_FIX,
            );
        }
        _ => {}
    }
    if toleration.toleration_seconds.is_some() && toleration.effect != Some(Effect::NoExecute) {
        let problem = "This toleration has tolerationSeconds, but its effect is not NoExecute.";
        report.add(field.field("tolerationSeconds"), problem, "Remove tolerationSeconds, or change the effect.");
    }
}

fn check_topology_update(spec: &ResourceFlavorSpec, old: &ResourceFlavorSpec, report: &mut Report) {
    if spec.topology_name != old.topology_name {
        report.add_immutable(TOPOLOGY_PATH, " once it is set", false);
    }
    let changes =
        [(LABELS_PATH, spec.node_labels != old.node_labels), (TOLERATIONS_PATH, spec.tolerations != old.tolerations)];
    for (field, is_changed) in changes {
        if is_changed && !report.schema.is_at_least(20, 0) {
            report.add_immutable(field, " in a flavor that has a topologyName", true);
        }
    }
}
