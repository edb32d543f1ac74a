//! Divides the files under the checked paths into root overlays, charts and plain files.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use foldhash::{HashMap, HashSet};

use super::chart::{CHART_FILE_NAME, Release, is_chart_input, is_library_chart};
use super::kustomization::{KUSTOMIZATION_FILE_NAMES, ParsedFile};
use super::overlay::{Overlay, OverlayLoader};
use super::{RenderOptions, Root};
use crate::check::Entry;
use crate::check::paths::resolve_path;
use crate::check::policy_file::{has_policy_name, is_policy};
use crate::manifest::{Excludes, find_files_except, find_repository_root};

pub struct FoundFile {
    pub path: PathBuf,
    /// It is a path argument, not the result of searching one.
    pub is_argument: bool,
}

pub struct Layout {
    pub roots: Vec<Root>,
    pub plain_files: Vec<FoundFile>,
}

impl Layout {
    /// `files` were found under `arguments`.
    pub fn build(arguments: &[PathBuf], files: Vec<FoundFile>, excludes: &Excludes, options: &RenderOptions) -> Layout {
        let parents = list_parent_directories(arguments);
        let mut loader = OverlayLoader::default();
        let enclosing: Vec<_> = parents.iter().filter_map(|directory| loader.get_kustomization(directory)).collect();
        let searched_paths = || files.iter().filter(|file| !file.is_argument).map(|file| &*file.path);
        let kustomization_directories = list_directories(searched_paths(), &KUSTOMIZATION_FILE_NAMES);
        let mut charts: HashSet<_> = list_directories(searched_paths(), &[CHART_FILE_NAME]).into_iter().collect();
        charts.extend(parents.into_iter().filter(|directory| directory.join(CHART_FILE_NAME).is_file()));
        if enclosing.is_empty()
            && kustomization_directories.is_empty()
            && charts.is_empty()
            && options.releases.is_empty()
        {
            return Layout { roots: Vec::new(), plain_files: files };
        }

        let mut overlays = loader.load_root_overlays(&kustomization_directories);
        let canonical_paths: Vec<_> = files.iter().map(|file| file.path.canonicalize().unwrap_or_default()).collect();
        // A hook passes a changed patch or base file alone, and it is checked in the overlays that include it.
        let enclosing_inputs: HashSet<_> = enclosing.iter().flat_map(|found| &found.input_files).collect();
        let mut overlay_inputs = collect_input_files(&overlays);
        let members: HashSet<_> = canonical_paths
            .iter()
            .filter(|path| enclosing_inputs.contains(path) && !overlay_inputs.contains(*path))
            .collect();
        if !members.is_empty() {
            let known_directories: Vec<_> = enclosing.iter().map(|found| found.directory.clone()).collect();
            let including = load_project_overlays(&mut loader, known_directories, excludes)
                .into_iter()
                .filter(|overlay| overlay.list_input_files().any(|path| members.contains(path)));
            overlays.extend(including);
            overlay_inputs = collect_input_files(&overlays);
        }

        let inflated_charts: HashSet<_> = overlays
            .iter()
            .flat_map(|overlay| &overlay.kustomizations)
            .flat_map(|found| found.charts.clone())
            .collect();
        let (mut used_charts, mut plain_files) = (BTreeSet::new(), Vec::new());
        let kustomizations = overlays.iter().flat_map(|overlay| &overlay.kustomizations);
        let resources: HashSet<_> = kustomizations.flat_map(|found| found.resources.clone()).collect();
        let mut resolved_directories = HashMap::default();
        for (file, canonical_path) in files.into_iter().zip(canonical_paths) {
            let releases = options.releases.iter().filter(|release| release.values_files.contains(&canonical_path));
            let mut file_charts: Vec<_> = releases.map(|release| release.directory.clone()).collect();
            file_charts.extend(find_chart(&file.path, &charts, &mut resolved_directories));
            let is_overlay_input = overlay_inputs.contains(&canonical_path)
                && (resources.contains(&canonical_path) || !is_policy_file(&canonical_path));
            if file_charts.is_empty() && !is_overlay_input {
                plain_files.push(file);
            }
            used_charts.extend(file_charts);
        }
        used_charts.retain(|directory| !inflated_charts.contains(directory) && !is_library_chart(directory));
        overlays.retain(|overlay| !overlay.has_only_patches());
        let releases = used_charts.iter().flat_map(|directory| list_releases(directory, options));
        let chart_roots = releases.map(|release| Root::Chart(release, OnceLock::new()));
        Layout { roots: overlays.into_iter().map(Root::Overlay).chain(chart_roots).collect(), plain_files }
    }
}

