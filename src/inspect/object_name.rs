//! `KIND/NAME` arguments in kubectl's syntax.

use std::str::FromStr;

use anyhow::{anyhow, bail};
use kube::api::ApiResource;

use crate::cluster::discovery::{ApiCatalog, ServedResource};
use crate::engine::queues::{Dependency, DependencyKind};
use crate::text::{format_suggestion, quote};

/// The singular, plural and short names of each kind that a queue can depend on.
const DEPENDENCY_KIND_NAMES: [(DependencyKind, &[&str]); 8] = [
    (DependencyKind::ClusterQueue, &["clusterqueue", "clusterqueues", "cq"]),
    (DependencyKind::ResourceFlavor, &["resourceflavor", "resourceflavors", "flavor", "flavors", "rf"]),
    (DependencyKind::Topology, &["topology", "topologies", "topo"]),
    (DependencyKind::AdmissionCheck, &["admissioncheck", "admissionchecks", "ac"]),
    (DependencyKind::MultiKueueConfig, &["multikueueconfig", "multikueueconfigs", "mkconf"]),
    (DependencyKind::MultiKueueCluster, &["multikueuecluster", "multikueueclusters", "mkc"]),
    (DependencyKind::ProvisioningRequestConfig, &["provisioningrequestconfig", "provisioningrequestconfigs", "prc"]),
    (DependencyKind::Secret, &["secret", "secrets"]),
];

#[derive(Debug, Clone)]
pub struct ObjectName {
    /// The lowercase singular, plural or short name, optionally followed by a version and a group.
    pub kind: String,
    pub name: String,
}

impl FromStr for ObjectName {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<ObjectName, &'static str> {
        match text.split('/').collect::<Vec<_>>()[..] {
            [kind, name] if !kind.is_empty() && is_valid_path_segment(name) => {
                Ok(ObjectName { kind: kind.to_lowercase(), name: name.to_owned() })
            }
            _ => Err("expected a kind and a name separated by a slash"),
        }
    }
}

/// In a request URL, these names would address the collection or its parent instead of an object.
pub(super) fn is_valid_path_segment(name: &str) -> bool {
    !matches!(name, "" | "." | "..")
}

impl ObjectName {
    /// Splits `jobsets.v1.example.com` into `jobsets` and `v1.example.com`.
    fn split_kind(&self) -> (&str, &str) {
        self.kind.split_once('.').unwrap_or((&self.kind, ""))
    }

    /// Resolves the kind without API discovery, so that `--using` also works with `--state`.
    pub fn to_dependency(&self) -> anyhow::Result<Dependency<'_>> {
        let (kind_name, _) = self.split_kind();
        let Some((kind, _)) = DEPENDENCY_KIND_NAMES.iter().find(|(_, names)| names.contains(&kind_name)) else {
            let kinds = DEPENDENCY_KIND_NAMES.map(|(_, names)| names[0]);
            let suggestion = format_suggestion(kind_name, kinds);
            bail!("--using takes one of {}, not {}.{suggestion}", kinds.join(", "), quote(kind_name));
        };
        Ok(kind.with_name(&self.name))
    }

    /// As in kubectl, an ambiguous name resolves to the first API group in discovery order.
    pub(super) fn resolve_resource<'a>(&self, catalog: &'a ApiCatalog) -> anyhow::Result<&'a ServedResource> {
        let (kind_name, qualifier) = self.split_kind();
        let candidates: Vec<_> =
            catalog.iter_resources().filter(|served| matches_qualifier(&served.api_type, qualifier)).collect();
        let by_full_name = candidates
            .iter()
            .find(|served| served.api_type.plural == kind_name || served.api_type.kind.eq_ignore_ascii_case(kind_name));
        let by_short_name = candidates.iter().find(|served| served.short_names.iter().any(|name| name == kind_name));
        by_full_name.or(by_short_name).copied().ok_or_else(|| {
            let suggestion =
                format_suggestion(kind_name, catalog.iter_resources().map(|served| &*served.api_type.plural));
            anyhow!(
                "the cluster has no kind {}.{suggestion} `kubectl api-resources` lists its kinds",
                quote(&self.kind)
            )
        })
    }
}

/// Whether `qualifier` is empty, `VERSION.GROUP`, or the leading DNS labels of the group.
fn matches_qualifier(ApiResource { group, version, .. }: &ApiResource, qualifier: &str) -> bool {
    let after_version = qualifier.strip_prefix(&**version).map(|rest| rest.trim_start_matches('.'));
    qualifier.is_empty() || after_version == Some(group) || format!("{group}.").starts_with(&format!("{qualifier}."))
}
