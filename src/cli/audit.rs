//! The `audit` command.

use anyhow::ensure;

use super::kubeconfig::KubeconfigArgs;
use super::remote::{ClusterConnection, warn_about_forbidden};
use super::settings::SettingsArgs;
use super::terminal::{Exit, print, start_progress_bar};
use crate::check::audit::Audit;
use crate::check::formats::Format;
use crate::cluster::snapshot::SnapshotScope;
use crate::cluster::state::State;
use crate::engine::{Lookup, ObjectRef, Resource};
use crate::text::{escape, quote};

#[derive(clap::Args)]
pub struct Args {
    /// The namespace [default: the kubeconfig context's namespace]
    #[arg(short, long, value_name = "NS")]
    namespace: Option<String>,
    /// Audit the jobs in all namespaces
    #[arg(short = 'A', long, conflicts_with = "namespace")]
    all_namespaces: bool,
    /// The report's format
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,
    #[command(flatten)]
    kubeconfig: KubeconfigArgs,
    #[command(flatten)]
    settings: SettingsArgs,
}

pub fn run(args: &Args) -> anyhow::Result<Exit> {
    let connection = ClusterConnection::open(&args.kubeconfig)?;
    let (client, catalog) = (&connection.client, &connection.catalog);
    let namespace =
        if args.all_namespaces { "" } else { args.namespace.as_deref().unwrap_or(client.default_namespace()) };
    let mut state = State::default();
    let scope = match namespace {
        "" => SnapshotScope::Cluster { fallback_namespaces: &[] },
        _ => SnapshotScope::Namespace(namespace),
    };
    let (snapshot, mut forbidden) = connection.read_full_snapshot(&args.settings, scope)?;
    state.prepend_source(snapshot.into_source())?;
    let settings = args.settings.read_settings(&state)?;
    let store = state.store(&settings.kueue, "default")?;
    drop(state);
    let is_listed = store.get(ObjectRef::new(&Resource::Namespace, "", namespace)).known().is_some();
    ensure!(
        namespace.is_empty() || is_listed || !store.is_complete(&Resource::Namespace),
        "namespace {} does not exist",
        quote(namespace)
    );

    let progress = start_progress_bar("objects audited");
    let show_progress = |kind: &str, read_count, total_count| {
        progress.update(|state| {
            state.set_len(total_count);
            state.set_pos(read_count);
        });
        progress.set_message(format!("{} objects audited", escape(kind)));
    };
    let audit = Audit { client, catalog, settings: &settings, namespace, on_progress: &show_progress };
    let report = connection.block_on(audit.run(store))?;
    drop(progress);
    print(|out| report.write(args.output, out))?;
    // A missing kind of job matters more than a missing kind of state, and only the first few are named.
    forbidden.splice(..0, report.forbidden_kinds.iter().cloned());
    warn_about_forbidden(&forbidden);
    Ok(match () {
        () if !report.jobs.is_empty() => Exit::Findings,
        () if report.job_count == 0 && !report.forbidden_kinds.is_empty() => Exit::Error,
        () => Exit::Success,
    })
}
