//! Moves findings from rendered output to the files that users edit.

use std::collections::hash_map::Entry as MapEntry;

use foldhash::HashMap;
use rayon::prelude::*;

use super::manifests::ObjectSet;
use super::render::Root;
use super::report::{CheckedObject, LocatedFinding, RenderedFrom, Report};
use crate::engine::Correction;
use crate::manifest::FileError;
use crate::manifest::detection::has_placeholder;
use crate::path;
use crate::text::{escape_line, quote};

/// The number of roots that a message names.
const MAX_NAMED_ROOTS: usize = 3;

/// Locates the findings of `set` in its source files, and removes those about a placeholder. Returns the files that
/// have such a placeholder.
pub fn locate_in_sources<'a>(set: &'a ObjectSet, objects: &mut [CheckedObject<'a>]) -> Vec<FileError> {
    let locate = |object: &mut CheckedObject<'a>| {
        let placeholder = match object.findings.is_empty() || set.argument_names.contains(object.file()) {
            true => None,
            false => remove_placeholder_findings(object),
        };
        if let Some(root) = &set.root {
            locate_object(root, object);
        }
        Some(FileError::new(object.file(), format_args!("it has the placeholder {}", quote(&placeholder?))))
    };
    objects.par_iter_mut().filter_map(locate).collect()
}

/// Returns the first placeholder. `envsubst` or Flux replaces it before the cluster sees the object.
fn remove_placeholder_findings(object: &mut CheckedObject) -> Option<String> {
    let mut first_placeholder = None;
    object.findings.retain(|located| {
        // A misspelt or misplaced key is wrong whatever its value becomes.
        if matches!(located.finding.correction, Some(Correction::Move(_))) {
            return true;
        }
        let value = located.source.text.get(located.span.range()).unwrap_or_default().trim_matches(['"', '\'']);
        let namespace = located.finding.message.contains(&object.namespace).then_some(&*object.namespace);
        let placeholder = [value].into_iter().chain(namespace).find(|text| has_placeholder(text));
        first_placeholder = first_placeholder.take().or(placeholder.map(str::to_owned));
        placeholder.is_none()
    });
    first_placeholder
}

fn locate_object<'a>(root: &'a Root, object: &mut CheckedObject<'a>) {
    let locate = root.create_locator(object.entry.source, &object.entry.item);
    object.rendered_from = Some(RenderedFrom { root, location: locate(path![]) });
    for located in std::mem::take(&mut object.findings) {
        let (source, span) = locate(&located.finding.field);
        object.findings.push(LocatedFinding::new(source, span, located.finding));
    }
}

/// Keeps only the first of the findings that several roots have in common, and names the roots in its message.
pub fn merge_rendered_findings(report: &mut Report) {
    // For each distinct finding, the index of its first object, its index in that object, and its roots.
    let mut first_findings = HashMap::<_, (usize, usize, Vec<&Root>)>::default();
    let mut repeated_in_root = Vec::new();
    for (object_index, object) in report.objects.iter_mut().enumerate() {
        let Some(RenderedFrom { root, location: (origin, origin_span) }) = object.rendered_from else { continue };
        for located in std::mem::take(&mut object.findings) {
            let LocatedFinding { finding, source, span, .. } = &located;
            let key = (
                &origin.name,
                origin_span.start(),
                &source.name,
                span.start(),
                finding.format_field(),
                remove_identity(&finding.message, object),
            );
            let first = (object_index, object.findings.len(), vec![root]);
            match first_findings.entry((key, finding.severity)) {
                MapEntry::Vacant(entry) => drop(entry.insert(first)),
                // One template may produce several objects.
                MapEntry::Occupied(entry) if std::ptr::eq(entry.get().2[0], root) => repeated_in_root.push(first),
                MapEntry::Occupied(mut entry) => {
                    let roots = &mut entry.get_mut().2;
                    roots.extend(roots.last().is_none_or(|last| !std::ptr::eq(*last, root)).then_some(root));
                    continue;
                }
            }
            object.findings.push(located);
        }
    }
    for (object_index, finding_index, roots) in first_findings.into_values().chain(repeated_in_root) {
        let names: Vec<_> = roots.iter().take(MAX_NAMED_ROOTS).map(|root| root.describe()).collect();
        let rest =
            if roots.len() > names.len() { format!(" and {} more", roots.len() - names.len()) } else { String::new() };
        let message = &mut report.objects[object_index].findings[finding_index].finding.message;
        *message += &format!(" Rendered from {}{rest}.", escape_line(&names.join(", "), 1024));
    }
}

/// Removes the object's name and namespace from `message`, since overlays commonly differ only in those.
fn remove_identity(message: &str, object: &CheckedObject) -> String {
    let name = format!("{} {}", object.kind(), quote(&object.name));
    message.replace(&name, "").replace(&format!("namespace {}", quote(&object.namespace)), "")
}
