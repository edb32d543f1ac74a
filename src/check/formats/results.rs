//! What the machine-readable formats are written from: the results of `check` or of `audit`.

use serde_json::Value;

use crate::check::fix::TextEdit;
use crate::engine::Finding;
use crate::manifest::FileError;

/// What a format has in place of a rule's name for an input in `Results::unrendered`.
pub const NOT_RENDERED: &str = "not-rendered";

pub fn describe_unrendered(input: &FileError) -> String {
    format!("Not rendered, so its objects are not checked: {}", input.cause)
}

pub struct Results<'a> {
    pub objects: Vec<ObjectResult<'a>>,
    pub errors: &'a [FileError],
    /// The overlays, charts and templates whose objects are not checked, each with the reason.
    pub unrendered: &'a [FileError],
    /// One sentence.
    pub summary: String,
    /// The fields of the JSON format besides `findings` and `errors`.
    pub json_fields: Vec<(&'static str, Value)>,
    /// Whether a warning fails the run.
    pub is_strict: bool,
}

pub struct ObjectResult<'a> {
    pub kind: &'a str,
    pub namespace: &'a str,
    pub name: &'a str,
    /// None for an object in a cluster.
    pub file: Option<&'a str>,
    pub findings: Vec<FindingResult<'a>>,
}

pub struct FindingResult<'a> {
    pub finding: &'a Finding,
    pub position: Option<Position<'a>>,
    /// The edits of the file that correct it, if there is a certain fix.
    pub edits: &'a [TextEdit],
}

#[derive(Clone, Copy)]
pub struct Position<'a> {
    pub file: &'a str,
    pub line: usize,
    pub column: usize,
    pub end_column: usize,
}

impl<'a> Results<'a> {
    pub fn list_findings(&self) -> impl Iterator<Item = (&ObjectResult<'a>, &FindingResult<'a>)> {
        self.objects.iter().flat_map(|object| object.findings.iter().map(move |result| (object, result)))
    }
}

impl ObjectResult<'_> {
    /// `namespace/Kind/name`.
    pub fn format_identity(&self) -> String {
        format!("{}/{}/{}", self.namespace, self.kind, self.name)
    }
}
