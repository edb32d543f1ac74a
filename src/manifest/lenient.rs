//! Rewrites syntax that kubectl's YAML 1.1 parser accepts and granit-parser rejects into equivalent YAML 1.2.
//!
//! The cases are a comment without a preceding space, a lone `-` in a flow collection, `\'` in a double-quoted scalar,
//! and tab indentation in a flow collection. granit-parser 3.2 has no option for any of them, and libyaml, the origin
//! of the YAML 1.1 parsers for Rust, also rejects `\'`.
//!
//! Only the parser knows whether a byte is inside a scalar or a flow collection, so each rewrite is driven by a parser
//! error and followed by a new parse. A document that needs no rewrite is parsed once and is not copied.

use std::borrow::Cow;
use std::ops::Range;

use granit_parser::{ErrorKind, Parser};

/// Each edit requires parsing the document again.
const MAX_EDITS: usize = 200;

/// The text of a document after any edits, with a mapping to offsets in the original file.
pub struct RewrittenText<'a> {
    pub text: Cow<'a, str>,
    /// The byte offset of the document in its file.
    document_offset: usize,
    edits: Vec<Edit>,
}

struct Edit {
    /// The replaced bytes, in the text as it was before this edit.
    range: Range<usize>,
    replacement: &'static str,
}

impl Edit {
    /// Maps an offset in the text after this edit to the text before it.
    fn to_previous_offset(&self, offset: usize) -> usize {
        match offset.checked_sub(self.range.start + self.replacement.len()) {
            Some(distance) => self.range.end + distance,
            None => offset.min(self.range.start),
        }
    }
}

impl<'a> RewrittenText<'a> {
    pub fn new(text: &'a str, document_offset: usize) -> RewrittenText<'a> {
        RewrittenText { text: text.into(), document_offset, edits: Vec::new() }
    }

    /// Maps a byte offset in `text` to the original file.
    pub fn to_file_offset(&self, offset: usize) -> usize {
        self.document_offset + self.edits.iter().rev().fold(offset, |offset, edit| edit.to_previous_offset(offset))
    }

    /// Rewrites the syntax that caused `error` at `offset`, if kubectl accepts it. Returns whether `text` changed.
    pub fn rewrite(&mut self, error: &ErrorKind, offset: usize) -> bool {
        let Some(edit) = find_edit(&self.text, error, offset).filter(|_| self.edits.len() < MAX_EDITS) else {
            return false;
        };
        self.text.to_mut().replace_range(edit.range.clone(), edit.replacement);
        self.edits.push(edit);
        true
    }
}

fn find_edit(text: &str, error: &ErrorKind, offset: usize) -> Option<Edit> {
    let (before, rest) = text.split_at_checked(offset)?;
    match error {
        ErrorKind::CommentNotSeparated if rest.starts_with('#') => {
            Some(Edit { range: offset..offset, replacement: " " })
        }
        // As in `command: [python, -]`.
        ErrorKind::PlainScalarStartsWithDashFlowIndicator if rest.starts_with('-') => {
            Some(Edit { range: offset..offset + 1, replacement: "'-'" })
        }
        // The parser reports the offset of the opening quote.
        ErrorKind::UnknownQuotedScalarEscape => {
            let backslash = offset + find_escaped_apostrophe(rest)?;
            Some(Edit { range: backslash..backslash + 1, replacement: "" })
        }
        // Indentation is insignificant in a flow collection.
        ErrorKind::TabInBlockIndentation => {
            let previous_lines = before.trim_end_matches([' ', '\t']);
            let indentation = previous_lines.len()..offset;
            let error = Parser::new_from_str(previous_lines).find_map(Result::err)?;
            let is_in_flow_collection = matches!(error.kind(), ErrorKind::UnclosedFlowCollection { .. });
            (is_in_flow_collection && !indentation.is_empty()).then_some(Edit { range: indentation, replacement: " " })
        }
        _ => None,
    }
}

/// Returns the offset of the first `\'` in the double-quoted scalar at the start of `text`.
fn find_escaped_apostrophe(text: &str) -> Option<usize> {
    let mut bytes = text.bytes().enumerate().skip(1);
    loop {
        let (offset, byte) = bytes.find(|(_, byte)| matches!(byte, b'\\' | b'"'))?;
        if byte == b'"' {
            return None;
        }
        if bytes.next()?.1 == b'\'' {
            return Some(offset);
        }
    }
}
