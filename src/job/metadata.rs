//! An object's metadata, with Kueue's keys extracted during parsing.

use std::fmt;

use serde::Deserialize;
use serde::de::{Deserializer, MapAccess, Visitor};

use super::json::{List, Raw, Section, Text, push_bounded};
use super::keys::{Key, Map};
use super::selector::Selector;

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
pub struct ObjectMetadata<'a> {
    pub name: Text<'a>,
    pub generate_name: Text<'a>,
    pub namespace: Text<'a>,
    pub uid: Text<'a>,
    pub deletion_timestamp: Option<Text<'a>>,
    pub labels: Section<KeyValues<'a>>,
    pub annotations: Section<KeyValues<'a>>,
    pub finalizers: List<Text<'a>>,
    pub owner_references: List<OwnerReference<'a>>,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a", expecting = "an owner reference")]
pub struct OwnerReference<'a> {
    pub api_version: Text<'a>,
    pub kind: Text<'a>,
    pub name: Text<'a>,
    pub uid: Text<'a>,
    pub controller: Option<bool>,
}

impl OwnerReference<'_> {
    /// Of any API group, since extensions of DaemonSet keep its name.
    pub fn is_daemon_set(&self) -> bool {
        &*self.kind == "DaemonSet"
    }

    /// Whether kube-controller-manager creates this owner's Pods from a template.
    pub fn has_built_in_controller(&self) -> bool {
        matches!(&*self.api_version, "apps/v1" | "batch/v1") || &*self.kind == "ReplicationController"
    }
}

impl<'a> ObjectMetadata<'a> {
    pub fn map(&self, map: Map) -> &Section<KeyValues<'a>> {
        match map {
            Map::Label => &self.labels,
            Map::Annotation => &self.annotations,
        }
    }

    /// `name`, or `generateName` if that is empty.
    pub fn get_name_or_prefix(&self) -> &str {
        if self.name.is_empty() { &self.generate_name } else { &self.name }
    }

    /// Kueue treats an empty queue label as unset.
    pub fn queue(&self) -> Option<&str> {
        self.labels.get_non_empty(Key::QueueName)
    }

    /// Whether the label or the deprecated annotation names a queue.
    pub fn names_queue(&self) -> bool {
        Map::BOTH.iter().any(|&map| self.map(map).get_non_empty(Key::QueueName).is_some())
    }

    pub fn priority_class(&self) -> Option<&str> {
        self.labels.get_non_empty(Key::PriorityClass)
    }

    pub fn controller(&self) -> Option<&OwnerReference<'a>> {
        self.owner_references.iter().find(|owner| owner.controller == Some(true))
    }

    pub fn has_keys(&self) -> bool {
        Map::BOTH.iter().any(|&map| !self.map(map).known.is_empty() || !self.map(map).unknown_kueue_keys.is_empty())
    }
}

/// Compares only the labels and annotations that concern Kueue.
impl PartialEq for ObjectMetadata<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.labels == other.labels && self.annotations == other.annotations
    }
}

/// Labels or annotations.
#[derive(Debug, Clone, Default)]
pub struct KeyValues<'a> {
    known: Vec<(Key, Text<'a>)>,
    /// Keys that mention Kueue and are not in its table.
    unknown_kueue_keys: Vec<Text<'a>>,
    others: Vec<(Text<'a>, Raw<'a>)>,
}

impl<'a> KeyValues<'a> {
    pub fn get(&self, key: Key) -> Option<&str> {
        self.known.iter().find(|(known, _)| *known == key).map(|(_, value)| &**value)
    }

    pub fn has(&self, key: Key) -> bool {
        self.get(key).is_some()
    }

    /// The value unless it is absent or empty.
    pub fn get_non_empty(&self, key: Key) -> Option<&str> {
        self.get(key).filter(|value| !value.is_empty())
    }

    /// The value of any key, Kueue's or not.
    pub fn get_any(&self, name: &str) -> Option<Text<'a>> {
        match Key::parse(name) {
            Some(key) => self.get(key).map(Text::from),
            None => self.others.iter().rfind(|(key, _)| &**key == name).map(|(_, raw)| raw.parse().unwrap_or_default()),
        }
    }

    pub fn matches(&self, selector: &Selector) -> bool {
        selector.0.iter().all(|requirement| requirement.matches_value(self.get_any(&requirement.key).as_deref()))
    }

    pub fn known(&self) -> impl Iterator<Item = (Key, &str)> {
        self.known.iter().map(|(key, value)| (*key, &**value))
    }

    /// The entries that are not in the table of Kueue's keys.
    pub fn list_others(&self) -> impl Iterator<Item = (&str, Text<'a>)> {
        self.others.iter().map(|(key, raw)| (&**key, raw.parse().unwrap_or_default()))
    }

    /// Like [`Self::list_others`], with each value in JSON.
    pub fn list_unparsed_others(&self) -> impl Iterator<Item = (&str, Raw<'a>)> {
        self.others.iter().map(|(key, value)| (&**key, *value))
    }

    pub fn list_unknown_kueue_keys(&self) -> impl Iterator<Item = &str> {
        self.unknown_kueue_keys.iter().map(|key| &**key)
    }

    pub fn is_empty(&self) -> bool {
        self.known.is_empty() && self.others.is_empty()
    }

    /// Every key and value, as JSON.
    pub fn to_json(&self) -> serde_json::Value {
        let known = self.known().map(|(key, value)| (key.as_str(), value.into()));
        known
            .chain(self.others.iter().map(|(key, raw)| (&**key, raw.parse::<serde_json::Value>().unwrap_or_default())))
            .collect()
    }

    /// The API server accepts only strings, but a manifest may contain any type.
    pub fn has_only_string_values(&self) -> bool {
        self.others.iter().all(|(_, value)| value.json().starts_with(['"', 'n']))
    }

    /// Adds the entries of `other`, which take precedence.
    pub fn merge(&mut self, other: KeyValues<'a>) {
        other.known.into_iter().for_each(|(key, value)| self.set(key, value));
        self.unknown_kueue_keys.extend(other.unknown_kueue_keys);
        self.others.extend(other.others);
    }

    fn set(&mut self, key: Key, value: Text<'a>) {
        match self.known.binary_search_by_key(&key, |(known, _)| *known) {
            Ok(index) => self.known[index].1 = value,
            Err(index) => self.known.insert(index, (key, value)),
        }
    }
}

impl PartialEq for KeyValues<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.known == other.known && self.unknown_kueue_keys == other.unknown_kueue_keys
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for KeyValues<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Visit;
        impl<'de> Visitor<'de> for Visit {
            type Value = KeyValues<'de>;
            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("a map of strings")
            }
            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
                let mut keys = KeyValues::default();
                while let Some(name) = map.next_key::<Text>()? {
                    if let Some(key) = Key::parse(&name) {
                        keys.set(key, map.next_value()?);
                        continue;
                    }
                    if name.contains("kueue") {
                        push_bounded(&mut keys.unknown_kueue_keys, name.clone())?;
                    }
                    push_bounded(&mut keys.others, (name, map.next_value()?))?;
                }
                Ok(keys)
            }
        }
        deserializer.deserialize_map(Visit)
    }
}
