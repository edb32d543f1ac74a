//! Renders kustomizations and Helm charts with the user's tools, and maps the output back to their files.

mod chart;
mod chart_locations;
mod kustomization;
pub mod layout;
mod overlay;
mod overlay_locations;
mod process;
pub mod revision;

use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::Duration;

pub use chart::{CHART_FILE_NAME, Release};
pub use kustomization::ParsedFile;

use super::paths::format_path;
use crate::job::FieldPath;
use crate::manifest::{Item, Source, Span};
use chart_locations::Templates;
use overlay::{Overlay, OverlayLoader};
use overlay_locations::ObjectOrigin;

pub type Location<'a> = (&'a Source, Span);

/// Locates a field of one rendered object in the files that it was rendered from. The root path locates the object.
pub type Locator<'a> = Box<dyn Fn(&FieldPath) -> Location<'a> + 'a>;

#[derive(Clone)]
pub struct RenderOptions {
    /// False reads kustomizations and charts as plain files.
    pub is_enabled: bool,
    pub allow_fetch: bool,
    /// For each run of a renderer.
    pub timeout: Duration,
    /// The namespace of a release that has none.
    pub namespace: String,
    /// A chart that has no release here is rendered with its default values.
    pub releases: Vec<Release>,
}

/// What renders to one set of objects.
pub enum Root {
    Overlay(Overlay),
    /// The templates are read when the first object is located.
    Chart(Release, OnceLock<Templates>),
}

impl Root {
    /// None unless `directory` is a kustomization or a chart. A chart gets its first release in `options`.
    pub fn load(directory: &Path, options: &RenderOptions) -> Option<Root> {
        let directory = directory.canonicalize().ok().filter(|path| options.is_enabled && path.is_dir())?;
        if let Some(overlay) = OverlayLoader::default().load_overlay(&directory) {
            return Some(Root::Overlay(overlay));
        }
        let release = options.releases.iter().find(|release| release.directory == directory).cloned();
        let release = release.unwrap_or_else(|| Release::with_default_values(&directory));
        directory.join(CHART_FILE_NAME).is_file().then(|| Root::Chart(release, OnceLock::new()))
    }

    pub fn render(&self, options: &RenderOptions) -> anyhow::Result<Source> {
        let output = match self {
            Root::Overlay(overlay) => overlay.render(options)?,
            Root::Chart(release, _) => release.render(options)?,
        };
        Ok(Source::new(self.format_name(), output))
    }

    pub fn get_directory(&self) -> &Path {
        match self {
            Root::Overlay(overlay) => &overlay.root.directory,
            Root::Chart(release, _) => &release.directory,
        }
    }

    /// The kustomization files, resources and patch files of an overlay.
    pub fn list_parsed_files(&self) -> impl Iterator<Item = &ParsedFile> {
        self.get_overlay().into_iter().flat_map(Overlay::list_parsed_files)
    }

    /// Every file that an overlay refers to.
    pub fn list_input_files(&self) -> impl Iterator<Item = &PathBuf> {
        self.get_overlay().into_iter().flat_map(Overlay::list_input_files)
    }

    fn get_overlay(&self) -> Option<&Overlay> {
        if let Root::Overlay(overlay) = self { Some(overlay) } else { None }
    }

    /// The path of its kustomization file or `Chart.yaml`.
    pub fn format_name(&self) -> String {
        match self {
            Root::Overlay(overlay) => overlay.format_name(),
            Root::Chart(release, _) => release.format_name(),
        }
    }

    /// Its directory and, for a chart, its values.
    pub fn describe(&self) -> String {
        let directory = format_path(self.get_directory());
        match self {
            Root::Overlay(overlay) if directory == "." => overlay.format_name(),
            Root::Overlay(_) => directory,
            Root::Chart(release, _) => format!("the chart {directory} with {}", release.format_values()),
        }
    }

    /// `item` is a document of `output`, which [`Self::render`] returned.
    pub fn create_locator<'a>(&'a self, output: &'a Source, item: &'a Item) -> Locator<'a> {
        match self {
            Root::Overlay(overlay) => {
                let origin = ObjectOrigin::find(overlay, item);
                Box::new(move |field| if field.is_root() { origin.locate_object() } else { origin.locate_field(field) })
            }
            Root::Chart(release, templates) => {
                let templates = templates.get_or_init(|| Templates::read(release, &output.text));
                Box::new(move |field| templates.locate_field(output, item, field))
            }
        }
    }
}
