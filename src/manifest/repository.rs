//! The Git repository that contains a path.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;

/// The root of the innermost work tree that contains the absolute `path`.
pub fn find_repository_root(path: &Path) -> Option<&Path> {
    path.ancestors().find(|directory| directory.join(".git").exists())
}

/// A Git command for the repository at `root`, even in a hook, whose environment may name another one.
pub fn build_git_command(root: &Path) -> Command {
    let mut command = Command::new("git");
    command.arg("-C").arg(root).args(["-c", "core.fsmonitor=false"]);
    for name in ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR"] {
        command.env_remove(name);
    }
    command
}

/// The paths in the index, each joined to `root`. None if Git is missing or fails.
pub(super) fn list_tracked_paths(root: &Path) -> Option<BTreeSet<PathBuf>> {
    let output = build_git_command(root).args(["ls-files", "-z"]).output().ok()?;
    let names = output.stdout.split(|byte| *byte == 0).filter(|name| !name.is_empty());
    output.status.success().then(|| names.map(|name| root.join(OsStr::from_bytes(name))).collect())
}
