//! Typed access to the cluster-scoped objects in a [`Lookup`].

use crate::engine::lookup::{Lookup, LookupResult};
use crate::engine::records::TypedRecord;
use crate::engine::resource::ObjectRef;

/// An object that could not be decoded is [`LookupResult::Unknown`].
pub fn get_record<'a, T: TypedRecord>(lookup: &'a dyn Lookup, name: &str) -> LookupResult<&'a T> {
    lookup.get(ObjectRef::new(T::RESOURCE, "", name)).and_then_known(T::from_record)
}

/// Skips the objects that could not be decoded.
pub fn list_records<'a, T: TypedRecord + 'a>(lookup: &'a dyn Lookup) -> impl Iterator<Item = (&'a str, &'a T)> {
    lookup.list(T::RESOURCE, "").filter_map(|(name, record)| Some((name, T::from_record(record)?)))
}
