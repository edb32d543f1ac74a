//! Discovers Kueue's settings from its Deployment. Helm changes object names, so nothing is looked up by name.

use std::path::Path;

use anyhow::{Context, anyhow, bail};
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::{ConfigMap, Container, PodSpec};
use kube::api::ListParams;
use kube::{Api, Client, ResourceExt};

use super::client::to_anyhow_error;
use crate::integrations::REGISTRY;
use crate::manifest::Source;
use crate::settings::{Gates, KueueConfig, KueueVersion};
use crate::text::quote;

const VERSION_LABEL: &str = "app.kubernetes.io/version";

pub struct KueueInstallation {
    pub deployment: Deployment,
    pub config_map: ConfigMap,
    /// With the gates of the command line, the service account and the version.
    pub config: KueueConfig,
}

pub async fn find(client: &Client, namespace: &str) -> anyhow::Result<KueueInstallation> {
    let deployments = Api::<Deployment>::namespaced(client.clone(), namespace).list(&ListParams::default()).await;
    let mut read_error = None;
    for deployment in deployments.map_err(to_anyhow_error).context("cannot list Deployments to find Kueue's")? {
        let Some(pod) = get_pod_spec(&deployment) else { continue };
        // `kueue-usher serve --config` mounts a Configuration too.
        for container in
            pod.containers.iter().filter(|container| !get_arguments(container).any(|argument| argument == "serve"))
        {
            let Some((name, key)) = find_mounted_file(pod, container, "config") else { continue };
            let config_map = match Api::<ConfigMap>::namespaced(client.clone(), namespace).get(name).await {
                Ok(found) => found,
                Err(error) => {
                    read_error = Some(to_anyhow_error(error).context(format!("cannot read ConfigMap {}", quote(name))));
                    continue;
                }
            };
            let text = config_map.data.as_ref().and_then(|data| data.get(&key));
            // Other controllers in the namespace are configured the same way.
            let Some(text) = text.filter(|text| KueueConfig::is_configuration_text(text)) else { continue };
            let mut config =
                KueueConfig::parse(&Source::new(format!("ConfigMap {name}, key {key}"), text), namespace, REGISTRY)?;
            for gates in get_flag_values(container, "feature-gates") {
                let gates = gates.parse::<Gates>();
                config
                    .override_gates(&gates.map_err(|cause| anyhow!("Deployment {}: {cause}", deployment.name_any()))?);
            }
            config.set_service_account(pod.service_account_name.as_deref().unwrap_or("default"));
            config.set_version(get_version(&deployment, container));
            return Ok(KueueInstallation { deployment, config_map, config });
        }
    }
    if let Some(error) = read_error {
        return Err(error);
    }
    bail!(
        "no Deployment in namespace {} runs with --config naming a ConfigMap that holds Kueue's Configuration; \
        pass --kueue-namespace, or --config",
        quote(namespace)
    )
}

/// Kueue's version, for callers that do not need its Configuration or may not be allowed to read it.
pub async fn find_version(client: &Client, namespace: &str) -> Option<KueueVersion> {
    if let Ok(installed) = find(client, namespace).await {
        return installed.config.version;
    }
    let deployments = Api::<Deployment>::namespaced(client.clone(), namespace).list(&ListParams::default()).await;
    deployments.ok()?.iter().find_map(|deployment| {
        let manager =
            get_pod_spec(deployment)?.containers.iter().find(|container| parse_image(container).0 == "kueue")?;
        get_version(deployment, manager)
    })
}

fn get_version(deployment: &Deployment, manager: &Container) -> Option<KueueVersion> {
    let template_metadata = deployment.spec.as_ref().and_then(|spec| spec.template.metadata.as_ref());
    let labels = [Some(&deployment.metadata), template_metadata]
        .into_iter()
        .filter_map(|metadata| metadata?.labels.as_ref()?.get(VERSION_LABEL))
        .map(String::as_str);
    parse_image(manager).1.into_iter().chain(labels).find_map(|text| text.parse().ok())
}

/// The last path segment of a container's image, and its tag. A registry port and a digest also contain a colon.
fn parse_image(container: &Container) -> (&str, Option<&str>) {
    let image = container.image.as_deref().unwrap_or_default();
    let image = image.split_once('@').map_or(image, |(image, _digest)| image);
    let name = image.rsplit_once('/').map_or(image, |(_, name)| name);
    name.split_once(':').map_or((name, None), |(name, tag)| (name, Some(tag)))
}

pub(super) fn get_pod_spec(deployment: &Deployment) -> Option<&PodSpec> {
    deployment.spec.as_ref()?.template.spec.as_ref()
}

fn get_arguments(container: &Container) -> impl Iterator<Item = &String> {
    container.command.iter().chain(&container.args).flatten()
}

