//! Reads what a kustomization file refers to, without running kustomize.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::check::paths::format_path;
use crate::job::FieldPath;
use crate::manifest::{Document, FileError, Source};
use crate::path;
use crate::text::quote;

pub const KUSTOMIZATION_FILE_NAMES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

/// A file that a kustomization is built from.
pub struct ParsedFile {
    pub source: Source,
    pub documents: Vec<Document>,
    pub errors: Vec<FileError>,
}

impl ParsedFile {
    pub fn read(path: &Path) -> ParsedFile {
        match Source::open(path) {
            Ok(mut source) => {
                source.name = format_path(path);
                ParsedFile::parse(source)
            }
            Err(error) => {
                ParsedFile { source: Source::new(format_path(path), ""), documents: Vec::new(), errors: vec![error] }
            }
        }
    }

    pub fn parse(source: Source) -> ParsedFile {
        let (mut documents, mut errors) = (Vec::new(), Vec::new());
        for result in source.documents() {
            match result {
                Ok(document) if document.is_empty() => {}
                Ok(document) => documents.push(document),
                Err(error) => errors.push(error),
            }
        }
        ParsedFile { source, documents, errors }
    }
}

pub struct Patch {
    /// The field of the kustomization that holds an inline patch.
    pub inline_field: Option<FieldPath>,
    pub file: ParsedFile,
    /// Null if the patch selects its object by its own kind and name.
    pub target: Value,
}

/// All paths are canonical.
pub struct Kustomization {
    pub directory: PathBuf,
    pub path: PathBuf,
    pub file: ParsedFile,
    pub is_component: bool,
    /// The directories of its bases and components.
    pub bases: Vec<PathBuf>,
    /// The directories that generate plugin configurations.
    pub plugin_directories: Vec<PathBuf>,
    pub resources: Vec<PathBuf>,
    pub patches: Vec<Patch>,
    /// Every file that it refers to, resources and patches included.
    pub input_files: Vec<PathBuf>,
    /// The directories of the charts that it inflates.
    pub charts: Vec<PathBuf>,
    /// Why rendering it could use the network.
    pub fetch_reason: Option<String>,
    /// Why it cannot be rendered.
    pub problem: Option<String>,
    /// It has no field but `resources`, so it cannot put a URL into a plugin configuration.
    pub has_only_resources: bool,
}

impl Kustomization {
    /// None if `directory` has no kustomization file, or only Flux's object of that name.
    pub fn read(directory: &Path) -> Option<Kustomization> {
        let path = KUSTOMIZATION_FILE_NAMES.iter().map(|name| directory.join(name)).find(|path| path.is_file())?;
        let file = ParsedFile::read(&path);
        let root = file.documents.first().map(parse_value).unwrap_or_default();
        if root["apiVersion"].as_str().is_some_and(|version| version.contains("fluxcd.io/")) {
            return None;
        }
        let problem = file.errors.first().map(FileError::to_string);
        let mut kustomization = Kustomization {
            directory: directory.to_owned(),
            input_files: vec![path.canonicalize().ok()?],
            path,
            file,
            is_component: root["kind"] == "Component",
            bases: Vec::new(),
            plugin_directories: Vec::new(),
            resources: Vec::new(),
            patches: Vec::new(),
            charts: Vec::new(),
            fetch_reason: None,
            problem,
            has_only_resources: list_keys(&root).all(|key| matches!(key, "apiVersion" | "kind" | "resources")),
        };
        kustomization.add_resources(&root);
        kustomization.add_patches(&root);
        kustomization.add_plugins(&root);
        kustomization.add_charts(&root);
        let generators = list_values(&root, &["configMapGenerator", "secretGenerator", "openapi"]);
        for config in generators.into_iter().chain([&root]) {
            kustomization.add_config_files(config);
        }
        Some(kustomization)
    }

    fn add_resources(&mut self, root: &Value) {
        for reference in list_strings(root, &["resources", "bases", "components"]) {
            match self.resolve_reference(reference) {
                Some(path) if path.is_dir() => self.bases.push(path),
                Some(path) => self.resources.push(path),
                None => {}
            }
        }
    }

