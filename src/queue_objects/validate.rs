//! Validates one object: its API version, its structure, and the rules of its kind.

use garde::Validate;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::api_version::{Schema, list_served_versions};
use super::decode::decode;
use super::metadata::{Object, check_metadata};
use super::priority_class::WorkloadPriorityClass;
use super::report::Report;
use super::structure::{MAX_FINDINGS, read_structure};
use super::{admission_check, cluster_queue, cohort, local_queue, multikueue_config, resource_flavor, topology};
use crate::engine::rules::queue_objects::UNKNOWN_FIELD;
use crate::engine::{Cause, Finding, KUEUE_GROUP, Resource};
use crate::job::names::split_api_version;
use crate::path;
use crate::settings::{Compatibility, KueueConfig};
use crate::text::quote;

/// The previous version of an object.
#[derive(Clone, Copy)]
pub enum OldVersion<'a> {
    /// A manifest, which the cluster may have rejected.
    Manifest(&'a Value),
    Stored(&'a Value),
}

/// Why the cluster would reject `object`, which is of `resource` or has a typo in its `kind` or `apiVersion`.
pub fn validate_queue_object(
    config: &KueueConfig,
    resource: &Resource,
    object: &Value,
    old: Option<OldVersion>,
) -> Vec<Finding> {
    let old = match old {
        Some(OldVersion::Manifest(old)) => Some(old).filter(|old| could_be_stored(config, resource, old)),
        Some(OldVersion::Stored(old)) => Some(old),
        None => None,
    };
    let schema = get_schema(config, object);
    let mut report = Report { config, resource, schema, is_update: old.is_some(), findings: Vec::new() };
    if check_type(object, &mut report) {
        check_kind(object, old, &mut report);
    }
    report.findings.truncate(MAX_FINDINGS);
    report.findings
}

/// Otherwise the next version is a creation, and may correct an immutable field.
fn could_be_stored(config: &KueueConfig, resource: &Resource, manifest: &Value) -> bool {
    // Earlier releases served other API versions, and accepted a missing flavor in `onFlavors`.
    let is_rejection = |finding: &Finding| {
        finding.is_denial() && finding.cause != Cause::Missing && finding.field != *path!["apiVersion"]
    };
    !validate_queue_object(config, resource, manifest, None).iter().any(is_rejection)
}

fn get_schema(config: &KueueConfig, object: &Value) -> Schema {
    let version = split_api_version(object["apiVersion"].as_str().unwrap_or_default()).1;
    Schema { is_v1beta1: version == "v1beta1", release: config.get_effective_version() }
}

/// Returns whether the schema of the object's `apiVersion` and `kind` is known.
fn check_type(object: &Value, report: &mut Report) -> bool {
    let [api_version, kind] = ["apiVersion", "kind"].map(|field| object[field].as_str().unwrap_or_default());
    let (expected_kind, release) = (report.resource.kind(), report.schema.release);
    if kind != expected_kind {
        let fix = format!("Write kind: {expected_kind}.");
        report.add(path!["kind"].clone(), format_args!("Kueue has no kind {}.", quote(kind)), fix);
        return false;
    }
    let (group, version) = split_api_version(api_version);
    let served_versions = list_served_versions(report.resource, release);
    if group == KUEUE_GROUP && served_versions.contains(&version) {
        return version != "v1alpha1";
    }
    let is_retired = group == KUEUE_GROUP && matches!(version, "v1alpha1" | "v1beta1");
    let may_be_new = group == KUEUE_GROUP && !is_retired && release.compatibility() == Compatibility::Newer;
    let problem = match may_be_new {
        true => format!("No supported version of Kueue serves {kind} in {}, so it is not checked.", quote(api_version)),
        false => format!("Kueue {release} does not serve {kind} in {}.", quote(api_version)),
    };
    let hint = match is_retired && report.config.version.is_none() {
        true => " If the cluster has an earlier version, pass --kueue-version.",
        false => "",
    };
    let fix = format!("Use {KUEUE_GROUP}/{}.{hint}", served_versions.first().unwrap_or(&""));
    let finding = report.add(path!["apiVersion"].clone(), problem, fix);
    if may_be_new {
        finding.downgrade_to_warning();
    }
    false
}

fn check_kind(object: &Value, old: Option<&Value>, report: &mut Report) {
    match report.resource {
        Resource::ClusterQueue => check_object(object, old, cluster_queue::check, report),
        Resource::Cohort => check_object(object, old, cohort::check, report),
        Resource::ResourceFlavor => check_object(object, old, resource_flavor::check, report),
        Resource::LocalQueue => check_object(object, old, local_queue::check, report),
        Resource::Topology => check_object(object, old, topology::check, report),
        Resource::AdmissionCheck => check_object(object, old, admission_check::check, report),
        Resource::MultiKueueConfig => check_object(object, old, multikueue_config::check, report),
        Resource::WorkloadPriorityClass => {
            if let Some(class) = read_structure::<WorkloadPriorityClass>(object, report) {
                check_metadata(&class.metadata, report);
            }
        }
        _ => {}
    }
}

fn check_object<S>(value: &Value, old: Option<&Value>, check_spec: fn(&S, Option<&S>, &mut Report), report: &mut Report)
where
    S: Default + DeserializeOwned + Validate<Context = Schema>,
{
    let Some(object) = read_structure::<Object<S>>(value, report) else { return };
    // A misspelt field makes the rules below report its absence.
    if report.findings.iter().any(Finding::is_denial) {
        return;
    }
    check_metadata(&object.metadata, report);
    let has_status =
        !matches!(report.resource, Resource::ResourceFlavor | Resource::Topology | Resource::MultiKueueConfig);
    if object.status.is_some() && !has_status && report.schema.release.compatibility() != Compatibility::Newer {
        let problem = format!("A {} has no field status.", report.resource.kind());
        report.findings.push(Finding::new(&UNKNOWN_FIELD.doc, path!["status"].clone(), problem, "Remove it."));
    }

    // A CRD's rules apply only to a `spec` that is present, but the ClusterQueue webhook reads an absent one as empty.
    let get_spec =
        |object: Object<S>| object.spec.or_else(|| (*report.resource == Resource::ClusterQueue).then(S::default));
    let old = old.and_then(|old| decode::<Object<S>>(old, get_schema(report.config, old)).ok());
    let old_spec = old.and_then(|(old, _)| get_spec(old));
    let Some(spec) = get_spec(object) else { return };
    let first_index = report.findings.len();
    check_spec(&spec, old_spec.as_ref(), report);
    // The releases before the supported ones lack some of these rules.
    if report.schema.release.compatibility() == Compatibility::Older {
        for finding in &mut report.findings[first_index..] {
            finding.downgrade_to_warning();
        }
    }
}
