//! Watched records and recent live reads, combined into one [`Lookup`].

use std::sync::Arc;

use foldhash::HashSet;

use super::read_cache::{Read, ReadCache, is_same_object};
use super::store::{Store, Table};
use crate::engine::queues::ClusterQueueSummaries;
use crate::engine::records::Record;
use crate::engine::{ClusterState, Lookup, LookupResult, ObjectKey, ObjectRef, Records, Resource};

#[derive(Default)]
pub struct Cache {
    store: Store,
    /// The resources whose watch may have stalled. Unlike stale ones they still count in lists, so that the first review
    /// after an idle period keeps its warnings about quota.
    unverified: HashSet<Resource>,
    pub reads: ReadCache,
}

/// The outcome of the reads that were made for one review.
#[derive(Default)]
pub struct ReviewReads {
    /// Valid for the whole review, even after their TTL.
    pub completed: Vec<(ObjectKey, Arc<Read>)>,
    /// Stale records that could not be confirmed, and are used as they are.
    pub fallbacks: Vec<ObjectKey>,
}

impl Cache {
    /// Applies a watch event, which invalidates any cached read of `object`. Returns whether the record changed.
    pub fn set(&mut self, object: ObjectRef, record: Option<Record>) -> bool {
        self.reads.remove(object);
        self.store.set(object, record)
    }

    pub fn replace(&mut self, resource: &Resource, table: Option<Table>) {
        self.reads.remove_resource(resource);
        self.unverified.remove(resource);
        self.store.replace(resource, table);
    }

    pub fn set_stale(&mut self, resource: &Resource, is_stale: bool) {
        self.unverified.remove(resource);
        self.store.set_stale(resource, is_stale);
    }

    pub fn mark_unverified(&mut self, resource: &Resource) {
        self.unverified.insert(resource.clone());
    }

    /// A record that is used only if the read that should confirm it fails.
    fn get_unconfirmed_record(&self, object: ObjectRef) -> Option<&Record> {
        match self.unverified.contains(object.resource) {
            true => self.store.get(object).known(),
            false => self.store.get_stale_record(object),
        }
    }

    /// Combines the cache with the reads of one review.
    pub fn create_view<'a>(&'a self, review_reads: &'a ReviewReads) -> CacheView<'a> {
        CacheView { cache: self, review_reads }
    }
}

pub struct CacheView<'a> {
    cache: &'a Cache,
    review_reads: &'a ReviewReads,
}

impl CacheView<'_> {
    /// Whether a stale record can replace a failed read of the object, and has not done so already.
    pub fn has_unused_fallback(&self, object: ObjectRef) -> bool {
        self.cache.get_unconfirmed_record(object).is_some() && self.get_fallback(object).is_none()
    }

    fn get_fallback(&self, object: ObjectRef) -> Option<LookupResult<&Record>> {
        self.review_reads.fallbacks.iter().find(|key| is_same_object(key, object))?;
        self.cache.get_unconfirmed_record(object).map(LookupResult::Known)
    }

    fn get_read_result(&self, object: ObjectRef) -> Option<LookupResult<&Record>> {
        let completed =
            self.review_reads.completed.iter().find(|(key, _)| is_same_object(key, object)).map(|(_, read)| read);
        completed.or_else(|| self.cache.reads.get(object))?.get_lookup_result()
    }
}

impl Lookup for CacheView<'_> {
    fn get(&self, object: ObjectRef) -> LookupResult<&Record> {
        let is_verified = !self.cache.unverified.contains(object.resource);
        match if is_verified { self.cache.store.get(object) } else { LookupResult::Unknown } {
            // A Namespace is read even when it is cached, in case its labels have just changed.
            LookupResult::Known(record) if *object.resource != Resource::Namespace => LookupResult::Known(record),
            LookupResult::Known(record) => self.get_read_result(object).unwrap_or(LookupResult::Known(record)),
            // The watch may lag, so only a live read proves absence.
            LookupResult::Absent | LookupResult::Unknown => {
                self.get_read_result(object).or_else(|| self.get_fallback(object)).unwrap_or(LookupResult::Unknown)
            }
        }
    }

    fn list(&self, resource: &Resource, namespace: &str) -> Records<'_> {
        self.cache.store.list(resource, namespace)
    }

    fn is_complete(&self, resource: &Resource) -> bool {
        self.cache.store.is_complete(resource)
    }

    fn can_authorize(&self) -> bool {
        true
    }

    fn is_current(&self, object: ObjectRef) -> bool {
        // Labels and owners change just before the requests that depend on them, so a watch may lag.
        let is_watch_sufficient = !matches!(object.resource, Resource::Namespace | Resource::Owner(_));
        (is_watch_sufficient && self.cache.store.get(object).known().is_some())
            || self.get_read_result(object).is_some()
    }
}

impl ClusterState for CacheView<'_> {
    fn get_queue_summaries(&self) -> &ClusterQueueSummaries {
        self.cache.store.get_queue_summaries()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unverified_record_needs_a_read_but_is_listed() {
        let (resource, mut cache) = (Resource::WorkloadPriorityClass, Cache::default());
        let object = ObjectRef::new(&resource, "", "high");
        cache.set(object, Some(Record::Exists));
        cache.mark_unverified(&resource);

        let no_reads = ReviewReads::default();
        let view = cache.create_view(&no_reads);
        assert!(view.get(object).known().is_none() && view.has_unused_fallback(object));
        assert_eq!(view.list(&resource, "").count(), 1);
        let failed_read = ReviewReads { fallbacks: vec![object.to_key()], ..ReviewReads::default() };
        assert_eq!(cache.create_view(&failed_read).get(object).known(), Some(&Record::Exists));

        cache.set_stale(&resource, false);
        assert_eq!(cache.create_view(&no_reads).get(object).known(), Some(&Record::Exists));
    }
}
