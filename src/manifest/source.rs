//! Files as text, and their documents.

use std::fmt;
use std::io::Read;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::string::FromUtf8Error;
use std::sync::OnceLock;

use encoding_rs_io::DecodeReaderBytesBuilder;
use rayon::prelude::*;
use serde::Deserialize;

use super::alias_budget::AliasBudget;
use super::document::{Document, Item, Span};
use super::{json, yaml};
use crate::job::json_reader::{ParseError, parse_json};
use crate::text::{escape_line, format_suggestion};

/// The name of standard input.
pub const STDIN: &str = "<stdin>";
const MAX_FILE_BYTES: u64 = 512 << 20;
const BLOCK_BYTES: usize = 1024;

#[derive(Debug)]
pub struct Source {
    pub name: String,
    pub text: String,
    /// The regular file whose own text this is. None for standard input, a pipe and rendered output.
    pub path: Option<PathBuf>,
    line_starts: OnceLock<Vec<usize>>,
    /// The character count before each block of the text, for fast column lookup in very long lines.
    block_chars: OnceLock<Vec<usize>>,
}

/// Why a file cannot be used.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FileError {
    pub file: String,
    /// Line and column, from 1.
    pub position: Option<(usize, usize)>,
    pub cause: String,
}

impl FileError {
    pub fn new(file: impl fmt::Display, cause: impl fmt::Display) -> FileError {
        FileError { file: file.to_string(), position: None, cause: cause.to_string() }
    }
}

impl fmt::Display for FileError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}", escape_line(&self.file, 4096))?;
        if let Some((line, column)) = self.position {
            write!(f, ":{line}:{column}")?;
        }
        write!(f, ": {}", escape_line(&self.cause, 600))
    }
}

impl std::error::Error for FileError {}

impl Source {
    pub fn new(name: impl Into<String>, text: impl Into<String>) -> Source {
        Source {
            name: name.into(),
            text: text.into(),
            path: None,
            line_starts: OnceLock::new(),
            block_chars: OnceLock::new(),
        }
    }

    /// Reads a file, or standard input for `-`. An empty pipe is an error, since its writer has probably failed.
    pub fn open(path: &Path) -> Result<Source, FileError> {
        let source = match path == Path::new("-") {
            true => Source::read(STDIN, std::io::stdin().lock())?,
            false => Source { path: path.is_file().then(|| path.to_owned()), ..Source::open_regular_file(path)? },
        };
        if source.path.is_none() && source.text.trim().is_empty() && path != Path::new("/dev/null") {
            return Err(FileError::new(&source.name, "is empty"));
        }
        Ok(source)
    }

    /// Like [`Self::open`], without a system call to find out the file's type.
    pub fn open_regular_file(path: &Path) -> Result<Source, FileError> {
        let file = std::fs::File::open(path).map_err(|error| FileError::new(path.display(), error))?;
        let source = Source::read(&path.strip_prefix(".").unwrap_or(path).to_string_lossy(), file)?;
        Ok(Source { path: Some(path.to_owned()), ..source })
    }

    pub fn read(name: &str, bytes: impl Read) -> Result<Source, FileError> {
        let mut utf8 = Vec::with_capacity(4096);
        DecodeReaderBytesBuilder::new()
            .strip_bom(true)
            .build_with_buffer(bytes, [0; 1024])
            .and_then(|decoded| decoded.take(MAX_FILE_BYTES + 1).read_to_end(&mut utf8))
            .map_err(|error| FileError::new(name, error))?;
        if utf8.len() as u64 > MAX_FILE_BYTES {
            return Err(FileError::new(name, format_args!("larger than {} MiB", MAX_FILE_BYTES >> 20)));
        }
        utf8.shrink_to_fit();
        // kubectl too replaces what is not UTF-8, such as a Latin-1 name in a comment.
        Ok(Source::new(name, String::from_utf8(utf8).unwrap_or_else(FromUtf8Error::into_utf8_lossy)))
    }

    /// The number of the line that holds a byte, from 1, and that line's bytes without its ending.
    pub fn get_line_at(&self, offset: usize) -> (usize, Range<usize>) {
        let starts = self.line_starts.get_or_init(|| {
            let bytes = self.text.as_bytes();
            let ends_line = |offset: &usize| {
                bytes[*offset] == b'\n' || (bytes[*offset] == b'\r' && bytes.get(offset + 1) != Some(&b'\n'))
            };
            (0..bytes.len()).filter(ends_line).map(|offset| offset + 1).collect()
        });
        let index = starts.partition_point(|&start| start <= offset);
        let start = index.checked_sub(1).map_or(0, |before| starts[before]);
        let line = &self.text[start..starts.get(index).copied().unwrap_or(self.text.len())];
        (index + 1, start..start + line.trim_end_matches(['\r', '\n']).len())
    }

    /// The line and column of a byte, both from 1, counting characters.
    pub fn position(&self, offset: usize) -> (usize, usize) {
        let offset = self.text.floor_char_boundary(offset);
        let (line, bytes) = self.get_line_at(offset);
        (line, self.count_chars_before(offset) - self.count_chars_before(bytes.start) + 1)
    }

    /// The word that starts at a line and a column from [`Source::position`].
    pub fn get_span_at(&self, (line, column): (usize, usize)) -> Span {
        let line_start =
            self.line_starts.get().and_then(|starts| starts.get(line.checked_sub(2)?)).copied().unwrap_or(0);
        let mut characters = self.text[line_start..].char_indices().skip(column.saturating_sub(1));
        let start = characters.next().map_or(0, |(offset, _)| offset);
        let end = characters
            .find(|(_, c)| c.is_whitespace() || ":,]}".contains(*c))
            .map_or(self.text.len() - line_start, |(offset, _)| offset);
        Span::new(line_start + start, line_start + end)
    }

