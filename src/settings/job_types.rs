//! The kinds that Kueue knows, and which of them its Configuration enables.

use std::hash::{Hash, Hasher};
use std::ops::Deref;
use std::sync::Arc;

use serde::Deserialize;

use crate::job::JobView;
use crate::job::descriptor::Registry;
use crate::job::json_reader::{JsonReader, ParseError};
use crate::job::names::join_api_version;
use crate::job::version::KueueVersion;
use crate::job::{Capability, Descriptor, FieldPath, Role};
use crate::path;
use crate::text::{find_nearest, quote};

/// A kind, with its support in this cluster's Configuration.
#[derive(Debug, Clone)]
pub struct JobType {
    pub api_version: String,
    pub kind: String,
    /// For an external framework, only discovery knows it.
    pub plural: Option<&'static str>,
    pub support: Support,
    pub descriptor: &'static Descriptor,
    /// Kueue's effective version.
    pub(super) version: KueueVersion,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Support {
    Enabled,
    /// Pods, where only kinds that are queued through their Pods are enabled.
    Implied,
    Disabled,
    /// A wrapper or an owner link, which Kueue has no framework for.
    NotApplicable,
}

impl Deref for JobType {
    type Target = Descriptor;

    fn deref(&self) -> &Descriptor {
        self.descriptor
    }
}

impl PartialEq for JobType {
    fn eq(&self, other: &JobType) -> bool {
        self.is(&other.api_version, &other.kind) && (self.support, self.framework) == (other.support, other.framework)
    }
}

impl Eq for JobType {}

impl Hash for JobType {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.kind.hash(state);
    }
}

impl JobType {
    /// A kind that is enabled whatever the Configuration lists.
    pub fn new_enabled(descriptor: &'static Descriptor, version: KueueVersion) -> JobType {
        let (api_version, kind) = (descriptor.api.api_version.to_owned(), descriptor.api.kind.to_owned());
        JobType {
            api_version,
            kind,
            plural: Some(descriptor.api.plural),
            support: Support::Enabled,
            descriptor,
            version,
        }
    }

    pub fn is(&self, api_version: &str, kind: &str) -> bool {
        self.kind == kind && self.api_version == api_version
    }

    /// Whether Kueue queues this kind, so that a Workload of it can cover the objects that it owns.
    pub fn is_enabled(&self) -> bool {
        matches!(self.support, Support::Enabled | Support::Implied)
    }

    /// Whether it is enabled, and mutated here in place of Kueue's webhook.
    pub fn is_handled(&self) -> bool {
        matches!(self.role, Role::Job) && self.is_enabled()
    }

    /// Whether a controller other than Kueue's queues it.
    pub fn is_external(&self) -> bool {
        self.framework.is_none() && self.is_enabled()
    }

    /// Parses the next value of `reader`.
    pub fn read_view<'a>(&self, reader: &mut JsonReader<'a>) -> Result<JobView<'a>, ParseError> {
        self.descriptor.read_view(reader, self.version)
    }

    pub fn parse_view<'a>(&self, json: &'a str) -> Result<JobView<'a>, ParseError> {
        self.read_view(&mut JsonReader::new(json))
    }

    fn from_descriptor(descriptor: &'static Descriptor, support: Support) -> JobType {
        let (api_version, kind) = (descriptor.api.api_version.to_owned(), descriptor.api.kind.to_owned());
        JobType {
            api_version,
            kind,
            plural: Some(descriptor.api.plural),
            support,
            descriptor,
            version: KueueVersion::DEFAULT,
        }
    }

    /// Parses `Kind.version.group`.
    fn parse_external(name: &str) -> Option<JobType> {
        let (kind, rest) = name.split_once('.').filter(|(kind, _)| !kind.is_empty())?;
        let (version, group) = rest.split_once('.').filter(|(version, _)| !version.is_empty())?;
        let (api_version, kind) = (join_api_version(group, version), kind.to_owned());
        Some(JobType {
            api_version,
            kind,
            plural: None,
            support: Support::Enabled,
            descriptor: &Descriptor::EXTERNAL,
            version: KueueVersion::DEFAULT,
        })
    }
}

/// The `integrations` field of Kueue's Configuration.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "a map with frameworks")]
pub(super) struct Integrations {
    frameworks: Option<Vec<String>>,
    external_frameworks: Option<Vec<String>>,
}

impl Integrations {
    /// Every kind of `registry`, then the external ones; or the path and the message of an invalid name.
    pub(super) fn resolve(self, registry: Registry) -> Result<Vec<Arc<JobType>>, (FieldPath, String)> {
        let frameworks =
            self.frameworks.filter(|names| !names.is_empty()).unwrap_or_else(|| vec!["batch/job".to_owned()]);
        validate_frameworks(&frameworks, registry)?;
        let is_listed = |descriptor: &Descriptor| frameworks.iter().any(|name| descriptor.framework == Some(name));
        let implies_pods =
            registry.iter().any(|descriptor| descriptor.has(Capability::ImpliesPods) && is_listed(descriptor));
        let get_support = |descriptor: &Descriptor| match descriptor.framework {
            None => Support::NotApplicable,
            Some(_) if is_listed(descriptor) => Support::Enabled,
            Some(_) if descriptor.is_pod() && implies_pods => Support::Implied,
            Some(_) => Support::Disabled,
        };
        let mut job_types: Vec<_> =
            registry.iter().map(|descriptor| JobType::from_descriptor(descriptor, get_support(descriptor))).collect();

        for (index, name) in self.external_frameworks.iter().flatten().enumerate() {
            let Some(external) = JobType::parse_external(name) else {
                let message = format!("{} is not like Kind.version.group", quote(name));
                return Err((path!["integrations", "externalFrameworks"].index(index), message));
            };
            match job_types.iter_mut().find(|known| known.is(&external.api_version, &external.kind)) {
                Some(known) if known.is_enabled() => {}
                // Another controller queues this kind instead of Kueue's, so it is not mutated here.
                Some(known) => *known = JobType { plural: known.plural, ..external },
                None => job_types.push(external),
            }
        }
        Ok(job_types.into_iter().map(Arc::new).collect())
    }
}

/// Other releases of Kueue have other frameworks, so only a likely typo is an error.
fn validate_frameworks(frameworks: &[String], registry: Registry) -> Result<(), (FieldPath, String)> {
    for (index, name) in frameworks.iter().enumerate() {
        if registry.iter().any(|descriptor| descriptor.framework == Some(name)) {
            continue;
        }
        // Releases add and remove members of a family, whose names are alike: `kubeflow.org/mxjob` is not a typo.
        let frameworks = || registry.iter().filter_map(|descriptor| descriptor.framework);
        let get_group = |framework: &'static str| framework.split('/').next();
        let is_only_member = |framework: &&'static str| {
            frameworks().filter(|other| get_group(other) == get_group(framework)).count() == 1
        };
        if let Some(nearest) = find_nearest(name, frameworks().filter(is_only_member)) {
            let message = format!("Kueue has no framework {}. Did you mean {}?", quote(name), quote(nearest));
            return Err((path!["integrations", "frameworks"].index(index), message));
        }
    }
    Ok(())
}
