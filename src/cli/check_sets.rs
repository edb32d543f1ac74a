//! Builds the report of `check`: each set of objects with its settings, its state and its previous version.

use std::path::PathBuf;

use anyhow::bail;
use foldhash::HashSet;

use super::check::Args;
use super::check_inputs::get_working_directory;
use super::print_diagnostic;
use super::remote::ClusterConnection;
use crate::check::baseline::Baseline;
use crate::check::configurations::{
    Configurations, FoundConfiguration, allow_app_wrappers_without_queue, explain_settings, retain_common_findings,
};
use crate::check::directory_scope::recheck_by_directory;
use crate::check::manifests::ReadOptions;
use crate::check::old_objects::{CurrentObjects, OldObjects};
use crate::check::old_sets::OldSets;
use crate::check::queue_history::{OldSource, QueueHistory, SetVersions};
use crate::check::stranded_workloads::ClusterChange;
use crate::check::{
    CheckedObject, Checker, Entry, Manifests, ObjectSet, Report, overlay_entries, overlay_entries_in_namespaces,
};
use crate::cluster::client::{format_kube_error, get_status_code};
use crate::cluster::state::{State, get_setup_resource};
use crate::cluster::{Store, fetch};
use crate::engine::{Engine, LookupRequirement, ObjectKey, Requester};
use crate::manifest::FileError;
use crate::settings::{KueueConfig, Policy, Settings};
use crate::text::quote;

/// What is read once, however often the manifests are checked.
pub(super) struct Inputs<'a> {
    pub args: &'a Args,
    pub options: &'a ReadOptions,
    pub policy: &'a Policy,
    pub state: &'a State,
    pub remote: Option<&'a ClusterConnection>,
    pub project_directory: Option<PathBuf>,
}

/// The report borrows from local values, so it is passed to `use_report`.
pub(super) fn check_manifests<T>(
    inputs: &Inputs,
    manifests: &Manifests,
    use_report: impl FnOnce(&mut Report) -> anyhow::Result<T>,
) -> anyhow::Result<T> {
    let Inputs { args, options, policy, state, remote, .. } = *inputs;
    let baseline = args.baseline.as_deref().map(Baseline::read).transpose()?;
    let entries: Vec<_> = manifests.sets.iter().map(ObjectSet::entries).collect();
    let configurations = match args.settings.kueue.config {
        Some(_) => Configurations::default(),
        None => Configurations::find(manifests, &entries, &args.settings.kueue.kueue_namespace),
    };
    let old_sets = read_old_sets(args, manifests, options)?;
    let mut sets = Vec::new();
    for (index, (set, entries)) in manifests.sets.iter().zip(&entries).enumerate() {
        let namespace = set.get_namespace().unwrap_or(args.get_namespace());
        sets.push(SetVersions { set, entries, namespace, old_objects: old_sets.get(index) });
    }
    let history = read_queue_history(inputs, &sets, &old_sets)?;
    let deleted_entries = history.as_ref().map_or_default(QueueHistory::list_deleted_entries);
    let context = CheckContext {
        args,
        policy,
        state,
        remote,
        default_config: args.settings.kueue.read_config_from_state(state)?,
        has_given_config: args.settings.kueue.config.is_some()
            || state.configuration(&args.settings.kueue.kueue_namespace)?.is_some(),
        configurations: &configurations,
        history: history.as_ref(),
        shared_entries: list_shared_entries(args, &sets),
    };

    let mut report = Report::new(manifests);
    report.errors.extend_from_slice(&configurations.errors);
    for (index, versions) in sets.iter().enumerate() {
        context.add_set_to_report(index, versions, &mut report)?;
    }
    context.add_stranded_workloads(&sets, &deleted_entries, &mut report)?;
    report.apply_suppressions(manifests);
    apply_baseline(args, baseline, inputs.project_directory.clone(), &mut report)?;
    report.merge_rendered_findings();
    let result = use_report(&mut report);
    std::mem::forget((report, context));
    std::mem::forget(entries);
    result
}

fn read_old_sets(args: &Args, manifests: &Manifests, options: &ReadOptions) -> anyhow::Result<OldSets> {
    let old_sets = match &args.since {
        Some(revision) => {
            let mut old_sets = OldSets::render_revision(&manifests.sets, revision, &options.render)?;
            old_sets.render_state_revision(&args.state, &args.paths, revision, &options.render)?;
            old_sets
        }
        None if args.old.is_empty() => OldSets::default(),
        // The old directory may be excluded so that it is not checked itself.
        None => {
            let options = ReadOptions {
                excludes: Default::default(),
                stdin_filename: None,
                render: options.render.clone(),
                ..*options
            };
            OldSets::read_paths(&manifests.sets, &args.old, &options)?
        }
    };
    for FileError { file, cause, .. } in &old_sets.unrendered {
        print_diagnostic(&format!(
            "note: the previous version of {file} is not rendered, so its objects are checked as new: {cause}"
        ));
    }
    Ok(old_sets)
}

