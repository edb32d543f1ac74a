//! GitHub Actions' workflow commands, which annotate a pull request.

use std::io::{self, Write};

use super::results::{FindingResult, NOT_RENDERED, Position, Results, describe_unrendered};
use crate::text::{escape, escape_line};

fn escape_data(text: &str) -> String {
    escape_line(&encode_line_breaks(text), 4096).to_string()
}

fn encode_line_breaks(text: &str) -> String {
    text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A")
}

/// The path must name the file, so only control characters are replaced.
fn escape_path(path: &str) -> String {
    encode_line_breaks(path).replace(':', "%3A").replace(',', "%2C").replace(char::is_control, "\u{fffd}")
}

pub fn write(results: &Results, out: &mut dyn Write) -> io::Result<()> {
    for (object, FindingResult { finding, position, .. }) in results.list_findings() {
        let (level, rule) = (if finding.is_denial() { "error" } else { "warning" }, finding.rule.name);
        let (location, message) = match position {
            Some(Position { file, line, column, end_column }) => (
                format!("file={},line={line},col={column},endColumn={end_column},", escape_path(file)),
                escape_data(&finding.message),
            ),
            None => {
                (String::new(), escape_data(&format!("{}: {}", escape(&object.format_identity()), finding.message)))
            }
        };
        writeln!(out, "::{level} {location}title={rule}::{message}")?;
    }
    for error in results.errors {
        let position = error.position.map_or_default(|(line, column)| format!(",line={line},col={column}"));
        let (file, cause) = (escape_path(&error.file), escape_data(&error.cause));
        writeln!(out, "::error file={file}{position},title=unreadable::{cause}")?;
    }
    for input in results.unrendered {
        let (file, message) = (escape_path(&input.file), escape_data(&describe_unrendered(input)));
        writeln!(out, "::warning file={file},title={NOT_RENDERED}::{message}")?;
    }
    writeln!(out, "{}", results.summary)
}
