//! Checks of an installation, each with a recommended action on failure.

mod context;
mod diagnosis;
mod exclusions;
mod flags;
mod kueue;
mod permissions;
mod policy;
mod probe;
mod registration;
mod storage;
mod version;

pub use context::Doctor;
pub use diagnosis::{CheckStatus, Diagnosis};

use crate::cluster::client::{format_kube_error, get_status_code};

impl Doctor<'_> {
    /// Returns the name and result of each check.
    pub async fn run_checks(&self) -> Vec<(&'static str, Diagnosis)> {
        let results = [
            ("settings", self.check_kueue_settings().await),
            ("policy", self.check_policy().await),
            ("version", self.check_version().await),
            ("storage", self.check_storage_versions().await),
            ("exclusions", self.check_exclusions().await),
            ("registration", self.check_registration().await),
            ("certificate", self.check_certificate().await),
            ("permissions", self.check_permissions().await),
            ("takeover", self.check_takeover().await),
            ("dry run", self.check_dry_run().await),
        ];
        let (mut diagnoses, mut forbidden_checks) = (Vec::new(), Vec::new());
        for (name, result) in results {
            match result {
                Err(error) if get_status_code(&error) == Some(403) => forbidden_checks.push(name),
                result => diagnoses.push((name, result.unwrap_or_else(diagnose_api_error))),
            }
        }
        if !forbidden_checks.is_empty() {
            let finding = format!("You are not authorized to run these checks: {}.", forbidden_checks.join(", "));
            diagnoses.push(("access", Diagnosis::fail(finding, "Run doctor as a cluster administrator.")));
        }
        diagnoses
    }
}

fn diagnose_api_error(error: kube::Error) -> Diagnosis {
    let finding = format!("The check could not run: {}", format_kube_error(&error));
    Diagnosis::fail(finding, "Run doctor again.")
}
