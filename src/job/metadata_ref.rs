//! Metadata together with its path, so that a finding or a patch can name a label or an annotation.

use std::fmt;
use std::ops::Deref;

use super::field_path::{FieldPath, Segment};
use super::json::Section;
use super::keys::{Key, Map};
use super::metadata::ObjectMetadata;

#[derive(Debug, Clone, Copy)]
pub struct MetadataRef<'a> {
    /// The path of the object or template that has this metadata.
    pub path: &'a FieldPath,
    /// How many of the last segments of `path` do not exist.
    pub missing_depth: usize,
    /// Whether the labels and annotations are fields of `path` itself, and not of its `metadata`.
    pub is_inline: bool,
    pub metadata: &'a Section<ObjectMetadata<'a>>,
}

impl<'a> Deref for MetadataRef<'a> {
    type Target = &'a Section<ObjectMetadata<'a>>;

    fn deref(&self) -> &Self::Target {
        &self.metadata
    }
}

impl<'a> MetadataRef<'a> {
    /// The `metadata` field of the object or template at `path`, which exists.
    pub fn new(path: &'a FieldPath, metadata: &'a Section<ObjectMetadata<'a>>) -> Self {
        MetadataRef { path, missing_depth: 0, is_inline: false, metadata }
    }

    pub fn entry(self, map: Map, key: Key) -> MetadataEntry<'a> {
        MetadataEntry { parent: self, map, key, value: self.metadata.map(map).get(key) }
    }

    pub fn label(self, key: Key) -> MetadataEntry<'a> {
        self.entry(Map::Label, key)
    }

    pub fn annotation(self, key: Key) -> MetadataEntry<'a> {
        self.entry(Map::Annotation, key)
    }

    pub fn get_map_path(self, map: Map) -> FieldPath {
        self.path.extend(self.list_map_segments(map))
    }

    fn list_map_segments(self, map: Map) -> impl Iterator<Item = Segment> {
        ["metadata", map.field()].into_iter().skip(self.is_inline.into()).map(|name| Segment::Field(name.into()))
    }

    /// ` in spec.template.metadata`, or nothing for the object's own metadata.
    pub fn format_location(self) -> impl fmt::Display {
        let suffix = if self.is_inline { "" } else { ".metadata" };
        fmt::from_fn(move |f| if self.path.is_root() { Ok(()) } else { write!(f, " in {}{suffix}", self.path) })
    }
}

/// A label or annotation, set or not. Displays as `label kueue.x-k8s.io/queue-name in spec.template.metadata`.
#[derive(Debug, Clone, Copy)]
pub struct MetadataEntry<'a> {
    pub parent: MetadataRef<'a>,
    pub map: Map,
    pub key: Key,
    pub value: Option<&'a str>,
}

impl<'a> MetadataEntry<'a> {
    pub fn is_set(self) -> bool {
        self.value.is_some()
    }

    /// The value; empty if there is none.
    pub fn text(self) -> &'a str {
        self.value.unwrap_or_default()
    }

    pub fn get_path(self) -> FieldPath {
        let key = Segment::Key(self.key.as_str().into());
        self.parent.path.extend(self.parent.list_map_segments(self.map).chain([key]))
    }
}

impl fmt::Display for MetadataEntry<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} {}{}", self.map, self.key, self.parent.format_location())
    }
}
