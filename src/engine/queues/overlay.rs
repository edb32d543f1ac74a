//! Cluster state as it would be after some objects are applied or deleted.

use std::sync::OnceLock;

use foldhash::HashMap;

use super::summary::{ClusterQueueSummaries, ClusterState};
use crate::engine::lookup::{Lookup, LookupResult, Records};
use crate::engine::records::Record;
use crate::engine::resource::{ObjectKey, ObjectRef, Resource};

/// The new record of each object, or None if it is deleted.
pub type RecordChanges = HashMap<ObjectKey, Option<Record>>;

pub struct StateOverlay<'a> {
    base: &'a dyn Lookup,
    changes: &'a RecordChanges,
    queue_summaries: OnceLock<ClusterQueueSummaries>,
}

impl<'a> StateOverlay<'a> {
    pub fn new(base: &'a dyn Lookup, changes: &'a RecordChanges) -> Self {
        StateOverlay { base, changes, queue_summaries: OnceLock::new() }
    }
}

impl Lookup for StateOverlay<'_> {
    fn get(&self, object: ObjectRef) -> LookupResult<&Record> {
        match self.changes.get(&object.to_key()) {
            Some(Some(record)) => LookupResult::Known(record),
            Some(None) => LookupResult::Absent,
            None => self.base.get(object),
        }
    }

    fn list(&self, resource: &Resource, namespace: &str) -> Records<'_> {
        let scope = ObjectRef::new(resource, namespace, "");
        let changed: HashMap<_, _> = self
            .changes
            .iter()
            .filter(|(key, _)| key.resource == *resource && key.namespace == scope.namespace)
            .map(|(key, record)| (key.name.as_str(), record.as_ref()))
            .collect();
        let applied: Vec<_> = changed.iter().filter_map(|(name, record)| Some((*name, (*record)?))).collect();
        let unchanged = self.base.list(resource, namespace).filter(move |(name, _)| !changed.contains_key(name));
        Box::new(unchanged.chain(applied))
    }

    fn is_complete(&self, resource: &Resource) -> bool {
        self.base.is_complete(resource)
    }
}

impl ClusterState for StateOverlay<'_> {
    fn get_queue_summaries(&self) -> &ClusterQueueSummaries {
        self.queue_summaries.get_or_init(|| ClusterQueueSummaries::compute(self))
    }
}
