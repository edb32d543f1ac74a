//! A TTL cache of live reads, shared between reviews.

use std::hash::BuildHasher;
use std::sync::Arc;
use std::time::Duration;

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use tokio::sync::OnceCell;
use tokio::time::Instant;

use crate::engine::records::Record;
use crate::engine::{LookupResult, ObjectKey, ObjectRef, Resource};

const OBJECT_TTL: Duration = Duration::from_secs(1);
const ALLOWED_ACCESS_TTL: Duration = Duration::from_secs(30);
/// Short, so that a new role binding takes effect quickly.
const DENIED_ACCESS_TTL: Duration = Duration::from_secs(2);
const MAX_ENTRIES: usize = 4096;
/// Keys hold text from requests. A read with a larger key is not shared.
const MAX_KEY_BYTES: usize = 4096;

#[derive(Debug, Clone)]
pub struct ReadError {
    pub cause: String,
    pub retry_after: Option<Duration>,
}

/// One read from the API server.
pub struct Read {
    /// The TTL counts from before the request was sent.
    started: Instant,
    /// The record, or `None` for an absent object.
    pub result: OnceCell<Result<Option<Record>, ReadError>>,
}

impl Read {
    pub fn new() -> Arc<Read> {
        Arc::new(Read { started: Instant::now(), result: OnceCell::new() })
    }

    pub fn get_lookup_result(&self) -> Option<LookupResult<&Record>> {
        Some(self.result.get()?.as_ref().ok()?.as_ref().map_or(LookupResult::Absent, LookupResult::Known))
    }

    fn is_reusable(&self, resource: &Resource) -> bool {
        let ttl = match (resource, self.result.get()) {
            (_, Some(Err(_))) => return false,
            (Resource::Access(_), Some(Ok(Some(_)))) => ALLOWED_ACCESS_TTL,
            (Resource::Access(_), _) => DENIED_ACCESS_TTL,
            _ => OBJECT_TTL,
        };
        self.started.elapsed() < ttl
    }
}

/// A `HashTable` can be searched with a borrowed [`ObjectRef`]; a `HashMap` would need an allocated [`ObjectKey`].
#[derive(Default)]
pub struct ReadCache {
    entries: HashTable<(ObjectKey, Arc<Read>)>,
    hasher: RandomState,
}

impl ReadCache {
    /// A read of the object that is in flight or has succeeded, within its TTL.
    pub fn get(&self, object: ObjectRef) -> Option<&Arc<Read>> {
        let (_, read) =
            self.entries.find(hash_object_ref(&self.hasher, object), |(key, _)| is_same_object(key, object))?;
        read.is_reusable(object.resource).then_some(read)
    }

    /// Returns a new read, which later reviews share if its resource allows that.
    pub fn start_read(&mut self, key: &ObjectKey) -> Arc<Read> {
        let read = Read::new();
        if !is_shareable(key) {
            return read;
        }
        self.remove(key.as_ref());
        if self.entries.len() >= MAX_ENTRIES {
            self.remove_expired();
            // Freeing at least half keeps insertion amortized O(1). An evicted entry costs one more read.
            if self.entries.len() > MAX_ENTRIES / 2 {
                self.entries.clear();
            }
        }
        let hash_owned_key = |key: &ObjectKey| hash_object_ref(&self.hasher, key.as_ref());
        self.entries.insert_unique(hash_owned_key(key), (key.clone(), read.clone()), |(key, _)| hash_owned_key(key));
        read
    }

    pub fn remove(&mut self, object: ObjectRef) {
        if let Ok(entry) =
            self.entries.find_entry(hash_object_ref(&self.hasher, object), |(key, _)| is_same_object(key, object))
        {
            entry.remove();
        }
    }

    pub fn remove_resource(&mut self, resource: &Resource) {
        self.entries.retain(|(key, _)| key.resource != *resource);
    }

    pub fn remove_expired(&mut self) {
        self.entries.retain(|(key, read)| read.is_reusable(&key.resource));
    }
}

fn is_shareable(key: &ObjectKey) -> bool {
    let resource_bytes = match &key.resource {
        // No watch invalidates these, and an outdated one would let work run outside its quota.
        Resource::Workload | Resource::Manifest(_) => return false,
        Resource::Access(request) => request.user_info.len() + request.api_version.len() + request.kind.len(),
        _ => 0,
    };
    resource_bytes + key.namespace.len() + key.name.len() + key.uid.len() <= MAX_KEY_BYTES
}

fn hash_object_ref(hasher: &RandomState, object: ObjectRef) -> u64 {
    hasher.hash_one((object.resource, object.namespace, object.name, object.uid))
}

pub fn is_same_object(key: &ObjectKey, object: ObjectRef) -> bool {
    key.name == object.name
        && key.namespace == object.namespace
        && key.uid == object.uid
        && key.resource == *object.resource
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::AccessRequest;

    fn create_access(user_info: &str) -> Resource {
        Resource::Access(Arc::new(AccessRequest {
            user_info: user_info.to_owned(),
            verb: "update",
            api_version: "batch/v1".to_owned(),
            kind: "Job".to_owned(),
            plural: Some("jobs"),
            subresource: Some("status"),
        }))
    }

    fn insert_read(cache: &mut ReadCache, resource: &Resource, record: Option<Record>) -> ObjectKey {
        let key = ObjectRef::new(resource, "ml", "a").to_key();
        cache.start_read(&key).result.set(Ok(record)).unwrap();
        key
    }

    #[tokio::test(start_paused = true)]
    async fn ttl_depends_on_resource_and_result() {
        let job_type = crate::build_release_config().job_type("batch/v1", "Job").unwrap().clone();
        for (resource, record, expected_seconds) in [
            (Resource::Workload, Some(Record::Exists), 0),
            (Resource::Workload, None, 0),
            (Resource::Manifest(job_type), Some(Record::Exists), 0),
            (Resource::LocalQueue, None, 1),
            (create_access("user"), None, 2),
            (create_access("user"), Some(Record::Exists), 30),
            (create_access(&"u".repeat(MAX_KEY_BYTES)), Some(Record::Exists), 0),
        ] {
            let (mut cache, started) = (ReadCache::default(), Instant::now());
            let key = insert_read(&mut cache, &resource, record);
            while cache.get(key.as_ref()).is_some() {
                tokio::time::advance(Duration::from_millis(500)).await;
            }
            assert_eq!(started.elapsed(), Duration::from_secs(expected_seconds), "{resource:?}");
        }
    }

    #[tokio::test(start_paused = true)]
    async fn cache_is_per_requester_and_bounded() {
        let mut cache = ReadCache::default();
        for index in 0..3 * MAX_ENTRIES {
            let access = create_access(&index.to_string());
            assert!(cache.get(ObjectRef::new(&access, "ml", "a")).is_none());
            let key = insert_read(&mut cache, &access, Some(Record::Exists));
            assert!(cache.get(key.as_ref()).is_some() && cache.entries.len() <= MAX_ENTRIES);
        }
    }
}
