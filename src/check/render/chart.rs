//! A Helm chart with one set of values, and how it is rendered.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Context;

use super::RenderOptions;
use super::kustomization::{ParsedFile, parse_value};
use super::process::run_renderer;
use crate::check::paths::format_path;

pub const CHART_FILE_NAME: &str = "Chart.yaml";
/// What `helm template` uses when it is given no name.
const DEFAULT_RELEASE_NAME: &str = "release-name";

/// All paths are canonical.
#[derive(Clone)]
pub struct Release {
    pub directory: PathBuf,
    pub values_files: Vec<PathBuf>,
    pub name: Option<String>,
    pub namespace: Option<String>,
}

/// Whether Helm reads `path`, which is relative to a chart, as anything but a plain file.
pub fn is_chart_input(path: &Path) -> bool {
    let first = path.iter().next().and_then(OsStr::to_str).unwrap_or_default();
    matches!(first, "templates" | "charts" | "crds" | CHART_FILE_NAME | "values.yaml" | "values.schema.json")
}

/// A library chart has no objects, and Helm refuses to render it.
pub fn is_library_chart(directory: &Path) -> bool {
    let file = ParsedFile::read(&directory.join(CHART_FILE_NAME));
    file.documents.first().is_some_and(|document| parse_value(document)["type"] == "library")
}

impl Release {
    pub fn with_default_values(directory: &Path) -> Release {
        Release { directory: directory.to_owned(), values_files: Vec::new(), name: None, namespace: None }
    }

    /// Hooks are printed like other objects, and are not run.
    pub fn render(&self, options: &RenderOptions) -> anyhow::Result<String> {
        let plugin_directory = tempfile::tempdir()?;
        let mut command = Command::new("helm");
        command.env("HELM_PLUGINS", plugin_directory.path()).arg("template");
        command.arg(format!("--namespace={}", self.namespace.as_ref().unwrap_or(&options.namespace)));
        for path in &self.values_files {
            // The flag takes a CSV record.
            command.arg(format!("--values=\"{}\"", path.to_string_lossy().replace('"', "\"\"")));
        }
        // Helm fetches each `$ref` in `values.schema.json` that is a URL.
        command.arg(if options.allow_fetch { "--dependency-update" } else { "--skip-schema-validation" });
        command.args(["--", self.name.as_deref().unwrap_or(DEFAULT_RELEASE_NAME)]).arg(&self.directory);
        run_renderer(&mut command, options.timeout)?.context("helm is not on PATH")
    }

    pub fn format_name(&self) -> String {
        format_path(&self.directory.join(CHART_FILE_NAME))
    }

    pub fn format_values(&self) -> String {
        match self.values_files.is_empty() {
            true => "its default values".to_owned(),
            false => self.values_files.iter().map(|path| format_path(path)).collect::<Vec<_>>().join(" and "),
        }
    }
}
