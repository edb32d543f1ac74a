//! A document as JSON, and the mapping from each value to its position in the source file.

use std::ops::Range;
use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::job::field_path::{FieldPath, Segment};
use crate::job::json::{Raw, Text};
use crate::job::json_reader::read_type;

/// The member spans of a map or list longer than this are cached, so that it is parsed only once.
const MAX_UNCACHED_BYTES: usize = 2048;

/// A byte range in a file. Files are smaller than 4 GiB.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Span(u32, u32);

impl Span {
    pub fn new(start: usize, end: usize) -> Span {
        Span(start as u32, end.max(start) as u32)
    }

    pub fn start(self) -> usize {
        self.0 as usize
    }

    pub fn range(self) -> Range<usize> {
        self.0 as usize..self.1 as usize
    }
}

/// The YAML spans of the value at `json_offset` and of its key.
#[derive(Debug, Clone, Copy)]
pub(super) struct Mark {
    json_offset: u32,
    key: Span,
    value: Span,
}

impl Mark {
    pub(super) fn new(json_offset: usize, key: Span, value: Span) -> Mark {
        Mark { json_offset: json_offset as u32, key, value }
    }
}

#[derive(Debug)]
pub struct Document {
    json: String,
    origin: Origin,
    /// The keys whose value is dropped, because their map has the same key again.
    pub repeated_keys: Vec<Span>,
    /// The member spans of long maps and lists, by JSON offset.
    member_span_cache: Mutex<HashMap<usize, MemberSpans>>,
}

/// The JSON spans of the key, if any, and the value of each member of a map or list.
type MemberSpans = Arc<[(Option<Span>, Span)]>;

#[derive(Debug)]
enum Origin {
    Yaml(Box<[Mark]>),
    /// The JSON is the file's own text, from this offset.
    Json(usize),
}

/// A Kubernetes object in a document: the whole of it, or an item of a List.
#[derive(Debug, Clone)]
pub struct Item<'a> {
    pub document: &'a Document,
    pub json: &'a str,
    pub api_version: Text<'a>,
    pub kind: Text<'a>,
}

#[derive(Deserialize)]
struct ListItems<'a> {
    #[serde(borrow)]
    items: Vec<&'a RawValue>,
}

impl Document {
    pub(super) fn from_yaml(json: String, marks: Vec<Mark>, repeated_keys: Vec<Span>) -> Document {
        Document { json, origin: Origin::Yaml(marks.into()), repeated_keys, member_span_cache: Mutex::default() }
    }

    pub fn from_json(json: &str, offset: usize) -> Document {
        Document {
            json: json.to_owned(),
            origin: Origin::Json(offset),
            repeated_keys: Vec::new(),
            member_span_cache: Mutex::default(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.json == "null"
    }

    /// The whole document. Its `api_version` and `kind` are empty if it is no Kubernetes object.
    pub fn root(&self) -> Item<'_> {
        self.parse_item(&self.json)
    }

    fn parse_item<'a>(&'a self, json: &'a str) -> Item<'a> {
        let [api_version, kind] = read_type(json);
        Item { document: self, json, api_version, kind }
    }

    /// The document, or if it is a List or an array of Kubernetes objects its items.
    pub fn items(&self) -> Vec<Item<'_>> {
        // Each level of Lists within Lists reads its text once more, so their depth is bounded.
        fn flatten<'a>(item: Item<'a>, depth: usize, out: &mut Vec<Item<'a>>) {
            let element_kind = item.kind.strip_suffix("List").filter(|_| depth < 8);
            // A kind such as AllowList has no `items`, and is an ordinary object.
            let list = element_kind.and_then(|_| serde_json::from_str::<ListItems>(item.json).ok());
            let (Some(element_kind), Some(ListItems { items })) = (element_kind, list) else {
                return out.push(item);
            };
            for json in items {
                let mut child = item.document.parse_item(json.get());
                // The API server omits `apiVersion` and `kind` from the items of a typed list.
                if child.kind.is_empty() && child.api_version.is_empty() {
                    (child.kind, child.api_version) = (element_kind.into(), item.api_version.clone());
                }
                flatten(child, depth + 1, out);
            }
        }
        let mut items = Vec::new();
        for object in list_array_objects(&self.json) {
            flatten(self.parse_item(object), 0, &mut items);
        }
        if items.is_empty() && !self.is_empty() {
            flatten(self.parse_item(&self.json), 0, &mut items);
        }
        items
    }

    fn get_offset(&self, part: &str) -> usize {
        self.json.substr_range(part).map_or(0, |range| range.start)
    }

    /// `json` is a slice of the document's.
    fn get_member_spans(&self, json: &str) -> MemberSpans {
        let span = |part: &str| Span::new(self.get_offset(part), self.get_offset(part) + part.len());
        let read = || parse_members(json).iter().map(|member| (member.key.map(span), span(member.value))).collect();
        match json.len() > MAX_UNCACHED_BYTES {
            true => self.member_span_cache.lock().entry(self.get_offset(json)).or_insert_with(read).clone(),
            false => read(),
        }
    }

    fn get_member(&self, &(key, value): &(Option<Span>, Span)) -> Member<'_> {
        let text = |span: Span| self.json.get(span.range()).unwrap_or_default();
        Member { key: key.map(text), value: text(value) }
    }

    /// The source span of `value`, a slice of the JSON, or of its key if `key` is given.
    fn get_source_span(&self, value: &str, key: Option<&str>) -> Span {
        match &self.origin {
            Origin::Json(offset) => {
                let part = key.unwrap_or(value);
                let start = offset + self.get_offset(part);
                Span::new(start, start + if part.starts_with(['{', '[']) { 1 } else { part.len() })
            }
            Origin::Yaml(marks) => {
                let index = marks.partition_point(|mark| mark.json_offset as usize <= self.get_offset(value));
                let mark = marks.get(index.saturating_sub(1));
                mark.map_or_else(Span::default, |mark| if key.is_some() { mark.key } else { mark.value })
            }
        }
    }
}

