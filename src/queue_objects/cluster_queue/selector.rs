//! A ClusterQueue's `namespaceSelector`.

use std::collections::BTreeMap;

use garde::Validate;
use serde::Deserialize;

use crate::path;
use crate::queue_objects::api_version::Schema;
use crate::queue_objects::formats::{validate_label_key, validate_label_value};
use crate::queue_objects::metadata::check_labels;
use crate::queue_objects::report::{Report, list_with_paths};

#[derive(Default, Deserialize, Validate)]
#[serde(default, rename_all = "camelCase")]
#[garde(context(Schema))]
#[garde(allow_unvalidated)]
pub struct LabelSelector {
    match_labels: BTreeMap<String, String>,
    #[garde(dive)]
    match_expressions: Vec<Expression>,
}

#[derive(Default, Deserialize, Validate)]
#[serde(default)]
#[garde(context(Schema))]
struct Expression {
    #[garde(custom(validate_label_key))]
    key: String,
    #[garde(required)]
    operator: Option<Operator>,
    #[garde(inner(custom(validate_label_value)))]
    values: Vec<String>,
}

#[derive(Debug, Deserialize)]
enum Operator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
}

pub fn check_selector(selector: &LabelSelector, report: &mut Report) {
    check_labels(&selector.match_labels, path!["spec", "namespaceSelector", "matchLabels"], report);
    let list_path = path!["spec", "namespaceSelector", "matchExpressions"].clone();
    for (field, expression) in list_with_paths(list_path, &selector.match_expressions) {
        let Some(operator) = &expression.operator else { continue };
        let (predicate, fix) = match (operator, expression.values.is_empty()) {
            (Operator::In | Operator::NotIn, true) => ("requires values", "Add at least one."),
            (Operator::Exists | Operator::DoesNotExist, false) => ("takes no values", "Remove them."),
            _ => continue,
        };
        report.add(field.field("values"), format_args!("The operator {operator:?} {predicate}."), fix);
    }
}
