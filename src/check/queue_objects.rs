//! Checks Kueue's own objects among the manifests.

use rayon::prelude::*;
use serde_json::Value;

use super::applied::drop_unapplied_spec_fields;
use super::old_objects::Origin;
use super::report::{CheckedObject, LocatedFinding};
use super::{Checker, Entry};
use crate::cluster::state::get_setup_resource;
use crate::engine::queues::{apply_policy, keep_new_findings, review_queue_objects};
use crate::engine::rules::queue_objects::{INVALID_QUEUE_OBJECT, NAMESPACE_NOT_SELECTED, UNKNOWN_FIELD};
use crate::engine::{Correction, Finding, ObjectKey, ObjectRef, Resource};
use crate::job::FieldPath;
use crate::job::json_reader::parse_json;
use crate::manifest::Item;
use crate::path;
use crate::queue_objects::{OldVersion, find_intended_kind, validate_queue_object};

/// The fields whose values are maps of strings.
const STRING_MAP_FIELDS: [&str; 4] = ["labels", "annotations", "nodeLabels", "matchLabels"];
const QUOTA_FIELDS: [&str; 3] = ["nominalQuota", "borrowingLimit", "lendingLimit"];

pub fn get_administered_resource(item: &Item) -> Option<Resource> {
    get_setup_resource(item).filter(|resource| *resource != Resource::Workload)
}

pub fn get_object_key(resource: &Resource, item: &Item, default_namespace: &str) -> ObjectKey {
    let (namespace, name) = item.identity(default_namespace);
    ObjectRef::new(resource, &namespace, &name).to_key()
}

impl Checker<'_> {
    /// One result for each of `entries`, which is None for an entry of another kind.
    pub(super) fn check_queue_objects<'m>(&self, entries: &'m [Entry<'m>]) -> Vec<Option<CheckedObject<'m>>> {
        let get_key = |Entry { item, .. }: &Entry| {
            Some(get_object_key(find_intended_kind(&item.api_version, &item.kind)?, item, self.namespace))
        };
        let keys: Vec<_> = entries.par_iter().map(get_key).collect();
        let subjects: Vec<_> = keys.iter().flatten().cloned().collect();
        if subjects.is_empty() {
            return entries.iter().map(|_| None).collect();
        }
        let (settings, cluster) = (self.engine.settings, self.engine.cluster);
        // `--cluster` has listed every kind that these rules read, so their lookup misses need no reads.
        let mut warnings = review_queue_objects(settings, cluster, &subjects).value;
        if let Some(old_state) = self.old_state {
            keep_new_findings(&mut warnings, &review_queue_objects(settings, &old_state.store, &subjects).value);
        }
        let check = |(entry, key): (&'m Entry<'m>, Option<ObjectKey>)| {
            let key = key?;
            let mut findings = self.validate_entry(entry, &key);
            // The record of a rejected object lacks the fields that are misspelt.
            if !findings.iter().any(Finding::is_denial) {
                let warnings = warnings.get(&key).into_iter().flatten();
                findings.extend(warnings.filter(|finding| !self.assumes_namespace(entry, &key, finding)).cloned());
            }
            apply_policy(settings, cluster, &key.namespace, &mut findings);
            Some(build_checked_object(entry, key, findings))
        };
        entries.par_iter().zip(keys).map(check).collect()
    }

    fn validate_entry(&self, entry: &Entry, key: &ObjectKey) -> Vec<Finding> {
        let object: Value = match parse_json(entry.item.json) {
            Ok(object) => object,
            Err(error) => {
                let problem = format_args!("The object cannot be read: {}.", error.message);
                return vec![Finding::new(&INVALID_QUEUE_OBJECT.doc, error.path, problem, "Correct it.")];
            }
        };
        let old = self.old_objects.find(entry, &key.namespace, &key.name);
        let mut old = old.and_then(|old| Some((parse_json::<Value>(&old.json).ok()?, &old.origin)));
        let old_version = match &mut old {
            Some((live, Origin::Cluster)) => {
                drop_unapplied_spec_fields(live, &object);
                Some(OldVersion::Stored(live))
            }
            Some((manifest, _)) => Some(OldVersion::Manifest(manifest)),
            None => None,
        };
        let mut findings = validate_queue_object(&self.engine.settings.kueue, &key.resource, &object, old_version);
        for finding in &mut findings {
            if finding.rule.name == INVALID_QUEUE_OBJECT.doc.name && is_unquoted_string(&object, &finding.field) {
                finding.correction = Some(Correction::Quote);
            }
        }
        findings
    }

    /// Whether `finding` is about the namespace of a LocalQueue that names none, and that `-n` does not give one.
    fn assumes_namespace(&self, entry: &Entry, key: &ObjectKey, finding: &Finding) -> bool {
        finding.rule.name == NAMESPACE_NOT_SELECTED.doc.name
            && key.namespace == "default"
            && !entry.item.has(path!["metadata", "namespace"])
    }
}

/// Whether `field` is a number or a boolean in a map of strings, or a quota that is a fraction.
fn is_unquoted_string(object: &Value, field: &FieldPath) -> bool {
    let ([.., parent, last], Ok(value)) = (field.segments(), field.to_pointer().resolve(object)) else { return false };
    let is_in_string_map = parent.get_name().is_some_and(|name| STRING_MAP_FIELDS.contains(&name));
    let is_quota = last.get_name().is_some_and(|name| QUOTA_FIELDS.contains(&name));
    (is_in_string_map && (value.is_number() || value.is_boolean())) || (is_quota && value.is_f64())
}

pub fn build_checked_object<'m>(entry: &'m Entry<'m>, key: ObjectKey, findings: Vec<Finding>) -> CheckedObject<'m> {
    let mut findings: Vec<_> = findings.into_iter().map(|finding| locate_finding(entry, finding)).collect();
    findings.sort_by_key(|located| located.span);
    CheckedObject::new(entry, key.namespace, key.name, findings)
}

fn locate_finding<'m>(Entry { source, item }: &Entry<'m>, mut finding: Finding) -> LocatedFinding<'m> {
    // A record does not show which API version it was decoded from.
    let v1beta1_cohort_path = path!["spec", "cohort"];
    if finding.field == *path!["spec", "cohortName"] && !item.has(&finding.field) && item.has(v1beta1_cohort_path) {
        finding.field = v1beta1_cohort_path.clone();
    }
    let is_about_key = finding.rule.name == UNKNOWN_FIELD.doc.name;
    let span = if is_about_key { item.locate_key(&finding.field) } else { item.locate(&finding.field) };
    LocatedFinding::new(source, span, finding)
}
