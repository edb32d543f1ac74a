//! The JSON building blocks of the views: borrowed text, nullable sections, and lists of bounded size.

use std::borrow::Cow;
use std::cell::Cell;
use std::fmt;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use serde::de::value::MapAccessDeserializer;
use serde::de::{Deserialize, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

/// The maximum memory for the lists of one parse. `{},` is 3 bytes of JSON but allocates a whole `Container`.
const MAX_LIST_BYTES: usize = 8 << 20;

/// Far above the size of real tolerations or affinity. Parsed JSON can take 30 times its length in memory.
pub const MAX_SMALL_JSON_BYTES: usize = 128 << 10;

thread_local! {
    // serde's derived code has no way to pass a counter down.
    static REMAINING_LIST_BYTES: Cell<Option<usize>> = const { Cell::new(None) };
}

/// The message of a parse that exceeds the limit of [`with_list_limit`].
pub const LIST_LIMIT_MESSAGE: &str = "too many containers, templates, owners or labels";

/// Runs `parse` with a limit on the memory that its lists take. A nested call shares the outer call's limit.
pub fn with_list_limit<T>(parse: impl FnOnce() -> T) -> T {
    if REMAINING_LIST_BYTES.get().is_some() {
        return parse();
    }
    REMAINING_LIST_BYTES.set(Some(MAX_LIST_BYTES));
    let _guard = std::mem::DropGuard::new((), |()| REMAINING_LIST_BYTES.set(None));
    parse()
}

/// Appends to a list within the limit of [`with_list_limit`].
pub fn push_bounded<T, E: Error>(list: &mut Vec<T>, item: T) -> Result<(), E> {
    if let Some(remaining) = REMAINING_LIST_BYTES.get() {
        let remaining = remaining.checked_sub(size_of::<T>()).ok_or_else(|| E::custom(LIST_LIMIT_MESSAGE))?;
        REMAINING_LIST_BYTES.set(Some(remaining));
    }
    list.push(item);
    Ok(())
}

/// serde_json's error message without its position, which does not correspond to the YAML source.
pub fn format_json_error(error: &serde_json::Error) -> String {
    let text = error.to_string();
    text.rsplit_once(" at line ")
        .map_or(text.as_str(), |(cause, _)| cause)
        .replace("expected i32", "expected a 32-bit integer")
}

/// A string, borrowed unless it has escapes. Null is empty, as in Go.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Text<'a>(pub Cow<'a, str>);

impl Deref for Text<'_> {
    type Target = str;
    fn deref(&self) -> &str {
        &self.0
    }
}

impl From<&str> for Text<'_> {
    fn from(text: &str) -> Self {
        Text(Cow::Owned(text.to_owned()))
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Text<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Visit;
        impl<'de> Visitor<'de> for Visit {
            type Value = Text<'de>;
            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("a string")
            }
            fn visit_borrowed_str<E>(self, text: &'de str) -> Result<Self::Value, E> {
                Ok(Text(Cow::Borrowed(text)))
            }
            fn visit_str<E>(self, text: &str) -> Result<Self::Value, E> {
                Ok(text.into())
            }
            fn visit_unit<E>(self) -> Result<Self::Value, E> {
                Ok(Text::default())
            }
        }
        deserializer.deserialize_any(Visit)
    }
}

/// Unparsed JSON, which a rule parses on demand. As a field it costs twice as much as an unknown one, because
/// serde_json validates a `RawValue` again.
#[derive(Debug, Clone, Copy, Default)]
pub struct Raw<'a>(Option<&'a str>);

impl<'a> Raw<'a> {
    /// `json` must be one valid value, without surrounding whitespace.
    pub(super) fn new(json: &'a str) -> Raw<'a> {
        Raw(Some(json).filter(|json| *json != "null"))
    }

    pub fn json(self) -> &'a str {
        self.0.unwrap_or("null")
    }

    /// Whether it is safe to parse into lists and maps.
    pub fn is_small(self) -> bool {
        self.json().len() <= MAX_SMALL_JSON_BYTES
    }

    /// The value, or None if it is unset or has another type.
    pub fn parse<T: Deserialize<'a>>(self) -> Option<T> {
        serde_json::from_str(self.0?).ok()
    }
}