/// The elements of `json` that have `kind` and either `metadata` or `items`. Empty if it is not an array.
pub(super) fn list_array_objects(json: &str) -> Vec<&str> {
    struct ObjectCollector;
    impl<'de> serde::de::Visitor<'de> for ObjectCollector {
        type Value = Vec<&'de str>;
        fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
            f.write_str("a list")
        }
        fn visit_seq<A: serde::de::SeqAccess<'de>>(self, mut list: A) -> Result<Self::Value, A::Error> {
            let mut objects = Vec::new();
            while let Some(element) = list.next_element::<&RawValue>()?.map(RawValue::get) {
                let may_be_object =
                    element.starts_with('{') && (element.contains("metadata") || element.contains("items"));
                let members = if may_be_object { parse_members(element) } else { Vec::new() };
                let has_key = |key: &str| members.iter().any(|member| member.name().is_some_and(|name| *name == *key));
                if has_key("kind") && (has_key("metadata") || has_key("items")) {
                    objects.push(element);
                }
            }
            Ok(objects)
        }
    }
    if !json.starts_with('[') {
        return Vec::new();
    }
    serde::Deserializer::deserialize_seq(&mut serde_json::Deserializer::from_str(json), ObjectCollector)
        .unwrap_or_default()
}

/// A value in an item, with its key as JSON if it has one.
#[derive(Clone, Copy)]
struct Member<'a> {
    key: Option<&'a str>,
    value: &'a str,
}

/// The members of a JSON map or list, in order.
fn parse_members(json: &str) -> Vec<Member<'_>> {
    struct MemberVisitor;
    impl<'de> serde::de::Visitor<'de> for MemberVisitor {
        type Value = Vec<Member<'de>>;
        fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
            f.write_str("a map or a list")
        }
        fn visit_map<A: serde::de::MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
            std::iter::from_fn(|| map.next_entry::<&RawValue, &RawValue>().transpose())
                .map(|entry| entry.map(|(key, value)| Member { key: Some(key.get()), value: value.get() }))
                .collect()
        }
        fn visit_seq<A: serde::de::SeqAccess<'de>>(self, mut list: A) -> Result<Self::Value, A::Error> {
            std::iter::from_fn(|| list.next_element::<&RawValue>().transpose())
                .map(|item| item.map(|value| Member { key: None, value: value.get() }))
                .collect()
        }
    }
    serde::Deserializer::deserialize_any(&mut serde_json::Deserializer::from_str(json), MemberVisitor)
        .unwrap_or_default()
}

