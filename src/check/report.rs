//! The results of `check`.

use super::fix::TextEdit;
use super::render::{Location, Root};
use super::{Entry, Manifests, ObjectSet, origins, suppression};
use crate::engine::{Finding, LookupMiss};
use crate::job::Patch;
use crate::job::field_path::Segment;
use crate::job::keys::Key;
use crate::manifest::{FileError, Source, Span};
use crate::path;
use crate::queue_objects::find_intended_kind;
use crate::text::{escape_line, format_count, quote};

/// The number of unrendered inputs that the summary names. Each is also named in a warning.
const MAX_NAMED_UNRENDERED: usize = 10;

pub struct Report<'a> {
    /// In the order of their files, and within a file as written.
    pub objects: Vec<CheckedObject<'a>>,
    /// The number of documents that are of other kinds or are not Kubernetes objects.
    pub skipped_count: usize,
    pub files: usize,
    pub errors: Vec<FileError>,
    /// The overlays, charts and templates whose objects are not checked, each with the reason.
    pub unrendered: Vec<FileError>,
    /// The number of findings that a comment suppresses.
    pub suppressed_count: usize,
    /// The number of findings that are in the baseline.
    pub baseline_count: usize,
}

pub struct CheckedObject<'a> {
    pub entry: &'a Entry<'a>,
    pub namespace: String,
    pub name: String,
    pub findings: Vec<LocatedFinding<'a>>,
    pub patch: Patch,
    pub misses: Vec<LookupMiss>,
    /// None for an object of a plain file, whose findings have spans in `entry.source`.
    pub rendered_from: Option<RenderedFrom<'a>>,
}

#[derive(Clone, Copy)]
pub struct RenderedFrom<'a> {
    pub root: &'a Root,
    /// The first line of the object in its resource file or template.
    pub location: Location<'a>,
}

pub struct LocatedFinding<'a> {
    pub finding: Finding,
    /// For a rendered object, the file that set the field. The span may then be approximate.
    pub source: &'a Source,
    /// Within one line.
    pub span: Span,
    pub line: usize,
    pub column: usize,
    pub end_column: usize,
    /// The edits that correct it, once [`Report::compute_fixes`] has run.
    pub edits: Vec<TextEdit>,
}

impl<'a> LocatedFinding<'a> {
    pub fn new(source: &'a Source, span: Span, finding: Finding) -> LocatedFinding<'a> {
        let span = Span::new(span.start(), span.range().end.min(source.get_line_at(span.start()).1.end));
        let (line, column) = source.position(span.start());
        LocatedFinding {
            finding,
            source,
            span,
            line,
            column,
            end_column: source.position(span.range().end).1.max(column + 1),
            edits: Vec::new(),
        }
    }

    pub fn file(&self) -> &str {
        &self.source.name
    }
}

impl<'a> CheckedObject<'a> {
    /// An object that is not mutated and has no lookup misses.
    pub fn new(entry: &'a Entry<'a>, namespace: String, name: String, findings: Vec<LocatedFinding<'a>>) -> Self {
        CheckedObject {
            entry,
            namespace,
            name,
            findings,
            patch: Patch::default(),
            misses: Vec::new(),
            rendered_from: None,
        }
    }

    pub fn file(&self) -> &str {
        &self.rendered_from.map_or(self.entry.source, |origin| origin.location.0).name
    }

    pub fn kind(&self) -> &str {
        if self.is_policy() { "Policy" } else { &self.entry.item.kind }
    }

    fn is_policy(&self) -> bool {
        self.entry.item.kind.is_empty() && self.entry.item.api_version.is_empty() && self.namespace.is_empty()
    }

    fn is_queue_object(&self) -> bool {
        find_intended_kind(&self.entry.item.api_version, &self.entry.item.kind).is_some()
    }

    pub fn format_title(&self) -> String {
        format!("{} {}", self.kind(), quote(&self.name))
    }

    pub fn line(&self) -> usize {
        let location = self.rendered_from.map(|origin| origin.location);
        let (source, span) = location.unwrap_or_else(|| (self.entry.source, self.entry.item.locate(path![])));
        source.get_line_at(span.start()).0
    }