impl PartialEq for Raw<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.json() == other.json()
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Raw<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Raw(Option::<&RawValue>::deserialize(deserializer)?.map(RawValue::get)))
    }
}

/// A map or list that reads as empty when it is absent or null. A patch must know which, to add the parent first.
#[derive(Debug, Clone, Default)]
pub struct Section<T> {
    pub present: bool,
    pub value: T,
}

pub type List<T> = Section<Items<T>>;

impl<T: PartialEq> PartialEq for Section<T> {
    fn eq(&self, other: &Self) -> bool {
        self.value == other.value
    }
}

impl<T> Deref for Section<T> {
    type Target = T;
    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T> DerefMut for Section<T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.value
    }
}

/// What a [`Section`] can hold.
pub trait Content<'de>: Default {
    const EXPECTED_TYPE: &'static str;
    fn from_map<A: MapAccess<'de>>(map: A) -> Result<Self, A::Error>;
    fn from_list<A: SeqAccess<'de>>(list: A) -> Result<Self, A::Error>;
}

impl<'de, T: Deserialize<'de> + Default> Content<'de> for T {
    const EXPECTED_TYPE: &'static str = "a map";
    fn from_map<A: MapAccess<'de>>(map: A) -> Result<Self, A::Error> {
        T::deserialize(MapAccessDeserializer::new(map))
    }
    // By default, serde would fill a struct's fields from a list, in order.
    fn from_list<A: SeqAccess<'de>>(_: A) -> Result<Self, A::Error> {
        Err(A::Error::custom("invalid type: list, expected a map"))
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Items<T>(pub Vec<T>);

impl<T> Default for Items<T> {
    fn default() -> Self {
        Items(Vec::new())
    }
}

impl<T> Deref for Items<T> {
    type Target = [T];
    fn deref(&self) -> &[T] {
        &self.0
    }
}

impl<'de, T: Deserialize<'de>> Content<'de> for Items<T> {
    const EXPECTED_TYPE: &'static str = "a list";
    fn from_map<A: MapAccess<'de>>(_: A) -> Result<Self, A::Error> {
        Err(A::Error::custom("invalid type: map, expected a list"))
    }
    fn from_list<A: SeqAccess<'de>>(mut list: A) -> Result<Self, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = list.next_element()? {
            push_bounded(&mut items, item)?;
        }
        Ok(Items(items))
    }
}

impl<'de, T: Content<'de>> Deserialize<'de> for Section<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Visit<T>(PhantomData<T>);
        impl<'de, T: Content<'de>> Visitor<'de> for Visit<T> {
            type Value = Section<T>;
            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str(T::EXPECTED_TYPE)
            }
            fn visit_unit<E>(self) -> Result<Self::Value, E> {
                Ok(Section::default())
            }
            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Self::Value, A::Error> {
                Ok(Section { present: true, value: T::from_map(map)? })
            }
            fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<Self::Value, A::Error> {
                Ok(Section { present: true, value: T::from_list(list)? })
            }
        }
        deserializer.deserialize_any(Visit(PhantomData))
    }
}

/// A map's entries in the order written.
#[derive(Debug, Clone, PartialEq)]
pub struct Entries<'a, V>(pub Vec<(Text<'a>, V)>);

impl<V> Default for Entries<'_, V> {
    fn default() -> Self {
        Entries(Vec::new())
    }
}

impl<V> Entries<'_, V> {
    pub fn iter(&self) -> impl Iterator<Item = (&str, &V)> {
        self.0.iter().map(|(key, value)| (&**key, value))
    }
}

impl<'de: 'a, 'a, V: Deserialize<'de>> Deserialize<'de> for Entries<'a, V> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Visit<V>(PhantomData<V>);
        impl<'de, V: Deserialize<'de>> Visitor<'de> for Visit<V> {
            type Value = Entries<'de, V>;
            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("a map")
            }
            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
                let mut entries = Vec::new();
                while let Some(entry) = map.next_entry()? {
                    push_bounded(&mut entries, entry)?;
                }
                Ok(Entries(entries))
            }
        }
        deserializer.deserialize_map(Visit(PhantomData))
    }
}

/// For `deserialize_with`: null reads as the default, as it does in Go.
pub fn or_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(deserializer: D) -> Result<T, D::Error> {
    Ok(Option::deserialize(deserializer)?.unwrap_or_default())
}
