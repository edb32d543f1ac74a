//! Maps a field of a rendered object to the patch, kustomization or resource that set it.

use std::path::{Path, PathBuf};

use foldhash::HashSet;
use serde_json::Value;

use super::Location;
use super::kustomization::{Kustomization, ParsedFile, Patch, parse_value};
use super::overlay::Overlay;
use crate::job::FieldPath;
use crate::job::field_path::Segment;
use crate::manifest::{Document, Item, Source, Span};
use crate::path;

const ORIGIN_ANNOTATION: &str = "config.kubernetes.io/origin";

/// A rendered object, and the document that it was built from.
pub struct ObjectOrigin<'a> {
    overlay: &'a Overlay,
    object: Value,
    resource: Option<(PathBuf, &'a Source, Item<'a>)>,
}

impl<'a> ObjectOrigin<'a> {
    pub fn find(overlay: &'a Overlay, item: &Item) -> ObjectOrigin<'a> {
        let object: Value = serde_json::from_str(item.json).unwrap_or_default();
        let name = get_name(&object);
        let resource = read_origin_path(&object).and_then(|path| {
            let file = overlay.get_resource(&path)?;
            let items = file.documents.iter().flat_map(Document::items).filter(|other| *other.kind == *item.kind);
            // A prefix or a suffix may have been added to the name.
            let best_match = items.rev().max_by_key(|other| {
                let (namespace, original_name) = other.identity("");
                (
                    name.contains(&original_name).then_some(original_name.len()),
                    object["metadata"]["namespace"] == namespace,
                )
            });
            Some((path, &file.source, best_match?))
        });
        ObjectOrigin { overlay, object, resource }
    }

    /// The first line of the original document, else of the root kustomization.
    pub fn locate_object(&self) -> Location<'a> {
        match &self.resource {
            Some((_, source, item)) => (source, item.locate(path![])),
            None => {
                let file = &self.overlay.root.file;
                (&file.source, file.documents.first().map(|root| root.root().locate(path![])).unwrap_or_default())
            }
        }
    }

    pub fn locate_field(&self, field: &FieldPath) -> Location<'a> {
        let original = self.resource.as_ref().map(|(_, source, item)| {
            let original: Value = serde_json::from_str(item.json).unwrap_or_default();
            let (path, value) = translate_path(&self.object, &original, field.segments());
            (self.is_rendered_value(field, value), (*source, item.locate(&path)))
        });
        // A map or list that the original has is shown there, whichever of its members a patch changed.
        let is_scalar = get_value(&self.object, field.segments()).is_some_and(|value| !is_collection(value));
        if let Some((true, location)) = original.filter(|_| !is_scalar) {
            return location;
        }
        let mut kustomizations = self.list_applied_kustomizations().into_iter();
        let changed = kustomizations.find_map(|kustomization| {
            let mut patches = kustomization.patches.iter().rev().filter(|patch| self.is_target(&patch.target));
            self.locate_in_settings(kustomization, field)
                .or_else(|| patches.find_map(|patch| self.locate_in_patch(kustomization, patch, field)))
        });
        changed.or(original.map(|(_, location)| location)).unwrap_or_else(|| self.locate_object())
    }

    /// Whether `value` is what the rendered object has at `field`. Of a map or list only the presence is compared.
    fn is_rendered_value(&self, field: &FieldPath, value: Option<&Value>) -> bool {
        let values = get_value(&self.object, field.segments()).zip(value);
        values.is_some_and(|(rendered, value)| rendered == value || (is_collection(rendered) && is_collection(value)))
    }

    /// The kustomizations that include the object's resource, and their components, outermost first.
    fn list_applied_kustomizations(&self) -> Vec<&'a Kustomization> {
        let all = || self.overlay.kustomizations.iter().map(|kustomization| &**kustomization);
        let Some((path, ..)) = &self.resource else { return all().collect() };
        let mut applied = HashSet::<&Path>::default();
        while let Some(next) = all().find(|candidate| {
            let includes_resource =
                || candidate.resources.contains(path) || candidate.bases.iter().any(|base| applied.contains(&**base));
            !applied.contains(&*candidate.directory) && includes_resource()
        }) {
            applied.insert(&next.directory);
        }
        all()
            .filter(|kustomization| kustomization.is_component || applied.contains(&*kustomization.directory))
            .collect()
    }

    /// Whether a patch's `target`, or the identity of a patch without one, can select the object.
    fn is_target(&self, target: &Value) -> bool {
        let is_literal = |text: &&str| text.chars().all(|part| part.is_alphanumeric() || matches!(part, '-' | '.'));
        let kind = target["kind"].as_str().filter(is_literal);
        let name = target["name"].as_str().filter(is_literal);
        let original_name = self.resource.as_ref().map(|(_, _, item)| item.identity("").1).unwrap_or_default();
        kind.is_none_or(|kind| self.object["kind"] == kind)
            && name.is_none_or(|name| {
                get_name(&self.object).contains(name) && name.contains(&original_name) || name == original_name
            })
    }

    /// Finds a label, an annotation or the namespace that `kustomization` sets on all its objects.
    fn locate_in_settings(&self, kustomization: &'a Kustomization, field: &FieldPath) -> Option<Location<'a>> {
        let document = kustomization.file.documents.first()?;
        let settings = parse_value(document);
        let [.., parent, key] = field.segments() else { return None };
        let candidates = match (parent.get_name()?, key.get_name()?) {
            ("labels", key) => {
                let label_count = settings["labels"].as_array().map_or(0, Vec::len);
                let maps = (0..label_count).map(|index| path!["labels"].index(index).field("pairs"));
                maps.chain([path!["commonLabels"].clone()]).map(|map| map.key(key)).collect()
            }
            ("annotations", key) => vec![path!["commonAnnotations"].key(key)],
            ("metadata", "namespace") => vec![path!["namespace"].clone()],
            _ => return None,
        };
        let path =
            candidates.iter().find(|path| self.is_rendered_value(field, get_value(&settings, path.segments())))?;
        Some((&kustomization.file.source, document.root().locate(path)))
    }

    fn locate_in_patch(
        &self,
        kustomization: &'a Kustomization,
        patch: &'a Patch,
        field: &FieldPath,
    ) -> Option<Location<'a>> {
        let span = patch.file.documents.iter().rev().find_map(|document| {
            let content = parse_value(document);
            let path = match content.as_array() {
                Some(operations) => self.find_in_operations(operations, field)?,
                None => self.find_in_merge_patch(&content, patch.target.is_null(), field)?,
            };
            Some(document.root().locate(&path))
        })?;
        match &patch.inline_field {
            Some(inline_field) => locate_in_string(&kustomization.file, inline_field, &patch.file.source, span),
            None => Some((&patch.file.source, span)),
        }
    }

    fn find_in_merge_patch(&self, patch: &Value, selects_by_name: bool, field: &FieldPath) -> Option<FieldPath> {
        if selects_by_name && !self.is_target(&serde_json::json!({"kind": patch["kind"], "name": get_name(patch)})) {
            return None;
        }
        let (path, value) = translate_path(&self.object, patch, field.segments());
        self.is_rendered_value(field, value).then_some(path)
    }

    fn find_in_operations(&self, operations: &[Value], field: &FieldPath) -> Option<FieldPath> {
        operations.iter().enumerate().rev().find_map(|(index, operation)| {
            let tokens: Vec<_> = operation["path"].as_str()?.split('/').skip(1).collect();
            let (prefix, rest) = field.segments().split_at_checked(tokens.len())?;
            let is_match = |(token, segment): (&&str, &Segment)| {
                *token == segment.to_token().encoded() || (*token == "-" && matches!(segment, Segment::Index(_)))
            };
            let is_prefix = tokens.iter().zip(prefix).all(is_match);
            (is_prefix && self.is_rendered_value(field, get_value(operation.get("value")?, rest)))
                .then(|| path![].index(index).field("value").extend(rest.iter().cloned()))
        })
    }
}

