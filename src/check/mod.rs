//! The server's verdicts on manifests, with the file position of each finding.

mod applied;
mod atomic_write;
pub mod audit;
pub mod baseline;
pub mod configurations;
pub mod directory_scope;
pub mod fix;
pub mod formats;
mod git;
mod invalid_metadata;
mod live_merge;
mod malformed;
pub mod manifests;
pub mod old_objects;
pub mod old_sets;
mod origins;
pub mod paths;
mod pending_workload;
mod pipeline;
mod policy_file;
pub mod project_file;
pub mod queue_history;
mod queue_objects;
pub mod render;
mod report;
mod sparse_patch;
pub mod stranded_workloads;
mod suppression;

use std::collections::hash_map::Entry as MapEntry;
use std::sync::Arc;

use foldhash::HashMap;
use rayon::prelude::*;

pub use manifests::{Manifests, ObjectSet};
pub use report::{CheckedObject, Report};

use crate::cluster::{Store, state};
use crate::engine::records::Record;
use crate::engine::{Engine, Finding, ObjectRef, Outcome, Requester, Resource};
use crate::job::field_path::Segment;
use crate::job::{FieldPath, JobView};
use crate::manifest::{FileError, Item, Source, Span};
use crate::path;
use crate::queue_objects::find_intended_kind;
use crate::settings::{JobType, KueueConfig};
use old_objects::OldObjects;
use pipeline::AdmissionPipeline;
use queue_history::OldState;
use report::LocatedFinding;

/// A document or an item of a List, and its file or, if it was rendered, the renderer's output.
pub struct Entry<'a> {
    pub source: &'a Source,
    pub item: Item<'a>,
}

/// Adds the queues, classes and owners among `entries` to `store`, without marking any resource as complete.
pub fn overlay_entries(store: &mut Store, entries: &[Entry], config: &KueueConfig, namespace: &str) -> Vec<FileError> {
    overlay_entries_in_namespaces(store, entries.iter().map(|entry| (entry, namespace)), config)
}

/// Like [`overlay_entries`], with a default namespace for each entry.
pub fn overlay_entries_in_namespaces<'a>(
    store: &mut Store,
    entries: impl Iterator<Item = (&'a Entry<'a>, &'a str)>,
    config: &KueueConfig,
) -> Vec<FileError> {
    let (mut errors, mut records) = (Vec::new(), HashMap::default());
    for (Entry { source, item }, namespace) in entries {
        let resource = state::get_resource(item, config);
        // An object without a uid cannot be the target of an owner reference.
        let resource = resource.filter(|found| !matches!(found, Resource::Owner(_)) || item.json.contains("\"uid\""));
        let Some(resource) = resource else { continue };
        let record = state::decode_record(&resource, source, item).unwrap_or_else(|error| {
            // An invalid job, or one of Kueue's own objects, gets a finding instead.
            let is_checked =
                matches!(resource, Resource::Owner(_)) || find_intended_kind(&item.api_version, &item.kind).is_some();
            errors.extend((!is_checked).then_some(error));
            Record::Unreadable
        });
        let (namespace, name) = item.identity(namespace);
        match records.entry(ObjectRef::new(&resource, &namespace, &name).to_key()) {
            MapEntry::Vacant(map_entry) => drop(map_entry.insert(record)),
            // Overlays for different clusters conflict, and it is unknown which of them applies to a job.
            MapEntry::Occupied(mut map_entry) if *map_entry.get() != record => {
                drop(map_entry.insert(Record::Unreadable))
            }
            MapEntry::Occupied(_) => {}
        }
    }
    for (key, record) in records {
        store.set(key.as_ref(), Some(record));
    }
    errors
}

pub struct Checker<'a> {
    pub engine: Engine<'a>,
    /// The default for objects without `metadata.namespace`.
    pub namespace: &'a str,
    pub old_objects: &'a OldObjects,
    /// The state that `old_objects` were applied to.
    pub old_state: Option<&'a OldState>,
    /// The user of `--as`.
    pub requester: Option<Requester<'a>>,
    /// The records that `engine` reads.
    pub store: &'a Store,
    /// Whether Kueue's Configuration was given, and is not that of its release manifest.
    pub has_configuration: bool,
    /// Whether the only file is that of `--policy`, and so a policy whatever its keys.
    pub is_policy_only: bool,
}

