//! The flags that select a cluster, as in kubectl.

use std::path::PathBuf;

use kube::config::{KubeConfigOptions, Kubeconfig, KubeconfigError};
use kube::{Client, Config};

use crate::cluster::client::create_client;

#[derive(Debug, Clone, Default, clap::Args)]
pub struct KubeconfigArgs {
    /// The kubeconfig file [default: $KUBECONFIG, ~/.kube/config, or the Pod's service account]
    #[arg(long, value_name = "FILE", help_heading = "Cluster")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context to use
    #[arg(long, value_name = "NAME", help_heading = "Cluster")]
    context: Option<String>,
}

impl KubeconfigArgs {
    pub fn has_cluster_flag(&self) -> bool {
        self.kubeconfig.is_some() || self.context.is_some()
    }

    /// Creates a client with kube's default retries, for one-shot commands.
    pub async fn connect(&self) -> anyhow::Result<Client> {
        create_client(self.load_config().await?)
    }

    /// Creates a client that returns each error immediately, because an admission request has a deadline.
    pub async fn connect_without_retries(&self) -> anyhow::Result<Client> {
        let mut config = self.load_config().await?;
        config.default_retry = false;
        create_client(config)
    }

    async fn load_config(&self) -> anyhow::Result<Config> {
        let options = KubeConfigOptions { context: self.context.clone(), ..Default::default() };
        let config = match (&self.kubeconfig, &self.context) {
            (Some(path), _) => {
                let file = Kubeconfig::read_from(path).map_err(|error| anyhow::anyhow!("{error}"))?;
                Config::from_custom_kubeconfig(file, &options).await?
            }
            (None, Some(_)) => load_default_config(&options).await?,
            (None, None) => match load_default_config(&options).await {
                Ok(config) => config,
                Err(kubeconfig_error) => Config::incluster().map_err(|in_cluster_error| {
                    let causes = format!("kubeconfig: {kubeconfig_error}; in-cluster: {in_cluster_error}");
                    anyhow::anyhow!("found no cluster configuration; pass --kubeconfig ({causes})")
                })?,
            },
        };
        Ok(config)
    }
}

/// Loads `$KUBECONFIG` or `~/.kube/config`. kubectl skips the missing files of the list, while kube fails on them.
async fn load_default_config(options: &KubeConfigOptions) -> Result<Config, KubeconfigError> {
    let path_list = std::env::var_os("KUBECONFIG").unwrap_or_default();
    let paths: Vec<_> = std::env::split_paths(&path_list).filter(|path| path.try_exists().unwrap_or(true)).collect();
    if paths.is_empty() {
        return Config::from_kubeconfig(options).await;
    }
    let mut merged = Kubeconfig::default();
    for path in paths {
        merged = merged.merge(Kubeconfig::read_from(path)?)?;
    }
    Config::from_custom_kubeconfig(merged, options).await
}
