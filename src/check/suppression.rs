//! The comment `# kueue-usher: ignore[RULE, ...]`.

use foldhash::{HashMap, HashSet};

use super::report::Report;
use crate::engine::rules::RULES;
use crate::manifest::{FileError, Source, Span};
use crate::text::{format_suggestion, quote};

const MARKER: &str = "kueue-usher:";

/// The line numbers of one file, each with a rule that is suppressed there.
type SuppressedLines = HashSet<(usize, &'static str)>;

/// Removes and counts the findings that a comment covers. An invalid comment in `sources` or in a file that an object
/// was rendered from is added to the report's errors.
pub fn apply_suppressions<'a>(report: &mut Report<'a>, sources: impl Iterator<Item = &'a Source>) {
    let origins = report.objects.iter().filter_map(|object| Some(object.rendered_from.as_ref()?.location.0));
    let rendered = report.findings().filter(|(object, _)| object.rendered_from.is_some());
    let mut by_file = HashMap::<String, SuppressedLines>::default();
    let mut errors = Vec::new();
    let sources = sources.map(|source| -> &Source { source });
    for source in sources.chain(origins).chain(rendered.map(|(_, located)| located.source)) {
        if !by_file.contains_key(&source.name) && source.text.contains(MARKER) {
            by_file.insert(source.name.clone(), read_suppressions(source, &mut errors));
        }
    }
    report.errors.extend(errors);
    if by_file.is_empty() {
        return;
    }
    let is_suppressed = |file: &str, line, rule| by_file.get(file).is_some_and(|lines| lines.contains(&(line, rule)));
    for object in &mut report.objects {
        // A comment on the whole object also covers what a patch adds to it.
        let origin = object.rendered_from.as_ref().map(|origin| origin.location.0);
        let is_object_suppressed = |rule| origin.is_some_and(|source| is_suppressed(&source.name, object.line(), rule));
        let flags: Vec<_> = object
            .findings
            .iter()
            .map(|located| {
                let rule = located.finding.rule.name;
                is_suppressed(located.file(), located.line, rule) || is_object_suppressed(rule)
            })
            .collect();
        report.suppressed_count += flags.iter().filter(|is_suppressed| **is_suppressed).count();
        let mut flags = flags.into_iter();
        object.findings.retain(|_| flags.next() != Some(true));
    }
}

/// A comment covers its own line or, if it is alone there, the next line with content; and the block under that line.
/// Before the first key it covers the whole document.
fn read_suppressions(source: &Source, errors: &mut Vec<FileError>) -> SuppressedLines {
    let mut suppressed = SuppressedLines::default();
    // Each rule with the indentation of the line that opened its block, or None for the whole document.
    let mut active = HashSet::<(&'static str, Option<usize>)>::default();
    let (mut pending, mut is_document_start) = (HashSet::default(), true);
    // The indentation of the line that opened the current block scalar, in which `#` starts no comment.
    let mut block_scalar_indentation = None;
    for line in source.text.split(['\n', '\r']).filter(|line| !line.trim().is_empty()) {
        let offset = source.text.substr_range(line).map_or(0, |range| range.start);
        let (content, line_number) = (line.trim_start(), source.get_line_at(offset).0);
        if block_scalar_indentation.is_some_and(|opening| line.len() - content.len() > opening) {
            suppressed.extend(active.iter().map(|(rule, _)| (line_number, *rule)));
            continue;
        }
        block_scalar_indentation = find_block_scalar_indentation(line);
        let rules = parse_comment(line).unwrap_or_else(|(column, cause)| {
            errors.push(source.error_at(Span::new(offset + column, offset + column), cause));
            Vec::new()
        });
        if line.starts_with("---") {
            // A comment above the first `---` belongs to the first document.
            pending.retain(|_| is_document_start);
            (active, is_document_start) = (HashSet::default(), true);
        }
        if content.starts_with('#') || content.starts_with("{{") || line.starts_with("---") {
            pending.extend(rules);
            // A finding is shown on such a line if a helper template writes the field.
            if content.starts_with("{{") {
                let rules = pending.iter().chain(active.iter().map(|(rule, _)| rule));
                suppressed.extend(rules.map(|rule| (line_number, *rule)));
            }
            continue;
        }
        // A list may have the indentation of its key, so the dash counts as half a level.
        let indentation = 2 * (line.len() - content.len()) + usize::from(content.starts_with('-'));
        active.retain(|(_, opening)| opening.is_none_or(|opening| indentation > opening));
        active.extend(pending.drain().map(|rule| (rule, (!is_document_start).then_some(indentation))));
        active.extend(rules.into_iter().map(|rule| (rule, Some(indentation))));
        is_document_start = false;
        suppressed.extend(active.iter().map(|(rule, _)| (line_number, *rule)));
    }
    suppressed
}

/// If `line` opens a block scalar, the column of its key, or of its dash if it has no key.
fn find_block_scalar_indentation(line: &str) -> Option<usize> {
    let code = line.split(" #").next().filter(|code| !code.starts_with('#'))?.trim_end();
    let parent = code.trim_end_matches(|last| matches!(last, '+' | '-' | '1'..='9')).strip_suffix(['|', '>'])?;
    match parent.strip_suffix(' ')?.trim_end() {
        key if key.ends_with(':') => key.find(|first| !matches!(first, ' ' | '-')),
        item => item.strip_suffix('-').map(str::len),
    }
}

/// The rules that `line` suppresses. An error has the byte offset in `line`.
fn parse_comment(line: &str) -> Result<Vec<&'static str>, (usize, String)> {
    let directive = line.match_indices(MARKER).find_map(|(offset, _)| {
        let code = line[..offset].trim_end().strip_suffix('#')?;
        let rest = line[offset + MARKER.len()..].trim_start().strip_prefix("ignore")?;
        (code.is_empty() || code.ends_with([' ', '\t'])).then_some((offset, rest))
    });
    let Some((offset, rest)) = directive else { return Ok(Vec::new()) };
    let names = rest.trim_start().strip_prefix('[').and_then(|list| list.split_once(']'));
    let Some((names, _reason)) = names.filter(|(names, _)| !names.trim().is_empty()) else {
        return Err((
            offset,
            "a suppression must name its rule, as in `# kueue-usher: ignore[exceeds-quota]`".to_owned(),
        ));
    };
    let rule_names = || RULES.iter().map(|rule| rule.doc.name);
    let find_rule = |name: &str| {
        rule_names().find(|rule| *rule == name).ok_or_else(|| {
            let hint = format_suggestion(name, rule_names());
            (offset, format!("{} is not a rule.{hint} `kueue-usher explain` lists the rules", quote(name)))
        })
    };
    names.split(',').map(str::trim).filter(|name| !name.is_empty()).map(find_rule).collect()
}
