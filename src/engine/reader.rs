//! Reads cluster objects for one review, and records each one that is unknown.

use std::cell::{Cell, RefCell};

use super::lookup::{LookupMiss, LookupRequirement, LookupResult};
use super::queues::ClusterState;
use super::records::{Record, TypedRecord};
use super::resource::{ObjectRef, Resource};
use crate::text::format_suggestion;

pub struct ClusterReader<'a> {
    pub state: &'a dyn ClusterState,
    namespace: &'a str,
    minimum_requirement: Cell<LookupRequirement>,
    misses: RefCell<Vec<LookupMiss>>,
}

impl<'a> ClusterReader<'a> {
    pub fn new(state: &'a dyn ClusterState, namespace: &'a str) -> Self {
        let minimum_requirement = Cell::new(LookupRequirement::Optional);
        ClusterReader { state, namespace, minimum_requirement, misses: RefCell::default() }
    }

    /// Makes every later lookup `Required`.
    pub fn require_all_lookups(&self) {
        self.minimum_requirement.set(LookupRequirement::Required);
    }

    pub fn get_record(&self, object: ObjectRef, requirement: LookupRequirement) -> LookupResult<&'a Record> {
        let result = self.state.get(object);
        if matches!(result, LookupResult::Unknown) {
            self.add_miss(object, requirement);
        }
        result
    }

    /// An object by name, in the review's namespace if its kind is namespaced.
    pub fn get<T: TypedRecord>(&self, name: &str, requirement: LookupRequirement) -> LookupResult<&'a T> {
        self.get_record(ObjectRef::new(T::RESOURCE, self.namespace, name), requirement).and_then_known(T::from_record)
    }

    pub fn is_absent(&self, resource: &Resource, name: &str, requirement: LookupRequirement) -> bool {
        self.get_record(ObjectRef::new(resource, self.namespace, name), requirement).is_absent()
    }

    /// False for a cached object that its watch may have outdated, and that no read has confirmed.
    pub fn is_current(&self, resource: &Resource, name: &str) -> bool {
        self.state.is_current(ObjectRef::new(resource, self.namespace, name))
    }

    pub fn add_miss(&self, object: ObjectRef, requirement: LookupRequirement) {
        let requirement = requirement.max(self.minimum_requirement.get());
        self.misses.borrow_mut().push(LookupMiss { key: object.to_key(), requirement });
    }

    /// The fix for a name that does not exist. It never suggests an object of another namespace.
    pub fn format_name_fix(&self, resource: &Resource, name: &str) -> String {
        let suggestion = format_suggestion(name, self.state.list(resource, self.namespace).map(|(name, _)| name));
        if suggestion.is_empty() { "Correct the name, or have it created.".to_owned() } else { suggestion }
    }

    pub fn into_misses(self) -> Vec<LookupMiss> {
        self.misses.into_inner()
    }
}
