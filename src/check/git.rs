//! Reads files at a Git revision, for `--since`.

use std::env;
use std::io::Write;
use std::path::{Component, Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, anyhow, bail, ensure};
use foldhash::{HashMap, HashSet};

use crate::manifest::{Source, build_git_command, is_manifest};
use crate::text::quote;

/// As in Linux.
const MAX_SYMLINK_COUNT: usize = 40;

fn run_git(directory: &Path, args: &[&str], input: &[u8]) -> anyhow::Result<Vec<u8>> {
    run_git_command(build_git_command(directory).args(args), input)
}

/// Returns the standard output of `command`, which reads `input`.
pub fn run_git_command(command: &mut Command, input: &[u8]) -> anyhow::Result<Vec<u8>> {
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().context("cannot run git, which --since requires")?;
    let stdin = child.stdin.take();
    let output = std::thread::scope(|scope| {
        scope.spawn(|| stdin.map(|mut stdin| stdin.write_all(input)));
        child.wait_with_output()
    })?;
    ensure!(output.status.success(), "git: {}", String::from_utf8_lossy(&output.stderr).trim());
    Ok(output.stdout)
}

pub fn run_git_to_string(directory: &Path, args: &[&str]) -> anyhow::Result<String> {
    Ok(String::from_utf8_lossy_owned(run_git(directory, args, b"")?).trim_end_matches('\n').to_owned())
}

pub fn resolve_commit(repository: &Path, revision: &str) -> anyhow::Result<String> {
    run_git_to_string(repository, &["rev-parse", "--verify", "--end-of-options", &format!("{revision}^{{commit}}")])
}

/// Reads the files in `names` at `revision`, and the manifests deleted since then, whose objects may have moved.
pub fn read_files_at_revision(revision: &str, names: &[&str]) -> anyhow::Result<Vec<Source>> {
    if let Some(name) = names.iter().find(|name| !Path::new(name).is_file()) {
        bail!("{name} has no Git history for --since; pass its previous version with --old");
    }
    let Some(root) = find_root(names)? else { return Ok(Vec::new()) };
    let Ok(commit) = resolve_commit(&root, revision) else {
        // Before the first commit, every object is new.
        let is_unborn = run_git(&root, &["rev-parse", "--verify", "HEAD"], b"").is_err();
        ensure!(
            revision == "HEAD" && is_unborn,
            "Git has no revision {}; in a shallow clone, fetch it first",
            quote(revision)
        );
        return Ok(Vec::new());
    };
    let files = names.iter().map(|name| Ok(((*name).to_owned(), make_relative(name, &root)?)));
    Tree::read(root.clone(), commit)?.read_files(files.collect::<anyhow::Result<_>>()?)
}

/// The repository of the working directory if it holds the first file, which may be in a submodule; else that file's.
fn find_root(names: &[&str]) -> anyhow::Result<Option<PathBuf>> {
    let find_from =
        |directory: &Path| run_git_to_string(directory, &["rev-parse", "--show-toplevel"]).map(PathBuf::from);
    let Some(first) = names.first() else { return Ok(None) };
    let first = Path::new(first).canonicalize()?;
    let own_root = find_from(&env::current_dir()?).ok().filter(|root| first.starts_with(root));
    let file_root = find_from(first.parent().unwrap_or(&first));
    let is_submodule = |root: &PathBuf| {
        run_git_to_string(root, &["rev-parse", "--show-superproject-working-tree"])
            .is_ok_and(|parent| !parent.is_empty())
    };
    match own_root {
        Some(own_root) if file_root.as_ref().is_ok_and(is_submodule) => Ok(Some(own_root)),
        _ => file_root.map(Some),
    }
}

/// Keeps the symlinks below `root`, whose targets may have been others at the revision.
fn make_relative(name: &str, root: &Path) -> anyhow::Result<PathBuf> {
    let path = std::path::absolute(name)?;
    let is_root = |ancestor: &&Path| ancestor.canonicalize().is_ok_and(|ancestor| ancestor == root);
    // The root is canonical, so the common case needs no system call.
    let ancestor = Some(root).filter(|root| path.starts_with(root)).or_else(|| path.ancestors().find(is_root));
    let relative = match ancestor {
        Some(ancestor) => path.strip_prefix(ancestor).map(Path::to_owned),
        None => path.canonicalize()?.strip_prefix(root).map(Path::to_owned),
    };
    relative.map_err(|_| anyhow!("{name} is outside the repository {}", root.display()))
}

enum TreeEntry {
    File(String),
    Symlink(String),
    /// With its commit.
    Submodule(String),
}

/// One commit of one repository.
struct Tree {
    root: PathBuf,
    commit: String,
    /// With their object ids.
    entries: HashMap<PathBuf, TreeEntry>,
}

/// The name to report a file under, and its path from the repository's root.
type RequestedFile = (String, PathBuf);

impl Tree {
    fn read(root: PathBuf, commit: String) -> anyhow::Result<Tree> {
        let listing = run_git_to_string(&root, &["ls-tree", "-r", "-z", "--full-tree", &commit])?;
        let parse_entry = |line: &str| {
            let (header, path) = line.split_once('\t')?;
            let (mode, id) = (header.split(' ').next()?, header.rsplit(' ').next()?.to_owned());
            let entry = match mode {
                "120000" => TreeEntry::Symlink(id),
                "160000" => TreeEntry::Submodule(id),
                _ => TreeEntry::File(id),
            };
            Some((PathBuf::from(path), entry))
        };
        Ok(Tree { entries: listing.split('\0').filter_map(parse_entry).collect(), root, commit })
    }

