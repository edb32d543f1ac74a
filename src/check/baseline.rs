//! A file of known findings, which are not reported.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Context;
use serde::{Deserialize, Serialize};

use super::atomic_write::write_atomically;
use super::paths::{get_relative_path, resolve_path};
use super::report::{CheckedObject, LocatedFinding, Report};
use crate::manifest::{FileError, STDIN, Source};
use crate::path;
use crate::settings::Severity;

/// Identifies a finding without its line and message, which unrelated edits and upgrades change.
#[derive(PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(expecting = "a map with file, kind, namespace, name, rule, severity and field")]
struct KnownFinding {
    file: String,
    kind: String,
    namespace: String,
    name: String,
    rule: String,
    severity: Severity,
    field: String,
}

impl KnownFinding {
    fn new(object: &CheckedObject, located: &LocatedFinding, base_directory: &Path) -> KnownFinding {
        let file = match located.file() {
            STDIN => STDIN.to_owned(),
            name => get_relative_path(&resolve_path(Path::new(name)), base_directory).to_string_lossy().into_owned(),
        };
        KnownFinding {
            file,
            kind: object.kind().to_owned(),
            namespace: object.namespace.clone(),
            name: object.name.clone(),
            rule: located.finding.rule.name.to_owned(),
            severity: located.finding.severity,
            field: located.finding.format_field(),
        }
    }
}

/// File names are relative to the `base_directory` of each method.
#[derive(Deserialize, Serialize)]
#[serde(expecting = "a map with findings")]
pub struct Baseline {
    findings: BTreeSet<KnownFinding>,
}

impl Baseline {
    pub fn read(path: &Path) -> Result<Baseline, FileError> {
        let source = Source::open(path)?;
        match source.parse_all_documents()?.as_slice() {
            [] => Err(FileError::new(&source.name, "is empty; write it with --write-baseline")),
            [only] => source.decode(&only.root()),
            [_, second, ..] => Err(source.error_at(second.root().locate(path![]), "a baseline is a single document")),
        }
    }

    pub fn from_report(report: &Report, base_directory: &Path) -> Baseline {
        Baseline {
            findings: report
                .findings()
                .map(|(object, located)| KnownFinding::new(object, located, base_directory))
                .collect(),
        }
    }

    /// Replaces the file atomically.
    pub fn write(&self, path: &Path) -> anyhow::Result<()> {
        let write_file = || {
            let target = path.canonicalize().unwrap_or_else(|_| resolve_path(path));
            anyhow::ensure!(target.is_file() || !target.exists(), "it is not a regular file");
            Ok(write_atomically(&target, &(serde_json::to_string_pretty(self)? + "\n"))?)
        };
        write_file().with_context(|| format!("cannot write the baseline {}", path.display()))
    }

    pub fn remove_known_findings(&self, report: &mut Report, base_directory: &Path) {
        for object in &mut report.objects {
            for located in std::mem::take(&mut object.findings) {
                match self.findings.contains(&KnownFinding::new(object, &located, base_directory)) {
                    true => report.baseline_count += 1,
                    false => object.findings.push(located),
                }
            }
        }
    }
}
