//! The flags that select the settings.

use std::path::PathBuf;

use kube::Client;

use crate::cluster::client::to_anyhow_error;
use crate::cluster::kueue;
use crate::cluster::kueue_webhooks::read_webhook_scopes;
use crate::cluster::state::{KueueMetadata, State};
use crate::engine::rules::list_configurable_rules;
use crate::integrations::REGISTRY;
use crate::manifest::{FileError, Source};
use crate::settings::{Gates, KueueConfig, KueueVersion, Policy, Settings};

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Settings")]
pub struct KueueArgs {
    /// Kueue's Configuration, bare or in its ConfigMap [default: the cluster's or the state's, else that of Kueue's release]
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// Kueue's feature gates, laid over those that were found
    #[arg(long, value_name = "NAME=BOOL,...")]
    feature_gates: Option<Gates>,
    /// Kueue's version, such as v0.19.2 [default: its Deployment's or the snapshot's, else unknown]
    #[arg(long, value_name = "VERSION")]
    kueue_version: Option<KueueVersion>,
    /// The service account of Kueue's controller [default: its Deployment's, else kueue-controller-manager]
    #[arg(long, value_name = "NAME")]
    kueue_service_account: Option<String>,
    /// Where Kueue and the server live
    #[arg(long, value_name = "NS", default_value = "kueue-system")]
    pub kueue_namespace: String,
}

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Settings")]
pub struct SettingsArgs {
    #[command(flatten)]
    pub kueue: KueueArgs,
    /// The policy file [default: the installed one on a cluster, except for `serve`; else the snapshot's]
    #[arg(long, value_name = "FILE")]
    pub policy: Option<PathBuf>,
}

impl KueueArgs {
    fn apply_overrides(&self, mut config: KueueConfig) -> KueueConfig {
        config.set_version(self.kueue_version.or(config.version));
        config.override_gates(&self.feature_gates.clone().unwrap_or_default());
        if let Some(account) = &self.kueue_service_account {
            config.set_service_account(account);
        }
        config
    }

    fn read_config_file(&self) -> Result<Option<KueueConfig>, FileError> {
        self.config
            .as_ref()
            .map(|path| KueueConfig::parse(&Source::open(path)?, &self.kueue_namespace, REGISTRY))
            .transpose()
    }

    /// Completes `config`, or without one the settings of Kueue's release, with `metadata` and the flags.
    fn complete_config(&self, config: Option<KueueConfig>, metadata: KueueMetadata) -> Result<KueueConfig, FileError> {
        let version = self.kueue_version.or(metadata.version).unwrap_or(KueueVersion::DEFAULT);
        let mut config =
            config.map_or_else(|| KueueConfig::from_release(&self.kueue_namespace, version, REGISTRY), Ok)?;
        config.set_version(metadata.version);
        config.webhook_scopes = metadata.webhook_scopes;
        Ok(self.apply_overrides(config))
    }

    /// The file of `--config`, else the result of `find`, else the settings of Kueue's release.
    /// The version and webhook scopes from `find` apply to the file of `--config` too.
    pub fn read_config_or(
        &self,
        find: impl FnOnce() -> Result<Option<KueueConfig>, FileError>,
    ) -> Result<KueueConfig, FileError> {
        let found = find()?;
        let metadata = found
            .as_ref()
            .map(|found| KueueMetadata { version: found.version, webhook_scopes: found.webhook_scopes.clone() });
        self.complete_config(self.read_config_file()?.or(found), metadata.unwrap_or_default())
    }

    pub fn read_config_from_state(&self, state: &State) -> Result<KueueConfig, FileError> {
        let config = match self.read_config_file()? {
            Some(file_config) => Some(file_config),
            None => state.configuration(&self.kueue_namespace)?,
        };
        self.complete_config(config, state.get_kueue_metadata()?)
    }

    pub async fn read_config_from_cluster(&self, client: &Client) -> anyhow::Result<KueueConfig> {
        let mut config = match self.read_config_file()? {
            Some(mut file_config) => {
                file_config.set_version(self.find_version(client).await);
                file_config
            }
            None => kueue::find(client, &self.kueue_namespace).await?.config,
        };
        config.webhook_scopes = read_webhook_scopes(client, &config).await.map_err(to_anyhow_error)?;
        Ok(self.apply_overrides(config))
    }

    /// `--kueue-version`, else the version of Kueue's Deployment if that can be read.
    pub async fn find_version(&self, client: &Client) -> Option<KueueVersion> {
        match self.kueue_version {
            Some(version) => Some(version),
            None => kueue::find_version(client, &self.kueue_namespace).await,
        }
    }
}

impl SettingsArgs {
    pub fn read_policy_file(&self) -> Result<Option<Policy>, FileError> {
        let read = |path: &PathBuf| Policy::parse(&Source::open(path)?, &list_configurable_rules());
        self.policy.as_ref().map(read).transpose()
    }

    /// The file of `--policy`, else the policy of a snapshot in `state`, else the default policy.
    pub fn read_policy(&self, state: &State) -> Result<Policy, FileError> {
        match self.read_policy_file()? {
            Some(policy) => Ok(policy),
            None => Ok(state.get_policy()?.unwrap_or_default()),
        }
    }

    /// The settings of the flags, with `state` for what they leave unset.
    pub fn read_settings(&self, state: &State) -> anyhow::Result<Settings> {
        let settings = Settings::new(self.kueue.read_config_from_state(state)?, self.read_policy(state)?);
        settings.validate_kinds()?;
        Ok(settings)
    }
}