fn get_name(object: &Value) -> &str {
    object["metadata"]["name"].as_str().unwrap_or_default()
}

fn is_collection(value: &Value) -> bool {
    value.is_object() || value.is_array()
}

/// None for a generated or a remote object.
fn read_origin_path(object: &Value) -> Option<PathBuf> {
    let annotation = ParsedFile::parse(Source::new("", object["metadata"]["annotations"][ORIGIN_ANNOTATION].as_str()?));
    let origin = parse_value(annotation.documents.first()?);
    // The path starts at the wrapper kustomization and passes through the root directory.
    let path = origin["path"].as_str().filter(|_| origin["repo"].is_null())?;
    Path::new("/").join(path).canonicalize().ok()
}

fn get_member<'v>(value: &'v Value, segment: &Segment) -> Option<&'v Value> {
    match segment {
        Segment::Index(index) => value.get(index),
        Segment::Field(name) | Segment::Key(name) => value.get(&**name),
    }
}

fn get_value<'v>(value: &'v Value, segments: &[Segment]) -> Option<&'v Value> {
    segments.iter().try_fold(value, get_member)
}

/// The path in `original` that corresponds to `segments` in `rendered`, and the value there. A strategic merge
/// reorders a list, so its items are matched by `name`.
fn translate_path<'v>(rendered: &Value, original: &'v Value, segments: &[Segment]) -> (FieldPath, Option<&'v Value>) {
    let (mut path, mut rendered, mut original) = (Vec::new(), Some(rendered), Some(original));
    for segment in segments {
        rendered = rendered.and_then(|value| get_member(value, segment));
        let segment = match (original.and_then(Value::as_array), rendered.and_then(|item| item.get("name"))) {
            (Some(items), Some(name)) => {
                Segment::Index(items.iter().position(|item| item["name"] == *name).unwrap_or(items.len()))
            }
            _ => segment.clone(),
        };
        original = original.and_then(|value| get_member(value, &segment));
        path.push(segment);
    }
    (path.into_iter().collect(), original)
}

/// Maps `span` of `inner`, which is the string at `field` of `file`, to `file`.
fn locate_in_string<'a>(file: &'a ParsedFile, field: &FieldPath, inner: &Source, span: Span) -> Option<Location<'a>> {
    let string_span = file.documents.first()?.root().locate(field);
    let (line_number, line_range) = inner.get_line_at(span.start());
    let line = &inner.text[line_range.clone()];
    // In a block scalar each line is verbatim, so it is found by its text and by how many equal lines precede it.
    let occurrence_index = inner.text.lines().take(line_number - 1).filter(|other| other.ends_with(line)).count();
    let text = &file.source.text[file.source.get_line_at(string_span.start()).1.start..];
    let mut equal_lines = text.lines().filter(|other| other.ends_with(line));
    let Some(range) = equal_lines.nth(occurrence_index).and_then(|found| file.source.text.substr_range(found)) else {
        return Some((&file.source, string_span));
    };
    let start = range.end - line.len() + span.start() - line_range.start;
    Some((&file.source, Span::new(start, range.end.min(start + span.range().len()))))
}
