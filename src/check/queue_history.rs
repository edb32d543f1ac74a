//! The queues, classes and namespaces before and after the checked change, for each set of objects.

use std::path::{Path, PathBuf};

use foldhash::{HashMap, HashSet};
use serde_json::json;

use super::paths::find_root;
use super::queue_objects::{get_administered_resource, get_object_key};
use super::{Entry, ObjectSet, git};
use crate::cluster::Store;
use crate::cluster::state::State;
use crate::engine::records::Record;
use crate::engine::{ClusterState, Lookup, ObjectKey, Resource};
use crate::job::names::join_api_version;
use crate::manifest::{Document, Excludes, Item, Source};

/// Where the previous versions of the objects come from.
#[derive(Clone, Copy)]
pub enum OldSource<'a> {
    Git {
        revision: &'a str,
        checked_paths: &'a [PathBuf],
        excludes: &'a Excludes,
        state: &'a State,
        state_paths: &'a [PathBuf],
        /// The output, at the revision, of the overlays and charts in `state_paths`.
        old_state_outputs: &'a [Source],
    },
    Files {
        old_paths: &'a [PathBuf],
        checked_paths: &'a [PathBuf],
    },
    Cluster,
}

#[derive(Clone, Copy)]
pub struct SetVersions<'a> {
    pub set: &'a ObjectSet,
    pub entries: &'a [Entry<'a>],
    /// The default for objects without `metadata.namespace`.
    pub namespace: &'a str,
    /// None if the previous objects are in the cluster, or in plain files in Git.
    pub old_objects: Option<&'a State>,
}

pub struct QueueHistory {
    sets: Vec<SetHistory>,
    /// The records of all sets together, if there is a state: they are then taken to be for one cluster.
    shared: Option<SetHistory>,
    /// What the files of `--state` had at the revision, for those that have changed.
    old_state_records: RecordSet,
    /// Whether the state is known to predate the change. Otherwise it may be the checked directory itself.
    is_state_old: bool,
}

#[derive(Default)]
struct SetHistory {
    old: RecordSet,
    current: RecordSet,
    deleted: Vec<DeletedObject>,
}

/// The state that the previous versions of one set's objects were applied to.
pub struct OldState {
    pub(super) store: Store,
    /// Whether any record differs from the one after the change.
    is_changed: bool,
}

impl OldState {
    /// None if the change leaves every record as it was.
    pub fn get_if_changed(&self) -> Option<&dyn ClusterState> {
        self.is_changed.then_some(&self.store)
    }
}

/// Records, each with the name of its file. As in the checked files, conflicting definitions make one unreadable.
#[derive(Default)]
struct RecordSet(HashMap<ObjectKey, (Record, String)>);

impl RecordSet {
    fn insert(&mut self, key: ObjectKey, record: Record, file: &str) {
        let (existing, _) = self.0.entry(key).or_insert_with(|| (record.clone(), file.to_owned()));
        if *existing != record {
            *existing = Record::Unreadable;
        }
    }

    fn insert_item(&mut self, source: &Source, item: &Item, default_namespace: &str) {
        if let Some(resource) = get_administered_resource(item) {
            let record = Record::decode(&resource, item.json).unwrap_or(Record::Unreadable);
            self.insert(get_object_key(&resource, item, default_namespace), record, &source.name);
        }
    }

    /// A document that does not parse is skipped, since it could not have been applied.
    fn insert_file(&mut self, source: &Source, default_namespace: &str) {
        // Most files hold only jobs, and have been parsed once already.
        if Resource::ADMINISTERED.iter().any(|resource| source.text.contains(resource.kind())) {
            for document in source.documents().into_iter().flatten() {
                document.items().iter().for_each(|item| self.insert_item(source, item, default_namespace));
            }
        }
    }

    fn merge(&mut self, other: &RecordSet) {
        other.0.iter().for_each(|(key, (record, file))| self.insert(key.clone(), record.clone(), file));
    }

    fn get(&self, key: &ObjectKey) -> Option<&Record> {
        self.0.get(key).map(|(record, _)| record)
    }
}

/// A finding needs a position, so each has a minimal manifest under the name of the file that contained it.
struct DeletedObject {
    key: ObjectKey,
    source: Source,
    document: Document,
}

