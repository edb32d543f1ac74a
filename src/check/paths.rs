//! Path arithmetic for names in reports.

use std::path::{Component, Path, PathBuf};

use crate::manifest::find_repository_root;

/// The path that leads from `base_directory` to `path`. Both are absolute and have no `..`.
pub fn get_relative_path(path: &Path, base_directory: &Path) -> PathBuf {
    let common_count = path.components().zip(base_directory.components()).take_while(|(a, b)| a == b).count();
    let parents = base_directory.components().skip(common_count).map(|_| Component::ParentDir);
    parents.chain(path.components().skip(common_count)).collect()
}

/// The absolute `path` relative to the working directory, unless they share only the root directory.
pub fn format_path(path: &Path) -> String {
    let working_directory = std::env::current_dir().unwrap_or_default();
    if path.components().nth(1) != working_directory.components().nth(1) {
        return path.to_string_lossy().into_owned();
    }
    let relative_path = get_relative_path(path, &working_directory);
    if relative_path == Path::new("") { ".".to_owned() } else { relative_path.to_string_lossy().into_owned() }
}

/// The absolute form of `path`, with the symlinks of its directory resolved if that exists. `path` need not exist.
pub fn resolve_path(path: &Path) -> PathBuf {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    let resolved = match (path.parent(), path.file_name()) {
        (Some(directory), Some(name)) => directory.canonicalize().map(|directory| directory.join(name)),
        _ => path.canonicalize(),
    };
    resolved.unwrap_or(path)
}

/// The number of trailing components that two paths share.
pub fn count_common_suffix(a: &Path, b: &Path) -> usize {
    a.iter().rev().zip(b.iter().rev()).take_while(|(a, b)| a == b).count()
}

/// The root of the repository that contains `path`. None if there is none, or if `path` does not exist.
pub fn find_root(path: &Path) -> Option<PathBuf> {
    find_repository_root(&path.canonicalize().ok()?).map(Path::to_owned)
}
