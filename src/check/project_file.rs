//! The project file, which holds the flags that every `check` of a repository needs.

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Deserialize;

use super::paths::format_path;
use super::render::{CHART_FILE_NAME, ParsedFile, Release};
use crate::job::FieldPath;
use crate::job::json::or_default;
use crate::job::names::is_dns_label;
use crate::manifest::{Excludes, FileError, Item, Source};
use crate::path;
use crate::text::quote;

const FILE_NAMES: [&str; 2] = [".kueue-usher.yaml", ".kueue-usher.yml"];

/// The project file of `kueue-usher check`. Paths are relative to its directory, and flags override it.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields, expecting = "a map of settings")]
pub struct ProjectFile {
    /// The files or directories with the cluster's queues, classes and namespaces, as with --state.
    #[serde(deserialize_with = "or_default")]
    state: StringList,
    /// The policy file, as with --policy.
    policy: Option<String>,
    /// Kueue's Configuration, as with --config.
    config: Option<String>,
    /// The file of known findings, as with --baseline.
    baseline: Option<String>,
    /// The namespace of objects that name none, as with --namespace.
    namespace: Option<String>,
    /// The paths that are not checked, in .gitignore syntax, as with --exclude.
    #[serde(deserialize_with = "or_default")]
    exclude: StringList,
    /// How Helm charts are rendered. A chart is rendered once for each entry, or with its default values if it has none.
    #[serde(deserialize_with = "or_default")]
    charts: Vec<ChartRelease>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, expecting = "a map with path and values")]
struct ChartRelease {
    /// The directory that contains Chart.yaml.
    path: String,
    /// Values files; a later one overrides an earlier one.
    #[serde(default, deserialize_with = "or_default")]
    values: StringList,
    /// The name of the release.
    release_name: Option<String>,
    /// The namespace of the release.
    namespace: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a string or a list of strings")]
enum StringList {
    One(String),
    Many(Vec<String>),
}

impl Default for StringList {
    fn default() -> StringList {
        StringList::Many(Vec::new())
    }
}

impl StringList {
    fn as_slice(&self) -> &[String] {
        match self {
            StringList::One(only) => std::slice::from_ref(only),
            StringList::Many(all) => all,
        }
    }
}

/// A project file with its paths resolved.
#[derive(Default)]
pub struct Project {
    /// The absolute directory of the project file, if there is one.
    pub directory: Option<PathBuf>,
    pub state: Vec<PathBuf>,
    pub policy: Option<PathBuf>,
    pub config: Option<PathBuf>,
    pub baseline: Option<PathBuf>,
    pub namespace: Option<String>,
    pub excludes: Excludes,
    pub releases: Vec<Release>,
}

/// The nearest project file in the absolute `directory` or its parents, up to the root of the repository.
pub fn find_project_file(directory: &Path) -> Option<PathBuf> {
    for directory in directory.ancestors() {
        // A dangling symlink is found, so that reading it reports an error.
        let found = FILE_NAMES.iter().map(|name| directory.join(name)).find(|path| path.symlink_metadata().is_ok());
        if found.is_some() || directory.join(".git").exists() {
            return found;
        }
    }
    None
}

impl Project {
    /// `path` is absolute.
    pub fn read(path: &Path) -> Result<Project, FileError> {
        if !path.is_file() {
            return Err(FileError::new(format_path(path), "is not a regular file"));
        }
        let ParsedFile { source, documents, errors } = ParsedFile::read(path);
        if let Some(error) = errors.into_iter().next() {
            return Err(error);
        }
        let directory = path.parent().unwrap_or(path);
        match documents.as_slice() {
            [] => Ok(Project { directory: Some(directory.to_owned()), ..Project::default() }),
            [only] => ProjectReader { source: &source, item: only.root(), directory }.read_project(),
            [_, second, ..] => {
                Err(source.error_at(second.root().locate(path![]), "a project file is a single document"))
            }
        }
    }
}

struct ProjectReader<'a> {
    source: &'a Source,
    item: Item<'a>,
    directory: &'a Path,
}

impl ProjectReader<'_> {
    fn read_project(&self) -> Result<Project, FileError> {
        if !self.item.json.starts_with('{') {
            return Err(self.source.error_at(self.item.locate(path![]), "a project file is a map of settings"));
        }
        if let Some(span) = self.item.document.repeated_keys.first() {
            return Err(self.source.error_at(*span, "this key is repeated further down; merge the two"));
        }
        let file: ProjectFile = self.source.decode(&self.item)?;
        if let Some(namespace) = file.namespace.as_deref().filter(|name| !name.is_empty() && !is_dns_label(name)) {
            return Err(self.build_error(path!["namespace"], format_args!("{} is not a valid name", quote(namespace))));
        }
        let mut excludes = Excludes::default();
        for (index, pattern) in file.exclude.as_slice().iter().enumerate() {
            let to_error = |error| self.build_error(&path!["exclude"].index(index), error);
            excludes.add_pattern(pattern, self.directory).map_err(to_error)?;
        }
        // These are opened only if no flag overrides them, so they need not exist.
        let resolve = |path: &String| PathBuf::from(format_path(&self.directory.join(path)));
        let releases = file.charts.into_iter().enumerate().map(|(index, chart)| self.resolve_release(index, chart));
        Ok(Project {
            directory: Some(self.directory.to_owned()),
            state: file.state.as_slice().iter().map(resolve).collect(),
            policy: file.policy.as_ref().map(resolve),
            config: file.config.as_ref().map(resolve),
            baseline: file.baseline.as_ref().map(resolve),
            namespace: file.namespace.filter(|namespace| !namespace.is_empty()),
            excludes,
            releases: releases.collect::<Result<_, _>>()?,
        })
    }

    fn resolve_release(&self, index: usize, chart: ChartRelease) -> Result<Release, FileError> {
        let field = path!["charts"].index(index);
        let directory = self.canonicalize_path(&field.field("path"), &chart.path)?;
        if !directory.join(CHART_FILE_NAME).is_file() {
            return Err(
                self.build_error(&field.field("path"), format_args!("{} has no {CHART_FILE_NAME}", quote(&chart.path)))
            );
        }
        let values_files = chart.values.as_slice().iter().enumerate();
        let values_files =
            values_files.map(|(index, path)| self.canonicalize_path(&field.field("values").index(index), path));
        let values_files = values_files.collect::<Result<_, _>>()?;
        Ok(Release { directory, values_files, name: chart.release_name, namespace: chart.namespace })
    }

    fn canonicalize_path(&self, field: &FieldPath, path: &str) -> Result<PathBuf, FileError> {
        self.directory
            .join(path)
            .canonicalize()
            .map_err(|error| self.build_error(field, format_args!("{}: {error}", quote(path))))
    }

    fn build_error(&self, field: &FieldPath, cause: impl std::fmt::Display) -> FileError {
        self.source.error_at(self.item.locate(field), format_args!("{field}: {cause}"))
    }
}