    fn add_patches(&mut self, root: &Value) {
        // In the order in which kustomize applies them.
        for name in ["patchesStrategicMerge", "patches", "patchesJson6902"] {
            for (index, entry) in list_values(root, &[name]).into_iter().enumerate() {
                let (field, target) =
                    (path![].field(name).index(index), entry.get("target").cloned().unwrap_or_default());
                let (references, inline) = match entry.as_str() {
                    Some(text) if is_inline(text) => (Vec::new(), Some((field, text))),
                    Some(reference) => (vec![reference], None),
                    None => (
                        list_strings(entry, &["path"]),
                        entry["patch"].as_str().map(|text| (field.field("patch"), text)),
                    ),
                };
                for reference in references {
                    if let Some(path) = self.resolve_reference(reference).filter(|path| path.is_file()) {
                        let file = ParsedFile::read(&path);
                        self.patches.push(Patch { inline_field: None, file, target: target.clone() });
                    }
                }
                if let Some((field, text)) = inline {
                    let file = ParsedFile::parse(Source::new("", text));
                    self.patches.push(Patch { inline_field: Some(field), file, target });
                }
            }
        }
    }

    fn add_plugins(&mut self, root: &Value) {
        for reference in list_strings(root, &["generators", "transformers", "validators"]) {
            if is_inline(reference) {
                self.add_plugin_configs(&ParsedFile::parse(Source::new("", reference)));
                continue;
            }
            match self.resolve_reference(reference) {
                Some(path) if path.is_dir() => self.add_plugin_directory(&path, 0),
                Some(path) => self.add_plugin_configs(&ParsedFile::read(&path)),
                None => {}
            }
        }
    }

    /// The paths in these configurations are relative to `self`, not to `directory`.
    fn add_plugin_directory(&mut self, directory: &Path, depth: usize) {
        self.plugin_directories.push(directory.to_owned());
        let path = KUSTOMIZATION_FILE_NAMES.iter().map(|name| directory.join(name)).find(|path| path.is_file());
        let root = path.and_then(|path| ParsedFile::read(&path).documents.first().map(parse_value)).unwrap_or_default();
        for reference in list_strings(&root, &["resources"]) {
            match directory.join(reference).canonicalize() {
                Ok(path) if path.is_file() => self.add_plugin_configs(&ParsedFile::read(&path)),
                Ok(path) if self.plugin_directories.contains(&path) => {}
                Ok(path) if depth < 16 => self.add_plugin_directory(&path, depth + 1),
                Ok(_) => self.set_problem("nests its plugin directories more than 16 levels deep".to_owned()),
                // Reported when that directory is read as a kustomization.
                Err(_) => {}
            }
        }
    }

    fn add_plugin_configs(&mut self, file: &ParsedFile) {
        if let Some(error) = file.errors.first() {
            self.set_problem(format!("has an invalid plugin configuration: {error}"));
        }
        for item in file.documents.iter().flat_map(Document::items) {
            if &*item.api_version != "builtin" {
                self.set_problem(format!("uses the plugin {}, and plugins are never run", quote(&item.kind)));
            } else if &*item.kind == "HelmChartInflationGenerator" {
                self.set_fetch_reason("inflates a Helm chart".to_owned());
            } else {
                self.add_config_files(&serde_json::from_str(item.json).unwrap_or_default());
            }
        }
    }

    fn add_charts(&mut self, root: &Value) {
        let chart_home = root["helmGlobals"]["chartHome"].as_str().unwrap_or("charts");
        for chart in list_values(root, &["helmCharts", "helmChartInflationGenerator"]) {
            let name = chart["name"].as_str().or(chart["chartName"].as_str()).unwrap_or_default();
            self.set_fetch_reason(format!("inflates the Helm chart {}", quote(name)));
            self.charts.extend(self.directory.join(chart_home).join(name).canonicalize());
            for reference in list_strings(chart, &["valuesFile", "additionalValuesFiles"]) {
                self.input_files.extend(self.directory.join(reference).canonicalize());
            }
        }
    }

