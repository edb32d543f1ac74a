//! Converts one YAML document to JSON, resolving aliases and merge keys.

use std::borrow::Cow;
use std::rc::Rc;

use base64::prelude::*;
use foldhash::{HashMap, HashSet};
use granit_parser::{ErrorKind, Event, Parser, ScalarStyle, StrInput, StructureStyle, Tag};

use super::alias_budget::{AliasBudget, MAX_SHARED_ALIAS_BYTES};
use super::document::{Document, Mark, Span};
use super::lenient::RewrittenText;
use super::scalar;

pub const MAX_DEPTH: usize = 128;
/// Aliases may expand to this many bytes, plus ten times the length of the document.
const BASE_ALIAS_EXPANSION_BYTES: usize = 1 << 20;

/// A byte offset in the file, and the error message.
pub type SyntaxError = (usize, String);

#[derive(Clone)]
struct Node<'a> {
    span: Span,
    /// The approximate length as JSON, with aliases expanded.
    json_size: usize,
    /// The nesting depth below this node; 0 for a scalar.
    height: usize,
    value: Value<'a>,
}

#[derive(Clone)]
enum Value<'a> {
    Text(Cow<'a, str>),
    /// A null, boolean or number, as JSON.
    Literal(String),
    MergeKey,
    Sequence(Rc<Vec<Node<'a>>>),
    Mapping(Rc<Vec<MappingEntry<'a>>>),
}

#[derive(Clone)]
struct MappingEntry<'a> {
    key: Cow<'a, str>,
    key_span: Span,
    value: Node<'a>,
}

struct YamlReader<'a> {
    parser: Parser<'a, StrInput<'a>>,
    source: &'a RewrittenText<'a>,
    anchors: HashMap<usize, Node<'a>>,
    remaining_alias_bytes: usize,
    alias_budget: &'a AliasBudget,
    flow_depth: usize,
    has_tab: bool,
    /// The keys of the current document that a later key of the same map repeats.
    repeated_keys: Vec<Span>,
    /// The parser's error and its byte offset in the rewritten text.
    parser_error: Option<(ErrorKind, usize)>,
}

/// Parses the documents in `text`, which starts at byte `offset` of its file.
///
/// Syntax that only kubectl accepts is rewritten and parsed again; see [`super::lenient`].
pub fn parse(text: &str, offset: usize, alias_budget: &AliasBudget) -> Result<Vec<Document>, SyntaxError> {
    let mut source = RewrittenText::new(text, offset);
    loop {
        let mut reader = YamlReader {
            parser: Parser::new_from_str(&source.text),
            source: &source,
            anchors: HashMap::default(),
            remaining_alias_bytes: BASE_ALIAS_EXPANSION_BYTES + 10 * text.len(),
            alias_budget,
            flow_depth: 0,
            has_tab: source.text.contains('\t'),
            repeated_keys: Vec::new(),
            parser_error: None,
        };
        let (documents, parser_error) = (reader.read_documents(), reader.parser_error.take());
        drop(reader);
        if !parser_error.is_some_and(|(kind, error_offset)| source.rewrite(&kind, error_offset)) {
            return documents;
        }
    }
}

impl<'a> YamlReader<'a> {
    fn read_documents(&mut self) -> Result<Vec<Document>, SyntaxError> {
        let mut documents = Vec::new();
        loop {
            match self.read_event()? {
                (Event::StreamEnd { .. }, _) => return Ok(documents),
                (event, span) if event.is_node() => {
                    let root = self.read_node(event, span, 0)?;
                    let (mut json, mut marks) = (Vec::with_capacity(root.json_size), Vec::with_capacity(128));
                    write_json(&root, root.span, &mut json, &mut marks);
                    let json = String::from_utf8(json).map_err(|error| (span.start(), error.to_string()))?;
                    documents.push(Document::from_yaml(json, marks, std::mem::take(&mut self.repeated_keys)));
                }
                _ => {}
            }
        }
    }

