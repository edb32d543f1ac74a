//! The fields of Kueue's Configuration that affect a verdict. They are the same in v1beta1 and v1beta2.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Deserialize;

use super::job_types::{Integrations, JobType, Support};
use super::scope::WebhookScope;
use crate::job::custom_kind::CustomKind;
use crate::job::descriptor::{Registry, ReleaseDefault};
use crate::job::gates::{Feature, Gates};
use crate::job::json::or_default;
use crate::job::keys::Key;
use crate::job::quantity::Quantity;
use crate::job::selector::{NAMESPACE_NAME_LABEL, Operator, Requirement, Selector};
use crate::job::version::{Behavior, KueueVersion};
use crate::job::{Descriptor, FieldPath, Role};
use crate::manifest::{FileError, Item, Source};
use crate::path;
use crate::text::quote;

const CONFIGURATION_GROUP: &str = "config.kueue.x-k8s.io/";

#[derive(Debug, Clone, PartialEq)]
pub struct KueueConfig {
    /// The Configuration as it was read, in JSON.
    pub document: Arc<str>,
    /// Namespaces that are never managed or intercepted: `kube-system`, Kueue's and ours.
    pub system_namespaces: Vec<String>,
    pub manage_all: bool,
    /// Selects the managed namespaces. It excludes the system ones.
    pub managed_namespaces: Selector,
    pub resources: Resources,
    /// The user name that Kueue's controller has at the API server.
    pub user: String,
    /// None if it is not known. Assign it with [`Self::set_version`], which updates the gate defaults.
    pub version: Option<KueueVersion>,
    /// At most one for each kind; none for a kind whose webhook selects every object in the managed namespaces.
    pub webhook_scopes: Vec<WebhookScope>,
    /// The kinds for which Kueue's own mutating webhook is active and runs after ours.
    pub kinds_mutated_later: Vec<String>,
    namespace: String,
    job_types: Vec<Arc<JobType>>,
    gates: Gates,
    features: u32,
    /// The features of the effective version and of the alternative versions.
    possible_features: u32,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "a map")]
pub struct Resources {
    #[serde(deserialize_with = "or_default")]
    pub exclude_resource_prefixes: Vec<String>,
    #[serde(deserialize_with = "or_default")]
    pub transformations: Vec<Transformation>,
    quota_check_strategy: Option<String>,
    device_class_mappings: Option<Vec<serde_json::Value>>,
}

impl Resources {
    /// Whether Kueue may count an extended resource under another name, as a dynamic resource.
    pub fn has_device_class_mappings(&self) -> bool {
        self.device_class_mappings.as_ref().is_some_and(|mappings| !mappings.is_empty())
    }
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase", expecting = "a map with input and outputs")]
pub struct Transformation {
    pub input: String,
    #[serde(default, deserialize_with = "or_default")]
    pub strategy: Strategy,
    pub multiply_by: Option<String>,
    #[serde(default, deserialize_with = "or_default")]
    pub outputs: BTreeMap<String, Quantity>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize)]
pub enum Strategy {
    #[default]
    Retain,
    Replace,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct SerializedConfiguration {
    namespace: Option<String>,
    manage_jobs_without_queue_name: Option<bool>,
    managed_jobs_namespace_selector: Option<Selector>,
    integrations: Option<Integrations>,
    feature_gates: Option<Gates>,
    resources: Option<Resources>,
}

fn is_configuration(item: &Item) -> bool {
    &*item.kind == "Configuration" && item.api_version.starts_with(CONFIGURATION_GROUP)
}

impl KueueConfig {
    /// What the release manifest of `version` configures, with Kueue in `namespace`. The `version` field is left unset.
    pub fn from_release(namespace: &str, version: KueueVersion, registry: Registry) -> Result<KueueConfig, FileError> {
        let is_enabled = |descriptor: &&&Descriptor| match descriptor.release_default {
            ReleaseDefault::Enabled => true,
            ReleaseDefault::EnabledBefore019 => version < KueueVersion::new(0, 19, 0),
            ReleaseDefault::Disabled => false,
        };
        let frameworks: Vec<_> =
            registry.iter().filter(is_enabled).filter_map(|descriptor| descriptor.framework).collect();
        let document = serde_json::json!({
            "apiVersion": "config.kueue.x-k8s.io/v1beta2",
            "kind": "Configuration",
            "integrations": {"frameworks": frameworks},
        });
        KueueConfig::parse(&Source::new("Kueue's default Configuration", document.to_string()), namespace, registry)
    }

