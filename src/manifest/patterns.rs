//! Path patterns in `.gitignore` syntax: those of ignore files, and excludes.

use std::path::{Path, PathBuf};

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::source::Source;

/// The patterns of one `.gitignore` or `.ignore` file.
pub(super) struct IgnoreFile {
    base_directory: PathBuf,
    matcher: Gitignore,
}

impl IgnoreFile {
    /// None unless `path` is a readable regular file. Opening a FIFO would block.
    pub(super) fn read(path: &Path, base_directory: &Path) -> Option<IgnoreFile> {
        let source = path.is_file().then(|| Source::open(path).ok())??;
        let mut builder = GitignoreBuilder::new(".");
        for line in source.text.lines() {
            // As in Git, an invalid pattern matches nothing.
            let _ = builder.add_line(None, &escape_braces(line));
        }
        Some(IgnoreFile { base_directory: base_directory.to_owned(), matcher: builder.build().ok()? })
    }

    /// Whether the last pattern that matches the absolute `path` ignores it. None if no pattern matches.
    pub(super) fn match_path(&self, path: &Path, is_directory: bool) -> Option<bool> {
        let found = self.matcher.matched(path.strip_prefix(&self.base_directory).ok()?, is_directory);
        (!found.is_none()).then(|| found.is_ignore())
    }
}

/// Git reads braces literally, but the `ignore` crate reads them as alternatives.
fn escape_braces(pattern: &str) -> String {
    let (mut escaped, mut is_escaped) = (String::new(), false);
    for character in pattern.chars() {
        if !is_escaped && matches!(character, '{' | '}') {
            escaped.push('\\');
        }
        escaped.push(character);
        is_escaped = !is_escaped && character == '\\';
    }
    escaped
}

/// Patterns for the paths that are not checked, each with the directory that it is relative to.
#[derive(Default)]
pub struct Excludes(Vec<(PathBuf, Gitignore)>);

impl Excludes {
    /// `base_directory` is absolute. A pattern may also be written as a path: `./a`, `../a` or absolute.
    pub fn add_pattern(&mut self, pattern: &str, base_directory: &Path) -> Result<(), ignore::Error> {
        let (mut base_directory, mut pattern) = (base_directory, pattern.to_owned());
        if let Ok(relative_path) = Path::new(&pattern).strip_prefix(base_directory) {
            pattern = format!("/{}", relative_path.display());
        }
        while let Some((prefix @ ("." | ".."), rest)) = pattern.trim_start_matches('/').split_once('/') {
            if prefix == ".." {
                base_directory = base_directory.parent().unwrap_or(base_directory);
            }
            pattern = format!("/{rest}");
        }
        self.0.push((base_directory.to_owned(), GitignoreBuilder::new(".").add_line(None, &pattern)?.build()?));
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether the last pattern that matches the absolute `path` or one of its parents excludes it.
    pub fn contains(&self, path: &Path, is_directory: bool) -> bool {
        let match_path = |(base_directory, matcher): &(PathBuf, Gitignore)| {
            let relative_path = path.strip_prefix(base_directory).or_else(|_| path.strip_prefix("/")).ok()?;
            let found = matcher.matched_path_or_any_parents(relative_path, is_directory);
            (!found.is_none() && !relative_path.is_empty()).then(|| found.is_ignore())
        };
        self.0.iter().rev().find_map(match_path).unwrap_or(false)
    }
}
