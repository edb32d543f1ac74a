use std::path::PathBuf;

use anyhow::ensure;
use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;

use super::documents::Encoding;
use super::kubeconfig::KubeconfigArgs;
use super::registration::RegistrationArgs;
use super::remote::ClusterConnection;
use super::settings::SettingsArgs;
use super::{Exit, print, print_diagnostic};
use crate::cluster::client::to_anyhow_error;
use crate::cluster::state::{State, get_setup_resource};
use crate::engine::rules::list_configurable_rules;
use crate::engine::{Lookup, Resource};
use crate::install::certificates::build_ca_bundle;
use crate::install::registrar::list_queue_namespaces;
use crate::install::webhooks::{Configuration, QueueNamespaces, WebhookInputs, build_webhooks};
use crate::manifest::Source;
use crate::settings::{Policy, Settings};

#[derive(clap::Args)]
pub struct Args {
    /// The CA of the server's certificate, in PEM
    #[arg(long, value_name = "FILE")]
    tls_ca: Option<PathBuf>,
    /// Have cert-manager inject the CA of this Certificate as caBundle
    #[arg(long, value_name = "NS/NAME", conflicts_with = "tls_ca")]
    inject_ca_from: Option<String>,
    /// For a server with --shadow: set failurePolicy: Ignore on every webhook
    #[arg(long)]
    shadow: bool,
    /// The output format
    #[arg(short, long, value_name = "FORMAT", default_value = "yaml")]
    output: Encoding,
    /// Read the LocalQueues and Kueue's Configuration from these files or directories
    #[arg(long, value_name = "PATH", conflicts_with_all = ["cluster", "kubeconfig", "context"], help_heading = "Cluster")]
    state: Vec<PathBuf>,
    /// Read them from the cluster; implied by --kubeconfig and --context
    #[arg(long, help_heading = "Cluster")]
    cluster: bool,
    #[command(flatten)]
    kubeconfig: KubeconfigArgs,
    #[command(flatten)]
    settings: SettingsArgs,
    #[command(flatten)]
    registration: RegistrationArgs,
}

pub fn run(args: &Args) -> anyhow::Result<Exit> {
    let is_live = args.cluster || args.kubeconfig.has_cluster_flag();
    let remote = is_live.then(|| ClusterConnection::open(&args.kubeconfig)).transpose()?;
    let (settings, queue_namespaces) = match &remote {
        Some(remote @ ClusterConnection { client, catalog, .. }) => {
            let queues = remote.block_on(list_queue_namespaces(client, catalog)).map_err(to_anyhow_error)?;
            let config = remote.block_on(args.settings.kueue.read_config_from_cluster(client))?;
            let source = match &args.settings.policy {
                Some(path) => Some(Source::open(path)?),
                None => remote.read_installed_policy(&args.settings.kueue)?,
            };
            let policy = source.map(|source| Policy::parse(&source, &list_configurable_rules())).transpose()?;
            let settings = Settings::new(config, policy.unwrap_or_default());
            settings.validate_kinds()?;
            (settings, Some(queues))
        }
        None => {
            let state = State::read(&args.state)?;
            let settings = args.settings.read_settings(&state)?;
            let queues = state.items().filter(|(_, item)| get_setup_resource(item) == Some(Resource::LocalQueue));
            let mut namespaces = QueueNamespaces::default();
            for (namespace, name) in queues.map(|(_, item)| item.identity("default")) {
                namespaces.add_queue(&namespace, &name);
            }
            let is_known = state.store(&settings.kueue, "default")?.is_complete(&Resource::LocalQueue);
            (settings, is_known.then_some(namespaces))
        }
    };
    if queue_namespaces.is_none() {
        print_diagnostic(
            "note: no LocalQueues were given with --state or --cluster, so every managed namespace is assumed to have \
            a default queue",
        );
    }
    if args.tls_ca.is_none() && args.inject_ca_from.is_none() {
        print_diagnostic(
            "warning: without --tls-ca or --inject-ca-from, the API server will trust only a publicly signed certificate",
        );
    }
    let mut ca_bundle = None;
    if let Some(path) = &args.tls_ca {
        let pem = ca_bundle.insert(build_ca_bundle([&*Source::open(path)?.text], Timestamp::now()));
        ensure!(!pem.is_empty(), "{} contains no unexpired PEM certificate", path.display());
    }
    let inputs = WebhookInputs {
        settings: &settings,
        registration_options: &args.registration.to_options(),
        namespace: &args.settings.kueue.kueue_namespace,
        catalog: remote.as_ref().map(|remote| &remote.catalog),
        queue_namespaces: queue_namespaces.as_ref(),
        is_shadow: args.shadow,
    };
    let documents = Configuration::ALL.map(|configuration| {
        let mut document = configuration.create_empty_object();
        document.webhooks = build_webhooks(&inputs, configuration);
        if let Some(pem) = &ca_bundle {
            document.set_ca_bundle(pem);
        }
        if let Some(certificate) = &args.inject_ca_from {
            document.annotations_mut().insert("cert-manager.io/inject-ca-from".to_owned(), certificate.clone());
        }
        document
    });
    print(|out| args.output.write_documents(&documents, out))?;
    Ok(Exit::Success)
}