    /// Whether a ConfigMap value is a Configuration, valid or not, as opposed to text that mentions its API group.
    pub fn is_configuration_text(text: &str) -> bool {
        if !text.contains(CONFIGURATION_GROUP) {
            return false;
        }
        if let Ok(documents) = Source::new("", text).parse_all_documents() {
            return documents.iter().flat_map(|document| document.items()).any(|item| is_configuration(&item));
        }
        // A Configuration with a syntax error must be reported, so it is recognized by its first line.
        let mut lines =
            text.lines().map(str::trim).filter(|line| !line.starts_with('#') && !matches!(*line, "" | "---"));
        lines.next().is_some_and(|line| {
            line == "kind: Configuration" || (line.starts_with("apiVersion:") && line.contains(CONFIGURATION_GROUP))
        })
    }

    /// Parses the Configuration in `source`, either a top-level document or embedded in a ConfigMap.
    pub fn parse(source: &Source, namespace: &str, registry: Registry) -> Result<KueueConfig, FileError> {
        let documents = source.parse_all_documents()?;
        let items: Vec<_> = documents.iter().flat_map(|document| document.items()).collect();
        let found =
            items.iter().find_map(|item| KueueConfig::find_in_item(source, item, namespace, registry).transpose());
        found.unwrap_or_else(|| {
            let cause = "holds no Configuration of config.kueue.x-k8s.io, bare or in a ConfigMap";
            Err(source.error_at(items.first().map(|item| item.locate(path!["kind"])).unwrap_or_default(), cause))
        })
    }

    /// Parses `item` if it is a Configuration, or a ConfigMap that contains one.
    pub fn find_in_item(
        source: &Source,
        item: &Item,
        namespace: &str,
        registry: Registry,
    ) -> Result<Option<KueueConfig>, FileError> {
        if is_configuration(item) {
            return KueueConfig::from_item(source, item, namespace, registry).map(Some);
        }
        let data = if &*item.kind == "ConfigMap" { item.entries(path!["data"]) } else { Vec::new() };
        let mut values = data.iter().filter_map(|(key, json)| Some((key, serde_json::from_str::<String>(json).ok()?)));
        let Some((key, text)) = values.find(|(_, text)| KueueConfig::is_configuration_text(text)) else {
            return Ok(None);
        };
        let inner = Source::new(&source.name, text);
        KueueConfig::parse(&inner, namespace, registry).map(Some).map_err(|error| {
            // In a block scalar, the lines of the inner text follow its key one for one.
            let (key_line, _) = source.position(item.locate_key(&path!["data"].key(key)).start());
            let lines = source.text.lines().skip(key_line.saturating_sub(1));
            let is_block = lines.clone().next().is_some_and(|line| line.contains('|'));
            let indent = lines.clone().nth(1).map_or(0, |line| line.len() - line.trim_start().len());
            let inner_position =
                error.position.filter(|_| is_block).map(|(line, column)| (key_line + line, indent + column));
            FileError { position: inner_position.or(Some((key_line, 1))), ..error }
        })
    }

