//! The inputs that all checks share.

use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::PodSpec;
use kube::{Api, Client};

use crate::NAME;
use crate::cluster::discovery::ApiCatalog;
use crate::cluster::kueue::KueueInstallation;
use crate::settings::KueueConfig;

pub struct Doctor<'a> {
    pub client: &'a Client,
    pub catalog: &'a ApiCatalog,
    /// The namespace of Kueue and the server.
    pub namespace: &'a str,
    pub config: &'a KueueConfig,
    /// Kueue's Deployment and ConfigMap, or the error from searching for them.
    pub installation: &'a anyhow::Result<KueueInstallation>,
    /// Whether `config` came from `--config`.
    pub has_config_file: bool,
    /// The preferred namespace of the dry-run Job. Ignored if Kueue does not manage it.
    pub probe_namespace: Option<&'a str>,
    /// The Job name for which the server returns warnings even in shadow mode.
    pub probe_job_name: &'a str,
}

impl Doctor<'_> {
    /// The Pod template of the server's Deployment, or `None` if there is no Deployment.
    pub(super) async fn fetch_server_pod_spec(&self) -> kube::Result<Option<PodSpec>> {
        let deployment = Api::<Deployment>::namespaced(self.client.clone(), self.namespace).get_opt(NAME).await?;
        Ok(deployment.and_then(|deployment| deployment.spec?.template.spec))
    }

    pub(super) fn format_logs_hint(&self) -> String {
        format!("see `kubectl logs -n {} deploy/{NAME}`.", self.namespace)
    }
}
