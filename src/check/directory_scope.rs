//! Keeps an object that names no namespace apart from the LocalQueues of unrelated directories.
//!
//! Such an object is only assumed to be in `default`, so a LocalQueue elsewhere in a repository may have the name of
//! its queue by coincidence.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::report::CheckedObject;
use super::{Entry, overlay_entries_in_namespaces};
use crate::cluster::{Store, state};
use crate::engine::{ObjectRef, Resource};
use crate::settings::KueueConfig;

/// Checks again each of `objects` that names no namespace, with only those LocalQueues of `namespace` that are in its
/// directory, above it or below it. `store` must have no other source than `entries`, and is not usable afterwards.
pub fn recheck_by_directory<'a>(
    objects: &mut [CheckedObject<'a>],
    entries: &[Entry],
    store: &mut Store,
    (config, namespace): (&KueueConfig, &str),
    check_entry: impl Fn(&Store, &'a Entry<'a>) -> Option<CheckedObject<'a>>,
) {
    let mut queues = BTreeMap::<PathBuf, Vec<&Entry>>::new();
    for entry in entries.iter().filter(|entry| &*entry.item.kind == Resource::LocalQueue.kind()) {
        if state::get_setup_resource(&entry.item).is_some() && entry.item.identity(namespace).0 == namespace {
            queues.entry(get_directory(entry)).or_default().push(entry);
        }
    }
    if queues.is_empty() {
        return;
    }
    let mut objects_by_directory = BTreeMap::<PathBuf, Vec<&mut CheckedObject<'a>>>::new();
    for object in objects.iter_mut().filter(|object| object.namespace == namespace) {
        if state::get_setup_resource(&object.entry.item).is_none() && object.entry.item.identity("").0.is_empty() {
            objects_by_directory.entry(get_directory(object.entry)).or_default().push(object);
        }
    }
    let mut visible: Vec<_> = queues.values().flatten().copied().collect();
    let queue_count = visible.len();
    for (directory, objects) in objects_by_directory {
        let above = directory.ancestors().skip(1).filter_map(|parent| queues.get(parent));
        let below = queues.range(directory.clone()..).take_while(|(other, _)| other.starts_with(&directory));
        let related: Vec<_> = above.chain(below.map(|(_, entries)| entries)).flatten().copied().collect();
        if related.len() == queue_count {
            continue;
        }
        for queue in &visible {
            store.set(ObjectRef::new(&Resource::LocalQueue, namespace, &queue.item.identity(namespace).1), None);
        }
        overlay_entries_in_namespaces(store, related.iter().map(|entry| (*entry, namespace)), config);
        visible = related;
        for object in objects {
            if let Some(rechecked) = check_entry(store, object.entry) {
                *object = rechecked;
            }
        }
    }
}

/// Relative to the working directory, which is the empty path, unless the path argument is absolute.
fn get_directory(entry: &Entry) -> PathBuf {
    Path::new(&entry.source.name).parent().map_or_default(Path::to_owned)
}
