//! The flags of `check` that select its files, combined with the project file.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Context;

use crate::check::manifests::ReadOptions;
use crate::check::paths::resolve_path;
use crate::check::project_file::{Project, find_project_file};
use crate::check::render::RenderOptions;

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Input")]
pub struct InputArgs {
    /// Skip the paths that match this pattern, in .gitignore syntax
    #[arg(long, value_name = "PATTERN")]
    exclude: Vec<String>,
    /// The path that standard input is reported, excluded and looked up in Git under
    #[arg(long, value_name = "PATH")]
    pub stdin_filename: Option<PathBuf>,
    /// The project file [default: the nearest .kueue-usher.yaml in the working directory or its parents]
    #[arg(long, value_name = "FILE")]
    project: Option<PathBuf>,
    /// Use no project file
    #[arg(long, conflicts_with = "project")]
    no_project: bool,
    /// Read kustomizations and Helm charts as plain files
    #[arg(long)]
    no_render: bool,
    /// Let kustomize and Helm fetch remote bases, charts and dependencies
    #[arg(long, conflicts_with = "no_render")]
    allow_fetch: bool,
    /// The timeout for rendering one kustomization or chart
    #[arg(long, value_name = "SECONDS", default_value_t = 60, value_parser = clap::value_parser!(u32).range(1..))]
    render_timeout: u32,
}

impl InputArgs {
    pub fn read_project(&self) -> anyhow::Result<Project> {
        let path = match &self.project {
            Some(path) => Some(resolve_path(path)),
            None if self.no_project => None,
            None => find_project_file(&get_working_directory()?),
        };
        Ok(path.map(|path| Project::read(&path)).transpose()?.unwrap_or_default())
    }

    /// Moves the excludes and releases out of `project`.
    pub fn build_read_options(
        &self,
        project: &mut Project,
        namespace: &str,
        has_state: bool,
    ) -> anyhow::Result<ReadOptions> {
        let mut excludes = std::mem::take(&mut project.excludes);
        for pattern in &self.exclude {
            excludes.add_pattern(pattern, &get_working_directory()?).context("invalid --exclude")?;
        }
        let render = RenderOptions {
            is_enabled: !self.no_render,
            allow_fetch: self.allow_fetch,
            timeout: Duration::from_secs(self.render_timeout.into()),
            namespace: namespace.to_owned(),
            releases: std::mem::take(&mut project.releases),
        };
        Ok(ReadOptions { excludes, stdin_filename: self.stdin_filename.clone(), skip_snapshots: has_state, render })
    }
}

pub fn get_working_directory() -> anyhow::Result<PathBuf> {
    std::env::current_dir().context("cannot read the working directory")
}
