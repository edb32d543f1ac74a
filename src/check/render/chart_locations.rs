//! Maps a field of a rendered object to the line of a template that probably produced it.

use std::path::{Component, Path};

use foldhash::HashMap;

use super::Location;
use super::chart::{CHART_FILE_NAME, Release};
use crate::check::paths::format_path;
use crate::job::FieldPath;
use crate::job::field_path::Segment;
use crate::manifest::{Item, Source, Span};
use crate::path;

/// Helm prints this, then the chart's name and the template's path, before each document.
const SOURCE_COMMENT: &str = "---\n# Source: ";

pub struct Templates {
    chart_file: Source,
    /// By the path in Helm's comment. A template in a packaged subchart is missing.
    sources: HashMap<String, Source>,
    /// The offset of each comment in the output, and its path.
    comments: Vec<(usize, String)>,
}

impl Templates {
    pub fn read(release: &Release, output: &str) -> Templates {
        let read_source = |relative_path: &Path| {
            let path = release.directory.join(relative_path);
            let is_inside = relative_path.components().all(|part| matches!(part, Component::Normal(_)));
            let mut source = (is_inside && path.is_file()).then(|| Source::open(&path).ok())??;
            source.name = format_path(&path);
            Some(source)
        };
        let chart_file =
            read_source(Path::new(CHART_FILE_NAME)).unwrap_or_else(|| Source::new(release.format_name(), ""));
        let mut templates = Templates { chart_file, sources: HashMap::default(), comments: Vec::new() };
        for (offset, _) in output.match_indices(SOURCE_COMMENT) {
            let line = output[offset + SOURCE_COMMENT.len()..].lines().next().unwrap_or_default();
            let path = line.split_once('/').map_or(line, |(_, path)| path);
            if !templates.sources.contains_key(path) {
                templates.sources.extend(read_source(Path::new(path)).map(|source| (path.to_owned(), source)));
            }
            templates.comments.push((offset, path.to_owned()));
        }
        templates
    }

    /// `item` is a document of `output`. The root path locates the object.
    pub fn locate_field(&self, output: &Source, item: &Item, field: &FieldPath) -> Location<'_> {
        let index = self.comments.partition_point(|(offset, _)| *offset <= item.locate(path![]).start());
        let template = index.checked_sub(1).and_then(|index| self.sources.get(&self.comments[index].1));
        let source = template.unwrap_or(&self.chart_file);
        let lines: Vec<_> = source.text.lines().collect();
        let rendered_line = |path: &FieldPath| output.text[output.get_line_at(item.locate(path).start()).1].trim();
        let line = template.and_then(|_| {
            let document =
                find_document(&lines, rendered_line(path!["kind"]), rendered_line(path!["metadata", "name"]));
            find_field_line(document, field, rendered_line(field))
        });
        let first_content_line =
            lines.iter().copied().find(|line| !line.trim().is_empty() && !line.starts_with(['#', '-']));
        let range = line.or(first_content_line).and_then(|line| source.text.substr_range(line.trim()));
        (source, range.map_or_default(|range| Span::new(range.start, range.end)))
    }
}

/// The lines of the document that has `kind_line` and, if several do, `name_line`.
fn find_document<'l, 't>(lines: &'l [&'t str], kind_line: &str, name_line: &str) -> &'l [&'t str] {
    let documents = lines.split(|line| line.starts_with("---")).filter(|document| !document.is_empty());
    let has_line = |document: &[&str], expected: &str| document.iter().any(|line| line.trim() == expected);
    let ranked = documents.rev().max_by_key(|document| (has_line(document, kind_line), has_line(document, name_line)));
    ranked.unwrap_or(lines)
}

/// The only line equal to `rendered_line`, else the line of the last key of `field` that is written in the template.
fn find_field_line<'t>(lines: &[&'t str], field: &FieldPath, rendered_line: &str) -> Option<&'t str> {
    if let [only] = lines.iter().filter(|line| line.trim() == rendered_line).collect::<Vec<_>>()[..] {
        return Some(only);
    }
    let (mut found, mut remaining_lines, mut is_later_item) = (None, lines, false);
    for segment in field.segments() {
        let Some(key) = segment.get_name() else {
            is_later_item |= *segment != Segment::Index(0);
            continue;
        };
        let mut indexes = (0..remaining_lines.len()).filter(|index| has_key(remaining_lines[*index], key));
        // A helper template or `toYaml` writes the missing key.
        let Some(index) = indexes.next() else { break };
        // The first of several lines belongs to the first item of the list.
        if is_later_item && indexes.next().is_some() {
            break;
        }
        found = Some(remaining_lines[index]);
        remaining_lines = &remaining_lines[index + 1..];
    }
    found.or_else(|| lines.iter().copied().find(|line| has_key(line, "apiVersion")))
}

fn has_key(line: &str, key: &str) -> bool {
    let rest = line.trim_start_matches([' ', '-', '"', '\'']).strip_prefix(key);
    rest.is_some_and(|rest| rest.trim_start_matches(['"', '\'']).starts_with(':'))
}
