//! The text edits for one correction, in block YAML, flow YAML or JSON. `verification` rejects those that change
//! anything else, as they would in an anchored map.

use std::ops::Range;

use crate::check::Entry;
use crate::engine::Correction;
use crate::job::FieldPath;
use crate::manifest::Source;

const INDENT: &str = "  ";

#[derive(Debug, Clone)]
pub struct TextEdit {
    pub range: Range<usize>,
    /// The line and the column of each end of `range`.
    pub start: (usize, usize),
    pub end: (usize, usize),
    pub text: String,
}

impl TextEdit {
    fn new(source: &Source, range: Range<usize>, text: String) -> TextEdit {
        TextEdit { start: source.position(range.start), end: source.position(range.end), range, text }
    }
}

/// An entry of a map whose value is a scalar on the line of its key.
struct ScalarEntry<'a> {
    source: &'a Source,
    key: Range<usize>,
    value: Range<usize>,
    /// Without its line ending.
    line: Range<usize>,
}

impl<'a> ScalarEntry<'a> {
    fn find(Entry { source, item }: &Entry<'a>, field: &FieldPath) -> Option<ScalarEntry<'a>> {
        let (key, value) = (item.locate_key(field).range(), item.locate(field).range());
        let line = source.get_line_at(key.start).1;
        // Anything else is a tag, an anchor or an alias.
        let is_plain = source.text.get(key.end..value.start)?.trim() == ":";
        (item.has(field) && is_plain && value.end <= line.end).then_some(ScalarEntry { source, key, value, line })
    }

    fn get_text(&self, range: Range<usize>) -> &'a str {
        self.source.text.get(range).unwrap_or_default()
    }

    /// What follows the value on its line, if the entry has that line to itself: nothing, or a comment.
    fn get_line_suffix(&self) -> Option<&'a str> {
        let suffix = self.get_text(self.value.end..self.line.end);
        let is_first = self.get_text(self.line.start..self.key.start).trim().is_empty();
        (is_first && (suffix.trim().is_empty() || suffix.trim_start().starts_with('#'))).then_some(suffix)
    }
}

/// None if the text has a form that is not handled.
pub fn compute_edits(entry: &Entry, field: &FieldPath, correction: &Correction) -> Option<Vec<TextEdit>> {
    let (old, source) = (ScalarEntry::find(entry, field)?, entry.source);
    let Correction::Move(target) = correction else {
        let quoted = format!("\"{}\"", old.get_text(old.value.clone()));
        return Some(vec![TextEdit::new(source, old.value, quoted)]);
    };
    if entry.item.has(target) {
        return Some(vec![remove_entry(entry, field, &old, false)]);
    }
    if target.get_parent() == field.get_parent() {
        let quote = old.get_text(old.key.clone()).chars().next().filter(|first| matches!(first, '"' | '\''));
        let (quote, name) = (String::from_iter(quote), target.segments().last()?.get_name()?);
        return Some(vec![TextEdit::new(source, old.key, format!("{quote}{name}{quote}"))]);
    }
    let parent = std::iter::successors(Some(target.get_parent()), |path| Some(path.get_parent()))
        .find(|path| entry.item.has(path))?;
    let is_comment_moved = !is_flow_map(entry, &parent);
    let mut edits =
        vec![insert_entry(entry, &parent, target, &old)?, remove_entry(entry, field, &old, is_comment_moved)];
    edits.sort_by_key(|edit| (edit.range.start, edit.range.end));
    Some(edits)
}

/// Whether the map at `path` is written in braces.
fn is_flow_map(Entry { source, item }: &Entry, path: &FieldPath) -> bool {
    source.text.get(item.locate_value(path).start()..).is_some_and(|text| text.starts_with('{'))
}