    /// The field and, in JSON, the value of each change.
    pub fn list_changes(&self) -> impl Iterator<Item = (String, String)> {
        self.patch.list_changes().map(|(field, value)| {
            // The hash covers defaults that only the API server can fill in.
            let is_role_hash = field.segments().last().and_then(Segment::get_name) == Some(Key::RoleHash.as_str());
            (
                field.to_string(),
                if is_role_hash { r#""<hash of the Pod's spec>""#.to_owned() } else { value.to_string() },
            )
        })
    }
}

impl<'a> Report<'a> {
    /// A report without objects.
    pub fn new(manifests: &Manifests) -> Report<'a> {
        Report {
            objects: Vec::new(),
            skipped_count: manifests.skipped_file_count,
            files: manifests.file_count,
            errors: manifests.errors.clone(),
            unrendered: manifests.unrendered.clone(),
            suppressed_count: 0,
            baseline_count: 0,
        }
    }

    /// Adds the checked `objects` of `set`, which has `entry_count` entries.
    pub fn add_set(&mut self, set: &'a ObjectSet, entry_count: usize, mut objects: Vec<CheckedObject<'a>>) {
        self.skipped_count += entry_count.saturating_sub(objects.len());
        let mut known_files: foldhash::HashSet<_> = self.unrendered.iter().map(|known| known.file.clone()).collect();
        let templates = origins::locate_in_sources(set, &mut objects);
        self.unrendered.extend(templates.into_iter().filter(|template| known_files.insert(template.file.clone())));
        self.objects.extend(objects);
    }

    pub fn apply_suppressions(&mut self, manifests: &'a Manifests) {
        let plain_sets = manifests.sets.iter().filter(|set| set.root.is_none());
        suppression::apply_suppressions(self, plain_sets.flat_map(|set| &set.files).map(|(source, _)| source));
    }

    pub fn merge_rendered_findings(&mut self) {
        origins::merge_rendered_findings(self);
    }

    pub fn findings(&self) -> impl Iterator<Item = (&CheckedObject<'_>, &LocatedFinding<'_>)> {
        self.objects.iter().flat_map(|object| object.findings.iter().map(move |located| (object, located)))
    }

    pub fn count_denials(&self) -> usize {
        self.findings().filter(|(_, located)| located.finding.is_denial()).count()
    }

    pub fn count_warnings(&self) -> usize {
        self.findings().count() - self.count_denials()
    }

    pub fn format_summary(&self) -> String {
        let counts =
            [(self.count_denials(), "denial"), (self.count_warnings(), "warning"), (self.errors.len(), "read error")];
        let found: Vec<_> =
            counts.iter().filter(|(count, _)| *count > 0).map(|(count, noun)| format_count(*count, noun)).collect();
        let others = if self.skipped_count > 0 {
            format!(", skipped {}", format_count(self.skipped_count, "other"))
        } else {
            String::new()
        };
        let found = if found.is_empty() { "no problems".to_owned() } else { found.join(", ") };
        let policy_count = self.objects.iter().filter(|object| object.is_policy()).count();
        let queue_object_count = self.objects.iter().filter(|object| object.is_queue_object()).count();
        let workload_count = self.objects.len() - policy_count - queue_object_count;
        let counts =
            [(workload_count, "workload"), (queue_object_count, "Kueue object"), (policy_count, "policy document")];
        let checked: Vec<_> =
            counts.iter().filter(|(count, _)| *count > 0).map(|(count, noun)| format_count(*count, noun)).collect();
        let checked = match checked.as_slice() {
            [] => format_count(0, "workload"),
            [only] => only.clone(),
            [leading @ .., last] => format!("{} and {last}", leading.join(", ")),
        };
        format!(
            "Checked {} in {}{others}: {found}{}.{}",
            checked,
            format_count(self.files, "file"),
            self.format_hidden_counts(),
            self.format_unrendered()
        )
    }

    fn format_hidden_counts(&self) -> String {
        let counts = [(self.suppressed_count, "suppressed"), (self.baseline_count, "in the baseline")];
        let parts: Vec<_> =
            counts.iter().filter(|(count, _)| *count > 0).map(|(count, text)| format!("{count} {text}")).collect();
        if parts.is_empty() { String::new() } else { format!(" ({})", parts.join(", ")) }
    }

    fn format_unrendered(&self) -> String {
        let names: Vec<_> = self.unrendered.iter().take(MAX_NAMED_UNRENDERED).map(|input| &*input.file).collect();
        let rest = match self.unrendered.len() - names.len() {
            0 if names.is_empty() => return String::new(),
            0 => String::new(),
            count => format!(" and {count} more"),
        };
        format!(
            " {} not rendered: {}{rest}.",
            format_count(self.unrendered.len(), "input"),
            escape_line(&names.join(", "), 4096)
        )
    }
}
