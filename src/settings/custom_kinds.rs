//! The policy's `customKinds`, as they are written.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::job::FieldPath;
use crate::job::custom_kind::CustomKind;
use crate::job::descriptor::CustomPodSet;
use crate::job::field_path::Segment;
use crate::job::json::or_default;
use crate::job::names::{is_dns_label, is_dns_subdomain};
use crate::path;
use crate::text::quote;

/// A kind in Kueue's integrations.externalFrameworks.
#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, expecting = "a map with apiVersion and kind")]
pub struct CustomKindPolicy {
    pub api_version: String,
    pub kind: String,
    /// The boolean field that suspends a job, such as spec.suspend. Without it the kind is not mutated.
    suspend_path: Option<String>,
    /// Where its Pod templates are.
    #[serde(default, deserialize_with = "or_default")]
    pod_sets: Vec<PodSetPolicy>,
}

#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, expecting = "a map with templatePath")]
struct PodSetPolicy {
    /// The pod set's name. With forEach, a prefix of the item's index or key.
    name: Option<String>,
    /// A list or a map that has one pod set for each item. The other paths are then relative to the item.
    for_each: Option<String>,
    /// The field that holds the pod set's name.
    name_path: Option<String>,
    /// The field that holds the Pod template.
    template_path: String,
    /// The field that holds the number of Pods, which is 1 if it is unset.
    count_path: Option<String>,
}

/// The field, relative to the entry, and the cause.
type EntryError = (FieldPath, String);

impl CustomKindPolicy {
    pub fn to_custom_kind(&self) -> Result<CustomKind, EntryError> {
        let is_valid = |(group, version): (&str, &str)| is_dns_subdomain(group) && is_dns_label(version);
        if !self.api_version.split_once('/').is_some_and(is_valid) {
            let cause = format!("{} is not an apiVersion such as example.com/v1", quote(&self.api_version));
            return Err((path!["apiVersion"].clone(), cause));
        }
        if !is_dns_label(&self.kind.to_ascii_lowercase()) {
            return Err((path!["kind"].clone(), format!("{} is not a kind such as Pipeline", quote(&self.kind))));
        }
        let suspend_path = self.suspend_path.as_ref().map(|text| parse_path(text, "suspendPath", true)).transpose()?;
        let pod_sets = self.pod_sets.iter().enumerate().map(|(index, set)| {
            set.to_custom_pod_set(self.pod_sets.len())
                .map_err(|(field, cause)| (path!["podSets"].index(index).join(&field), cause))
        });
        let (api_version, kind) = (self.api_version.clone(), self.kind.clone());
        Ok(CustomKind { api_version, kind, suspend_path, pod_sets: pod_sets.collect::<Result<_, _>>()? })
    }
}

impl PodSetPolicy {
    fn to_custom_pod_set(&self, entry_count: usize) -> Result<CustomPodSet, EntryError> {
        let is_absolute = self.for_each.is_none();
        if let Some(name) = self.name.as_ref().filter(|name| !is_dns_label(name)) {
            return Err((path!["name"].clone(), format!("{} is not a valid pod set name", quote(name))));
        }
        if is_absolute && entry_count > 1 && self.name.is_none() && self.name_path.is_none() {
            return Err((
                FieldPath::default(),
                "with several podSets, each needs name, namePath or forEach".to_owned(),
            ));
        }
        let parse = |text: &Option<String>, field, is_absolute| {
            text.as_ref().map(|text| parse_path(text, field, is_absolute)).transpose()
        };
        Ok(CustomPodSet {
            name: self.name.clone(),
            for_each: parse(&self.for_each, "forEach", true)?,
            name_path: parse(&self.name_path, "namePath", is_absolute)?,
            template_path: parse_path(&self.template_path, "templatePath", is_absolute)?,
            count_path: parse(&self.count_path, "countPath", is_absolute)?,
        })
    }
}

/// Parses the value of the policy's `field`. An absolute path starts at the object, and any other at an item.
fn parse_path(text: &str, field: &'static str, is_absolute: bool) -> Result<FieldPath, EntryError> {
    let is_field_name =
        |name: &str| !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
    let problem = if !text.split('.').all(is_field_name) {
        "is not a path of field names joined by dots, such as spec.driver.template; for a list, use forEach"
    } else if is_absolute && !text.starts_with("spec.") {
        "is not a field below spec, such as spec.driver.template"
    } else {
        return Ok(text.split('.').map(|name| Segment::Field(name.to_owned().into())).collect());
    };
    Err((path![].field(field), format!("{field} {} {problem}", quote(text))))
}
