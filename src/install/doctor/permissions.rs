//! Whether the server's ServiceAccount has the RBAC permissions that the server needs.

use futures_util::future::try_join_all;
use k8s_openapi::api::authorization::v1::{ResourceAttributes, SubjectAccessReview, SubjectAccessReviewSpec};
use k8s_openapi::api::core::v1::ServiceAccount;
use kube::Api;

use super::context::Doctor;
use super::diagnosis::Diagnosis;
use super::flags::has_flag;
use crate::NAME;
use crate::cluster::list_watched_resources;
use crate::cluster::webhook_configuration::get_configuration_type;
use crate::engine::{Phase, Resource};
use crate::install::secret::SECRET_NAME;
use crate::install::webhooks::Configuration;

const READ_VERBS: &[&str] = &["get", "list", "watch"];

impl Doctor<'_> {
    async fn list_required_permissions(&self) -> kube::Result<Vec<ResourceAttributes>> {
        let mut permissions = Vec::new();
        let mut require = |verbs: &[&str], (group, resource): (&str, &str), namespace: &str, name: &str| {
            permissions.extend(verbs.iter().map(|verb| {
                let [verb, group, resource, namespace, name] =
                    [verb, group, resource, namespace, name].map(|text| Some(text.to_owned()));
                ResourceAttributes { verb, group, resource, namespace, name, ..Default::default() }
            }));
        };
        require(&["create"], ("authorization.k8s.io", "subjectaccessreviews"), "", "");
        require(&["list", "watch"], ("apiextensions.k8s.io", "customresourcedefinitions"), "", "");
        let watched = list_watched_resources(self.config);
        let owners = self.config.job_types().cloned().map(Resource::Owner);
        let unwatched = owners.chain([Resource::Workload]).filter(|resource| !watched.contains(resource));
        let watched_verbs = watched.iter().map(|resource| (resource.clone(), READ_VERBS));
        for (resource, verbs) in watched_verbs.chain(unwatched.map(|resource| (resource, &["get"][..]))) {
            self.catalog.find(&resource).into_iter().for_each(|api| require(verbs, (&api.group, &api.plural), "", ""));
        }
        for phase in [Phase::Mutate, Phase::Validate] {
            let api = get_configuration_type(phase);
            require(READ_VERBS, (&api.group, &api.plural), "", "");
        }
        if !self.has_config_file {
            require(READ_VERBS, ("", "configmaps"), self.namespace, "");
            require(READ_VERBS, ("apps", "deployments"), self.namespace, "");
        }
        let pod = self.fetch_server_pod_spec().await?;
        let has_server_flag = |flag| pod.as_ref().map(|pod| has_flag(pod, flag));
        let registers = has_server_flag("--register") != Some(false);
        if registers {
            for configuration in Configuration::ALL {
                let api = configuration.get_api_resource();
                require(&["update"], (&api.group, &api.plural), "", configuration.name());
            }
        }
        if registers && has_server_flag("--tls-cert") != Some(true) {
            require(&["get", "list", "watch", "update"], ("", "secrets"), self.namespace, SECRET_NAME);
        }
        Ok(permissions)
    }

    pub(super) async fn check_permissions(&self) -> kube::Result<Diagnosis> {
        let namespace = self.namespace;
        if Api::<ServiceAccount>::namespaced(self.client.clone(), namespace).get_opt(NAME).await?.is_none() {
            let finding = format!("There is no ServiceAccount {NAME} in {namespace}, so no permission was checked.");
            return Ok(Diagnosis::note(finding, "If the server runs in the cluster, apply the manifests."));
        }
        let api = Api::<SubjectAccessReview>::all(self.client.clone());
        let find_missing = async |attributes: ResourceAttributes| {
            let description =
                [&attributes.verb, &attributes.resource].map(|text| text.clone().unwrap_or_default()).join(" ");
            let groups =
                ["system:authenticated", "system:serviceaccounts", &format!("system:serviceaccounts:{namespace}")];
            let spec = SubjectAccessReviewSpec {
                user: Some(format!("system:serviceaccount:{namespace}:{NAME}")),
                groups: Some(groups.map(String::from).to_vec()),
                resource_attributes: Some(attributes),
                ..Default::default()
            };
            let review = api.create(&Default::default(), &SubjectAccessReview { spec, ..Default::default() }).await?;
            Ok::<_, kube::Error>((!review.status.is_some_and(|status| status.allowed)).then_some(description))
        };
        let results = try_join_all(self.list_required_permissions().await?.into_iter().map(&find_missing)).await?;
        let missing: Vec<_> = results.into_iter().flatten().collect();
        Ok(match missing.is_empty() {
            true => Diagnosis::ok(format!("ServiceAccount {NAME} has the permissions that the server needs.")),
            false => Diagnosis::fail(
                format!("ServiceAccount {NAME} lacks these permissions: {}.", missing.join(", ")),
                "Apply the manifests again. An external framework goes in the chart's externalFrameworks.",
            ),
        })
    }
}
