//! Reads the previous version of each set, and state directories that need rendering.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, ensure};

use super::manifests::{Manifests, ObjectSet, ReadOptions};
use super::paths::{count_common_suffix, find_root};
use super::render::revision::render_at_revision;
use super::render::{RenderOptions, Root};
use crate::cluster::state::State;
use crate::manifest::{Document, FileError, Source};

/// The previous objects of each set, by its index.
#[derive(Default)]
pub struct OldSets {
    states: Vec<Option<Arc<State>>>,
    /// The roots whose previous version cannot be rendered, each with the reason. Their objects are checked as new.
    pub unrendered: Vec<FileError>,
    /// The previous output of the overlays and charts of `--state`, each under the name of its current output.
    pub state_outputs: Vec<Source>,
}

impl OldSets {
    /// None without a previous version, and for plain files under `--since`, which are read from Git one by one.
    pub fn get(&self, set_index: usize) -> Option<&State> {
        self.states.get(set_index)?.as_deref()
    }

    pub fn render_revision(sets: &[ObjectSet], revision: &str, options: &RenderOptions) -> anyhow::Result<OldSets> {
        let roots: Vec<_> = sets.iter().filter_map(|set| set.root.as_ref()).collect();
        let mut old_sets = OldSets { states: vec![None], ..OldSets::default() };
        for (root, output) in roots.iter().zip(render_at_revision(&roots, revision, options)?) {
            let mut state = State::default();
            if let Some(Err(error)) = output.map(|output| anyhow::Ok(state.prepend_source(output?)?)) {
                old_sets.unrendered.push(FileError::new(root.format_name(), format_args!("{error:#}")));
            }
            old_sets.states.push(Some(Arc::new(state)));
        }
        Ok(old_sets)
    }

    /// Renders those of `state_paths` that are overlays or charts in the repository of `checked_paths`.
    pub fn render_state_revision(
        &mut self,
        state_paths: &[PathBuf],
        checked_paths: &[PathBuf],
        revision: &str,
        options: &RenderOptions,
    ) -> anyhow::Result<()> {
        let repository = checked_paths.first().and_then(|path| find_root(path));
        let paths = state_paths.iter().filter(|path| repository.is_some() && find_root(path) == repository);
        let roots: Vec<_> = paths.filter_map(|path| Root::load(path, options)).collect();
        let roots: Vec<_> = roots.iter().collect();
        for (root, output) in roots.iter().zip(render_at_revision(&roots, revision, options)?) {
            match output {
                Some(Ok(source)) => self.state_outputs.push(Source::new(root.format_name(), source.text)),
                Some(Err(error)) => self.unrendered.push(FileError::new(root.format_name(), format_args!("{error:#}"))),
                None => {}
            }
        }
        Ok(())
    }

    /// Pairs each root with the old root whose directory has the longest common suffix. The plain files are paired
    /// with the old plain files, and so is a root that has no counterpart.
    pub fn read_paths(sets: &[ObjectSet], paths: &[PathBuf], options: &ReadOptions) -> anyhow::Result<OldSets> {
        if !paths.iter().any(|path| path.is_dir()) {
            return Ok(OldSets { states: vec![Some(Arc::new(State::read(paths)?)); sets.len()], ..OldSets::default() });
        }
        let old = Manifests::read(paths, options);
        if let Some(error) = old.errors.into_iter().next() {
            return Err(error.into());
        }
        let indexes: Vec<_> = sets.iter().map(|set| find_old_index(set, sets, &old.sets)).collect();
        let states: Vec<_> = old.sets.into_iter().map(|set| Arc::new(set.into_state())).collect();
        Ok(OldSets {
            states: indexes.into_iter().map(|index| states.get(index).cloned()).collect(),
            unrendered: old.unrendered,
            ..OldSets::default()
        })
    }
}

/// Index 0 is that of the plain files, in `sets` and in `old_sets`.
fn find_old_index(set: &ObjectSet, sets: &[ObjectSet], old_sets: &[ObjectSet]) -> usize {
    let Some(root) = &set.root else {
        // As in `kustomize build new | check - --old old`.
        return usize::from(sets.len() == 1 && old_sets.len() == 2 && old_sets[0].files.is_empty());
    };
    if sets.len() == 2 && old_sets.len() == 2 {
        return 1;
    }
    let get_similarity = |a: &Root, b: &Root| count_common_suffix(a.get_directory(), b.get_directory());
    let ranked = old_sets.iter().enumerate().filter_map(|(index, old_set)| {
        let old_root = old_set.root.as_ref()?;
        let similarity = get_similarity(root, old_root);
        // `a/prod` and `b/prod` share a suffix, but a new `b/prod` is not an update of `a/prod`.
        let mut other_roots = sets.iter().filter_map(|other| other.root.as_ref());
        let is_best = similarity > 0 && other_roots.all(|other| get_similarity(other, old_root) <= similarity);
        let has_same_values = list_values_names(root) == list_values_names(old_root);
        (is_best && has_same_values).then_some((similarity, index))
    });
    ranked.max().map_or(0, |(_, index)| index)
}

fn list_values_names(root: &Root) -> Vec<&std::ffi::OsStr> {
    match root {
        Root::Chart(release, _) => release.values_files.iter().filter_map(|path| path.file_name()).collect(),
        Root::Overlay(_) => Vec::new(),
    }
}

/// Like [`State::read`], but a directory that is a kustomization or a chart is rendered.
pub fn read_state(paths: &[PathBuf], options: &RenderOptions) -> anyhow::Result<State> {
    let mut files = Vec::new();
    for path in paths {
        let new_files = match Root::load(path, options).map(|root| root.render(options)) {
            Some(output) => {
                let source = output.with_context(|| format!("cannot render the state {}", path.display()))?;
                let documents = source.parse_all_documents()?;
                vec![(source, documents)]
            }
            None => State::read(std::slice::from_ref(path))?.into_files(),
        };
        // A failed `snapshot > file` leaves an empty file or an error message, with which every job would pass.
        let mut roots = new_files.iter().flat_map(|(_, documents)| documents).map(Document::root);
        ensure!(
            roots.any(|root| !root.api_version.is_empty() && !matches!(&*root.kind, "" | "Status")),
            "the state {} holds no Kubernetes object",
            path.display()
        );
        files.extend(new_files);
    }
    Ok(State::from_files(files))
}
