use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use tokio::net::TcpListener;
use tokio::runtime::{Builder, Handle, Runtime};
use tokio::sync::watch;

use super::Exit;
use super::kubeconfig::KubeconfigArgs;
use super::registration::RegistrationArgs;
use super::settings::SettingsArgs;
use super::settings_watcher::{self, ConfigFallback};
use crate::cluster::LiveCluster;
use crate::cluster::kueue_webhooks::{KueueWebhooks, WebhookOwnership};
use crate::cluster::state::State;
use crate::install::certificates::Certificates;
use crate::install::registrar::Registrar;
use crate::install::secret;
use crate::manifest::Source;
use crate::metrics::METRICS;
use crate::server::tls::{CertificateFiles, CertificateKeyPair, CertificateProvider};
use crate::server::{Cluster, LifecycleSignals, ReviewHandler, Server};
use crate::settings::Policy;

#[derive(clap::Args)]
pub struct Args {
    /// The listen address for admission requests, over TLS
    #[arg(long, value_name = "ADDRESS", default_value = ":9443")]
    listen: String,
    /// The listen address for /healthz, /readyz and /metrics, over plain HTTP
    #[arg(long, value_name = "ADDRESS", default_value = ":8080")]
    admin_listen: String,
    /// The serving certificate, in PEM; reloaded when it changes
    #[arg(long, value_name = "FILE", requires = "tls_key", required_unless_present = "register")]
    tls_cert: Option<PathBuf>,
    /// The private key of --tls-cert, in PEM
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// The CA to register as caBundle [default: ca.crt beside the certificate, else the certificate itself]
    #[arg(long, value_name = "FILE", requires_all = ["tls_cert", "register"])]
    tls_ca: Option<PathBuf>,
    /// Require a client certificate signed by this CA
    #[arg(long, value_name = "FILE")]
    client_ca: Option<PathBuf>,
    /// The maximum request body size; a larger request fails with HTTP 413
    #[arg(long, value_name = "MIB", default_value_t = 16, value_parser = clap::value_parser!(u16).range(1..=1024))]
    max_body_mib: u16,
    /// Worker threads for reviews. One handles tens of thousands of requests per second; more add CPU overhead
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u8).range(1..))]
    threads: u8,
    /// After SIGTERM, keep accepting connections for this long
    #[arg(long, value_name = "SECONDS", default_value_t = 5)]
    shutdown_delay: u16,
    /// While Kueue's webhooks are active, allow every request unchanged, and log and count the suppressed verdicts
    #[arg(long)]
    shadow: bool,
    /// Manage the webhook configurations and, without --tls-cert, the certificates
    #[arg(long, conflicts_with = "state", help_heading = "Registration")]
    register: bool,
    /// Read the cluster's objects from these files or directories instead of an API server
    #[arg(long, value_name = "PATH", conflicts_with_all = ["kubeconfig", "context"], help_heading = "Cluster")]
    state: Vec<PathBuf>,
    #[command(flatten)]
    kubeconfig: KubeconfigArgs,
    #[command(flatten)]
    settings: SettingsArgs,
    #[command(flatten)]
    registration: RegistrationArgs,
}

pub fn run(args: Args) -> anyhow::Result<Exit> {
    anyhow::ensure!(
        args.register || args.registration.register_url.is_none(),
        "--register-url is used only with --register"
    );
    let _log_guard = crate::server::log::init();
    // Watches and registration run on this thread, so that decoding a long list does not delay reviews.
    let background_runtime = Builder::new_current_thread().enable_all().build()?;
    let review_runtime = Builder::new_multi_thread().worker_threads(args.threads.into()).enable_all().build()?;
    let result = background_runtime.block_on(serve(args, review_runtime.handle().clone()));
    [review_runtime, background_runtime].into_iter().for_each(Runtime::shutdown_background);
    result.map(|()| Exit::Success)
}

