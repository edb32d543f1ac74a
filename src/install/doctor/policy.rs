//! Whether the server runs with the policy that is installed.

use super::context::Doctor;
use super::diagnosis::Diagnosis;
use crate::cluster::installed_policy::{InstalledPolicy, read_installed_policy};
use crate::engine::rules::list_configurable_rules;
use crate::manifest::Source;
use crate::settings::{Policy, Settings};
use crate::text::format_count;

impl Doctor<'_> {
    pub(super) async fn check_policy(&self) -> kube::Result<Diagnosis> {
        let diagnosis = match read_installed_policy(self.client, self.namespace).await {
            Ok(InstalledPolicy::File(source)) => match self.validate_policy(&source) {
                Ok(policy) => {
                    let constraints = format_count(policy.constraints.len(), "constraint");
                    Diagnosis::ok(format!("The policy in {} is valid, and has {constraints}.", source.name))
                }
                Err(error) => {
                    let remedy = "Correct it. Until then a running replica keeps its last valid policy, and a new one \
                        may not start.";
                    return Ok(Diagnosis::fail(format!("The policy is invalid: {error}"), remedy));
                }
            },
            Ok(InstalledPolicy::None) => Diagnosis::ok("No policy is installed."),
            Ok(InstalledPolicy::Unreadable(cause) | InstalledPolicy::Forbidden(cause)) => Diagnosis::note(
                format!("The policy cannot be read: {cause}."),
                "Run `kueue-usher check --policy FILE`.",
            ),
            Err(error) => Diagnosis::fail(format!("The check could not run: {error:#}"), "Run doctor again."),
        };
        // The server may be of another version, or read a file that is not in a ConfigMap.
        if self.is_policy_rejected().await? {
            let remedy = format!("For the cause, {}", self.format_logs_hint());
            return Ok(Diagnosis::fail("The server has rejected its policy, or a part of it.", remedy));
        }
        Ok(diagnosis)
    }

    fn validate_policy(&self, source: &Source) -> anyhow::Result<Policy> {
        let settings = Settings::new(self.config.clone(), Policy::parse(source, &list_configurable_rules())?);
        settings.validate_kinds()?;
        Ok(settings.policy)
    }
}
