//! The path of a field in an object, which renders as a Kubernetes field path, a JSON pointer or CEL.

use std::borrow::Cow;
use std::fmt::{self, Write};

use json_patch::jsonptr::{Pointer, PointerBuf, Token};

/// A `&'static FieldPath` of field names, `{"keys"}` and `[indexes]`.
#[macro_export]
macro_rules! path {
    (@segment [$index:expr]) => { $crate::job::field_path::Segment::Index($index) };
    (@segment {$key:expr}) => { $crate::job::field_path::Segment::Key(std::borrow::Cow::Borrowed($key)) };
    (@segment $name:expr) => { $crate::job::field_path::Segment::Field(std::borrow::Cow::Borrowed($name)) };
    ($($segment:tt),*) => {{
        use $crate::job::field_path::{FieldPath, Segment};
        const SEGMENTS: &[Segment] = &[$($crate::path!(@segment $segment)),*];
        const PATH: &FieldPath = &FieldPath::from_static(SEGMENTS);
        PATH
    }};
}

/// The field names that CEL's grammar does not accept after a dot.
const CEL_KEYWORDS: [&str; 4] = ["true", "false", "null", "in"];

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Segment {
    /// A field of a struct: `.name`.
    Field(Cow<'static, str>),
    /// A key of a map: `[key]`.
    Key(Cow<'static, str>),
    Index(usize),
}

impl Segment {
    /// For a path from elsewhere, which does not say whether `name` belongs to a struct or to a map.
    pub fn from_name(name: &str) -> Segment {
        let is_identifier = name.bytes().all(|byte| byte.is_ascii_alphanumeric());
        let name = name.to_owned().into();
        if is_identifier { Segment::Field(name) } else { Segment::Key(name) }
    }

    /// None for an index.
    pub fn get_name(&self) -> Option<&str> {
        match self {
            Segment::Field(name) | Segment::Key(name) => Some(name),
            Segment::Index(_) => None,
        }
    }

    pub fn to_token(&self) -> Token<'_> {
        match self {
            Segment::Field(name) | Segment::Key(name) => Token::new(&**name),
            Segment::Index(index) => Token::from(*index),
        }
    }
}

/// The default is the path of the object itself.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct FieldPath(Cow<'static, [Segment]>);

impl FieldPath {
    pub const fn from_static(segments: &'static [Segment]) -> FieldPath {
        FieldPath(Cow::Borrowed(segments))
    }

    /// The field that a JSON Patch operation at `pointer` sets or appends to.
    pub fn from_pointer(pointer: &Pointer) -> FieldPath {
        let tokens = pointer.tokens().filter(|token| token.encoded() != "-");
        let to_segment = |token: Token| {
            token.encoded().parse().map_or_else(|_| Segment::from_name(&token.decoded()), Segment::Index)
        };
        tokens.map(to_segment).collect()
    }

    pub fn segments(&self) -> &[Segment] {
        &self.0
    }

    pub fn starts_with(&self, prefix: &FieldPath) -> bool {
        self.0.starts_with(&prefix.0)
    }

    /// The root is its own parent.
    pub fn get_parent(&self) -> FieldPath {
        self.0.iter().take(self.0.len().saturating_sub(1)).cloned().collect()
    }

    pub fn is_root(&self) -> bool {
        self.0.is_empty()
    }

    pub fn extend(&self, segments: impl IntoIterator<Item = Segment>) -> FieldPath {
        self.0.iter().cloned().chain(segments).collect()
    }

    pub fn join(&self, other: &FieldPath) -> FieldPath {
        if self.is_root() { other.clone() } else { self.extend(other.0.iter().cloned()) }
    }

    pub fn field(&self, name: impl Into<Cow<'static, str>>) -> FieldPath {
        self.extend([Segment::Field(name.into())])
    }

    pub fn key(&self, key: &str) -> FieldPath {
        self.extend([Segment::Key(key.to_owned().into())])
    }

    pub fn index(&self, index: usize) -> FieldPath {
        self.extend([Segment::Index(index)])
    }

    pub fn to_pointer(&self) -> PointerBuf {
        PointerBuf::from_tokens(self.0.iter().map(Segment::to_token))
    }

    /// A CEL optional of this field of the variable `object`.
    pub fn to_cel(&self, object: &str) -> String {
        let mut expression = object.to_owned();
        for segment in self.segments() {
            // A JSON string is also a CEL string, and writing to a String cannot fail.
            let _ = match segment {
                Segment::Field(name) if is_cel_identifier(name) => write!(expression, ".?{name}"),
                Segment::Field(key) | Segment::Key(key) => write!(expression, "[?{}]", serde_json::Value::from(&**key)),
                Segment::Index(index) => write!(expression, "[?{index}]"),
            };
        }
        expression
    }
}

fn is_cel_identifier(name: &str) -> bool {
    name.starts_with(|first: char| first.is_ascii_alphabetic())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric())
        && !CEL_KEYWORDS.contains(&name)
}

impl FromIterator<Segment> for FieldPath {
    fn from_iter<I: IntoIterator<Item = Segment>>(segments: I) -> FieldPath {
        FieldPath(segments.into_iter().collect())
    }
}

/// Kubernetes's notation: `spec.containers[0].resources.requests[cpu]`. Names are not escaped.
impl fmt::Display for FieldPath {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for (position, segment) in self.0.iter().enumerate() {
            match segment {
                Segment::Field(name) if position == 0 => f.write_str(name)?,
                Segment::Field(name) => write!(f, ".{name}")?,
                Segment::Key(key) => write!(f, "[{key}]")?,
                Segment::Index(index) => write!(f, "[{index}]")?,
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn path_renders_in_each_notation() {
        let path = path!["spec", "jobs"].index(2).field("labels").key("a.io/b~\"");
        assert_eq!(path.to_string(), r#"spec.jobs[2].labels[a.io/b~"]"#);
        assert_eq!(path.to_pointer().as_str(), r#"/spec/jobs/2/labels/a.io~1b~0""#);
        assert_eq!(path.to_cel("object"), r#"object.?spec.?jobs[?2].?labels[?"a.io/b~\""]"#);
        assert_eq!(FieldPath::from_pointer(&path.to_pointer()), path);
    }
}
