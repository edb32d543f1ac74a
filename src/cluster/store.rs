//! In-memory tables of records.

use std::sync::OnceLock;

use foldhash::{HashMap, HashSet};

use crate::engine::queues::ClusterQueueSummaries;
use crate::engine::records::Record;
use crate::engine::{ClusterState, Lookup, LookupResult, ObjectKey, ObjectRef, Records, Resource};

/// Whether a table holds all objects of its resource.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Coverage {
    #[default]
    Partial,
    /// Treated as complete for aggregation, but a missing name is `Unknown`, not `Absent`.
    AssumedAll,
    All,
}

/// The records of one resource, by namespace and name.
#[derive(Debug, Clone, Default)]
pub struct Table {
    coverage: Coverage,
    /// The namespaces of which it holds all objects, whatever `coverage` is.
    complete_namespaces: Vec<String>,
    /// Whether the watch may have missed events. [`Lookup`] ignores a stale table, so no summary is computed from it.
    is_stale: bool,
    unreadable_count: usize,
    namespaces: HashMap<Box<str>, HashMap<Box<str>, Record>>,
}

/// Comparing empty strings, whose pointers dangle, sends glibc's AVX-512 `memcmp` down a slow path.
fn get_namespace_key(namespace: &str) -> &str {
    if namespace.is_empty() { "/" } else { namespace }
}

impl Table {
    /// Stores `record`, or removes the object if it is `None`. Returns whether the table changed.
    pub fn set(&mut self, namespace: &str, name: &str, record: Option<Record>) -> bool {
        if self.get(namespace, name) == record.as_ref() {
            return false;
        }
        let names = self.namespaces.entry(get_namespace_key(namespace).into()).or_default();
        self.unreadable_count += usize::from(record == Some(Record::Unreadable));
        let replaced = match record {
            Some(record) => names.insert(name.into(), record),
            None => names.remove(name),
        };
        self.unreadable_count -= usize::from(replaced == Some(Record::Unreadable));
        if names.is_empty() {
            self.namespaces.remove(get_namespace_key(namespace));
        }
        true
    }

    fn has_complete_namespace(&self, namespace: &str) -> bool {
        self.complete_namespaces.iter().any(|name| name == namespace)
    }

    fn get(&self, namespace: &str, name: &str) -> Option<&Record> {
        self.namespaces.get(get_namespace_key(namespace))?.get(name)
    }
}

#[derive(Debug, Clone, Default)]
pub struct Store {
    tables: HashMap<Resource, Table>,
    /// Objects whose read returned 404 Not Found.
    absent: HashSet<ObjectKey>,
    queue_summaries: OnceLock<ClusterQueueSummaries>,
}

impl Store {
    /// Stores `record`, or removes the object if it is `None`. Returns whether the table changed.
    pub fn set(&mut self, object: ObjectRef, record: Option<Record>) -> bool {
        let changed =
            self.tables.entry(object.resource.clone()).or_default().set(object.namespace, object.name, record);
        if changed {
            self.invalidate_queue_summaries(object.resource);
        }
        changed
    }

    /// Stores the result of a read. `None` marks the object as absent.
    pub fn insert_read_result(&mut self, key: &ObjectKey, record: Option<Record>) {
        match record {
            Some(record) => self.set(key.as_ref(), Some(record)),
            None => self.absent.insert(key.clone()),
        };
    }

    /// Replaces all records of `resource`, or removes its table if `table` is `None`.
    pub fn replace(&mut self, resource: &Resource, table: Option<Table>) {
        self.invalidate_queue_summaries(resource);
        match table {
            Some(table) => self.tables.insert(resource.clone(), Table { coverage: Coverage::All, ..table }),
            None => self.tables.remove(resource),
        };
    }

    pub fn raise_coverage(&mut self, resource: &Resource, coverage: Coverage) {
        self.invalidate_queue_summaries(resource);
        let table = self.tables.entry(resource.clone()).or_default();
        table.coverage = table.coverage.max(coverage);
    }

    pub fn add_complete_namespace(&mut self, resource: &Resource, namespace: &str) {
        self.tables.entry(resource.clone()).or_default().complete_namespaces.push(namespace.to_owned());
    }

    pub fn set_stale(&mut self, resource: &Resource, is_stale: bool) {
        if let Some(table) = self.tables.get_mut(resource).filter(|table| table.is_stale != is_stale) {
            table.is_stale = is_stale;
            self.invalidate_queue_summaries(resource);
        }
    }

    /// The last known record of an object, if its table is stale.
    pub fn get_stale_record(&self, object: ObjectRef) -> Option<&Record> {
        let table = self.tables.get(object.resource).filter(|table| table.is_stale)?;
        table.get(object.namespace, object.name).filter(|record| record.matches_uid(object))
    }

    /// The names of the objects of `resource` in all namespaces. None if there may be others.
    pub fn list_names(&self, resource: &Resource) -> Option<HashSet<&str>> {
        let table = self.get_current_table(resource).filter(|table| table.coverage == Coverage::All)?;
        Some(table.namespaces.values().flat_map(HashMap::keys).map(|name| &**name).collect())
    }

    fn get_current_table(&self, resource: &Resource) -> Option<&Table> {
        self.tables.get(resource).filter(|table| !table.is_stale)
    }

    fn invalidate_queue_summaries(&mut self, resource: &Resource) {
        if !resource.is_namespaced() && *resource != Resource::Namespace {
            self.queue_summaries.take();
        }
    }
}

impl Lookup for Store {
    fn get(&self, object: ObjectRef) -> LookupResult<&Record> {
        let table = self.get_current_table(object.resource);
        match table.and_then(|table| table.get(object.namespace, object.name)) {
            Some(record) if record.matches_uid(object) => LookupResult::Known(record),
            _ if !self.absent.is_empty() && self.absent.contains(&object.to_key()) => LookupResult::Absent,
            // These are created and deleted with jobs, so a list of them is soon incomplete.
            _ if matches!(object.resource, Resource::Namespace | Resource::Owner(_)) => LookupResult::Unknown,
            _ if table.is_some_and(|table| table.coverage == Coverage::All) => LookupResult::Absent,
            _ if table.is_some_and(|table| table.has_complete_namespace(object.namespace)) => LookupResult::Absent,
            _ => LookupResult::Unknown,
        }
    }

    fn list(&self, resource: &Resource, namespace: &str) -> Records<'_> {
        let namespace = if resource.is_namespaced() { namespace } else { "" };
        let names =
            self.get_current_table(resource).and_then(|table| table.namespaces.get(get_namespace_key(namespace)));
        Box::new(names.into_iter().flatten().map(|(name, record)| (&**name, record)))
    }

    fn is_complete(&self, resource: &Resource) -> bool {
        self.get_current_table(resource)
            .is_some_and(|table| table.coverage >= Coverage::AssumedAll && table.unreadable_count == 0)
    }

    fn is_complete_in(&self, resource: &Resource, namespace: &str) -> bool {
        let is_covered = |table: &Table| table.has_complete_namespace(namespace) && table.unreadable_count == 0;
        self.is_complete(resource) || self.get_current_table(resource).is_some_and(is_covered)
    }
}

impl ClusterState for Store {
    fn get_queue_summaries(&self) -> &ClusterQueueSummaries {
        self.queue_summaries.get_or_init(|| ClusterQueueSummaries::compute(self))
    }
}