fn read_queue_history(
    inputs: &Inputs,
    sets: &[SetVersions],
    old_sets: &OldSets,
) -> anyhow::Result<Option<QueueHistory>> {
    let Inputs { args, options, state, .. } = *inputs;
    let checked_paths = &args.paths;
    let source = match &args.since {
        Some(revision) => OldSource::Git {
            revision,
            checked_paths,
            excludes: &options.excludes,
            state,
            state_paths: &args.state,
            old_state_outputs: &old_sets.state_outputs,
        },
        None if !args.old.is_empty() => OldSource::Files { old_paths: &args.old, checked_paths },
        None if args.cluster => OldSource::Cluster,
        None => return Ok(None),
    };
    QueueHistory::read(source, sets, args.has_state().then(|| args.get_namespace())).map(Some)
}

/// The queues and classes of all sets, each with its default namespace. With a state, all sets are taken to be for
/// that cluster, so one may add the queue that another uses. Without one they are independent.
fn list_shared_entries<'a>(args: &Args, sets: &[SetVersions<'a>]) -> Vec<(&'a Entry<'a>, &'a str)> {
    let mut shared_entries = Vec::new();
    if args.has_state() && sets.len() > 1 {
        for &SetVersions { entries, namespace, .. } in sets {
            let setup_entries = entries.iter().filter(|entry| get_setup_resource(&entry.item).is_some());
            shared_entries.extend(setup_entries.map(|entry| (entry, namespace)));
        }
    }
    shared_entries
}

/// What the checks of all sets share.
struct CheckContext<'a> {
    args: &'a Args,
    policy: &'a Policy,
    state: &'a State,
    remote: Option<&'a ClusterConnection>,
    /// From `--config`, the state or Kueue's release manifest.
    default_config: KueueConfig,
    /// False if `default_config` is that of the release manifest.
    has_given_config: bool,
    configurations: &'a Configurations,
    /// None if the objects have no previous versions.
    history: Option<&'a QueueHistory>,
    shared_entries: Vec<(&'a Entry<'a>, &'a str)>,
}