impl DeletedObject {
    fn new(key: &ObjectKey, file: &str) -> DeletedObject {
        let (group, kind, _) = key.resource.get_api_names();
        let api_version = join_api_version(group, key.resource.list_versions().first().unwrap_or(&""));
        let mut manifest = json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": key.name}});
        if !key.namespace.is_empty() {
            manifest["metadata"]["namespace"] = key.namespace.clone().into();
        }
        let json = manifest.to_string();
        DeletedObject { key: key.clone(), document: Document::from_json(&json, 0), source: Source::new(file, json) }
    }
}

impl QueueHistory {
    /// `state_namespace` is the default namespace of the state's objects, or None if there is no state.
    pub fn read(
        source: OldSource,
        sets: &[SetVersions],
        state_namespace: Option<&str>,
    ) -> anyhow::Result<QueueHistory> {
        let mut sets = sets.iter().map(|set| source.read_set(set)).collect::<anyhow::Result<Vec<_>>>()?;
        let mut all = SetHistory::default();
        for set in &sets {
            all.old.merge(&set.old);
            all.current.merge(&set.current);
        }
        if source.shows_deletions() && state_namespace.is_some() {
            all.deleted = list_deleted_objects(&all, |_| false);
        } else if source.shows_deletions() {
            // Overlays for two clusters have the same objects, and only Git shows which of them had an object before.
            let is_git = matches!(source, OldSource::Git { .. });
            let added_keys =
                sets.iter().flat_map(|set| set.current.0.keys().filter(|key| !is_git || set.old.get(key).is_none()));
            let added_keys: HashSet<_> = added_keys.cloned().collect();
            for (index, set) in sets.iter_mut().enumerate() {
                // Every deleted file counts among the plain files, the first set, even if it was part of an overlay.
                let is_defined_elsewhere = |key: &ObjectKey| index == 0 && all.current.get(key).is_some();
                set.deleted = list_deleted_objects(set, |key| added_keys.contains(key) || is_defined_elsewhere(key));
            }
        }
        Ok(QueueHistory {
            sets,
            shared: state_namespace.map(|_| all),
            old_state_records: source.read_changed_state(state_namespace.unwrap_or_default())?,
            is_state_old: matches!(source, OldSource::Cluster),
        })
    }

    /// In ascending order of precedence.
    fn list_layers(&self, set_index: usize) -> impl DoubleEndedIterator<Item = &SetHistory> {
        self.shared.iter().chain(self.sets.get(set_index))
    }

    /// `base` is the state without any checked object.
    pub fn build_old_state(&self, set_index: usize, base: &Store) -> OldState {
        let layers = || self.list_layers(set_index);
        let mut store = base.clone();
        for (key, (record, _)) in layers().flat_map(|layer| &layer.current.0).filter(|_| !self.is_state_old) {
            if base.get(key.as_ref()).known() == Some(record) {
                store.set(key.as_ref(), None);
            }
        }
        let list_old_records = || self.old_state_records.0.iter().chain(layers().flat_map(|layer| &layer.old.0));
        for (key, (record, _)) in list_old_records() {
            store.set(key.as_ref(), Some(record.clone()));
        }
        let is_record_changed = |key: &ObjectKey| {
            let checked_record = layers().rev().find_map(|layer| layer.current.get(key));
            store.get(key.as_ref()).known() != checked_record.or_else(|| base.get(key.as_ref()).known())
        };
        let is_changed = layers()
            .any(|layer| !layer.deleted.is_empty() || layer.current.0.keys().any(is_record_changed))
            || list_old_records().any(|(key, _)| is_record_changed(key));
        OldState { store, is_changed }
    }

    /// Marks the deleted objects as absent in `store`, even if it does not list their kinds completely.
    pub fn apply_deletions(&self, set_index: usize, store: &mut Store) {
        for DeletedObject { key, .. } in self.list_layers(set_index).flat_map(|layer| &layer.deleted) {
            store.set(key.as_ref(), None);
            store.insert_read_result(key, None);
        }
    }

    /// The record that all sets together give `key`. None if they lack it, or if there is no state.
    pub fn get_shared_record(&self, key: &ObjectKey) -> Option<&Record> {
        self.shared.as_ref()?.current.get(key)
    }

    /// The objects that all sets together delete. Empty if there is no state.
    pub fn list_deleted_entries(&self) -> Vec<Entry<'_>> {
        let deleted = self.shared.iter().flat_map(|shared| &shared.deleted);
        deleted.map(|object| Entry { source: &object.source, item: object.document.root() }).collect()
    }
}

