use std::io::{self, Write};

use serde::Serialize;
use serde_json::{Map, Value, json};

use super::results::{FindingResult, Results};
use crate::settings::Severity;

#[derive(Serialize)]
struct Output<'a> {
    findings: Vec<Row<'a>>,
    errors: Vec<Value>,
    #[serde(flatten)]
    other_fields: Map<String, Value>,
}

#[derive(Serialize)]
struct Row<'a> {
    rule: &'a str,
    severity: Severity,
    kind: &'a str,
    namespace: &'a str,
    name: &'a str,
    field: String,
    message: &'a str,
    #[serde(flatten)]
    position: Option<RowPosition<'a>>,
}

#[derive(Serialize)]
struct RowPosition<'a> {
    file: &'a str,
    line: usize,
    column: usize,
}

pub fn write(results: &Results, out: &mut dyn Write) -> io::Result<()> {
    let findings = results.list_findings().map(|(object, FindingResult { finding, position, .. })| Row {
        rule: finding.rule.name,
        severity: finding.severity,
        kind: object.kind,
        namespace: object.namespace,
        name: object.name,
        field: finding.format_field(),
        message: &finding.message,
        position: position.map(|position| RowPosition {
            file: position.file,
            line: position.line,
            column: position.column,
        }),
    });
    let errors = results.errors.iter().map(|error| {
        let (line, column) = error.position.unzip();
        json!({"message": error.cause, "file": error.file, "line": line, "column": column})
    });
    let other_fields = results.json_fields.iter().map(|(name, value)| ((*name).to_owned(), value.clone())).collect();
    serde_json::to_writer_pretty(
        &mut *out,
        &Output { findings: findings.collect(), errors: errors.collect(), other_fields },
    )?;
    writeln!(out)
}