impl CheckContext<'_> {
    /// If the files have several Configurations and the state has none, only what holds under each is reported.
    fn add_set_to_report<'m>(
        &self,
        index: usize,
        versions: &SetVersions<'m>,
        report: &mut Report<'m>,
    ) -> anyhow::Result<()> {
        let mut candidates = self.configurations.list_candidates(index);
        if self.has_given_config && candidates.len() > 1 {
            candidates.clear();
        }
        let settings = self.build_settings(candidates.first().copied())?;
        settings.validate_kinds()?;
        let (mut objects, errors) = self.check_set(index, versions, &settings)?;
        for candidate in candidates.iter().skip(1) {
            if objects.iter().any(|object| !object.findings.is_empty()) {
                retain_common_findings(
                    &mut objects,
                    &self.check_set(index, versions, &self.build_settings(Some(candidate))?)?.0,
                );
            }
        }
        if !candidates.is_empty() && *self.policy == Policy::default() {
            allow_app_wrappers_without_queue(&mut objects);
        }
        if !self.has_given_config || !candidates.is_empty() {
            explain_settings(&mut objects, &candidates);
        }
        report.errors.extend(errors.into_iter().map(|error| versions.set.adapt_error(error)));
        report.add_set(versions.set, versions.entries.len(), objects);
        Ok(())
    }

    /// Does nothing without `--cluster`.
    fn add_stranded_workloads<'m>(
        &self,
        sets: &[SetVersions<'m>],
        deleted_entries: &'m [Entry<'m>],
        report: &mut Report<'m>,
    ) -> anyhow::Result<()> {
        let Some((remote, history)) = self.remote.zip(self.history) else { return Ok(()) };
        let (settings, default_namespace) = (self.build_settings(None)?, self.args.get_namespace());
        let live = self.state.store(&settings.kueue, default_namespace)?;
        let checked = sets.iter().flat_map(|set| set.entries.iter().map(|entry| (entry, set.namespace)));
        let deleted = deleted_entries.iter().map(|entry| (entry, default_namespace));
        let change = ClusterChange::new(&settings, &live, history, checked.chain(deleted));
        remote.block_on(change.report_stranded_workloads(&remote.client, &remote.catalog, report))
    }

    fn build_settings(&self, found: Option<&FoundConfiguration>) -> Result<Settings, FileError> {
        let Some(found) = found else { return Ok(Settings::new(self.default_config.clone(), self.policy.clone())) };
        let mut config = found.config.clone();
        config.set_version(self.default_config.version);
        config.webhook_scopes = self.default_config.webhook_scopes.clone();
        Ok(Settings::new(self.args.settings.kueue.read_config_or(|| Ok(Some(config)))?, self.policy.clone()))
    }

    /// Returns the checked objects, and the errors of the set's queues and classes.
    fn check_set<'m>(
        &self,
        index: usize,
        versions: &SetVersions<'m>,
        settings: &Settings,
    ) -> anyhow::Result<(Vec<CheckedObject<'m>>, Vec<FileError>)> {
        let (args, config, SetVersions { set, entries, namespace, .. }) = (self.args, &settings.kueue, *versions);
        let mut store = self.state.store(config, args.get_namespace())?;
        let old_state = self.history.map(|history| history.build_old_state(index, &store));
        overlay_entries_in_namespaces(&mut store, self.shared_entries.iter().copied(), config);
        let mut errors = overlay_entries(&mut store, entries, config, namespace);
        self.history.inspect(|history| history.apply_deletions(index, &mut store));
        // Without cluster state, invalid classes are skipped like objects of any other kind.
        if !args.has_state() {
            errors.clear();
        }

        let current = CurrentObjects { entries, config, namespace };
        let old_objects = match (versions.old_objects, &args.since, self.remote) {
            (Some(old_state), ..) => current.find_old_in_files(old_state),
            (_, Some(revision), _) => current.find_old_in_git(set, revision)?,
            (.., Some(remote)) => remote.block_on(current.find_old_in_cluster(&remote.client, &remote.catalog))?,
            _ => OldObjects::default(),
        };
        let user_info = args.requester.build_user_info();
        let requester = user_info.as_ref().map(|(username, user_info)| Requester { username, user_info });
        let has_configuration = self.has_given_config || !self.configurations.is_empty();
        let check_entries = |store: &Store, entries: &'m [Entry<'m>]| {
            let checker = Checker {
                engine: Engine { settings, cluster: store },
                namespace,
                old_objects: &old_objects,
                old_state: old_state.as_ref(),
                requester,
                store,
                has_configuration,
                is_policy_only: args.is_policy_only(),
            };
            checker.check(entries)
        };
        let mut requested_keys = HashSet::default();
        let mut objects = loop {
            let objects = check_entries(&store, entries);
            let Some(remote) = self.remote else { break objects };
            if !read_misses(remote, &objects, &mut requested_keys, &mut store)? {
                break objects;
            }
        };
        if set.root.is_none() && !args.has_state() && args.namespace.is_none() {
            recheck_by_directory(&mut objects, entries, &mut store, (config, namespace), |store, entry| {
                check_entries(store, std::slice::from_ref(entry)).pop()
            });
        }
        Ok((objects, errors))
    }
}

fn apply_baseline(
    args: &Args,
    mut baseline: Option<Baseline>,
    project_directory: Option<PathBuf>,
    report: &mut Report,
) -> anyhow::Result<()> {
    let base_directory = project_directory.map_or_else(get_working_directory, Ok)?;
    if let Some(path) = &args.write_baseline {
        // A file that was not read would drop out of the baseline.
        match report.errors.is_empty() {
            true => baseline.insert(Baseline::from_report(report, &base_directory)).write(path)?,
            false => print_diagnostic(&format!("note: {} is not written, because of the errors", path.display())),
        }
    }
    if let Some(baseline) = baseline {
        baseline.remove_known_findings(report, &base_directory);
    }
    Ok(())
}

/// Fetches the objects of the lookup misses, as the server would. Returns whether `store` changed.
fn read_misses(
    remote: &ClusterConnection,
    objects: &[CheckedObject],
    requested_keys: &mut HashSet<ObjectKey>,
    store: &mut Store,
) -> anyhow::Result<bool> {
    let mut is_store_changed = false;
    for miss in objects.iter().flat_map(|object| &object.misses).filter(|miss| requested_keys.insert(miss.key.clone()))
    {
        match remote.block_on(fetch(&remote.client, &remote.catalog, &miss.key)) {
            Ok(found) => {
                store.insert_read_result(&miss.key, found);
                is_store_changed = true;
            }
            // A namespace's user may not read most of what only warnings depend on, and has been told so.
            Err(error) if get_status_code(&error) == Some(403) && miss.requirement == LookupRequirement::Optional => {}
            Err(error) => bail!(
                "cannot read {} {}: {}",
                miss.key.resource.kind(),
                quote(&miss.key.name),
                format_kube_error(&error)
            ),
        }
    }
    Ok(is_store_changed)
}