/// Whether `path`, which need not exist, is a chart's template or an input of an enclosing kustomization other than a
/// resource.
pub fn is_fragment(path: &Path) -> bool {
    let (path, mut loader) = (resolve_path(path), OverlayLoader::default());
    list_parent_directories(std::slice::from_ref(&path)).iter().any(|directory| {
        let is_template =
            directory.join(CHART_FILE_NAME).is_file() && path.strip_prefix(directory).is_ok_and(is_chart_input);
        let kustomization = loader.get_kustomization(directory);
        is_template
            || kustomization.is_some_and(|found| found.input_files.contains(&path) && !found.resources.contains(&path))
    })
}

/// A policy that a `configMapGenerator` loads is still checked, which it would not be inside the ConfigMap.
fn is_policy_file(path: &Path) -> bool {
    let ParsedFile { source, documents, errors } = &ParsedFile::read(path);
    (!errors.is_empty() && has_policy_name(&source.name))
        || documents.iter().any(|document| is_policy(&Entry { source, item: document.root() }))
}

/// The canonical directories that contain `paths`, up to the root of the repository.
fn list_parent_directories(paths: &[PathBuf]) -> BTreeSet<PathBuf> {
    let (mut directories, mut seen_parents) = (BTreeSet::new(), HashSet::default());
    for path in paths.iter().filter(|path| path.as_os_str() != "-") {
        // `.` and `..` have no file name, and their parent is not a prefix of them.
        if path.file_name().is_some() && !seen_parents.insert(path.parent()) {
            continue;
        }
        for child in resolve_path(path).ancestors() {
            let parent = child.parent().filter(|_| !child.join(".git").exists());
            if !parent.is_some_and(|parent| directories.insert(parent.to_owned())) {
                break;
            }
        }
    }
    directories
}

/// The canonical directory of each of `paths` that has one of `file_names`, without duplicates.
fn list_directories<'a>(paths: impl Iterator<Item = &'a Path>, file_names: &[&str]) -> Vec<PathBuf> {
    let matching =
        paths.filter(|path| file_names.iter().any(|name| path.file_name().is_some_and(|found| found == *name)));
    let directories: BTreeSet<_> = matching.filter_map(|path| Some(resolve_path(path).parent()?.to_owned())).collect();
    directories.into_iter().collect()
}

fn collect_input_files(overlays: &[Overlay]) -> HashSet<PathBuf> {
    overlays.iter().flat_map(Overlay::list_input_files).cloned().collect()
}

/// The root overlays among `directories` and in their repository or, without one, in the working directory.
fn load_project_overlays(
    loader: &mut OverlayLoader,
    mut directories: Vec<PathBuf>,
    excludes: &Excludes,
) -> Vec<Overlay> {
    let working_directory = std::env::current_dir().unwrap_or_default();
    let get_project = |directory: &PathBuf| {
        let fallback = directory.starts_with(&working_directory).then_some(&*working_directory);
        find_repository_root(directory).or(fallback).map(Path::to_owned)
    };
    for project in directories.iter().filter_map(get_project).collect::<BTreeSet<_>>() {
        let files = find_files_except(&project, excludes);
        directories.extend(list_directories(files.iter().flatten().map(|path| &**path), &KUSTOMIZATION_FILE_NAMES));
    }
    directories.sort();
    directories.dedup();
    loader.load_root_overlays(&directories)
}

/// The outermost of `charts` that `path` is an input of. `resolved_directories` caches canonical directories.
fn find_chart(
    path: &Path,
    charts: &HashSet<PathBuf>,
    resolved_directories: &mut HashMap<PathBuf, PathBuf>,
) -> Option<PathBuf> {
    let entry = resolved_directories.entry(path.parent()?.to_owned());
    let directory = entry.or_insert_with(|| resolve_path(path).with_file_name(""));
    let path = directory.join(path.file_name()?);
    let is_input = |chart: &&Path| charts.contains(*chart) && path.strip_prefix(chart).is_ok_and(is_chart_input);
    path.ancestors().filter(is_input).last().map(Path::to_owned)
}

fn list_releases(directory: &Path, options: &RenderOptions) -> Vec<Release> {
    let releases: Vec<_> = options.releases.iter().filter(|release| release.directory == directory).cloned().collect();
    if releases.is_empty() { vec![Release::with_default_values(directory)] } else { releases }
}