    fn from_item(
        source: &Source,
        item: &Item,
        own_namespace: &str,
        registry: Registry,
    ) -> Result<KueueConfig, FileError> {
        let to_error =
            |field: &FieldPath, cause: String| source.error_at(item.locate(field), format_args!("{field}: {cause}"));
        if !matches!(&*item.api_version, "config.kueue.x-k8s.io/v1beta1" | "config.kueue.x-k8s.io/v1beta2") {
            return Err(to_error(
                path!["apiVersion"],
                format!("{} is neither v1beta1 nor v1beta2", quote(&item.api_version)),
            ));
        }
        let serialized: SerializedConfiguration = source.decode(item)?;
        let kueue_namespace = serialized.namespace.as_deref().unwrap_or(own_namespace);
        let mut managed = serialized.managed_jobs_namespace_selector.clone().unwrap_or_default();
        if serialized.managed_jobs_namespace_selector.is_some()
            && let Some(name) =
                ["kube-system", kueue_namespace].into_iter().find(|name| managed.matches_unlabelled_namespace(name))
        {
            return Err(to_error(
                path!["managedJobsNamespaceSelector"],
                format!("Kueue requires that it exclude {}", quote(name)),
            ));
        }
        let mut system_namespaces = ["kube-system", kueue_namespace, own_namespace].map(str::to_owned).to_vec();
        system_namespaces.dedup();
        managed.0.push(Requirement::new(NAMESPACE_NAME_LABEL, Operator::NotIn, &system_namespaces));

        let gates = serialized.feature_gates.unwrap_or_default();
        let job_types = serialized
            .integrations
            .unwrap_or_default()
            .resolve(registry)
            .map_err(|(field, cause)| to_error(&field, cause))?;
        let mut config = KueueConfig {
            document: item.json.into(),
            user: service_account_user(kueue_namespace, "kueue-controller-manager"),
            namespace: kueue_namespace.to_owned(),
            version: None,
            webhook_scopes: Vec::new(),
            kinds_mutated_later: Vec::new(),
            system_namespaces,
            manage_all: serialized.manage_jobs_without_queue_name.unwrap_or(false),
            managed_namespaces: managed,
            resources: serialized.resources.unwrap_or_default(),
            job_types,
            features: 0,
            possible_features: 0,
            gates,
        };
        config.resolve_gates();
        Ok(config)
    }

    /// Overrides the Configuration's feature gates with those from a command line.
    pub fn override_gates(&mut self, gates: &Gates) {
        self.gates.extend(gates);
        self.resolve_gates();
    }

    pub fn set_version(&mut self, version: Option<KueueVersion>) {
        self.version = version;
        self.resolve_gates();
        let version = self.get_effective_version();
        self.job_types.iter_mut().for_each(|job_type| Arc::make_mut(job_type).version = version);
    }

    fn resolve_gates(&mut self) {
        self.features = self.gates.resolve(self.get_effective_version());
        let alternatives = self.get_alternative_versions().iter().map(|version| self.gates.resolve(*version));
        self.possible_features = alternatives.fold(self.features, |union, features| union | features);
    }

    /// Has no effect unless the kind is an external framework.
    pub(super) fn declare_kind(&mut self, custom_kind: &CustomKind) {
        let is_declared = |job_type: &&mut Arc<JobType>| {
            job_type.is(&custom_kind.api_version, &custom_kind.kind) && job_type.is_external()
        };
        if let Some(job_type) = self.job_types.iter_mut().find(is_declared) {
            Arc::make_mut(job_type).descriptor = custom_kind.get_descriptor();
        }
    }

    /// The version that determines mutations and denials.
    pub fn get_effective_version(&self) -> KueueVersion {
        self.version.unwrap_or(KueueVersion::DEFAULT)
    }

    /// The versions besides the effective one in which a warning must hold. Empty if the version is known.
    pub fn get_alternative_versions(&self) -> &'static [KueueVersion] {
        if self.version.is_some() { &[] } else { &KueueVersion::ALTERNATIVES }
    }

    pub fn has_behavior(&self, behavior: Behavior) -> bool {
        self.get_effective_version().has_behavior(behavior)
    }

    /// Whether the effective version or an alternative version has `behavior`.
    pub fn may_have_behavior(&self, behavior: Behavior) -> bool {
        self.has_behavior(behavior)
            || self.get_alternative_versions().iter().any(|version| version.has_behavior(behavior))
    }

    /// Whether `feature` is enabled in the effective version or an alternative version.
    pub fn may_have_feature(&self, feature: Feature) -> bool {
        self.possible_features >> feature as u32 & 1 == 1
    }

    /// Whether the version is known to predate `key`.
    pub fn predates_key(&self, key: Key) -> bool {
        key.is_new_in_0_20() && self.version.is_some_and(|version| version < KueueVersion::new(0, 20, 0))
    }