impl Checker<'_> {
    pub fn check<'m>(&self, entries: &'m [Entry<'m>]) -> Vec<CheckedObject<'m>> {
        let results = entries.par_iter().zip(self.check_queue_objects(entries));
        results.filter_map(|(entry, queue_object)| queue_object.or_else(|| self.check_entry(entry))).collect()
    }

    /// None if no rule applies to its kind.
    fn check_entry<'m>(&self, entry: &'m Entry<'m>) -> Option<CheckedObject<'m>> {
        let config = &self.engine.settings.kueue;
        match config.get_reviewed_type(&entry.item.api_version, &entry.item.kind) {
            _ if self.is_policy_only || policy_file::is_policy(entry) => Some(self.check_policy(entry)),
            Some(job_type) => Some(self.check_object(entry, job_type)),
            None => {
                malformed::find_type_typo(&entry.item, config).map(|finding| self.build_rejected_object(entry, finding))
            }
        }
    }

    fn check_policy<'m>(&self, entry: &'m Entry<'m>) -> CheckedObject<'m> {
        let findings =
            policy_file::check_policy(entry, &self.engine.settings.kueue, self.has_configuration, self.store);
        CheckedObject::new(entry, String::new(), String::new(), findings)
    }

    fn build_rejected_object<'m>(&self, entry: &'m Entry<'m>, finding: Finding) -> CheckedObject<'m> {
        let (namespace, name) = entry.item.identity(self.namespace);
        let findings = vec![LocatedFinding::new(entry.source, entry.item.locate(&finding.field), finding)];
        CheckedObject::new(entry, namespace, name, findings)
    }

    fn check_object<'m>(&self, entry: &'m Entry<'m>, job_type: &Arc<JobType>) -> CheckedObject<'m> {
        let Entry { source, item } = entry;
        let parsed = job_type.parse_view(item.json);
        let (namespace, name) = match parsed.as_ref().map(JobView::get_object_metadata) {
            Ok(metadata) if !metadata.namespace.is_empty() => {
                (metadata.namespace.to_string(), metadata.get_name_or_prefix().to_owned())
            }
            Ok(metadata) => (self.namespace.to_owned(), metadata.get_name_or_prefix().to_owned()),
            Err(_) => item.identity(self.namespace),
        };
        let mut findings =
            malformed::list_non_string_values(entry, parsed.as_ref().ok().filter(|view| view.parse_error.is_none()));
        if let Some(error) = parsed.as_ref().ok().and_then(|view| view.parse_error.clone()) {
            // The schema of a custom resource is not known here.
            malformed::add_parse_error(&mut findings, *error).map(Finding::downgrade_to_warning);
        }
        let mut invalid_metadata =
            parsed.as_ref().map_or_default(|view| invalid_metadata::list_invalid_metadata(job_type, view));
        let pipeline =
            AdmissionPipeline { engine: self.engine, job_type, namespace: &namespace, requester: self.requester };
        let outcome =
            parsed.and_then(|view| match self.old_objects.find(entry, &namespace, &view.get_object_metadata().name) {
                Some(old) => {
                    applied::run_update(pipeline, item.json, old, self.old_state.and_then(OldState::get_if_changed))
                }
                None => pipeline.run(&view, None),
            });
        let Outcome { value: verdict, misses } = outcome.unwrap_or_else(|error| {
            malformed::add_parse_error(&mut findings, error);
            Outcome::default()
        });
        // A rule about one of Kueue's keys has the more specific message.
        invalid_metadata.retain(|error| verdict.list_denials().all(|denial| denial.field != error.field));
        findings.extend(invalid_metadata);
        let locate = |finding: Finding| LocatedFinding::new(source, locate_field(item, &finding.field), finding);
        let mut findings: Vec<_> = findings.into_iter().chain(verdict.findings).map(locate).collect();
        findings.sort_by_key(|located| located.span);
        CheckedObject { entry, namespace, name, findings, patch: verdict.patch, misses, rendered_from: None }
    }
}

/// A label that admission would copy to the job is shown where it was written.
fn locate_field(item: &Item, field: &FieldPath) -> Span {
    if let [job @ .., _, Segment::Field(map), Segment::Key(key)] = field.segments()
        && map == "labels"
        && !item.has(field)
    {
        let job: FieldPath = job.iter().cloned().collect();
        let inherits_labels = !item.has(&job.join(path!["metadata", "labels"]));
        let template_label =
            inherits_labels.then(|| job.join(path!["spec", "template", "metadata", "labels"]).key(key));
        let annotation = job.join(path!["metadata", "annotations"]).key(key);
        if let Some(origin) = template_label.into_iter().chain([annotation]).find(|origin| item.has(origin)) {
            return item.locate(&origin);
        }
    }
    item.locate(field)
}