    fn read_event(&mut self) -> Result<(Event<'a>, Span), SyntaxError> {
        let (source, text) = (self.source, &*self.source.text);
        match self.parser.next_event() {
            Some(Ok((event, span))) => {
                let bytes = span.byte_range().unwrap_or_default();
                let span = Span::new(source.to_file_offset(bytes.start), source.to_file_offset(bytes.end));
                match &event {
                    Event::SequenceStart { style, .. } | Event::MappingStart { style, .. } => {
                        self.flow_depth += usize::from(*style == StructureStyle::Flow);
                    }
                    Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                        self.flow_depth = self.flow_depth.saturating_sub(1);
                    }
                    Event::Scalar { style: ScalarStyle::Plain { .. }, .. }
                        if self.has_tab
                            && self.flow_depth == 0
                            && !bytes.is_empty()
                            && is_indented_by_tab(text, bytes.start) =>
                    {
                        return Err((
                            span.start(),
                            "kubectl does not accept a tab in the indentation of this line".to_owned(),
                        ));
                    }
                    _ => {}
                }
                Ok((event, span))
            }
            Some(Err(error)) => {
                let offset = text.char_indices().nth(error.marker().index()).map_or(text.len(), |(offset, _)| offset);
                self.parser_error = Some((error.kind().clone(), offset));
                let is_too_deep = matches!(error.kind(), ErrorKind::RecursionLimitExceeded);
                Err((source.to_file_offset(offset), if is_too_deep { format_depth_error() } else { error.info() }))
            }
            None => Err((source.to_file_offset(text.len()), "unexpected end of document".to_owned())),
        }
    }

    fn read_node(&mut self, event: Event<'a>, span: Span, depth: usize) -> Result<Node<'a>, SyntaxError> {
        if depth > MAX_DEPTH {
            return Err((span.start(), format_depth_error()));
        }
        let anchor = event.anchor_id();
        let node = match event {
            Event::Scalar { value, style, tag, .. } => {
                let json_size = value.len() + 4;
                let value = resolve_scalar(value, style, tag.as_deref());
                Node {
                    span,
                    json_size,
                    height: 0,
                    value: value.ok_or_else(|| (span.start(), "the !!binary value is not base64".to_owned()))?,
                }
            }
            Event::SequenceStart { .. } => self.read_sequence(span, depth)?,
            Event::MappingStart { .. } => self.read_mapping(span, depth)?,
            Event::Alias { anchor_id, .. } => self.resolve_alias(anchor_id, span)?,
            _ => return Err((span.start(), "expected a value".to_owned())),
        };
        if depth + node.height > MAX_DEPTH {
            return Err((span.start(), format_depth_error()));
        }
        if let Some(anchor) = anchor {
            self.anchors.insert(anchor, node.clone());
        }
        Ok(node)
    }

    fn resolve_alias(&mut self, anchor: usize, span: Span) -> Result<Node<'a>, SyntaxError> {
        let to_error = |message: &str| (span.start(), message.to_owned());
        let node =
            self.anchors.get(&anchor).ok_or_else(|| to_error("this alias refers to an anchor that contains it"))?;
        let remaining = self.remaining_alias_bytes.checked_sub(node.json_size);
        self.remaining_alias_bytes =
            remaining.ok_or_else(|| to_error("alias expansion exceeds 1 MiB plus ten times the document size"))?;
        let shared_bytes = BASE_ALIAS_EXPANSION_BYTES.saturating_sub(self.remaining_alias_bytes).min(node.json_size);
        if !self.alias_budget.reserve_bytes(shared_bytes) {
            let limit = MAX_SHARED_ALIAS_BYTES >> 20;
            return Err(to_error(&format!(
                "alias expansion of all documents exceeds {limit} MiB plus ten times their size"
            )));
        }
        Ok(node.clone())
    }

    /// Returns None at the end of the enclosing sequence or mapping.
    fn read_child(&mut self, depth: usize) -> Result<Option<Node<'a>>, SyntaxError> {
        match self.read_event()? {
            (Event::SequenceEnd { .. } | Event::MappingEnd { .. }, _) => Ok(None),
            (event, span) => self.read_node(event, span, depth + 1).map(Some),
        }
    }

    fn read_sequence(&mut self, span: Span, depth: usize) -> Result<Node<'a>, SyntaxError> {
        let mut items = Vec::new();
        while let Some(item) = self.read_child(depth)? {
            items.push(item);
        }
        let json_size = items.iter().map(|item| item.json_size).sum::<usize>() + 3;
        let height = items.iter().map(|item| item.height + 1).max().unwrap_or(0);
        Ok(Node { span, json_size, height, value: Value::Sequence(Rc::new(items)) })
    }

    fn read_mapping(&mut self, span: Span, depth: usize) -> Result<Node<'a>, SyntaxError> {
        let (mut entries, mut has_merge_key) = (Vec::new(), false);
        while let Some(key) = self.read_child(depth)? {
            let value =
                self.read_child(depth)?.ok_or_else(|| (key.span.start(), "this key has no value".to_owned()))?;
            match key.value {
                Value::Text(text) => entries.push(MappingEntry { key: text, key_span: key.span, value }),
                Value::Literal(text) => entries.push(MappingEntry { key: text.into(), key_span: key.span, value }),
                Value::MergeKey => {
                    has_merge_key = true;
                    merge_entries(&mut entries, &value)?;
                }
                Value::Sequence(_) | Value::Mapping(_) => {
                    return Err((key.span.start(), "a key must be a string".to_owned()));
                }
            }
        }
        // Overriding a merged key is intended.
        let overridden_keys = remove_overridden_entries(&mut entries);
        self.repeated_keys.extend(overridden_keys.into_iter().filter(|_| !has_merge_key));
        let json_size = entries.iter().map(|entry| entry.key.len() + 3 + entry.value.json_size).sum::<usize>() + 3;
        let height = entries.iter().map(|entry| entry.value.height + 1).max().unwrap_or(0);
        Ok(Node { span, json_size, height, value: Value::Mapping(Rc::new(entries)) })
    }
}