    fn count_chars_before(&self, offset: usize) -> usize {
        let count = |bytes: &[u8]| bytes.iter().filter(|byte| **byte & 0xc0 != 0x80).count();
        let bytes = self.text.as_bytes();
        let totals = self.block_chars.get_or_init(|| {
            let ends = bytes.as_chunks::<BLOCK_BYTES>().0.iter().scan(0, |total, block| {
                *total += count(block);
                Some(*total)
            });
            [0].into_iter().chain(ends).collect()
        });
        totals[offset / BLOCK_BYTES] + count(&bytes[offset - offset % BLOCK_BYTES..offset])
    }

    pub fn error_at(&self, span: Span, cause: impl fmt::Display) -> FileError {
        FileError { position: Some(self.position(span.start())), ..FileError::new(&self.name, cause) }
    }

    /// Every document, in order. A syntax error in one does not affect the others.
    pub fn documents(&self) -> Vec<Result<Document, FileError>> {
        self.parse_documents(&AliasBudget::default())
    }

    /// Like [`Self::documents`], with a budget that other files may share.
    pub fn parse_documents(&self, alias_budget: &AliasBudget) -> Vec<Result<Document, FileError>> {
        let json_error = match self.text.trim_start().starts_with(['{', '[']).then(|| json::parse(&self.text)) {
            Some(Ok(documents)) => return documents.into_iter().map(Ok).collect(),
            Some(Err(error)) => Some(error),
            None => None,
        };
        // Text that starts with `{` or `[` may still be YAML in flow style.
        let parse = |chunk: Range<usize>| match yaml::parse(&self.text[chunk.clone()], chunk.start, alias_budget) {
            Ok(documents) => documents.into_iter().map(Ok).collect(),
            Err(yaml_error) => {
                vec![Err(self.parse_error(json_error.clone().filter(|_| chunk.start == 0).unwrap_or(yaml_error)))]
            }
        };
        match self.split_yaml_chunks() {
            chunks if chunks.len() < 64 => chunks.into_iter().flat_map(parse).collect(),
            chunks => chunks.into_par_iter().flat_map_iter(parse).collect(),
        }
    }

    /// The documents that are not empty, or the first error.
    pub fn parse_all_documents(&self) -> Result<Vec<Document>, FileError> {
        self.documents().into_iter().filter(|document| !document.as_ref().is_ok_and(Document::is_empty)).collect()
    }

    /// Splits at each `---` line, as kubectl does. The chunks are parsed independently, and so can be in parallel.
    pub fn split_yaml_chunks(&self) -> Vec<Range<usize>> {
        let dashes = self.text.match_indices("---").map(|(offset, _)| offset);
        let line_starts = dashes.filter(|&offset| offset == 0 || self.text[..offset].ends_with('\n'));
        let separators = line_starts.filter_map(|offset| {
            let rest = self.text[offset + 3..].split_inclusive(['\n', '\r']).next().unwrap_or_default();
            match rest.trim_start().chars().next() {
                None | Some('#') => Some(offset..offset + 3 + rest.len()),
                // Other tools' YAML may have a tag or a value there.
                Some(_) => rest.starts_with([' ', '\t']).then_some(offset..offset),
            }
        });
        let (mut start, end) = (0, self.text.len());
        let has_directive = self.text.starts_with('%');
        let separators = separators.skip(has_directive.into()).chain(std::iter::once(end..end));
        separators.map(|separator| std::mem::replace(&mut start, separator.end)..separator.start).collect()
    }

    fn parse_error(&self, (offset, cause): yaml::SyntaxError) -> FileError {
        self.error_at(Span::new(offset, offset), append_syntax_hint(cause, &self.text[self.get_line_at(offset).1]))
    }

    /// Reads an item of this file as a `T`. An error names the field and its line.
    pub fn decode<'a, T: Deserialize<'a>>(&self, item: &Item<'a>) -> Result<T, FileError> {
        parse_json(item.json).map_err(|error| self.decode_error(item, &error))
    }

    pub fn decode_error(&self, item: &Item, error: &ParseError) -> FileError {
        let ParseError { path: field, message: cause } = error;
        // serde says "unknown field `a`, expected one of `b`, `c`", and the same of variants.
        let mut names = cause.split('`').skip(1).step_by(2);
        let hint = names.next().filter(|_| cause.starts_with("unknown ")).map(|name| format_suggestion(name, names));
        let hint = hint.filter(|hint| !hint.is_empty()).map(|hint| format!(".{hint}")).unwrap_or_default();
        let span = if cause.starts_with("unknown field") { item.locate_key(field) } else { item.locate(field) };
        self.error_at(span, format_args!("{field}{}{cause}{hint}", if field.is_root() { "" } else { ": " }))
    }
}

fn append_syntax_hint(cause: String, line: &str) -> String {
    if line.contains("{{") {
        format!("{cause}; this looks like a template: render it first, as with `helm template`")
    } else if line.trim_start_matches(' ').starts_with('\t') {
        format!("{cause}; indent with spaces, not tabs")
    } else if line.contains('\u{a0}') {
        format!("{cause}; this line has a no-break space, which YAML does not take for a space")
    } else {
        cause
    }
}
