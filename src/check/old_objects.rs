//! Pairs each object with its previous version: in Git, in other files, or in the cluster.

use std::hash::BuildHasher;
use std::path::Path;

use foldhash::quality::FixedState;
use foldhash::{HashMap, HashSet};
use futures_util::{StreamExt, TryStreamExt, stream};
use kube::Client;
use rayon::prelude::*;

use super::queue_objects::get_object_key;
use super::{Entry, ObjectSet, git};
use crate::cluster::client::to_anyhow_error;
use crate::cluster::discovery::ApiCatalog;
use crate::cluster::raw::FullObject;
use crate::cluster::state::State;
use crate::job::names::is_dns_subdomain;
use crate::job::names::split_api_version;
use crate::manifest::{Item, Source};
use crate::queue_objects::find_intended_kind;
use crate::settings::KueueConfig;

const MAX_CONCURRENT_READS: usize = 8;

#[derive(PartialEq)]
pub enum Origin {
    File(String),
    Cluster,
}

pub struct OldObject {
    pub origin: Origin,
    pub json: String,
}

/// Group, kind, namespace and name.
type Identity = [String; 4];

fn build_identity(item: &Item, (namespace, name): (String, String)) -> Identity {
    [split_api_version(&item.api_version).0.to_owned(), item.kind.to_string(), namespace, name]
}

#[derive(Default)]
pub struct OldObjects {
    objects: Vec<OldObject>,
    /// The index of the last object with each key of [`list_keys`].
    indexes: HashMap<u64, usize>,
}

/// The hashes under which an object is found, the most specific first: by its file, then by ever shorter suffixes of
/// the file's path, and each first together with its content.
fn list_keys(identity: &Identity, file: &str, json: &str) -> impl Iterator<Item = u64> + use<> {
    let hasher = FixedState::default();
    let (identity, content) = (hasher.hash_one(identity), hasher.hash_one(json));
    let suffixes = Path::new(file).iter().rev().scan(identity, |hash, name| {
        *hash = hasher.hash_one((*hash, name));
        Some(*hash)
    });
    let mut paths: Vec<_> = [identity].into_iter().chain(suffixes).collect();
    paths.push(hasher.hash_one((identity, file, "whole path")));
    paths.into_iter().rev().flat_map(move |path| [hasher.hash_one((path, content)), path])
}

/// The objects that are being checked.
pub struct CurrentObjects<'a> {
    pub entries: &'a [Entry<'a>],
    pub config: &'a KueueConfig,
    pub namespace: &'a str,
}

impl CurrentObjects<'_> {
    fn identify(&self, item: &Item) -> Option<Identity> {
        if self.config.get_reviewed_type(&item.api_version, &item.kind).is_some() {
            return Some(build_identity(item, item.identity(self.namespace)));
        }
        let key = get_object_key(find_intended_kind(&item.api_version, &item.kind)?, item, self.namespace);
        Some(build_identity(item, (key.namespace, key.name)))
    }

    pub fn find_old_in_files(&self, old: &State) -> OldObjects {
        let found =
            old.items().filter_map(|(source, item)| Some((self.identify(&item)?, &*source.name, item.json.to_owned())));
        self.index_old_objects(found)
    }

    /// A file that does not parse at `revision` is skipped, since it could not have been applied.
    pub fn find_old_in_git(&self, set: &ObjectSet, revision: &str) -> anyhow::Result<OldObjects> {
        let names: Vec<_> = set.files.iter().map(|(source, _)| &*source.name).collect();
        let sources = git::read_files_at_revision(revision, &names)?;
        let objects = |source: &Source| -> Vec<_> {
            let documents: Vec<_> = source.documents().into_iter().flatten().collect();
            let items = documents.iter().flat_map(|document| document.items());
            items.filter_map(|item| Some((self.identify(&item)?, item.json.to_owned()))).collect()
        };
        let found: Vec<_> = sources.par_iter().map(|source| (&*source.name, objects(source))).collect();
        Ok(self.index_old_objects(
            found.into_iter().flat_map(|(file, objects)| objects.into_iter().map(move |(id, json)| (id, file, json))),
        ))
    }

    fn index_old_objects<'f>(&self, found: impl Iterator<Item = (Identity, &'f str, String)>) -> OldObjects {
        let current = self.entries.iter().filter_map(|entry| Some((self.identify(&entry.item)?, &*entry.source.name)));
        let current: HashSet<_> = current.collect();
        let mut old_objects = OldObjects::default();
        for (identity, file, json) in found {
            // If its file still contains it, an object of the same name in another file is a new object.
            let key_count = if current.contains(&(identity.clone(), file)) { 2 } else { usize::MAX };
            let keys = list_keys(&identity, file, &json).take(key_count);
            old_objects.insert(keys, OldObject { origin: Origin::File(file.to_owned()), json });
        }
        old_objects
    }

    pub async fn find_old_in_cluster(&self, client: &Client, catalog: &ApiCatalog) -> anyhow::Result<OldObjects> {
        let api_types = self.entries.iter().filter_map(|Entry { item, .. }| {
            Some((self.identify(item)?, &catalog.get(&item.api_version, &item.kind)?.api_type))
        });
        let api_types: HashMap<_, _> = api_types
            .filter(|([.., namespace, name], _)| {
                (namespace.is_empty() || is_dns_subdomain(namespace)) && is_dns_subdomain(name)
            })
            .collect();
        let reads = stream::iter(api_types).map(|(identity, api_type)| async move {
            let [.., namespace, name] = &identity;
            let live =
                FullObject::create_api(client, api_type, namespace).get_opt(name).await.map_err(to_anyhow_error)?;
            anyhow::Ok((identity, live))
        });
        let mut old_objects = OldObjects::default();
        for (identity, live) in reads.buffer_unordered(MAX_CONCURRENT_READS).try_collect::<Vec<_>>().await? {
            if let Some(live) = live {
                let old_object = OldObject { origin: Origin::Cluster, json: live.json().to_owned() };
                old_objects.insert(list_keys(&identity, "", ""), old_object);
            }
        }
        Ok(old_objects)
    }
}

impl OldObjects {
    fn insert(&mut self, keys: impl Iterator<Item = u64>, object: OldObject) {
        self.indexes.extend(keys.map(|key| (key, self.objects.len())));
        self.objects.push(object);
    }

    /// If several overlays have the name, the one whose path has the longest common suffix with that of `entry`.
    pub fn find(&self, entry: &Entry, namespace: &str, name: &str) -> Option<&OldObject> {
        if self.objects.is_empty() || name.is_empty() {
            return None;
        }
        let identity = build_identity(&entry.item, (namespace.to_owned(), name.to_owned()));
        let index = list_keys(&identity, &entry.source.name, entry.item.json).find_map(|key| self.indexes.get(&key))?;
        self.objects.get(*index)
    }
}