impl<'a> Member<'a> {
    fn name(&self) -> Option<Text<'a>> {
        let plain = self.key?.strip_prefix('"')?.strip_suffix('"').filter(|name| !name.contains('\\'));
        plain.map(|name| Text(name.into())).or_else(|| serde_json::from_str(self.key?).ok())
    }
}

impl<'a> Item<'a> {
    /// Its namespace and name, even if other fields are invalid. Without a name, `generateName` is used.
    pub fn identity(&self, default_namespace: &str) -> (String, String) {
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
        struct NameFields<'a> {
            metadata: Option<Box<NameFields<'a>>>,
            namespace: Raw<'a>,
            name: Raw<'a>,
            generate_name: Raw<'a>,
        }
        let meta =
            serde_json::from_str::<NameFields>(self.json).ok().and_then(|named| named.metadata).unwrap_or_default();
        let text = |raw: Raw| raw.parse::<String>().filter(|text| !text.is_empty());
        let name = text(meta.name).or_else(|| text(meta.generate_name)).unwrap_or_default();
        (text(meta.namespace).unwrap_or_else(|| default_namespace.to_owned()), name)
    }

    /// The deepest existing member on `path`, and whether the whole path exists.
    fn resolve_path(&self, path: &FieldPath) -> (Member<'a>, bool) {
        let mut current = Member { key: None, value: self.json };
        for segment in path.segments() {
            let spans = self.document.get_member_spans(current.value);
            let mut members = spans.iter().map(|member| self.document.get_member(member));
            let next = match segment {
                Segment::Index(index) if current.value.starts_with('[') => {
                    spans.get(*index).map(|member| self.document.get_member(member))
                }
                Segment::Index(_) => None,
                // The last of several equal keys wins.
                Segment::Field(name) | Segment::Key(name) => {
                    members.rfind(|member| member.name().is_some_and(|key| *key == **name))
                }
            };
            match next {
                Some(member) => current = member,
                // A path may continue into a string, such as the JSON in an annotation.
                None => return (current, current.value.starts_with('"')),
            }
        }
        (current, true)
    }

    pub fn has(&self, path: &FieldPath) -> bool {
        self.resolve_path(path).1
    }

    /// The source span of `path`: its value if that is a scalar, else its key, else the nearest enclosing key.
    pub fn locate(&self, path: &FieldPath) -> Span {
        let (member, found) = self.resolve_path(path);
        self.get_member_source_span(member, found && !member.value.starts_with(['{', '[']) && member.value != "null")
    }

    /// The source span of the value of `path`. For a map or a list, only its start is meaningful.
    pub fn locate_value(&self, path: &FieldPath) -> Span {
        self.document.get_source_span(self.resolve_path(path).0.value, None)
    }

    /// The source span of the key of `path`.
    pub fn locate_key(&self, path: &FieldPath) -> Span {
        self.get_member_source_span(self.resolve_path(path).0, false)
    }

    fn get_member_source_span(&self, member: Member, on_value: bool) -> Span {
        // A map that has no key, being an item or a whole document, is marked by its first key.
        let first = || {
            self.document
                .get_member_spans(member.value)
                .first()
                .map(|first| self.document.get_member(first))
                .filter(|first| first.key.is_some())
        };
        let member = if member.key.is_none() { first().unwrap_or(member) } else { member };
        self.document.get_source_span(member.value, member.key.filter(|_| !on_value))
    }

    /// The keys of the map at `path`, each with its value as JSON.
    pub fn entries(&self, path: &FieldPath) -> Vec<(Text<'a>, &'a str)> {
        let (member, found) = self.resolve_path(path);
        let members = if found { parse_members(member.value) } else { Vec::new() };
        members.iter().filter_map(|member| Some((member.name()?, member.value))).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_list_is_parsed_once_for_all_lookups() {
        let items: Vec<_> = (0..1000).map(|i| format!(r#"{{"a.b": {i}, "\u00e9": 0}}"#)).collect();
        let json = format!(r#"{{"jobs": [{}]}}"#, items.join(","));
        let document = Document::from_json(&json, 0);
        let item = document.root();
        for i in 0..1000 {
            assert_eq!(json[item.locate(&crate::path!["jobs"].index(i).key("a.b")).range()], i.to_string());
        }
        assert!(item.has(&crate::path!["jobs"].index(999).field("é")) && !item.has(&crate::path!["jobs"].index(1000)));
        assert_eq!(document.member_span_cache.lock().len(), 2);
    }
}