    fn read_files(&self, mut files: Vec<RequestedFile>) -> anyhow::Result<Vec<Source>> {
        let args =
            ["diff", "--name-only", "--no-renames", "--ignore-submodules", "--diff-filter=D", "-z", &self.commit, "--"];
        let deleted_paths = run_git_to_string(&self.root, &args)?;
        let deleted_paths = deleted_paths.split('\0').filter(|path| is_manifest(Path::new(path)));
        files.extend(deleted_paths.map(|path| (path.to_owned(), path.into())));

        let (mut blobs, mut submodules) = (Vec::new(), HashMap::<_, Vec<RequestedFile>>::default());
        for (name, path) in files {
            let Some((path, rest)) = self.resolve_path(&path).with_context(|| format!("cannot follow {name}"))? else {
                continue;
            };
            match self.entries.get(&path) {
                Some(TreeEntry::File(id)) => blobs.push((name, path, &**id)),
                Some(TreeEntry::Submodule(commit)) => submodules.entry((path, commit)).or_default().push((name, rest)),
                _ => {}
            }
        }
        let mut sources = self.read_blobs(&blobs)?;
        for ((path, commit), files) in submodules {
            let tree = Tree::read(self.root.join(&path), commit.clone());
            let tree = tree.with_context(|| format!("fetch commit {commit} in the submodule {}", path.display()))?;
            sources.extend(tree.read_files(files)?);
        }
        Ok(sources)
    }

    /// Follows symlinks as they were in this commit. Returns the path of a file or a submodule, and the rest of the path.
    fn resolve_path(&self, path: &Path) -> anyhow::Result<Option<(PathBuf, PathBuf)>> {
        let mut path = path.to_owned();
        'links: for _ in 0..MAX_SYMLINK_COUNT {
            let (mut resolved, mut components) = (PathBuf::new(), path.components());
            while let Some(component) = components.next() {
                match component {
                    Component::Normal(name) => resolved.push(name),
                    Component::CurDir => {}
                    Component::ParentDir if resolved.pop() => {}
                    _ => bail!("it is a symlink out of the repository; pass its previous version with --old"),
                }
                match self.entries.get(&resolved) {
                    Some(TreeEntry::Symlink(id)) => {
                        let target =
                            resolved.with_file_name("").join(run_git_to_string(&self.root, &["cat-file", "blob", id])?);
                        let target = target.strip_prefix(&self.root).unwrap_or(&target);
                        path = target.components().chain(components).collect();
                        continue 'links;
                    }
                    Some(_) => return Ok(Some((resolved, components.as_path().to_owned()))),
                    None => {}
                }
            }
            break;
        }
        Ok(None)
    }

    /// Each blob comes with the file's name, its path and its object id.
    fn read_blobs(&self, blobs: &[(String, PathBuf, &str)]) -> anyhow::Result<Vec<Source>> {
        let filtered_paths = self.list_filtered_paths(blobs.iter().map(|(_, path, _)| &**path))?;
        let requests: String = blobs.iter().flat_map(|(.., id)| [*id, "\n"]).collect();
        let output = run_git(&self.root, &["cat-file", "--batch=%(objectsize)"], requests.as_bytes())?;
        let (mut sources, mut rest) = (Vec::new(), output.as_slice());
        for (name, path, id) in blobs {
            let mut lines = rest.splitn(2, |byte| *byte == b'\n');
            let size = lines.next().and_then(|line| str::from_utf8(line).ok()?.parse::<usize>().ok());
            let content = size.and_then(|size| lines.next()?.split_at_checked(size));
            let (content, after) =
                content.with_context(|| format!("Git has no content for {name} in {}", self.commit))?;
            rest = after.get(1..).unwrap_or_default();
            // `--batch` would report the size before the filter.
            let smudge =
                || run_git(&self.root, &["cat-file", "--filters", &format!("--path={}", path.display()), id], b"");
            let smudged = filtered_paths.contains(path).then(smudge).transpose()?;
            sources.push(Source::read(name, smudged.as_deref().unwrap_or(content))?);
        }
        Ok(sources)
    }

    /// The paths whose stored content differs from the checked-out one, as with git-crypt or Git LFS.
    fn list_filtered_paths<'p>(&self, paths: impl Iterator<Item = &'p Path>) -> anyhow::Result<HashSet<PathBuf>> {
        let input: String = paths.map(|path| format!("{}\0", path.display())).collect();
        let output = run_git(&self.root, &["check-attr", "-z", "--stdin", "filter"], input.as_bytes())?;
        let output = String::from_utf8_lossy_owned(output);
        let fields: Vec<_> = output.split('\0').collect();
        let filtered = fields.as_chunks().0.iter().filter(|[_, _, value]| !matches!(*value, "unspecified" | "unset"));
        Ok(filtered.map(|[path, ..]| PathBuf::from(path)).collect())
    }
}
