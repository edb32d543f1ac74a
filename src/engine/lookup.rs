//! The interface through which the engine reads cluster objects.

use super::records::Record;
use super::resource::{ObjectKey, ObjectRef, Resource};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum LookupResult<T> {
    Known(T),
    Absent,
    /// Not in the cache or the state files; the object may exist.
    Unknown,
}

impl<T> LookupResult<T> {
    pub fn known(self) -> Option<T> {
        if let LookupResult::Known(value) = self { Some(value) } else { None }
    }

    pub fn is_absent(&self) -> bool {
        matches!(self, LookupResult::Absent)
    }

    /// Maps a known value. If `convert` returns None, the result is `Unknown`.
    pub fn and_then_known<U>(self, convert: impl FnOnce(T) -> Option<U>) -> LookupResult<U> {
        match self {
            LookupResult::Known(value) => convert(value).map_or(LookupResult::Unknown, LookupResult::Known),
            LookupResult::Absent => LookupResult::Absent,
            LookupResult::Unknown => LookupResult::Unknown,
        }
    }
}

/// Whether a failed lookup returns HTTP 503 (`Required`) or only suppresses a warning (`Optional`).
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum LookupRequirement {
    /// The review can be evaluated without the object.
    Optional,
    /// Without the object, a job could bypass its queue.
    Required,
}

#[derive(Debug, Clone, PartialEq)]
pub struct LookupMiss {
    pub key: ObjectKey,
    pub requirement: LookupRequirement,
}

pub type Records<'a> = Box<dyn Iterator<Item = (&'a str, &'a Record)> + 'a>;

pub trait Lookup: Sync {
    fn get(&self, object: ObjectRef) -> LookupResult<&Record>;

    /// The cached objects of `resource` in `namespace`, with their names.
    fn list(&self, resource: &Resource, namespace: &str) -> Records<'_>;

    /// Whether [`Lookup::list`] returns every object of `resource` that exists.
    fn is_complete(&self, resource: &Resource) -> bool;

    /// Like [`Lookup::is_complete`], for one namespace.
    fn is_complete_in(&self, resource: &Resource, _namespace: &str) -> bool {
        self.is_complete(resource)
    }

    /// Whether [`Resource::Access`] can be looked up. Otherwise every requester is trusted.
    fn can_authorize(&self) -> bool {
        false
    }

    /// Whether the result of [`Lookup::get`] for this object is up to date, as opposed to possibly stale.
    fn is_current(&self, _object: ObjectRef) -> bool {
        true
    }
}
