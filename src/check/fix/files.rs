//! Finds the fixes of a report, and writes the fixed files.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use foldhash::HashSet;
use rayon::prelude::*;

use super::edits::compute_edits;
use super::verification::{Fix, apply_edits, is_exact};
use crate::check::atomic_write::write_atomically;
use crate::check::paths::format_path;
use crate::check::report::{CheckedObject, Report};
use crate::manifest::{FileError, Source};

/// If the fixes of one document fail verification together, this many are verified one by one.
const MAX_SEPARATE_FIXES: usize = 20;
const BYTE_ORDER_MARK: &str = "\u{feff}";

/// Both texts have the file's byte order mark.
pub struct FixedFile {
    /// For a symlink, that of its target.
    pub name: String,
    /// Canonical. None for standard input and pipes.
    path: Option<PathBuf>,
    original_text: String,
    fixed_text: String,
    pub fix_count: usize,
}

impl Report<'_> {
    /// Sets the `edits` of each finding that has a certain fix. Those of one file can be applied together.
    pub fn compute_fixes(&mut self) {
        self.objects.par_chunk_by_mut(|a, b| std::ptr::eq(a.entry.source, b.entry.source)).for_each(compute_file_fixes);
    }

    /// Each file that has fixes once, however many symlinks lead to it; or why it cannot be fixed.
    pub fn list_fixed_files(&self) -> Vec<Result<FixedFile, FileError>> {
        let fix_file = |objects: &[CheckedObject]| {
            let source = objects[0].entry.source;
            let fixed =
                || objects.iter().flat_map(|object| &object.findings).filter(|located| !located.edits.is_empty());
            let fix_count = Some(fixed().count()).filter(|count| *count > 0)?;
            let text = apply_edits(&source.text, 0..source.text.len(), fixed().flat_map(|located| &located.edits))?;
            Some(FixedFile::read(source, text, fix_count).map_err(|error| FileError::new(&source.name, error)))
        };
        let mut names = HashSet::default();
        let files = self.objects.chunk_by(|a, b| std::ptr::eq(a.entry.source, b.entry.source)).filter_map(fix_file);
        files.filter(|result| result.as_ref().map_or(true, |file| names.insert(file.name.clone()))).collect()
    }

    /// The number of findings that would have a fix in a plain file. Another overlay may patch the same key.
    pub fn count_rendered_corrections(&self) -> usize {
        let rendered = self.findings().filter(|(object, _)| object.rendered_from.is_some());
        rendered.filter(|(_, located)| located.finding.correction.is_some()).count()
    }
}

fn compute_file_fixes(objects: &mut [CheckedObject]) {
    let has_correction =
        objects.iter().flat_map(|object| &object.findings).any(|located| located.finding.correction.is_some());
    // Rendered output is no file's own text.
    if !has_correction || objects[0].rendered_from.is_some() {
        return;
    }
    let source = objects[0].entry.source;
    let chunks = source.split_yaml_chunks();
    let find_chunk = |object: &CheckedObject| {
        let offset = object.entry.item.locate(crate::path![]).start();
        chunks.get(chunks.partition_point(|chunk| chunk.end <= offset)).cloned().unwrap_or_default()
    };
    objects
        .par_chunk_by_mut(|a, b| find_chunk(a) == find_chunk(b))
        .for_each(|objects| compute_document_fixes(source, find_chunk(&objects[0]), objects));
}

fn compute_document_fixes(source: &Source, range: std::ops::Range<usize>, objects: &mut [CheckedObject]) {
    let mut fixes = Vec::new();
    for (object_index, object) in objects.iter().enumerate() {
        for (index, located) in object.findings.iter().enumerate() {
            let (entry, field) = (object.entry, &located.finding.field);
            let Some(correction) = &located.finding.correction else { continue };
            let edits = compute_edits(entry, field, correction);
            fixes.extend(edits.map(|edits| ((object_index, index), Fix { entry, field, correction, edits })));
        }
    }
    if !fixes.is_empty() && !is_exact(source, range.clone(), &fixes.iter().map(|(_, fix)| fix).collect::<Vec<_>>()) {
        let mut accepted = Vec::new();
        for candidate in fixes.into_iter().take(MAX_SEPARATE_FIXES) {
            accepted.push(candidate);
            if !is_exact(source, range.clone(), &accepted.iter().map(|(_, fix)| fix).collect::<Vec<_>>()) {
                accepted.pop();
            }
        }
        fixes = accepted;
    }
    let edits: Vec<_> = fixes.into_iter().map(|(indexes, fix)| (indexes, fix.edits)).collect();
    for ((object_index, index), edits) in edits {
        objects[object_index].findings[index].edits = edits;
    }
}

impl FixedFile {
    /// `text` is the fixed text of `source`, which has lost the file's encoding.
    fn read(source: &Source, text: String, fix_count: usize) -> anyhow::Result<FixedFile> {
        let Some(path) = source.path.as_deref().map(Path::canonicalize).transpose()? else {
            let (name, original_text) = (source.name.clone(), source.text.clone());
            return Ok(FixedFile { name, path: None, original_text, fixed_text: text, fix_count });
        };
        let Ok(original_text) = String::from_utf8(std::fs::read(&path)?) else { bail!("it is not valid UTF-8") };
        let prefix = if original_text.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK } else { "" };
        ensure!(original_text[prefix.len()..] == source.text, "it changed during the check");
        let fixed_text = format!("{prefix}{text}");
        Ok(FixedFile { name: format_path(&path), path: Some(path), original_text, fixed_text, fix_count })
    }

    /// Replaces the file atomically and with its permissions.
    pub fn write(&self) -> anyhow::Result<()> {
        let path = self.path.as_deref().context("it is not a regular file")?;
        Ok(write_atomically(path, &self.fixed_text)?)
    }

    /// A unified diff that `git apply` accepts.
    pub fn write_diff(&self, out: &mut dyn Write) -> io::Result<()> {
        let [old_name, new_name] = ["a", "b"].map(|prefix| format!("{prefix}/{}", self.name));
        similar::TextDiff::from_lines(&self.original_text, &self.fixed_text)
            .unified_diff()
            .header(&old_name, &new_name)
            .to_writer(out)
    }
}
