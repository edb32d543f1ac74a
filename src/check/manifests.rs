//! Reads the checked paths into sets of objects: one for the plain files, and one for each overlay and release.

use std::path::{Path, PathBuf};

use foldhash::HashSet;
use rayon::prelude::*;

use super::Entry;
use super::paths::{format_path, resolve_path};
use super::policy_file::{has_policy_name, is_policy};
use super::render::layout::{FoundFile, Layout, is_fragment};
use super::render::{RenderOptions, Root};
use crate::cluster::state::{SNAPSHOT_API_VERSION, SNAPSHOT_KIND, State};
use crate::manifest::detection::{has_manifest_keys, has_template_syntax};
use crate::manifest::{AliasBudget, Document, Excludes, FileError, Source, find_files_except, is_manifest};

/// A larger file is parsed only if it has a manifest's keys.
const MAX_DATA_FILE_BYTES: usize = 1 << 20;

pub struct ReadOptions {
    pub excludes: Excludes,
    pub stdin_filename: Option<PathBuf>,
    /// A committed snapshot would conflict with every change to the objects that it contains.
    pub skip_snapshots: bool,
    pub render: RenderOptions,
}

/// The files to check, rendered and parsed.
#[derive(Default)]
pub struct Manifests {
    /// The set of the plain files first, even if it is empty.
    pub sets: Vec<ObjectSet>,
    pub errors: Vec<FileError>,
    /// The overlays, charts and templates whose objects are not checked, each with the reason.
    pub unrendered: Vec<FileError>,
    pub unrendered_roots: Vec<Root>,
    /// The path arguments that an exclude matches.
    pub excluded_arguments: Vec<PathBuf>,
    pub file_count: usize,
    /// The number of files that are no manifests and are not in any set.
    pub skipped_file_count: usize,
}

/// Objects that are applied together.
#[derive(Default)]
pub struct ObjectSet {
    /// None for the plain files.
    pub root: Option<Root>,
    /// With a root, only its output.
    pub(super) files: Vec<(Source, Vec<Document>)>,
    /// The names of the files that are path arguments.
    pub(super) argument_names: HashSet<String>,
}

impl ObjectSet {
    pub fn entries(&self) -> Vec<Entry<'_>> {
        let documents = self
            .files
            .par_iter()
            .flat_map(|(source, documents)| documents.par_iter().map(move |document| (source, document)));
        documents
            .flat_map_iter(|(source, document)| document.items().into_iter().map(move |item| Entry { source, item }))
            .collect()
    }

    /// The namespace of the release, which its objects get if they name none.
    pub fn get_namespace(&self) -> Option<&str> {
        match &self.root {
            Some(Root::Chart(release, _)) => release.namespace.as_deref(),
            _ => None,
        }
    }

    /// Removes a position in rendered output from `error`, since no file has that line.
    pub fn adapt_error(&self, error: FileError) -> FileError {
        match self.root {
            Some(_) => FileError::new(error.file, format_args!("in the rendered output: {}", error.cause)),
            None => error,
        }
    }

    pub fn into_state(self) -> State {
        State::from_files(self.files)
    }
}

enum FileContent {
    Parsed { source: Source, documents: Vec<Result<Document, FileError>>, is_argument: bool },
    NoManifest,
}

