//! Cluster state read from files.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use serde::Deserialize;

use super::store::{Coverage, Store};
use crate::engine::records::Record;
use crate::engine::rules::list_configurable_rules;
use crate::engine::{ObjectRef, Resource};
use crate::integrations::REGISTRY;
use crate::job::names::split_api_version;
use crate::job::selector::Selector;
use crate::manifest::{Document, FileError, Item, Source, find_files};
use crate::path;
use crate::settings::{KueueConfig, KueueVersion, Policy, WebhookScope};
use crate::text::quote;

/// The type of a snapshot's header document, which lists the kinds that the snapshot contains completely.
pub const SNAPSHOT_API_VERSION: &str = "kueue-usher.io/v1";
pub const SNAPSHOT_KIND: &str = "Snapshot";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct SnapshotHeader {
    covers: Vec<String>,
    /// The kinds that are complete only in some namespaces.
    covers_by_namespace: Option<BTreeMap<String, Vec<String>>>,
    kueue_version: Option<KueueVersion>,
    webhook_scopes: Option<Vec<SerializedScope>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct SerializedScope {
    kind: String,
    #[serde(default)]
    namespace_selector: Selector,
    #[serde(default)]
    object_selector: Selector,
}

impl SerializedScope {
    fn into_scope(self) -> WebhookScope {
        let SerializedScope { kind, namespace_selector, object_selector } = self;
        WebhookScope { kind, namespace_selector, object_selector }
    }
}

/// What is known about a Kueue installation besides its Configuration.
#[derive(Default)]
pub struct KueueMetadata {
    pub version: Option<KueueVersion>,
    pub webhook_scopes: Vec<WebhookScope>,
}

/// State files, parsed.
#[derive(Default)]
pub struct State(Vec<(Source, Vec<Document>)>);

impl State {
    /// Reads files and directories. Any error is fatal, since partial state would give wrong verdicts.
    pub fn read(paths: &[PathBuf]) -> Result<State, FileError> {
        let mut files = Vec::new();
        for path in paths {
            let found = find_files(path);
            if found.is_empty() {
                return Err(FileError::new(path.display(), "holds no YAML or JSON file"));
            }
            files.extend(found);
        }
        let sources: Vec<_> = files.into_par_iter().map(|path| read_file(&path?)).collect();
        sources.into_iter().collect::<Result<_, _>>().map(State)
    }

    /// A later file has precedence.
    pub fn from_files(files: Vec<(Source, Vec<Document>)>) -> State {
        State(files)
    }

    pub fn into_files(self) -> Vec<(Source, Vec<Document>)> {
        self.0
    }

    /// Adds `source` with the lowest precedence, so that objects in other files replace its objects.
    pub fn prepend_source(&mut self, source: Source) -> Result<(), FileError> {
        self.0.insert(0, parse_source(source)?);
        Ok(())
    }

    pub fn items(&self) -> impl Iterator<Item = (&Source, Item<'_>)> {
        let documents =
            self.0.iter().flat_map(|(source, documents)| documents.iter().map(move |document| (source, document)));
        documents.flat_map(|(source, document)| document.items().into_iter().map(move |item| (source, item)))
    }

    /// The last Configuration among the files. One in a ConfigMap outside `kueue_namespace` is used only if there is no other.
    pub fn configuration(&self, kueue_namespace: &str) -> Result<Option<KueueConfig>, FileError> {
        let found = self.items().filter_map(|(source, item)| {
            let config = KueueConfig::find_in_item(source, &item, kueue_namespace, REGISTRY).transpose()?;
            Some((item.identity(kueue_namespace).0 == kueue_namespace, config))
        });
        found.max_by_key(|(is_in_kueue_namespace, _)| *is_in_kueue_namespace).map(|(_, config)| config).transpose()
    }

    /// Each field comes from the last snapshot header that has it.
    pub fn get_kueue_metadata(&self) -> Result<KueueMetadata, FileError> {
        let mut metadata = KueueMetadata::default();
        for (source, item) in self.items().filter(|(_, item)| is_snapshot_header(item)) {
            let header = decode_header(source, &item)?;
            metadata.version = header.kueue_version.or(metadata.version);
            if let Some(scopes) = header.webhook_scopes {
                metadata.webhook_scopes = scopes.into_iter().map(SerializedScope::into_scope).collect();
            }
        }
        Ok(metadata)
    }

    /// The policy in the last snapshot header that has one.
    pub fn get_policy(&self) -> Result<Option<Policy>, FileError> {
        let policies = self.items().filter(|(_, item)| is_snapshot_header(item)).filter_map(|(source, header)| {
            let (_, json) = header.entries(path![]).into_iter().find(|(key, _)| &**key == "policy")?;
            Some((source, Item { json, ..header }))
        });
        policies.last().map(|(source, item)| Policy::from_item(source, &item, &list_configurable_rules())).transpose()
    }

    /// The records. An object without a namespace is in `default_namespace`.
    pub fn store(&self, config: &KueueConfig, default_namespace: &str) -> Result<Store, FileError> {
        let mut store = Store::default();
        let mut is_snapshot = false;
        for (source, item) in self.items() {
            if is_snapshot_header(&item) {
                is_snapshot = true;
                let header = decode_header(source, &item)?;
                list_resources(&header.covers).for_each(|resource| store.raise_coverage(&resource, Coverage::All));
                for (namespace, kinds) in header.covers_by_namespace.iter().flatten() {
                    list_resources(kinds).for_each(|resource| store.add_complete_namespace(&resource, namespace));
                }
            } else if let Some(resource) = get_resource(&item, config) {
                let (namespace, name) = item.identity(default_namespace);
                store.set(ObjectRef::new(&resource, &namespace, &name), Some(decode_record(&resource, source, &item)?));
                if !is_snapshot {
                    store.raise_coverage(&resource, Coverage::All);
                }
            }
        }
        if !self.0.is_empty() && !is_snapshot {
            store.raise_coverage(&Resource::LimitRange, Coverage::AssumedAll);
            store.raise_coverage(&Resource::Cohort, Coverage::AssumedAll);
        }
        Ok(store)
    }
}

fn read_file(path: &Path) -> Result<(Source, Vec<Document>), FileError> {
    let source = Source::open(path)?;
    if source.text.starts_with("version https://git-lfs") {
        return Err(FileError::new(&source.name, "is a Git LFS pointer; run `git lfs pull`"));
    }
    parse_source(source)
}

fn parse_source(source: Source) -> Result<(Source, Vec<Document>), FileError> {
    let documents = source.parse_all_documents()?;
    Ok((source, documents))
}

fn is_snapshot_header(item: &Item) -> bool {
    &*item.kind == SNAPSHOT_KIND && item.api_version.starts_with("kueue-usher.io/")
}

fn decode_header(source: &Source, header: &Item) -> Result<SnapshotHeader, FileError> {
    if &*header.api_version != SNAPSHOT_API_VERSION {
        let cause = format!("this snapshot is {}, from a later kueue-usher; upgrade", quote(&header.api_version));
        return Err(source.error_at(header.locate(path!["apiVersion"]), cause));
    }
    source.decode(header)
}

fn list_resources(kinds: &[String]) -> impl Iterator<Item = Resource> {
    Resource::ADMINISTERED.into_iter().filter(|resource| kinds.iter().any(|kind| kind == resource.kind()))
}

/// The resource of `item`, if it is a Workload or in [`Resource::ADMINISTERED`].
pub fn get_setup_resource(item: &Item) -> Option<Resource> {
    let group = split_api_version(&item.api_version).0;
    let mut resources = Resource::ADMINISTERED.into_iter().chain([Resource::Workload]);
    resources.find(|resource| resource.kind() == &*item.kind && resource.get_api_names().0 == group)
}

/// Like [`get_setup_resource`], but also maps a job kind to [`Resource::Owner`].
pub fn get_resource(item: &Item, config: &KueueConfig) -> Option<Resource> {
    get_setup_resource(item).or_else(|| config.job_type(&item.api_version, &item.kind).cloned().map(Resource::Owner))
}

pub fn decode_record(resource: &Resource, source: &Source, item: &Item) -> Result<Record, FileError> {
    let record = Record::decode(resource, item.json).map_err(|error| source.decode_error(item, &error))?;
    if !matches!(resource, Resource::Owner(_)) && item.identity("").1.is_empty() {
        return Err(source
            .error_at(item.locate(path!["metadata", "name"]), format_args!("this {} has no name", resource.kind())));
    }
    Ok(record)
}
