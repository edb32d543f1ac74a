//! The fields that all kinds have.

use std::collections::BTreeMap;

use garde::Validate;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::api_version::Schema;
use super::formats::{LABEL_KEY_FIX, LABEL_VALUE_FIX, validate_dns_label, validate_name};
use super::report::Report;
use crate::job::FieldPath;
use crate::job::metadata_syntax::{MAX_ANNOTATION_BYTES, is_label_value};
use crate::job::names::is_label_key;
use crate::path;
use crate::text::quote;

#[derive(Deserialize, Validate)]
#[serde(rename_all = "camelCase")]
#[garde(context(Schema))]
#[garde(allow_unvalidated)]
#[allow(dead_code, reason = "some fields are declared only so that they are not unknown")]
pub struct Object<S: Validate<Context = Schema>> {
    api_version: Option<IgnoredAny>,
    kind: Option<IgnoredAny>,
    #[serde(default)]
    #[garde(dive)]
    pub metadata: Metadata,
    #[garde(dive)]
    pub spec: Option<S>,
    /// The API server discards it.
    pub status: Option<IgnoredAny>,
}

#[derive(Default, Deserialize, Validate)]
#[serde(default, rename_all = "camelCase")]
#[garde(context(Schema))]
#[garde(allow_unvalidated)]
#[allow(dead_code, reason = "some fields are declared only so that they are not unknown")]
pub struct Metadata {
    #[garde(if(cond = !self.name.is_empty() || self.generate_name.is_empty(), custom(validate_name)))]
    name: String,
    generate_name: String,
    namespace: String,
    labels: BTreeMap<String, String>,
    annotations: BTreeMap<String, String>,
    finalizers: Vec<String>,
    owner_references: Vec<IgnoredAny>,
    managed_fields: Vec<IgnoredAny>,
    uid: String,
    resource_version: String,
    self_link: String,
    generation: i64,
    creation_timestamp: String,
    deletion_timestamp: String,
    deletion_grace_period_seconds: i64,
}

pub fn check_metadata(metadata: &Metadata, report: &mut Report) {
    let Metadata { namespace, labels, annotations, .. } = metadata;
    // The namespace of a cluster-scoped object is ignored.
    if report.resource.is_namespaced()
        && !namespace.is_empty()
        && let Err(fix) = validate_dns_label(namespace, &report.schema)
    {
        let problem = format_args!("The field metadata.namespace cannot be {}.", quote(namespace));
        report.add(path!["metadata", "namespace"].clone(), problem, fix);
    }
    check_labels(labels, path!["metadata", "labels"], report);
    let annotations_path = path!["metadata", "annotations"];
    for key in annotations.keys().filter(|key| !is_label_key(&key.to_ascii_lowercase())) {
        let problem = format_args!("The annotation key {} is invalid.", quote(key));
        report.add(annotations_path.key(key), problem, LABEL_KEY_FIX);
    }
    let byte_count: usize = annotations.iter().map(|(key, value)| key.len() + value.len()).sum();
    if byte_count > MAX_ANNOTATION_BYTES {
        let problem = format_args!("The annotations have {byte_count} bytes.");
        report.add(annotations_path.clone(), problem, format_args!("Use at most {MAX_ANNOTATION_BYTES}."));
    }
}

pub fn check_labels(labels: &BTreeMap<String, String>, map_path: &FieldPath, report: &mut Report) {
    for (key, value) in labels {
        if !is_label_key(key) {
            report.add(map_path.key(key), format_args!("The label key {} is invalid.", quote(key)), LABEL_KEY_FIX);
        } else if !is_label_value(value) {
            let problem = format_args!("The label {} cannot have the value {}.", quote(key), quote(value));
            report.add(map_path.key(key), problem, LABEL_VALUE_FIX);
        }
    }
}
