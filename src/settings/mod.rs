//! Kueue's Configuration and our policy file.

mod constraint_index;
mod constraints;
mod custom_kinds;
mod job_keys;
mod job_types;
mod kueue;
mod policy;
mod scope;

pub use crate::job::gates::{Feature, Gates};
pub use crate::job::version::{Behavior, Compatibility, KueueVersion};
pub use constraint_index::Term;
pub use constraints::{Constraint, ConstraintMatch};
pub use job_types::{JobType, Support};
pub use kueue::{KueueConfig, Strategy};
pub use policy::{Mutability, NamespacePolicy, Policy, Severity, WorkloadNaming};
pub use scope::WebhookScope;

use std::fmt;

use crate::job::FieldPath;
use crate::job::names::split_api_version;
use crate::path;
use crate::text::{format_suggestion, quote};

/// All settings that an administrator configures.
#[derive(Debug, Clone, PartialEq)]
pub struct Settings {
    pub kueue: KueueConfig,
    pub policy: Policy,
}

impl Settings {
    /// Applies the policy's `customKinds`. One that [`Self::validate_kinds`] rejects has no effect.
    pub fn new(mut kueue: KueueConfig, policy: Policy) -> Settings {
        for custom_kind in policy.custom_kinds.iter().filter_map(|entry| entry.to_custom_kind().ok()) {
            kueue.declare_kind(&custom_kind);
        }
        Settings { kueue, policy }
    }

    /// Whether the kinds that the policy names agree with Kueue's Configuration.
    pub fn validate_kinds(&self) -> Result<(), KindError> {
        self.policy.custom_kinds.iter().enumerate().try_for_each(|(index, entry)| {
            let field = path!["customKinds"].index(index).field("kind");
            self.validate_custom_kind(&entry.api_version, &entry.kind).map_err(|message| KindError {
                field,
                message,
                is_typo: false,
            })
        })?;
        let known_kinds = || self.kueue.list_reviewed_types().map(|job_type| &*job_type.kind);
        for (index, constraint) in self.policy.constraints.iter().enumerate() {
            let mut kinds = constraint.r#match.kinds.iter().flatten().enumerate();
            if let Some((kind_index, kind)) = kinds.find(|(_, kind)| known_kinds().all(|known| known != *kind)) {
                let suggestion = format_suggestion(kind, known_kinds());
                let message = format!(
                    "the policy's constraint {} matches the kind {}, which Kueue neither integrates nor has in its \
                     integrations.externalFrameworks.{suggestion}",
                    quote(&constraint.name),
                    quote(kind),
                );
                let field = path!["constraints"].index(index).join(path!["match", "kinds"]).index(kind_index);
                return Err(KindError { field, message, is_typo: !suggestion.is_empty() });
            }
        }
        Ok(())
    }

    fn validate_custom_kind(&self, api_version: &str, kind: &str) -> Result<(), String> {
        let (group, version) = split_api_version(api_version);
        match self.kueue.job_type(api_version, kind) {
            Some(job_type) if job_type.is_external() => Ok(()),
            Some(job_type) if job_type.is_enabled() => Err(format!(
                "the policy's customKinds has {kind} of {api_version}, which Kueue integrates itself; remove that entry"
            )),
            _ => Err(format!(
                "the policy's customKinds has {kind} of {api_version}, but Kueue's Configuration does not; \
                 add {kind}.{version}.{group} to its integrations.externalFrameworks"
            )),
        }
    }
}

#[derive(Debug)]
pub struct KindError {
    /// In the policy.
    pub field: FieldPath,
    pub message: String,
    /// Whether the kind resembles one that Kueue knows.
    pub is_typo: bool,
}

impl fmt::Display for KindError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for KindError {}