    pub fn set_service_account(&mut self, account: &str) {
        self.user = service_account_user(&self.namespace, account);
    }

    /// The namespace that Kueue is installed in.
    pub fn namespace(&self) -> &str {
        &self.namespace
    }

    pub fn gates(&self) -> &Gates {
        &self.gates
    }

    pub fn has(&self, feature: Feature) -> bool {
        self.features >> feature as u32 & 1 == 1
    }

    pub fn list_all_types(&self) -> impl Iterator<Item = &Arc<JobType>> {
        self.job_types.iter()
    }

    /// The kinds that the traversal of owner references follows.
    pub fn job_types(&self) -> impl Iterator<Item = &Arc<JobType>> {
        self.job_types.iter().filter(|job_type| !matches!(job_type.role, Role::Wrapper(_)))
    }

    pub fn job_type(&self, api_version: &str, kind: &str) -> Option<&Arc<JobType>> {
        self.job_types().find(|job_type| job_type.is(api_version, kind))
    }

    /// The kinds that some rule applies to.
    pub fn list_reviewed_types(&self) -> impl Iterator<Item = &Arc<JobType>> {
        self.job_types.iter().filter(|job_type| !matches!(job_type.role, Role::OwnerLink(_)))
    }

    pub fn get_reviewed_type(&self, api_version: &str, kind: &str) -> Option<&Arc<JobType>> {
        self.list_reviewed_types().find(|job_type| job_type.is(api_version, kind))
    }

    pub fn get_pod_support(&self) -> Support {
        self.job_types().find(|job_type| job_type.is_pod()).map_or(Support::Disabled, |job_type| job_type.support)
    }

    pub fn ignores_undeclared_resources(&self) -> bool {
        self.has(Feature::QuotaCheckStrategy)
            && self.resources.quota_check_strategy.as_deref() == Some("IgnoreUndeclared")
    }
}

fn service_account_user(namespace: &str, account: &str) -> String {
    format!("system:serviceaccount:{namespace}:{account}")
}

#[cfg(test)]
mod tests {
    use super::*;

    const HEADER: &str = "apiVersion: config.kueue.x-k8s.io/v1beta1\nkind: Configuration\n";

    fn parse(text: &str) -> Result<KueueConfig, String> {
        KueueConfig::parse(&Source::new("kueue.yaml", text), "kueue-system", crate::integrations::REGISTRY)
            .map_err(|error| error.to_string())
    }

    #[test]
    fn unknown_fields_gates_and_frameworks_are_tolerated() {
        let text = "future: 1\nfeatureGates: {Novel: true, MultiKueue: no}\nintegrations: {frameworks: [deployment, kubeflow.org/mxjob]}";
        let config = parse(&format!("{HEADER}{text}")).unwrap();
        assert!(!config.has(Feature::MultiKueue) && config.has(Feature::Topology));
        assert_eq!(
            (config.get_pod_support(), config.job_type("batch/v1", "Job").unwrap().support),
            (Support::Implied, Support::Disabled)
        );
    }

    #[test]
    fn error_includes_line_number() {
        assert_eq!(
            parse(&format!("{HEADER}integrations:\n  frameworks:\n  - batch/jobs\n")).unwrap_err(),
            r#"kueue.yaml:5:5: integrations.frameworks[0]: Kueue has no framework "batch/jobs". Did you mean "batch/job"?"#
        );
        assert!(
            parse(&format!("{HEADER}managedJobsNamespaceSelector: {{}}"))
                .unwrap_err()
                .contains("exclude \"kube-system\"")
        );
        assert!(parse("kind: Job\n").unwrap_err().contains("holds no Configuration"));
    }

    #[test]
    fn error_in_config_map_has_line_number_of_outer_file() {
        let inner = format!("{HEADER}manageJobsWithoutQueueName: maybe").replace('\n', "\n    ");
        let error =
            parse(&format!("apiVersion: v1\nkind: ConfigMap\ndata:\n  config.yaml: |\n    {inner}\n")).unwrap_err();
        assert!(error.starts_with("kueue.yaml:7:33: manageJobsWithoutQueueName: invalid type: string"), "{error}");
    }
}