impl Manifests {
    /// A file that cannot be read is recorded in `errors`, and the others are still read.
    pub fn read(paths: &[PathBuf], options: &ReadOptions) -> Manifests {
        let mut manifests = Manifests { sets: vec![ObjectSet::default()], ..Manifests::default() };
        let files = manifests.find_files(paths, options);
        manifests.file_count = files.len();
        let has_input =
            !files.is_empty() || !manifests.excluded_arguments.is_empty() || !manifests.unrendered.is_empty();
        if !has_input && manifests.errors.is_empty() {
            manifests
                .errors
                .extend(paths.iter().map(|path| FileError::new(path.display(), "holds no YAML or JSON file")));
        }
        let Layout { roots, plain_files } = match options.render.is_enabled {
            true => Layout::build(paths, files, &options.excludes, &options.render),
            false => Layout { roots: Vec::new(), plain_files: files },
        };
        let alias_budget = AliasBudget::default();
        let contents: Vec<_> = plain_files.par_iter().map(|file| read_file(file, options, &alias_budget)).collect();
        for content in contents {
            match content {
                Ok(FileContent::Parsed { source, documents, is_argument }) => {
                    manifests.add_file(source, documents, is_argument)
                }
                Ok(FileContent::NoManifest) => manifests.skipped_file_count += 1,
                Err(error) => manifests.errors.push(error),
            }
        }
        let outputs: Vec<_> = roots.par_iter().with_max_len(1).map(|root| root.render(&options.render)).collect();
        for (root, output) in roots.into_iter().zip(outputs) {
            manifests.add_root(root, output);
        }
        manifests
    }

    /// Reads `path` as a plain file, whatever it contains and whatever refers to it.
    pub fn read_whole_file(path: &Path) -> Manifests {
        let mut manifests = Manifests { sets: vec![ObjectSet::default()], file_count: 1, ..Manifests::default() };
        match Source::open(path).map(|source| (source.documents(), source)) {
            Ok((documents, source)) => manifests.add_file(source, documents, true),
            Err(error) => manifests.errors.push(error),
        }
        manifests
    }

    fn find_files(&mut self, paths: &[PathBuf], options: &ReadOptions) -> Vec<FoundFile> {
        let (mut files, mut seen) = (Vec::new(), HashSet::default());
        for path in paths {
            let stdin_filename = options.stdin_filename.as_ref().filter(|_| path.as_os_str() == "-");
            let name = stdin_filename.unwrap_or(path);
            let is_excluded = || options.excludes.contains(&resolve_path(name), name.is_dir());
            if !options.excludes.is_empty()
                && (stdin_filename.is_some() || name.is_file() || name.is_dir())
                && is_excluded()
            {
                self.excluded_arguments.push(name.clone());
            } else if stdin_filename.is_some_and(|name| options.render.is_enabled && is_fragment(name)) {
                let cause = "it is part of a kustomization or chart, which cannot be rendered from standard input";
                self.unrendered.push(FileError::new(name.display(), cause));
            } else {
                for result in find_files_except(path, &options.excludes) {
                    match result {
                        Ok(found) if !seen.insert(found.strip_prefix(".").unwrap_or(&found).to_owned()) => {}
                        Ok(found) => {
                            files.push(FoundFile { is_argument: found.as_os_str() == path.as_os_str(), path: found })
                        }
                        Err(error) => self.errors.push(error),
                    }
                }
            }
        }
        files
    }

    fn add_file(&mut self, source: Source, results: Vec<Result<Document, FileError>>, is_argument: bool) {
        let mut errors = Vec::new();
        let documents =
            results.into_iter().filter_map(|result| result.map_err(|error| errors.push(error)).ok()).collect();
        if !is_argument && is_template(&source, &errors) {
            self.unrendered.push(FileError::new(&source.name, "it is a template outside a Helm chart"));
        } else {
            self.errors.extend(errors);
        }
        let plain_set = &mut self.sets[0];
        plain_set.argument_names.extend(is_argument.then(|| source.name.clone()));
        plain_set.files.push((source, documents));
    }

