//! Label selectors, for namespaces and for nodes.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::json::or_default;
use super::names::is_label_key;
use crate::text::quote;

/// The label that the API server gives every Namespace.
pub const NAMESPACE_NAME_LABEL: &str = "kubernetes.io/metadata.name";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Deserialize, Serialize, JsonSchema)]
pub enum Operator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
    /// Only in node affinity.
    #[schemars(skip)]
    Gt,
    #[schemars(skip)]
    Lt,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a map with key, operator and values")]
pub struct Requirement {
    pub key: String,
    pub operator: Operator,
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "Vec::is_empty")]
    pub values: Vec<String>,
}

impl Requirement {
    pub fn new(key: &str, operator: Operator, values: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Requirement { key: key.to_owned(), operator, values: values.into_iter().map(Into::into).collect() }
    }

    /// Whether a label with `value` satisfies the requirement. None is a missing label.
    pub fn matches_value(&self, value: Option<&str>) -> bool {
        let listed = || value.is_some_and(|value| self.values.iter().any(|listed| listed == value));
        let numbers = || Some((value?.parse::<i64>().ok()?, self.values.first()?.parse::<i64>().ok()?));
        match self.operator {
            Operator::In => listed(),
            Operator::NotIn => !listed(),
            Operator::Exists => value.is_some(),
            Operator::DoesNotExist => value.is_none(),
            Operator::Gt => numbers().is_some_and(|(value, bound)| value > bound),
            Operator::Lt => numbers().is_some_and(|(value, bound)| value < bound),
        }
    }

    fn validate(&self) -> Result<(), String> {
        let problem = match (self.operator, self.values.is_empty()) {
            _ if !is_label_key(&self.key) => "is not a valid label key",
            (Operator::Gt | Operator::Lt, _) => "needs the operator In, NotIn, Exists or DoesNotExist",
            (Operator::In | Operator::NotIn, true) => "needs at least one value",
            (Operator::Exists | Operator::DoesNotExist, false) => "cannot have values with this operator",
            _ if !self.values.iter().all(|v| v.is_empty() || (is_label_key(v) && !v.contains('/'))) => {
                "has a value that no label can have"
            }
            _ => return Ok(()),
        };
        Err(format!("the selector's key {} {problem}", quote(&self.key)))
    }
}

/// Requirements that must all hold. With none, it selects everything.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Deserialize, JsonSchema)]
#[serde(try_from = "SerializedSelector")]
pub struct Selector(pub Vec<Requirement>);

#[derive(Default, Deserialize, JsonSchema)]
#[serde(
    default,
    rename_all = "camelCase",
    deny_unknown_fields,
    expecting = "a map with matchLabels or matchExpressions"
)]
struct SerializedSelector {
    match_labels: Option<BTreeMap<String, String>>,
    match_expressions: Option<Vec<Requirement>>,
}

impl TryFrom<SerializedSelector> for Selector {
    type Error = String;

    fn try_from(serialized: SerializedSelector) -> Result<Self, String> {
        let labels = serialized
            .match_labels
            .into_iter()
            .flatten()
            .map(|(key, value)| Requirement::new(&key, Operator::In, [value]));
        let requirements: Vec<_> = labels.chain(serialized.match_expressions.into_iter().flatten()).collect();
        requirements.iter().try_for_each(Requirement::validate)?;
        Ok(Selector(requirements))
    }
}

impl Selector {
    pub fn matches<'a>(&self, label: impl Fn(&str) -> Option<&'a str>) -> bool {
        self.0.iter().all(|requirement| requirement.matches_value(label(&requirement.key)))
    }

    /// Whether it selects `namespace`. None if that depends on labels other than the name.
    pub fn match_by_name(&self, namespace: &str) -> Option<bool> {
        let is_name_requirement = |requirement: &Requirement| requirement.key == NAMESPACE_NAME_LABEL;
        if self
            .0
            .iter()
            .any(|requirement| is_name_requirement(requirement) && !requirement.matches_value(Some(namespace)))
        {
            return Some(false);
        }
        self.0.iter().all(is_name_requirement).then_some(true)
    }

    /// Whether it selects a namespace that has no label but its name.
    pub fn matches_unlabelled_namespace(&self, namespace: &str) -> bool {
        self.matches(|key| (key == NAMESPACE_NAME_LABEL).then_some(namespace))
    }
}

/// Formats in the syntax of `kubectl --selector`.
impl std::fmt::Display for Selector {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let requirements =
            self.0.iter().map(|Requirement { key, operator, values }| match (operator, values.as_slice()) {
                (Operator::In, [value]) => format!("{key}={value}"),
                (Operator::In, _) => format!("{key} in ({})", values.join(",")),
                (Operator::NotIn, _) => format!("{key} notin ({})", values.join(",")),
                (Operator::Exists, _) => key.clone(),
                (Operator::DoesNotExist, _) => format!("!{key}"),
                (Operator::Gt, _) => format!("{key}>{}", values.join(",")),
                (Operator::Lt, _) => format!("{key}<{}", values.join(",")),
            });
        f.write_str(&requirements.collect::<Vec<_>>().join(","))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse_selector(json: &str) -> Result<Selector, String> {
        serde_json::from_str(json).map_err(|error| error.to_string())
    }

    #[test]
    fn match_by_name_is_none_if_other_labels_are_required() {
        let both = parse_selector(r#"{"matchLabels": {"team": "ml", "kubernetes.io/metadata.name": "a"}}"#).unwrap();
        assert_eq!((both.match_by_name("a"), both.match_by_name("b")), (None, Some(false)));
        assert_eq!(Selector::default().match_by_name("a"), Some(true));
    }

    #[test]
    fn not_in_matches_missing_label() {
        let not_web =
            parse_selector(r#"{"matchExpressions": [{"key": "team", "operator": "NotIn", "values": ["web"]}]}"#)
                .unwrap();
        assert!(not_web.matches(|_| None) && !not_web.matches(|_| Some("web")));
    }

    #[test]
    fn invalid_selector_is_rejected() {
        let error = parse_selector(r#"{"matchExpressions": [{"key": "team", "operator": "In"}]}"#).unwrap_err();
        assert!(error.contains("needs at least one value"), "{error}");
        assert!(parse_selector(r#"{"team": "web"}"#).unwrap_err().contains("unknown field `team`"));
    }
}