fn format_depth_error() -> String {
    format!("nested more than {MAX_DEPTH} levels deep")
}

/// YAML 1.2 allows a tab after the spaces and dashes at the start of a line, but kubectl does not.
fn is_indented_by_tab(text: &str, offset: usize) -> bool {
    let Some(before) = text.get(..offset) else { return false };
    let previous_lines = before.trim_end_matches([' ', '\t', '-']);
    (previous_lines.is_empty() || previous_lines.ends_with('\n')) && before[previous_lines.len()..].contains('\t')
}

/// Returns None for a `!!binary` scalar that is not valid base64.
fn resolve_scalar<'a>(text: Cow<'a, str>, style: ScalarStyle, tag: Option<&Tag>) -> Option<Value<'a>> {
    let is_typed = match tag.and_then(|tag| tag.suffix_in_namespace("tag:yaml.org,2002:")).as_deref() {
        Some("binary") => {
            let bytes = BASE64_STANDARD.decode(text.replace(['\r', '\n'], "")).ok()?;
            return Some(Value::Text(String::from_utf8_lossy_owned(bytes).into()));
        }
        Some(suffix) => matches!(suffix, "int" | "float" | "bool" | "null" | "merge"),
        None => matches!(style, ScalarStyle::Plain { .. }) && tag.is_none(),
    };
    Some(match &*text {
        "<<" if is_typed => Value::MergeKey,
        plain if is_typed => scalar::resolve_plain_scalar(plain).map_or(Value::Text(text), Value::Literal),
        _ => Value::Text(text),
    })
}

/// As in kubectl, merged keys override the keys before the `<<`, and the first mapping in a sequence has precedence.
fn merge_entries<'a>(entries: &mut Vec<MappingEntry<'a>>, source: &Node<'a>) -> Result<(), SyntaxError> {
    let maps = if let Value::Sequence(maps) = &source.value { maps.as_slice() } else { std::slice::from_ref(source) };
    for map in maps.iter().rev() {
        let Value::Mapping(merged) = &map.value else {
            return Err((map.span.start(), "the merge key `<<` requires a map or a list of maps".to_owned()));
        };
        entries.extend(merged.iter().cloned());
    }
    Ok(())
}

/// Returns the spans of the removed keys.
fn remove_overridden_entries(entries: &mut Vec<MappingEntry>) -> Vec<Span> {
    let is_small_and_distinct =
        entries.len() <= 16 && entries.iter().enumerate().all(|(i, a)| entries[..i].iter().all(|b| a.key != b.key));
    if is_small_and_distinct {
        return Vec::new();
    }
    let mut seen = HashSet::default();
    entries.reverse();
    let removed = entries.extract_if(.., |entry| !seen.insert(entry.key.clone())).map(|entry| entry.key_span).collect();
    entries.reverse();
    removed
}

fn write_json(node: &Node, key: Span, json: &mut Vec<u8>, marks: &mut Vec<Mark>) {
    // Writing to a Vec cannot fail.
    let write_string = |json: &mut Vec<u8>, text: &str| serde_json::to_writer(json, text).unwrap_or_default();
    marks.push(Mark::new(json.len(), key, node.span));
    match &node.value {
        Value::Text(text) => write_string(json, text),
        Value::MergeKey => write_string(json, "<<"),
        Value::Literal(literal) => json.extend(literal.as_bytes()),
        Value::Sequence(items) => {
            json.push(b'[');
            for (i, item) in items.iter().enumerate() {
                json.extend((i > 0).then_some(b','));
                write_json(item, item.span, json, marks);
            }
            json.push(b']');
        }
        Value::Mapping(entries) => {
            json.push(b'{');
            for (i, entry) in entries.iter().enumerate() {
                json.extend((i > 0).then_some(b','));
                write_string(json, &entry.key);
                json.push(b':');
                write_json(&entry.value, entry.key_span, json, marks);
            }
            json.push(b'}');
        }
    }
}
