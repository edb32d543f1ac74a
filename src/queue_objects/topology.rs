use garde::Validate;
use serde::Deserialize;

use super::api_version::Schema;
use super::formats::{LABEL_KEY_FIX, require};
use super::report::{Report, list_with_paths};
use crate::job::FieldPath;
use crate::job::names::is_dns_subdomain;
use crate::path;

const LEVELS_PATH: &FieldPath = path!["spec", "levels"];
const HOSTNAME_LABEL: &str = "kubernetes.io/hostname";

#[derive(Default, Deserialize, Validate)]
#[serde(default)]
#[garde(context(Schema))]
pub struct TopologySpec {
    #[garde(length(min = 1, max = 16), dive)]
    levels: Vec<Level>,
}

#[derive(Default, PartialEq, Deserialize, Validate)]
#[serde(default, rename_all = "camelCase")]
#[garde(context(Schema))]
struct Level {
    #[garde(length(max = 316), custom(validate_node_label))]
    node_label: String,
}

/// The syntax of a label key, without the limits on the lengths of its parts.
fn validate_node_label(label: &str, _: &Schema) -> garde::Result {
    let (prefix, name) = label.split_once('/').map_or((None, label), |(prefix, name)| (Some(prefix), name));
    let is_alphanumeric = |c: char| c.is_ascii_alphanumeric();
    let is_valid = prefix.is_none_or(|prefix| prefix.split('.').all(is_dns_subdomain))
        && name.starts_with(is_alphanumeric)
        && name.ends_with(is_alphanumeric)
        && name.chars().all(|c| is_alphanumeric(c) || matches!(c, '-' | '_' | '.'));
    require(is_valid, LABEL_KEY_FIX)
}

impl TopologySpec {
    fn ends_with_hostname(&self) -> bool {
        self.levels.last().is_some_and(|level| level.node_label == HOSTNAME_LABEL)
    }
}

pub fn check(spec: &TopologySpec, old: Option<&TopologySpec>, report: &mut Report) {
    let list_labels = || {
        list_with_paths(LEVELS_PATH.clone(), &spec.levels)
            .map(|(level_path, level)| (level_path.field("nodeLabel"), level.node_label.as_str()))
    };
    report.add_duplicates("level", "", list_labels());
    if !spec.ends_with_hostname()
        && let Some((field, _)) = list_labels().find(|(_, label)| *label == HOSTNAME_LABEL)
    {
        report.add(field, format_args!("The level {HOSTNAME_LABEL} is not the last one."), "Move it to the end.");
    }
    if let Some(old) = old.filter(|old| old.levels != spec.levels) {
        let is_mutable_in_0_20 = spec.ends_with_hostname() && old.ends_with_hostname();
        if !(is_mutable_in_0_20 && report.schema.is_at_least(20, 0)) {
            report.add_immutable(LEVELS_PATH, "", is_mutable_in_0_20);
        }
    }
}