/// In a block map, the comment after the entry stays in its place unless `is_comment_moved`.
fn remove_entry(entry: &Entry, field: &FieldPath, old: &ScalarEntry, is_comment_moved: bool) -> TextEdit {
    let (source, parent) = (entry.source, field.get_parent());
    let text = &*source.text;
    let range = if is_flow_map(entry, &parent) {
        let (before, after) = (text[..old.key.start].trim_end(), text[old.value.end..].trim_start());
        match (after.strip_prefix(','), before.strip_suffix(',')) {
            (Some(rest), _) => old.key.start..text.len() - rest.trim_start().len(),
            (None, Some(rest)) => rest.len()..old.value.end,
            (None, None) => before.len()..text.len() - after.len(),
        }
    } else {
        let line_end = text[old.line.end..].find('\n').map_or(text.len(), |offset| old.line.end + offset + 1);
        // A map that becomes empty goes too, unless a comment would go with it.
        let parent_key = entry.item.locate_key(&parent).range();
        let is_only_entry =
            entry.item.entries(&parent).len() == 1 && old.get_text(parent_key.end..old.key.start).trim() == ":";
        let first_key_start = if is_only_entry { parent_key.start } else { old.key.start };
        let comment = old.get_line_suffix().map(str::trim_start).filter(|comment| !comment.is_empty());
        match comment {
            Some(comment) if !is_comment_moved => first_key_start..old.line.end - comment.len(),
            _ => source.get_line_at(first_key_start).1.start..line_end,
        }
    };
    TextEdit::new(source, range, String::new())
}

/// Adds the entry, and the maps above it that do not exist, to `parent`, the deepest map that does.
fn insert_entry(entry: &Entry, parent: &FieldPath, target: &FieldPath, old: &ScalarEntry) -> Option<TextEdit> {
    let Entry { source, item } = entry;
    let names = target.segments().iter().skip(parent.segments().len()).map(|segment| segment.get_name());
    let (names, value) = (names.collect::<Option<Vec<_>>>()?, old.get_text(old.value.clone()));
    let siblings = item.entries(parent);
    let first_key = siblings.first().map(|(name, _)| item.locate_key(&parent.key(name)).start());

    if is_flow_map(entry, parent) {
        let quote = if old.get_text(old.key.clone()).starts_with('"') { "\"" } else { "" };
        let keys: Vec<_> = names.iter().map(|name| format!("{quote}{name}{quote}: ")).collect();
        let text = format!("{}{value}{}", keys.join("{"), "}".repeat(names.len().saturating_sub(1)));
        let after_brace = item.locate_value(parent).start() + 1;
        // The same line break and indentation as before the present first key.
        let (offset, separator) = match first_key.map(|offset| (offset, old.get_text(after_brace..offset))) {
            Some((offset, space)) if space.contains('\n') && space.trim().is_empty() => (offset, format!(",{space}")),
            Some((offset, _)) => (offset, ", ".to_owned()),
            None => (after_brace, String::new()),
        };
        return Some(TextEdit::new(source, offset..offset, text + &separator));
    }

    let (parent_key, newline) =
        (item.locate_key(parent).start(), if source.text.contains("\r\n") { "\r\n" } else { "\n" });
    let indent = match first_key {
        Some(offset) => " ".repeat(source.position(offset).1 - 1),
        None => " ".repeat(source.position(parent_key).1 - 1) + INDENT,
    };
    let lines =
        names.iter().enumerate().map(|(depth, name)| format!("{newline}{indent}{}{name}:", INDENT.repeat(depth)));
    let text = format!("{} {value}{}", lines.collect::<String>(), old.get_line_suffix().unwrap_or_default());
    let sibling_paths = siblings.iter().map(|(name, _)| parent.key(name));
    // After the last of the leading scalar entries, such as `name`, which keeps the usual order of fields.
    let last_scalar =
        sibling_paths.map_while(|path| ScalarEntry::find(entry, &path)).filter(|scalar| scalar.key != old.key).last();
    let offset = last_scalar.map_or_else(|| source.get_line_at(parent_key).1.end, |scalar| scalar.line.end);
    Some(TextEdit::new(source, offset..offset, text))
}