/// The values of a Go flag, which may have one dash or two, and an equals sign or none.
pub(super) fn get_flag_values<'a>(container: &'a Container, flag: &str) -> Vec<&'a str> {
    let arguments: Vec<_> = get_arguments(container).collect();
    let value = |(i, argument): (usize, &&'a String)| match argument
        .strip_prefix('-')?
        .trim_start_matches('-')
        .strip_prefix(flag)?
    {
        "" => arguments.get(i + 1).map(|next| next.as_str()),
        rest => rest.strip_prefix('='),
    };
    arguments.iter().enumerate().filter_map(value).collect()
}

/// The ConfigMap and key that are mounted where `flag` points.
pub(super) fn find_mounted_file<'a>(pod: &'a PodSpec, container: &Container, flag: &str) -> Option<(&'a str, String)> {
    let path = Path::new(get_flag_values(container, flag).pop()?);
    let path = Path::new(container.working_dir.as_deref().unwrap_or("/")).join(path);
    let mounts = container.volume_mounts.iter().flatten();
    let matching_mounts = mounts.filter_map(|mount| Some((mount, path.strip_prefix(&mount.mount_path).ok()?)));
    let (mount, rest) = matching_mounts.max_by_key(|(mount, _)| mount.mount_path.len())?;
    let file: std::path::PathBuf =
        mount.sub_path.iter().map(Path::new).chain([rest]).flat_map(Path::components).collect();
    let source = pod.volumes.iter().flatten().find(|volume| volume.name == mount.name)?.config_map.as_ref()?;
    let renamed = source.items.iter().flatten().find(|item| Path::new(&item.path) == file);
    Some((&source.name, renamed.map_or_else(|| file.to_string_lossy().into_owned(), |item| item.key.clone())))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn find_source(args: Value, mount: Value, items: Value) -> Option<(String, String)> {
        let pod = json!({
            "containers": [{"name": "manager", "args": args, "volumeMounts": [mount]}],
            "volumes": [{"name": "v", "configMap": {"name": "settings", "items": items}}],
        });
        let pod: PodSpec = serde_json::from_value(pod).unwrap();
        find_mounted_file(&pod, &pod.containers[0], "config").map(|(name, key)| (name.to_owned(), key))
    }

    #[test]
    fn version_comes_from_image_tag_then_labels() {
        for (image, deployment_label, template_label, expected) in [
            ("registry.k8s.io/kueue/kueue:v0.19.16", "v0.18.0", "", Some("v0.19.16")),
            ("mirror:5000/kueue:0.18.3@sha256:0123", "", "", Some("v0.18.3")),
            ("kueue:v0.20.0-rc.1", "", "", Some("v0.20.0")),
            ("kueue:v0.19.2-gke.14", "", "", Some("v0.19.2")),
            ("kueue:v0.19.2_vendor", "", "", Some("v0.19.2")),
            ("kueue@sha256:0123", "v0.20.1", "v0.18.0", Some("v0.20.1")),
            ("kueue:main", "latest", "0.18.4+build", Some("v0.18.4")),
            ("10.0.1:5000/kueue", "", "", None),
            ("kueue:v0.20.0-devel-41-gabcdef0", "", "", None),
            ("kueue:v20261001-v0.20.0-devel", "", "", None),
            ("kueue:2026.10.1", "", "", None),
        ] {
            let deployment: Deployment = serde_json::from_value(json!({
                "metadata": {"labels": {VERSION_LABEL: deployment_label}},
                "spec": {"selector": {}, "template": {"metadata": {"labels": {VERSION_LABEL: template_label}}}},
            }))
            .unwrap();
            let manager = Container { image: Some(image.to_owned()), ..Container::default() };
            assert_eq!(get_version(&deployment, &manager).map(String::from).as_deref(), expected, "{image}");
        }
    }

    #[test]
    fn finds_config_map_for_file_and_directory_mounts() {
        let found = |key: &str| Some(("settings".to_owned(), key.to_owned()));
        let file = json!({"name": "v", "mountPath": "/c.yaml", "subPath": "key.yaml"});
        let directory = json!({"name": "v", "mountPath": "/etc/kueue/"});
        assert_eq!(find_source(json!(["--config=c.yaml"]), file, Value::Null), found("key.yaml"));
        assert_eq!(
            find_source(json!(["-config", "/etc/kueue/c.yaml"]), directory.clone(), Value::Null),
            found("c.yaml")
        );
        let items = json!([{"key": "other", "path": "c.yaml"}]);
        assert_eq!(find_source(json!(["--config=/etc/kueue/c.yaml"]), directory.clone(), items), found("other"));
        assert_eq!(find_source(json!(["--config-dir=/etc/kueue/c.yaml"]), directory, Value::Null), None);
    }
}
