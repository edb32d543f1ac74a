//! The policy file that the server in a cluster runs with.

use anyhow::{Context, anyhow};
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::{Api, Client};

use super::client::{get_status_code, to_anyhow_error};
use super::kueue::{find_mounted_file, get_flag_values, get_pod_spec};
use crate::NAME;
use crate::manifest::Source;

/// The key of the chart's ConfigMap.
const POLICY_KEY: &str = "policy.yaml";

pub enum InstalledPolicy {
    File(Source),
    /// The server has no policy, or is not installed.
    None,
    /// Why it cannot be read.
    Unreadable(String),
    /// Which ConfigMap the user may not get.
    Forbidden(String),
}

/// Follows `--policy` in the server's Deployment. Without access to that, reads the chart's ConfigMap.
pub async fn read_installed_policy(client: &Client, namespace: &str) -> anyhow::Result<InstalledPolicy> {
    let deployment = match Api::<Deployment>::namespaced(client.clone(), namespace).get_opt(NAME).await {
        Err(error) if get_status_code(&error) == Some(403) => None,
        result => result.map_err(to_anyhow_error).context("cannot read the server's Deployment")?,
    };
    let (name, key) = match deployment.as_ref().and_then(get_pod_spec) {
        None => (NAME, POLICY_KEY.to_owned()),
        Some(pod) => {
            let server = pod.containers.iter().find(|container| !get_flag_values(container, "policy").is_empty());
            match server.map(|server| find_mounted_file(pod, server, "policy")) {
                None => return Ok(InstalledPolicy::None),
                Some(None) => return Ok(InstalledPolicy::Unreadable("it is not in a ConfigMap".to_owned())),
                Some(Some(file)) => file,
            }
        }
    };
    match Api::<ConfigMap>::namespaced(client.clone(), namespace).get_opt(name).await {
        Ok(config_map) => {
            let text = config_map.and_then(|config_map| config_map.data?.remove(&key));
            let to_source = |text| InstalledPolicy::File(Source::new(format!("ConfigMap {name}, key {key}"), text));
            Ok(text.map_or(InstalledPolicy::None, to_source))
        }
        Err(error) if get_status_code(&error) == Some(403) => {
            Ok(InstalledPolicy::Forbidden(format!("you may not get ConfigMap {name} in namespace {namespace}")))
        }
        Err(error) => Err(to_anyhow_error(error).context(anyhow!("cannot read the policy in ConfigMap {name}"))),
    }
}