async fn serve(args: Args, review_runtime: Handle) -> anyhow::Result<()> {
    METRICS.shadow.set(args.shadow.into());
    let (settings, cluster, ownership) = if args.state.is_empty() {
        let live = LiveCluster::new(args.kubeconfig.connect_without_retries().await?);
        let (webhooks_sender, webhooks) = watch::channel(None);
        let settings = settings_watcher::watch_settings(
            &args.settings,
            ConfigFallback::Cluster(live.client.clone()),
            Policy::default(),
            Some(webhooks.clone()),
        )?;
        let (ownership_sender, ownership) = watch::channel(None);
        tokio::spawn(KueueWebhooks::publish_changes(live.client.clone(), webhooks_sender));
        tokio::spawn(WebhookOwnership::publish_changes(
            live.clone(),
            settings.clone(),
            webhooks,
            args.shadow,
            ownership_sender,
        ));
        tokio::spawn(live.clone().run(settings.clone()));
        (settings, Cluster::LiveCluster(live), Some(ownership))
    } else {
        let state = State::read(&args.state)?;
        let config = args.settings.kueue.read_config_from_state(&state)?;
        let store = state.store(&config, "default")?;
        let settings = settings_watcher::watch_settings(
            &args.settings,
            ConfigFallback::Fixed(config.into()),
            state.get_policy()?.unwrap_or_default(),
            None,
        )?;
        // Without a cluster, --shadow assumes that Kueue's webhooks are active.
        let ownership = args.shadow.then(|| watch::channel(Some(Arc::default())).1);
        (settings, Cluster::Files(store), ownership)
    };
    tokio::spawn(settings_watcher::log_version_changes(settings.clone()));
    let live = if let Cluster::LiveCluster(live) = &cluster { Some(live.clone()) } else { None };
    let reviews = Arc::new(ReviewHandler::new(
        settings.clone(),
        cluster,
        ownership.clone(),
        usize::from(args.max_body_mib) << 20,
    ));

    let provider = CertificateProvider::new(args.client_ca.clone(), read_text_file);
    let files = args.tls_cert.clone().zip(args.tls_key.clone()).map(|(certificate, key)| CertificateFiles {
        ca_bundle: args.tls_ca.clone().unwrap_or(certificate.with_file_name("ca.crt")),
        certificate,
        key,
    });
    args.tls_ca.as_deref().map(read_text_file).transpose()?;
    tokio::spawn(provider.clone().watch_files(files)?);
    let registered = live.zip(ownership).filter(|_| args.register).map(|(live, ownership)| {
        let (registered_ca_bundle, receiver) = watch::channel(None);
        let (namespace, options) = (args.settings.kueue.kueue_namespace.clone(), args.registration.to_options());
        let ca_bundle = provider.ca_bundle.subscribe();
        let registrar = Registrar {
            live,
            namespace,
            options,
            settings,
            ca_bundle,
            ownership,
            has_shadow_flag: args.shadow,
            registered_ca_bundle,
        };
        spawn_registration(registrar, args.tls_cert.is_none().then(|| provider.clone()), reviews.lifecycle.clone());
        receiver
    });
    let (current, tls) = watch::channel(None);
    tokio::spawn(provider.publish_server_config(current, registered));
    let server = Server {
        listener: bind(&args.listen).await.with_context(|| format!("cannot listen on {}", args.listen))?,
        admin_listener: bind(&args.admin_listen)
            .await
            .with_context(|| format!("cannot listen on {}", args.admin_listen))?,
        reviews,
        review_runtime,
        tls,
        shutdown_delay: Duration::from_secs(args.shutdown_delay.into()),
    };
    Ok(server.run().await?)
}

/// With `provider`, also maintains self-signed certificates in the Secret and loads them into it.
fn spawn_registration(registrar: Registrar, provider: Option<Arc<CertificateProvider>>, lifecycle: LifecycleSignals) {
    if let Some(provider) = provider {
        let url_host = registrar.options.url.as_ref().and_then(|url| url.host());
        let url_host = url_host.map(|host| host.trim_matches(['[', ']']).to_owned());
        let hosts = url_host.into_iter().chain([secret::get_service_host(&registrar.namespace)]).collect();
        let load_certificate = move |certificates: &Certificates| {
            let key_pair =
                CertificateKeyPair { chain: certificates.tls_crt.clone(), key: certificates.tls_key.clone() };
            provider.load_certificate(key_pair, certificates.ca_crt.clone())
        };
        let (client, namespace) = (registrar.live.client.clone(), registrar.namespace.clone());
        tokio::spawn(secret::maintain_certificates(client, namespace, hosts, load_certificate));
    }
    tokio::spawn(async move {
        lifecycle.ready.cancelled().await;
        lifecycle.draining.run_until_cancelled(registrar.run()).await
    });
}

fn read_text_file(path: &Path) -> anyhow::Result<String> {
    Ok(Source::open(path)?.text)
}

/// `:PORT` binds all interfaces, dual-stack if the host has IPv6.
async fn bind(address: &str) -> std::io::Result<TcpListener> {
    let addresses: Vec<std::net::SocketAddr> = match address.strip_prefix(':').and_then(|port| port.parse::<u16>().ok())
    {
        Some(port) => vec![([0u16; 8], port).into(), ([0u8; 4], port).into()],
        None => tokio::net::lookup_host(address).await?.collect(),
    };
    TcpListener::bind(&*addresses).await
}
