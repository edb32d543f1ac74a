//! Finds the manifest files in a directory.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::patterns::{Excludes, IgnoreFile};
use super::repository::list_tracked_paths;
use super::source::FileError;

/// The `..data` copies in a ConfigMap volume, Emacs lock files and macOS resource forks.
const IGNORED_PREFIXES: [&[u8]; 3] = [b"..", b".#", b"._"];

/// Returns the YAML and JSON files under the directory `path`, sorted by name, except those that an `.ignore` file
/// ignores and the untracked ones that Git ignores. Any other `path` is returned unchanged.
pub fn find_files(path: &Path) -> Vec<Result<PathBuf, FileError>> {
    find_files_except(path, &Excludes::default())
}

/// Like [`find_files`], without the paths under the directory that are in `excludes`.
pub fn find_files_except(path: &Path, excludes: &Excludes) -> Vec<Result<PathBuf, FileError>> {
    if !path.is_dir() {
        return vec![Ok(path.to_owned())];
    }
    let absolute_path = match path.canonicalize() {
        Ok(absolute_path) => absolute_path,
        Err(error) => return vec![Err(FileError::new(path.display(), error))],
    };
    let mut rules = IgnoreRules::default();
    for parent in absolute_path.ancestors().skip(1).collect::<Vec<_>>().into_iter().rev() {
        rules.enter_directory(parent, |name| parent.join(name).exists());
    }
    let mut search = FileSearch { excludes, results: Vec::new() };
    search.visit_directory(path, &absolute_path, rules);
    search.results
}

pub fn is_manifest(path: &Path) -> bool {
    path.extension()
        .is_some_and(|extension| ["yaml", "yml", "json"].iter().any(|known| extension.eq_ignore_ascii_case(known)))
}

struct Repository {
    root: PathBuf,
    /// Listed only when a path matches a `.gitignore` pattern.
    tracked_paths: OnceCell<Option<BTreeSet<PathBuf>>>,
}

impl Repository {
    /// Whether `path` or a path under it is tracked. True if Git cannot tell, so that no tracked file is skipped.
    fn may_track(&self, path: &Path) -> bool {
        let Some(tracked_paths) = self.tracked_paths.get_or_init(|| list_tracked_paths(&self.root)) else {
            return true;
        };
        tracked_paths.range(path.to_owned()..).next().is_some_and(|tracked| tracked.starts_with(path))
    }
}

/// The ignore files that apply in a directory, by ascending precedence.
#[derive(Clone, Default)]
struct IgnoreRules {
    ignore_files: Vec<Rc<IgnoreFile>>,
    git_ignore_files: Vec<Rc<IgnoreFile>>,
    /// None in an exported tree, whose `.gitignore` files still apply.
    repository: Option<Rc<Repository>>,
    /// Git ignores the directory, which is searched only for its tracked files.
    is_in_ignored_directory: bool,
}

impl IgnoreRules {
    fn enter_directory(&mut self, directory: &Path, has_entry: impl Fn(&str) -> bool) {
        let read = |path: PathBuf| IgnoreFile::read(&path, directory).map(Rc::new);
        if has_entry(".git") {
            let paths = [ignore::gitignore::gitconfig_excludes_path(), Some(directory.join(".git/info/exclude"))];
            self.git_ignore_files = paths.into_iter().flatten().filter_map(read).collect();
            self.repository = Some(Rc::new(Repository { root: directory.to_owned(), tracked_paths: OnceCell::new() }));
            self.is_in_ignored_directory = false;
        }
        for (name, files) in [(".gitignore", &mut self.git_ignore_files), (".ignore", &mut self.ignore_files)] {
            if has_entry(name) {
                files.extend(read(directory.join(name)));
            }
        }
    }
}

/// Whether the file with the highest precedence that matches `path` ignores it. None if no file matches.
fn match_path(files: &[Rc<IgnoreFile>], path: &Path, is_directory: bool) -> Option<bool> {
    files.iter().rev().find_map(|file| file.match_path(path, is_directory))
}

struct FileSearch<'a> {
    excludes: &'a Excludes,
    results: Vec<Result<PathBuf, FileError>>,
}

impl FileSearch<'_> {
    fn visit_directory(&mut self, directory: &Path, absolute_directory: &Path, mut rules: IgnoreRules) {
        let entries = match list_directory(directory) {
            Ok(entries) => entries,
            Err(error) => return self.results.push(Err(FileError::new(directory.display(), error))),
        };
        rules.enter_directory(absolute_directory, |name| entries.iter().any(|(entry_name, _)| entry_name == name));
        for (name, file_type) in entries {
            let is_directory = file_type.is_dir();
            // kustomize also accepts this name without an extension.
            let is_candidate = is_directory || is_manifest(Path::new(&name)) || name == "Kustomization";
            let has_ignored_prefix = IGNORED_PREFIXES.iter().any(|prefix| name.as_encoded_bytes().starts_with(prefix));
            if !is_candidate || has_ignored_prefix || name == ".git" {
                continue;
            }
            let (path, absolute_path) = (directory.join(&name), absolute_directory.join(&name));
            let is_git_ignored = match match_path(&rules.ignore_files, &absolute_path, is_directory) {
                Some(true) => continue,
                Some(false) => false,
                None => {
                    rules.is_in_ignored_directory
                        || match_path(&rules.git_ignore_files, &absolute_path, is_directory) == Some(true)
                }
            };
            let is_tracked =
                || rules.repository.as_ref().is_some_and(|repository| repository.may_track(&absolute_path));
            if self.excludes.contains(&absolute_path, is_directory) || (is_git_ignored && !is_tracked()) {
                continue;
            }
            if is_directory {
                let rules = IgnoreRules { is_in_ignored_directory: is_git_ignored, ..rules.clone() };
                self.visit_directory(&path, &absolute_path, rules);
            // A dangling symlink counts as a file, so that reading it reports an error.
            } else if file_type.is_file() || path.metadata().map_or(true, |target| target.is_file()) {
                self.results.push(Ok(path));
            }
        }
    }
}

fn list_directory(directory: &Path) -> io::Result<Vec<(std::ffi::OsString, fs::FileType)>> {
    let entries =
        fs::read_dir(directory)?.map(|entry| entry.and_then(|entry| Ok((entry.file_name(), entry.file_type()?))));
    let mut entries = entries.collect::<io::Result<Vec<_>>>()?;
    entries.sort_unstable_by(|a, b| a.0.cmp(&b.0));
    Ok(entries)
}
