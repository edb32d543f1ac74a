//! The `queues` command.

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;

use super::kubeconfig::KubeconfigArgs;
use super::listing::{ListFormat, align_columns, render_bar};
use super::remote::{ClusterConnection, describe_forbidden_resources, warn_about_forbidden};
use super::settings::KueueArgs;
use super::terminal::{Exit, print, print_diagnostic};
use crate::cluster::snapshot::SnapshotScope;
use crate::cluster::state::State;
use crate::engine::Resource;
use crate::inspect::ObjectName;
use crate::inspect::queues::{QUEUE_RESOURCES, QueueFilter, QueueReport, QuotaUsage, list_queues};
use crate::text::{escape_line, quote};

#[derive(clap::Args)]
pub struct Args {
    /// The namespace [default: the kubeconfig context's namespace; with --using, all namespaces]
    #[arg(short, long, value_name = "NS")]
    namespace: Option<String>,
    /// List the LocalQueues in all namespaces
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    /// List only the LocalQueues that depend on this ClusterQueue, ResourceFlavor, Topology, AdmissionCheck,
    /// MultiKueueConfig, MultiKueueCluster, ProvisioningRequestConfig or kubeconfig Secret
    #[arg(long, value_name = "KIND/NAME")]
    using: Option<ObjectName>,
    /// The output format
    #[arg(short, long, value_name = "FORMAT", default_value = "table")]
    output: ListFormat,
    /// Read the queues from these files or directories instead of a cluster
    #[arg(long, value_name = "PATH", conflicts_with_all = ["kubeconfig", "context"], help_heading = "Cluster")]
    state: Vec<PathBuf>,
    #[command(flatten)]
    kubeconfig_args: KubeconfigArgs,
    #[command(flatten)]
    kueue: KueueArgs,
}

pub fn run(args: &Args) -> anyhow::Result<Exit> {
    let using = args.using.as_ref().map(ObjectName::to_dependency).transpose()?;
    let connection = args.state.is_empty().then(|| ClusterConnection::open(&args.kubeconfig_args)).transpose()?;
    let context_namespace = connection.as_ref().map_or("default", |connection| connection.client.default_namespace());
    let namespace =
        args.namespace.as_deref().or(using.is_none().then_some(context_namespace)).filter(|_| !args.all_namespaces);
    let mut state = State::read(&args.state)?;
    if let Some(connection) = &connection {
        let fallback_namespaces = &[context_namespace.to_owned()];
        let scope = namespace.map_or(SnapshotScope::Cluster { fallback_namespaces }, SnapshotScope::Namespace);
        let mut snapshot = connection.take_snapshot(&QUEUE_RESOURCES, scope)?;
        anyhow::ensure!(
            connection.catalog.find(&Resource::LocalQueue).is_some(),
            "the API server does not serve LocalQueues: Kueue is not installed"
        );
        anyhow::ensure!(
            snapshot
                .forbidden
                .iter()
                .all(|forbidden| forbidden.resource != Resource::LocalQueue || forbidden.is_partly_read),
            "you are not authorized to list these LocalQueues"
        );
        warn_about_forbidden(&describe_forbidden_resources(&snapshot));
        // Errors are ignored: few users can read Kueue's Configuration, and only one feature gate is used here.
        if let Ok(config) = connection.block_on(args.kueue.read_config_from_cluster(&connection.client)) {
            snapshot.add_configuration(&config)?;
        }
        state.prepend_source(snapshot.into_source())?;
    }
    let queues = list_queues(&state, &args.kueue.read_config_from_state(&state)?, &QueueFilter { namespace, using })?;
    if connection.is_none() && args.output != ListFormat::Name && queues.iter().any(|queue| !queue.has_status) {
        print_diagnostic(
            "note: a LocalQueue in --state has no status, so its counts and usage are shown as 0; \
             `kueue-usher snapshot --usage` includes them",
        );
    }
    match args.output {
        ListFormat::Table if queues.is_empty() => {
            let using = using.map_or_default(|dependency| format!(" depends on {dependency}"));
            let scope = namespace.map_or_default(|name| format!(" in namespace {}", quote(name)));
            let hint = if namespace.is_some() { " Use -A to list all namespaces." } else { "" };
            print_diagnostic(&format!("No LocalQueue{scope}{using}.{hint}"));
        }
        ListFormat::Table => print(|out| write_table(&queues, namespace.is_none(), io::stdout().is_terminal(), out))?,
        ListFormat::Name => print(|out| {
            queues
                .iter()
                .try_for_each(|queue| writeln!(out, "localqueue.kueue.x-k8s.io/{}", escape_line(&queue.name, 253)))
        })?,
        format => print(|out| format.write_items(&queues, out))?,
    }
    Ok(Exit::Success)
}

fn write_table(queues: &[QueueReport], with_namespace: bool, with_bars: bool, out: &mut dyn Write) -> io::Result<()> {
    let header = ["NAMESPACE", "NAME", "CLUSTERQUEUE", "ACTIVE", "PENDING", "RESERVING", "ADMITTED"].map(String::from);
    let rows = queues.iter().map(|queue| {
        let active = queue.active.map_or("unknown", |active| if active { "yes" } else { "no" });
        let [pending, reserving, admitted] = [queue.pending, queue.reserving, queue.admitted].map(|n| n.to_string());
        [&*queue.namespace, &queue.name, &queue.cluster_queue, active, &pending, &reserving, &admitted]
            .map(String::from)
    });
    let mut lines =
        align_columns([header].into_iter().chain(rows).map(|row| row[usize::from(!with_namespace)..].to_vec()));
    let mut usage =
        align_columns(queues.iter().flat_map(|queue| {
            queue.usage.iter().map(|usage| build_usage_row(usage, queue.cohort.as_deref(), with_bars))
        }));
    writeln!(out, "{}", lines.next().unwrap_or_default())?;
    for (queue, line) in queues.iter().zip(lines) {
        writeln!(out, "{line}")?;
        queue.cause.iter().try_for_each(|cause| writeln!(out, "    {}", escape_line(cause, 600)))?;
        usage.by_ref().take(queue.usage.len()).try_for_each(|line| writeln!(out, "    {line}"))?;
    }
    Ok(())
}

fn build_usage_row(usage: &QuotaUsage, cohort: Option<&str>, with_bars: bool) -> Vec<String> {
    let QuotaUsage { flavor, resource, used, reserved, nominal_quota, above_nominal_quota, quota_fractions } = usage;
    let quota = nominal_quota.as_ref().map_or_default(|quota| format!(" of {quota}"));
    let excess = match (above_nominal_quota, cohort) {
        (Some(amount), Some(cohort)) => format!(", borrowing {amount} from cohort {}", quote(cohort)),
        (Some(amount), None) => format!(", {amount} more than the current quota"),
        (None, _) => String::new(),
    };
    let amounts = format!("{used} used, {reserved} reserved{quota}{excess}");
    let bar = with_bars.then(|| quota_fractions.map_or_default(render_bar));
    [flavor.clone(), resource.clone()].into_iter().chain(bar).chain([amounts]).collect()
}