fn list_deleted_objects(history: &SetHistory, is_moved: impl Fn(&ObjectKey) -> bool) -> Vec<DeletedObject> {
    // The jobs in a deleted Namespace are deleted with it.
    let is_deleted =
        |key: &ObjectKey| key.resource != Resource::Namespace && history.current.get(key).is_none() && !is_moved(key);
    let mut deleted: Vec<_> = history.old.0.iter().filter(|(key, _)| is_deleted(key)).collect();
    deleted.sort_by_key(|&(key, (_, file))| (file, key.resource.kind(), &key.namespace, &key.name));
    deleted.into_iter().map(|(key, (_, file))| DeletedObject::new(key, file)).collect()
}

impl OldSource<'_> {
    fn read_set(self, versions: &SetVersions) -> anyhow::Result<SetHistory> {
        let (mut history, namespace) = (SetHistory::default(), versions.namespace);
        versions.entries.iter().for_each(|entry| history.current.insert_item(entry.source, &entry.item, namespace));
        if let Some(old_objects) = versions.old_objects {
            old_objects.items().for_each(|(source, item)| history.old.insert_item(source, &item, namespace));
        } else if let OldSource::Git { revision, checked_paths, excludes, .. } = self {
            let names: Vec<_> = versions.set.files.iter().map(|(source, _)| &*source.name).collect();
            let (is_checked, mut elsewhere) = (create_path_filter(checked_paths, Some(excludes)), RecordSet::default());
            let current_names: HashSet<_> = names.iter().copied().collect();
            for source in git::read_files_at_revision(revision, &names)? {
                let is_in_scope = current_names.contains(&*source.name) || is_checked(&source.name);
                if is_in_scope { &mut history.old } else { &mut elsewhere }.insert_file(&source, namespace);
            }
            // A file that was deleted outside the checked paths matters only if its objects have moved into them.
            elsewhere.0.retain(|key, _| history.current.get(key).is_some() && history.old.get(key).is_none());
            history.old.merge(&elsewhere);
        }
        Ok(history)
    }

    /// Whether a previous object would be among the checked ones if it still existed.
    fn shows_deletions(self) -> bool {
        let has_directory = |paths: &[PathBuf]| paths.iter().any(|path| path.is_dir());
        match self {
            OldSource::Git { .. } => true,
            // Single files that are compared with a directory are only a part of the new version.
            OldSource::Files { old_paths, checked_paths } => has_directory(checked_paths) || !has_directory(old_paths),
            OldSource::Cluster => false,
        }
    }

    /// A file of `--state` outside the checked repository has no previous version.
    fn read_changed_state(self, default_namespace: &str) -> anyhow::Result<RecordSet> {
        let mut records = RecordSet::default();
        let OldSource::Git { revision, checked_paths, state, state_paths, old_state_outputs, .. } = self else {
            return Ok(records);
        };
        let root = checked_paths.first().and_then(|path| find_root(path));
        let mut texts: HashMap<_, _> = state.items().map(|(source, _)| (&*source.name, &*source.text)).collect();
        texts.retain(|name, _| root.is_some() && Path::new(name).is_file() && find_root(Path::new(name)) == root);
        let names: Vec<_> = texts.keys().copied().collect();
        let is_state_file = create_path_filter(state_paths, None);
        for source in git::read_files_at_revision(revision, &names)? {
            if texts.get(&*source.name) != Some(&&*source.text) && is_state_file(&source.name) {
                records.insert_file(&source, default_namespace);
            }
        }
        for old_output in old_state_outputs {
            let (mut old, mut current) = (RecordSet::default(), RecordSet::default());
            old.insert_file(old_output, default_namespace);
            for (source, item) in state.items().filter(|(source, _)| source.name == old_output.name) {
                current.insert_item(source, &item, default_namespace);
            }
            old.0.retain(|key, (record, _)| current.get(key) != Some(&*record));
            records.merge(&old);
        }
        Ok(records)
    }
}

/// Returns whether a file is, or was before its deletion, under one of `paths` and not excluded.
fn create_path_filter<'a>(paths: &[PathBuf], excludes: Option<&'a Excludes>) -> impl Fn(&str) -> bool + use<'a> {
    let root = paths.iter().find_map(|path| find_root(path)).unwrap_or_default();
    let paths: HashSet<_> = paths.iter().filter_map(|path| path.canonicalize().ok()).collect();
    move |file| {
        // The name of a deleted file is relative to the repository's root.
        let file = Path::new(file).canonicalize().unwrap_or_else(|_| root.join(file));
        file.ancestors().any(|ancestor| paths.contains(ancestor))
            && !excludes.is_some_and(|excludes| excludes.contains(&file, false))
    }
}
