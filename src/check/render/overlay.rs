//! A root kustomization with everything that it includes, and how it is rendered.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, LazyLock};

use anyhow::{Context, bail, ensure};
use foldhash::{HashMap, HashSet};
use serde_json::json;

use super::RenderOptions;
use super::kustomization::{Kustomization, ParsedFile};
use super::process::run_renderer;
use crate::check::paths::format_path;
use crate::manifest::find_repository_root;

type LazyFile = Arc<LazyLock<ParsedFile, Box<dyn FnOnce() -> ParsedFile + Send>>>;

/// Reads each kustomization and resource once, however many overlays include it.
#[derive(Default)]
pub struct OverlayLoader {
    kustomizations: HashMap<PathBuf, Option<Arc<Kustomization>>>,
    resources: HashMap<PathBuf, LazyFile>,
}

pub struct Overlay {
    pub root: Arc<Kustomization>,
    /// The root first, and each kustomization before its bases.
    pub kustomizations: Vec<Arc<Kustomization>>,
    resources: HashMap<PathBuf, LazyFile>,
}

impl OverlayLoader {
    /// `directory` is canonical.
    pub fn get_kustomization(&mut self, directory: &Path) -> Option<Arc<Kustomization>> {
        let entry = self.kustomizations.entry(directory.to_owned());
        entry.or_insert_with(|| Kustomization::read(directory).map(Arc::new)).clone()
    }

    pub fn load_overlay(&mut self, directory: &Path) -> Option<Overlay> {
        let root = self.get_kustomization(directory)?;
        let mut overlay = Overlay { root, kustomizations: Vec::new(), resources: HashMap::default() };
        let (mut pending, mut visited) = (vec![directory.to_owned()], HashSet::default());
        while let Some(directory) = pending.pop() {
            let Some(kustomization) = self.get_kustomization(&directory).filter(|_| visited.insert(directory)) else {
                continue;
            };
            pending.extend(kustomization.bases.iter().chain(&kustomization.plugin_directories).cloned());
            for path in &kustomization.resources {
                let file = self.resources.entry(path.clone()).or_insert_with_key(|path| {
                    let path = path.clone();
                    Arc::new(LazyLock::new(Box::new(move || ParsedFile::read(&path))))
                });
                overlay.resources.insert(path.clone(), file.clone());
            }
            overlay.kustomizations.push(kustomization);
        }
        Some(overlay)
    }

    /// The overlays of those `directories` that no other one includes, in the given order.
    pub fn load_root_overlays(&mut self, directories: &[PathBuf]) -> Vec<Overlay> {
        let mut overlays: Vec<_> = directories.iter().filter_map(|directory| self.load_overlay(directory)).collect();
        let mut included = HashSet::default();
        for overlay in &overlays {
            // In a cycle the first kustomization stays a root, so that the cycle is reported.
            if !included.contains(&overlay.root.directory) {
                included.extend(overlay.kustomizations.iter().skip(1).map(|base| base.directory.clone()));
            }
        }
        overlays.retain(|overlay| !included.contains(&overlay.root.directory));
        overlays
    }
}

impl Overlay {
    pub fn list_input_files(&self) -> impl Iterator<Item = &PathBuf> {
        self.kustomizations.iter().flat_map(|kustomization| &kustomization.input_files)
    }

    pub fn get_resource(&self, path: &Path) -> Option<&ParsedFile> {
        self.resources.get(path).map(|file| LazyLock::force(file))
    }

    /// The kustomization files, resources and patch files.
    pub fn list_parsed_files(&self) -> impl Iterator<Item = &ParsedFile> {
        self.kustomizations.iter().flat_map(|kustomization| {
            let resources = kustomization.resources.iter().filter_map(|path| self.get_resource(path));
            let patches = kustomization.patches.iter().filter(|patch| patch.inline_field.is_none());
            [&kustomization.file].into_iter().chain(resources).chain(patches.map(|patch| &patch.file))
        })
    }

    /// Whether it is a Component that only changes the objects of the kustomizations that include it.
    pub fn has_only_patches(&self) -> bool {
        let root = &self.root;
        root.is_component
            && root.resources.is_empty()
            && root.bases.is_empty()
            && root.fetch_reason.is_none()
            && root.problem.is_none()
    }

    fn find_fetch_reason(&self) -> Option<String> {
        let is_plugin_directory =
            |directory| self.kustomizations.iter().any(|parent| parent.plugin_directories.contains(directory));
        self.kustomizations.iter().find_map(|kustomization| match &kustomization.fetch_reason {
            None if !kustomization.has_only_resources && is_plugin_directory(&kustomization.directory) => Some(
                format!("{} transforms plugin configurations, which may name URLs", kustomization.file.source.name),
            ),
            reason => reason.clone(),
        })
    }

    /// Each object of the output has the annotation `config.kubernetes.io/origin`.
    pub fn render(&self, options: &RenderOptions) -> anyhow::Result<String> {
        ensure!(!self.root.is_component, "it is a Component that no checked kustomization includes");
        if let Some(problem) = self.kustomizations.iter().find_map(|kustomization| kustomization.problem.as_ref()) {
            bail!("{problem}");
        }
        let fetch_reason = self.find_fetch_reason();
        if let Some(reason) = fetch_reason.as_ref().filter(|_| !options.allow_fetch) {
            bail!("{reason}; pass --allow-fetch to render it");
        }
        // Only a kustomization can turn the annotation on, and the user's files must not change.
        let wrapper = tempfile::tempdir()?;
        let wrapper_directory = wrapper.path().canonicalize()?;
        // kustomize rejects an absolute path.
        let root = "../".repeat(wrapper_directory.components().count() - 1)
            + self.root.directory.to_str().context("its path is not UTF-8")?.trim_start_matches('/');
        let content = json!({"resources": [root], "buildMetadata": ["originAnnotations"]});
        fs::write(wrapper_directory.join("kustomization.yaml"), content.to_string())?;

        for (program, subcommand) in [("kustomize", "build"), ("kubectl", "kustomize")] {
            let mut command = Command::new(program);
            command.arg(subcommand).arg(&wrapper_directory);
            // Flux and many Argo CD installations allow a file outside its kustomization's directory.
            if self.is_within_repository() {
                command.arg("--load-restrictor=LoadRestrictionsNone");
            }
            match fetch_reason {
                Some(_) => command.arg("--enable-helm").env("GIT_TERMINAL_PROMPT", "0"),
                // An empty list makes Git refuse a repository whose form `Kustomization` did not recognize.
                None => command.env("GIT_ALLOW_PROTOCOL", ""),
            };
            if let Some(output) = run_renderer(&mut command, options.timeout)? {
                return Ok(output);
            }
        }
        bail!("neither kustomize nor kubectl is on PATH")
    }

    /// Whether every input is known and lies in the root's repository or, without one, in the working directory.
    fn is_within_repository(&self) -> bool {
        let boundary =
            find_repository_root(&self.root.directory).map(Path::to_owned).or_else(|| std::env::current_dir().ok());
        self.find_fetch_reason().is_none()
            && boundary.is_some_and(|boundary| self.list_input_files().all(|path| path.starts_with(&boundary)))
    }

    pub fn format_name(&self) -> String {
        format_path(&self.root.path)
    }
}