    /// Adds the files that a kustomization, a generator or a built-in transformer loads.
    fn add_config_files(&mut self, config: &Value) {
        let keys = ["path", "paths", "targetFilePath", "envs", "env", "crds", "configurations"];
        let mut references = list_strings(config, &keys);
        references.extend(
            list_values(config, &["replacements"]).into_iter().flat_map(|entry| list_strings(entry, &["path"])),
        );
        // A generator's file is `PATH` or `KEY=PATH`.
        references.extend(list_strings(config, &["files"]).into_iter().filter_map(|entry| entry.splitn(2, '=').last()));
        for reference in references.into_iter().filter(|reference| !reference.is_empty()) {
            if !is_inline(reference) {
                self.resolve_reference(reference);
            }
        }
    }

    /// Returns the regular file or directory that `reference` names, and records a file as an input.
    fn resolve_reference(&mut self, reference: &str) -> Option<PathBuf> {
        if is_remote(reference) {
            self.set_fetch_reason(format!("refers to the remote {}", quote(reference)));
            return None;
        }
        let path = self.directory.join(reference).canonicalize().ok().filter(|path| path.is_file() || path.is_dir());
        match &path {
            Some(path) if path.is_file() => self.input_files.push(path.clone()),
            Some(_) => {}
            // Older versions of kustomize take more forms for a repository, such as `example.com/org/repo`.
            None if is_host_name(reference) => {
                self.set_fetch_reason(format!("refers to the remote {}", quote(reference)))
            }
            None => self.set_problem(format!("refers to {}, which is not a file or directory", quote(reference))),
        }
        path
    }

    fn set_fetch_reason(&mut self, reason: String) {
        self.fetch_reason.get_or_insert(format!("{} {reason}", self.file.source.name));
    }

    fn set_problem(&mut self, problem: String) {
        self.problem.get_or_insert(format!("{} {problem}", self.file.source.name));
    }
}

pub fn parse_value(document: &Document) -> Value {
    serde_json::from_str(document.root().json).unwrap_or_default()
}

fn list_keys(map: &Value) -> impl Iterator<Item = &str> {
    map.as_object().into_iter().flatten().map(|(key, _)| key.as_str())
}

/// The values of `keys` in `map`, with lists flattened. kustomize ignores the letter case of keys.
fn list_values<'a>(map: &'a Value, keys: &[&str]) -> Vec<&'a Value> {
    // Go folds the long s and the Kelvin sign to ASCII, as this conversion does.
    let fold_case = |key: &str| key.to_uppercase().to_lowercase();
    let entries = map.as_object().into_iter().flatten();
    let values = entries.filter(|(name, _)| keys.iter().any(|key| fold_case(name).eq_ignore_ascii_case(key)));
    values.flat_map(|(_, value)| value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)).collect()
}

fn list_strings<'a>(map: &'a Value, keys: &[&str]) -> Vec<&'a str> {
    list_values(map, keys).into_iter().filter_map(Value::as_str).collect()
}

/// Whether a field that takes a path or YAML holds YAML.
fn is_inline(text: &str) -> bool {
    text.trim_end().contains('\n') || text.trim_start().starts_with(['{', '['])
}

/// Whether kustomize takes `reference` for a URL or a Git repository, even if a local path of that name exists.
fn is_remote(reference: &str) -> bool {
    let reference = reference.trim().to_ascii_lowercase();
    let has_user_name = reference.split_once([':', '/']).is_some_and(|(authority, _)| authority.contains('@'));
    let has_remote_prefix =
        ["github.com", "git::", "gh:", "http:", "https:"].iter().any(|start| reference.starts_with(start));
    has_user_name || has_remote_prefix || reference.contains("://")
}

fn is_host_name(reference: &str) -> bool {
    reference.split_once('/').is_some_and(|(first, _)| first.contains('.') && !first.starts_with('.'))
}
