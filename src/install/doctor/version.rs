//! Whether Kueue's version is supported.

use super::context::Doctor;
use super::diagnosis::Diagnosis;
use super::flags::get_flag_value;
use crate::NAME;
use crate::settings::{Compatibility, KueueVersion};

const VERSION_FLAG: &str = "--kueue-version";
const SUPPORTED_RANGE: &str = "0.18 to 0.20";

impl Doctor<'_> {
    /// The value of `--kueue-version` in the server's Deployment.
    async fn get_version_flag(&self) -> kube::Result<Option<String>> {
        Ok(self.fetch_server_pod_spec().await?.and_then(|pod| get_flag_value(&pod, VERSION_FLAG).map(str::to_owned)))
    }

    /// Whether the server treats Kueue as older than the supported versions.
    pub(super) async fn is_kueue_older(&self) -> kube::Result<bool> {
        let configured = self.get_version_flag().await?.and_then(|text| text.parse::<KueueVersion>().ok());
        Ok(configured.or(self.config.version).map(KueueVersion::compatibility) == Some(Compatibility::Older))
    }

    pub(super) async fn check_version(&self) -> kube::Result<Diagnosis> {
        let Some(text) = self.get_version_flag().await? else {
            return Ok(self
                .config
                .version
                .map_or_else(diagnose_unknown_version, |version| diagnose_version(version, "")));
        };
        let Ok(configured) = text.parse::<KueueVersion>() else {
            return Ok(Diagnosis::fail(
                format!("Deployment {NAME} has {VERSION_FLAG}={text}, which is not a version."),
                "Set the chart's kueueVersion to a version such as v0.19.2, or remove it.",
            ));
        };
        let is_other_release =
            |version: &KueueVersion| (version.major, version.minor) != (configured.major, configured.minor);
        Ok(match self.config.version.filter(is_other_release) {
            Some(detected) if configured.compatibility() != Compatibility::Older => Diagnosis::note(
                format!("Kueue appears to be {detected}, but Deployment {NAME} has {VERSION_FLAG}={text}."),
                "The server uses the flag. If it is outdated, update or remove the chart's kueueVersion.",
            ),
            _ => diagnose_version(configured, &format!(" (from {VERSION_FLAG} in Deployment {NAME})")),
        })
    }
}

fn diagnose_version(version: KueueVersion, source: &str) -> Diagnosis {
    match version.compatibility() {
        Compatibility::Supported => Diagnosis::ok(format!("Kueue {version}{source} is supported.")),
        Compatibility::Older => Diagnosis::fail(
            format!(
                "Kueue {version}{source} is older than the supported versions, {SUPPORTED_RANGE}. The server enforces \
                only for kinds whose Kueue webhooks are disabled."
            ),
            "Upgrade Kueue. Until then keep Kueue's webhooks enabled, or roll back the takeover.",
        ),
        Compatibility::Newer => Diagnosis::note(
            format!(
                "Kueue {version}{source} is newer than the supported versions, {SUPPORTED_RANGE}. The server does not \
                apply what later releases added to Kueue's webhooks."
            ),
            format!("Upgrade {NAME}. Until then keep Kueue's webhooks enabled, or roll back the takeover."),
        ),
    }
}

fn diagnose_unknown_version() -> Diagnosis {
    Diagnosis::note(
        format!(
            "Kueue's version is unknown, so the server emits only the warnings that apply to all of {SUPPORTED_RANGE}."
        ),
        format!("Pass {VERSION_FLAG} to the server: set the chart's kueueVersion."),
    )
}
