//! The results of `audit`.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};

use serde_json::json;

use crate::check::formats::Format;
use crate::check::formats::results::{FindingResult, ObjectResult, Results};
use crate::engine::Finding;
use crate::text::{escape_line, format_count};

/// The text format shows this many findings of one rule in one namespace.
const MAX_LISTED_FINDINGS: usize = 10;

#[derive(Default)]
pub struct AuditReport {
    /// Those that have findings, by namespace, kind and name.
    pub jobs: Vec<AuditedJob>,
    /// The number of unfinished top-level jobs.
    pub job_count: usize,
    /// The kinds that the user may not read.
    pub forbidden_kinds: BTreeSet<String>,
}

pub struct AuditedJob {
    pub kind: String,
    pub namespace: String,
    pub name: String,
    pub findings: Vec<Finding>,
}

impl AuditReport {
    pub fn write(&self, format: Format, out: &mut dyn Write) -> io::Result<()> {
        if format == Format::Text {
            self.write_groups(out)?;
        }
        let results = Results {
            objects: self.jobs.iter().map(AuditedJob::to_result).collect(),
            errors: &[],
            unrendered: &[],
            summary: self.format_summary(),
            json_fields: vec![("summary", json!({"checked": self.job_count, "flagged": self.jobs.len()}))],
            is_strict: true,
        };
        format.write_results(&results, out)
    }

    fn format_summary(&self) -> String {
        let audited = format_count(self.job_count, "unfinished job");
        match self.jobs.iter().map(|job| job.findings.len()).sum() {
            0 => format!("Audited {audited}: no problems."),
            count => format!(
                "Audited {audited}: {} in {}.",
                format_count(count, "finding"),
                format_count(self.jobs.len(), "job")
            ),
        }
    }

    /// By severity, rule and namespace.
    fn write_groups(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for job in &self.jobs {
            for finding in &job.findings {
                groups
                    .entry((!finding.is_denial(), finding.rule.name, finding.rule.summary))
                    .or_default()
                    .push((job, finding));
            }
        }
        for ((is_warning, rule, summary), findings) in groups {
            writeln!(out, "{}[{rule}]: {summary} ({})", if is_warning { "warning" } else { "error" }, findings.len())?;
            for findings in findings.chunk_by(|(a, _), (b, _)| a.namespace == b.namespace) {
                writeln!(out, "  namespace {}", escape_line(&findings[0].0.namespace, 253))?;
                for (job, finding) in findings.iter().take(MAX_LISTED_FINDINGS) {
                    let name = format!("{}/{}", job.kind.to_lowercase(), job.name);
                    writeln!(out, "    {}: {}", escape_line(&name, 320), finding.message)?;
                }
                if let Some(count @ 1..) = findings.len().checked_sub(MAX_LISTED_FINDINGS) {
                    writeln!(out, "    and {count} more; --output json lists all")?;
                }
            }
            writeln!(out)?;
        }
        Ok(())
    }
}

impl AuditedJob {
    fn to_result(&self) -> ObjectResult<'_> {
        let findings =
            self.findings.iter().map(|finding| FindingResult { finding, position: None, edits: &[] }).collect();
        ObjectResult { kind: &self.kind, namespace: &self.namespace, name: &self.name, file: None, findings }
    }
}
