//! A blocking connection to the API server, for every command except `serve`.

use std::collections::BTreeSet;

use kube::Client;

use super::kubeconfig::KubeconfigArgs;
use super::settings::{KueueArgs, SettingsArgs};
use super::terminal::{print_diagnostic, start_progress_counter};
use crate::NAME;
use crate::cluster::client::{is_failed_request, is_forbidden_error, to_anyhow_error};
use crate::cluster::discovery::ApiCatalog;
use crate::cluster::installed_policy::{InstalledPolicy, read_installed_policy};
use crate::cluster::list_administered_resources;
use crate::cluster::snapshot::{ForbiddenResource, Snapshot, SnapshotScope};
use crate::engine::Resource;
use crate::job::names::is_dns_label;
use crate::manifest::Source;

/// Each costs one request for every forbidden namespaced kind.
const MAX_FALLBACK_NAMESPACES: usize = 32;
const MAX_NAMED_FORBIDDEN: usize = 4;

pub struct ClusterConnection {
    runtime: tokio::runtime::Runtime,
    pub client: Client,
    pub catalog: ApiCatalog,
}

impl ClusterConnection {
    pub fn open(kubeconfig_args: &KubeconfigArgs) -> anyhow::Result<ClusterConnection> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let client = runtime.block_on(kubeconfig_args.connect())?;
        let catalog = runtime.block_on(ApiCatalog::fetch(&client)).map_err(to_anyhow_error)?;
        Ok(ClusterConnection { runtime, client, catalog })
    }

    pub fn block_on<T>(&self, future: impl Future<Output = T>) -> T {
        self.runtime.block_on(future)
    }

    /// Omits each resource that the user is not authorized to list. The caller reports `Snapshot::forbidden`.
    pub fn take_snapshot(&self, resources: &[Resource], scope: SnapshotScope) -> anyhow::Result<Snapshot> {
        let progress = start_progress_counter("objects read");
        self.block_on(Snapshot::take(&self.client, &self.catalog, resources, scope, &|| progress.inc(1)))
    }

    /// None if the server has no policy; or, with a warning, if it cannot be read.
    pub fn read_installed_policy(&self, kueue: &KueueArgs) -> anyhow::Result<Option<Source>> {
        let mut forbidden = Vec::new();
        let policy = self.fetch_policy(kueue, &mut forbidden);
        warn_about_forbidden(&forbidden);
        policy
    }

    fn fetch_policy(&self, kueue: &KueueArgs, forbidden: &mut Vec<String>) -> anyhow::Result<Option<Source>> {
        match self.block_on(read_installed_policy(&self.client, &kueue.kueue_namespace))? {
            InstalledPolicy::File(source) => return Ok(Some(source)),
            InstalledPolicy::None => {}
            InstalledPolicy::Forbidden(_) => forbidden.push("the installed policy".to_owned()),
            InstalledPolicy::Unreadable(cause) => print_diagnostic(&format!(
                "warning: the installed policy, if any, is not used: {cause}. Pass --policy."
            )),
        }
        Ok(None)
    }

    /// Runs [`Self::read_full_snapshot`] for all namespaces, and prints the warning. A kind that is forbidden
    /// cluster-wide is read in `namespaces` and in the kubeconfig context's namespace.
    pub fn take_full_snapshot(
        &self,
        settings: &SettingsArgs,
        namespaces: impl IntoIterator<Item = String>,
    ) -> anyhow::Result<Snapshot> {
        let namespaces: BTreeSet<_> = namespaces.into_iter().filter(|name| is_dns_label(name)).collect();
        let mut fallback_namespaces: Vec<_> = namespaces.into_iter().take(MAX_FALLBACK_NAMESPACES).collect();
        if !fallback_namespaces.iter().any(|name| name == self.client.default_namespace()) {
            fallback_namespaces.push(self.client.default_namespace().to_owned());
        }
        let scope = SnapshotScope::Cluster { fallback_namespaces: &fallback_namespaces };
        let (snapshot, forbidden) = self.read_full_snapshot(settings, scope)?;
        warn_about_forbidden(&forbidden);
        Ok(snapshot)
    }

    /// Snapshots every resource that the rules read, Kueue's Configuration, and without `--policy` the installed policy.
    /// Also returns what the user may not read, for [`warn_about_forbidden`].
    pub fn read_full_snapshot(
        &self,
        SettingsArgs { kueue, policy }: &SettingsArgs,
        scope: SnapshotScope,
    ) -> anyhow::Result<(Snapshot, Vec<String>)> {
        let config = self.block_on(kueue.read_config_from_cluster(&self.client));
        let resources = config.as_ref().map_or(Resource::ADMINISTERED.to_vec(), list_administered_resources);
        let (mut snapshot, mut forbidden) = (self.take_snapshot(&resources, scope)?, Vec::new());
        match config {
            Ok(config) => snapshot.add_configuration(&config)?,
            // Other settings than the cluster's could pass a job that it denies.
            Err(error) if kueue.config.is_some() || is_failed_request(&error) => return Err(error),
            Err(error) => {
                match is_forbidden_error(&error) {
                    true => forbidden.push("Kueue's Configuration".to_owned()),
                    false => print_diagnostic(&format!(
                        "warning: using the Configuration of Kueue's release manifest instead of the cluster's: {error:#}"
                    )),
                }
                snapshot.add_version(self.block_on(kueue.find_version(&self.client)));
            }
        }
        if policy.is_none()
            && let Some(source) = self.fetch_policy(kueue, &mut forbidden)?
        {
            snapshot.add_policy(&source)?;
        }
        forbidden.extend(describe_forbidden_resources(&snapshot));
        Ok((snapshot, forbidden))
    }
}

/// Returns the queue kinds first, because the warning names only the first few.
pub fn describe_forbidden_resources(snapshot: &Snapshot) -> Vec<String> {
    let mut resources: Vec<_> = snapshot.forbidden.iter().collect();
    resources.sort_by_key(|forbidden| match forbidden.resource {
        Resource::ClusterQueue | Resource::LocalQueue => 0,
        Resource::ResourceFlavor | Resource::Cohort | Resource::AdmissionCheck => 1,
        _ => 2,
    });
    let describe = |ForbiddenResource { resource, is_partly_read }: &ForbiddenResource| {
        format!("{}{}", resource.kind(), if *is_partly_read { " in other namespaces" } else { "" })
    };
    resources.into_iter().map(describe).collect()
}

/// Prints one line for everything that the user is not authorized to read, and nothing if `forbidden` is empty.
pub fn warn_about_forbidden(forbidden: &[String]) {
    let mut seen = BTreeSet::new();
    let names: Vec<_> = forbidden.iter().map(String::as_str).filter(|name| seen.insert(*name)).collect();
    let list = match names.split_at_checked(MAX_NAMED_FORBIDDEN) {
        _ if names.is_empty() => return,
        Some((first, rest)) if !rest.is_empty() => format!("{} and {} more", first.join(", "), rest.len()),
        _ => names.join(", "),
    };
    print_diagnostic(&format!(
        "warning: the result may be incomplete: you are not authorized to read {list} (see ClusterRole {NAME}-reader)"
    ));
}