    fn add_root(&mut self, root: Root, output: anyhow::Result<Source>) {
        let parse = |source: Source| match source.parse_all_documents() {
            Ok(documents) => Ok((source, documents)),
            Err(error) => Err(anyhow::anyhow!("its output cannot be parsed: {}", error.cause)),
        };
        match output.and_then(parse) {
            Ok(file) => self.sets.push(ObjectSet { root: Some(root), files: vec![file], ..ObjectSet::default() }),
            Err(error) => {
                let cause = match &root {
                    Root::Chart(release, _) if !release.values_files.is_empty() => {
                        format!("with {}, {error:#}", release.format_values())
                    }
                    _ => format!("{error:#}"),
                };
                let cause = cause
                    .strip_prefix(&format!("{} ", root.format_name()))
                    .map_or(cause.clone(), |rest| format!("it {rest}"));
                self.unrendered.push(FileError::new(root.format_name(), cause));
                let broken_files = root.list_parsed_files().filter(|file| !is_template(&file.source, &file.errors));
                for error in broken_files.flat_map(|file| &file.errors) {
                    // Several overlays may include the file.
                    if !self.errors.contains(error) {
                        self.errors.push(error.clone());
                    }
                }
                self.unrendered_roots.push(root);
            }
        }
    }
}

fn read_file(file: &FoundFile, options: &ReadOptions, alias_budget: &AliasBudget) -> Result<FileContent, FileError> {
    let mut source = if file.is_argument { Source::open(&file.path)? } else { Source::open_regular_file(&file.path)? };
    let stdin_filename = options.stdin_filename.as_deref().filter(|_| file.path.as_os_str() == "-");
    if let Some(name) = stdin_filename {
        source.name = if name.is_absolute() { format_path(&resolve_path(name)) } else { format_relative_name(name) };
    }
    // The command that writes to a pipe has probably failed if its output is only a message.
    let is_command_output = source.path.is_none() && stdin_filename.is_none();
    let may_be_data = !is_command_output && (!file.is_argument || is_manifest(stdin_filename.unwrap_or(&file.path)));
    if may_be_data
        && source.text.len() > MAX_DATA_FILE_BYTES
        && !source.text.contains("apiVersion")
        && !source.text.contains('\0')
    {
        return Ok(FileContent::NoManifest);
    }
    let documents = source.parse_documents(alias_budget);
    let has_errors = documents.iter().any(Result::is_err);
    if has_errors && may_be_data && !has_manifest_keys(&source.text) && !has_policy_name(&source.name) {
        return Ok(FileContent::NoManifest);
    }
    if is_command_output && !has_errors && is_message(&source, &documents) {
        return Err(FileError::new(&source.name, "holds no Kubernetes object"));
    }
    if options.skip_snapshots && !file.is_argument && is_snapshot(&source, &documents) {
        return Ok(FileContent::NoManifest);
    }
    Ok(FileContent::Parsed { source, documents, is_argument: file.is_argument })
}

fn format_relative_name(path: &Path) -> String {
    path.strip_prefix(".").unwrap_or(path).to_string_lossy().into_owned()
}

/// Whether `source` has content, but neither an object nor a policy. Output with only comments is valid.
fn is_message(source: &Source, documents: &[Result<Document, FileError>]) -> bool {
    let mut items = documents.iter().flatten().flat_map(Document::items).peekable();
    !has_manifest_keys(&source.text) && items.peek().is_some() && !items.any(|item| is_policy(&Entry { source, item }))
}

fn is_snapshot(source: &Source, documents: &[Result<Document, FileError>]) -> bool {
    let mut items = documents.iter().flatten().flat_map(Document::items);
    source.text.contains(SNAPSHOT_API_VERSION)
        && items.any(|item| &*item.api_version == SNAPSHOT_API_VERSION && &*item.kind == SNAPSHOT_KIND)
}

/// Whether template syntax explains `errors`. A `{{` elsewhere may be part of a string, as in an alerting rule.
fn is_template(source: &Source, errors: &[FileError]) -> bool {
    if errors.is_empty() {
        return false;
    }
    let lines: Vec<_> = source.text.lines().collect();
    let is_at_expression = |error: &FileError| {
        // The parser may notice only on the next line.
        let nearby_lines =
            error.position.and_then(|(line, _)| lines.get(line.saturating_sub(2)..line.min(lines.len())));
        nearby_lines.is_some_and(|lines| lines.iter().any(|line| has_template_syntax(line)))
    };
    errors.iter().all(is_at_expression) || lines.iter().any(|line| line.starts_with("{{") || line.starts_with("{%"))
}
