//! GitLab's Code Quality report, which annotates a merge request.

use std::io::{self, Write};

use aws_lc_rs::digest::SHA256;
use foldhash::HashMap;
use serde_json::{Value, json};

use super::results::{FindingResult, NOT_RENDERED, Results, describe_unrendered};
use crate::job::names::compute_hash_prefix;

pub fn write(results: &Results, out: &mut dyn Write) -> io::Result<()> {
    let mut occurrence_counts = HashMap::<String, usize>::default();
    // GitLab compares reports by fingerprint, so it is unique and does not depend on the line.
    let mut build_issue = |identity: String, rule: &str, severity: &str, message: &str, (path, line): (&str, usize)| {
        let identity = format!("{path}\n{rule}\n{identity}");
        let count = occurrence_counts.entry(identity.clone()).or_default();
        *count += 1;
        json!({
            "description": message,
            "check_name": rule,
            "fingerprint": compute_hash_prefix(&SHA256, format!("{identity}\n{count}").as_bytes(), 16),
            "severity": severity,
            "location": {"path": path, "lines": {"begin": line}},
        })
    };
    let mut issues = Vec::new();
    for (object, FindingResult { finding, position, .. }) in results.list_findings() {
        let (name, severity) = (object.format_identity(), if finding.is_denial() { "major" } else { "minor" });
        let location = position.map_or((&*name, 1), |position| (position.file, position.line));
        let identity = format!("{name}\n{}", finding.field);
        issues.push(build_issue(identity, finding.rule.name, severity, &finding.message, location));
    }
    for error in results.errors {
        let location = (&*error.file, error.position.map_or(1, |(line, _)| line));
        issues.push(build_issue(String::new(), "unreadable", "blocker", &error.cause, location));
    }
    for input in results.unrendered {
        issues.push(build_issue(String::new(), NOT_RENDERED, "minor", &describe_unrendered(input), (&input.file, 1)));
    }
    writeln!(out, "{:#}", Value::from(issues))
}
