//! Renders a root as it was at a Git revision.

use std::collections::hash_map::Entry;
use std::path::{Path, PathBuf};

use anyhow::{bail, ensure};
use foldhash::HashMap;
use rayon::prelude::*;
use tempfile::TempDir;

use super::chart::{CHART_FILE_NAME, Release};
use super::overlay::OverlayLoader;
use super::{RenderOptions, Root};
use crate::check::git::{resolve_commit, run_git_command, run_git_to_string};
use crate::manifest::{Source, build_git_command, find_repository_root};
use crate::text::quote;

/// For each of `roots`, its output at `revision` or why it cannot be rendered. None if it did not exist.
pub fn render_at_revision(
    roots: &[&Root],
    revision: &str,
    options: &RenderOptions,
) -> anyhow::Result<Vec<Option<anyhow::Result<Source>>>> {
    let mut checkouts = RevisionCheckouts { revision, checkouts: HashMap::default(), loader: OverlayLoader::default() };
    let old_roots: Vec<_> = roots.iter().map(|root| checkouts.find_old_root(root)).collect::<anyhow::Result<_>>()?;
    Ok(old_roots.par_iter().map(|root| root.as_ref().map(|root| root.render(options))).collect())
}

/// Temporary checkouts of one revision, by repository.
struct RevisionCheckouts<'a> {
    revision: &'a str,
    /// None if the repository has no such commit and that is not an error.
    checkouts: HashMap<PathBuf, Option<TempDir>>,
    loader: OverlayLoader,
}

impl RevisionCheckouts<'_> {
    /// The counterpart of `root` at the revision, or None if it did not exist.
    fn find_old_root(&mut self, root: &Root) -> anyhow::Result<Option<Root>> {
        let Some(repository) = find_repository_root(root.get_directory()) else {
            bail!("{} has no Git history for --since; pass its previous version with --old", root.format_name());
        };
        let checkout = match self.checkouts.entry(repository.to_owned()) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => entry.insert(check_out_revision(repository, self.revision)?),
        };
        let Some(checkout) = checkout else { return Ok(None) };
        let tree = checkout.path().join("tree");
        // A values file outside the repository has no other version.
        let get_old_path = |path: &Path| match path.strip_prefix(repository) {
            Ok(relative_path) => tree.join(relative_path).canonicalize().ok(),
            Err(_) => Some(path.to_owned()),
        };
        let Some(directory) = get_old_path(root.get_directory()) else { return Ok(None) };
        Ok(match root {
            Root::Overlay(_) => self.loader.load_overlay(&directory).map(Root::Overlay),
            Root::Chart(release, _) => {
                let values_files = release.values_files.iter().map(|path| get_old_path(path)).collect::<Option<_>>();
                let values_files = values_files.filter(|_| directory.join(CHART_FILE_NAME).is_file());
                values_files.map(|values_files| {
                    Root::Chart(Release { directory, values_files, ..release.clone() }, Default::default())
                })
            }
        })
    }
}

/// Writes the files to `tree` in a temporary directory, through a separate index, so the repository does not change.
fn check_out_revision(repository: &Path, revision: &str) -> anyhow::Result<Option<TempDir>> {
    let Ok(commit) = resolve_commit(repository, revision) else {
        // The revision is one of the superproject, or there is no commit yet.
        let superproject = run_git_to_string(repository, &["rev-parse", "--show-superproject-working-tree"])?;
        let is_expected = !superproject.is_empty() || revision == "HEAD";
        ensure!(is_expected, "Git has no revision {}; in a shallow clone, fetch it first", quote(revision));
        return Ok(None);
    };
    let checkout = tempfile::tempdir()?;
    let tree = checkout.path().join("tree");
    // `.git` marks the boundary within which kustomize may read files.
    std::fs::create_dir_all(tree.join(".git"))?;
    let build_command = || {
        let mut command = build_git_command(repository);
        command.env("GIT_INDEX_FILE", checkout.path().join("index")).env("GIT_LFS_SKIP_SMUDGE", "1");
        command.args([
            "-c",
            "core.sparseCheckout=false",
            "-c",
            "core.splitIndex=false",
            "-c",
            "core.hooksPath=/dev/null",
        ]);
        command
    };
    run_git_command(build_command().args(["read-tree", &commit]), b"")?;
    run_git_command(build_command().args(["checkout-index", "--all", "--prefix"]).arg(tree.join("")), b"")?;
    Ok(Some(checkout))
}
