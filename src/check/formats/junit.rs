//! JUnit XML: a suite for each file or namespace, and a case for each object.

use std::io::{self, Write};

use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

use super::results::{FindingResult, NOT_RENDERED, ObjectResult, Position, Results, describe_unrendered};
use crate::text::escape_line;

/// XML cannot hold every character, even escaped.
fn escape_control_characters(text: &str) -> String {
    escape_line(text, 4096).to_string()
}

fn get_suite_name<'a>(object: &ObjectResult<'a>) -> &'a str {
    object.file.unwrap_or(object.namespace)
}

fn format_case_name(ObjectResult { kind, namespace, name, .. }: &ObjectResult) -> String {
    match (*namespace, *name) {
        ("", "") => (*kind).to_owned(),
        ("", _) => format!("{kind} {name}"),
        _ => format!("{kind} {namespace}/{name}"),
    }
}

fn build_test_case(object: &ObjectResult, strict: bool) -> TestCase {
    let describe = |FindingResult { finding, position, .. }: &FindingResult| {
        let location = position.map_or_default(|Position { file, line, column, .. }| {
            format!("{}:{line}:{column}: ", escape_control_characters(file))
        });
        format!("{location}{}: {} [{}]\n", finding.severity.name(), finding.message, finding.rule.name)
    };
    let details: String = object.findings.iter().map(describe).collect();
    let mut case = TestCase::new(escape_control_characters(&format_case_name(object)), TestCaseStatus::success());
    case.set_classname(escape_control_characters(get_suite_name(object)));
    match object.findings.iter().map(|result| result.finding).find(|finding| strict || finding.is_denial()) {
        Some(finding) => {
            case.status = TestCaseStatus::non_success(NonSuccessKind::Failure);
            case.status.set_message(&finding.message).set_type(finding.rule.name).set_description(details);
        }
        None => case.system_out = Some(details).filter(|text| !text.is_empty()).map(Into::into),
    }
    case
}

fn build_file_suite(file: &str, case: TestCase) -> TestSuite {
    let mut suite = TestSuite::new(escape_control_characters(file));
    suite.add_test_case(case);
    suite
}

pub fn write(results: &Results, out: &mut dyn Write) -> io::Result<()> {
    let mut xml = quick_junit::Report::new("kueue-usher");
    for objects in results.objects.chunk_by(|a, b| get_suite_name(a) == get_suite_name(b)) {
        let mut suite = TestSuite::new(escape_control_characters(get_suite_name(&objects[0])));
        suite.add_test_cases(objects.iter().map(|object| build_test_case(object, results.is_strict)));
        xml.add_test_suite(suite);
    }
    for error in results.errors {
        let mut status = TestCaseStatus::non_success(NonSuccessKind::Error);
        status.set_message(error.to_string());
        xml.add_test_suite(build_file_suite(&error.file, TestCase::new("read the file", status)));
    }
    for input in results.unrendered {
        let mut status = match results.is_strict {
            true => TestCaseStatus::non_success(NonSuccessKind::Failure),
            false => TestCaseStatus::skipped(),
        };
        status.set_message(escape_control_characters(&describe_unrendered(input))).set_type(NOT_RENDERED);
        xml.add_test_suite(build_file_suite(
            &input.file,
            TestCase::new(escape_control_characters(&format!("render {}", input.file)), status),
        ));
    }
    out.write_all(xml.to_string().map_err(io::Error::other)?.as_bytes())
}
