//! The findings of constraints.

use std::fmt::Display;

use crate::engine::finding::{Cause, Finding};
use crate::engine::rule::Report;
use crate::job::FieldPath;
use crate::job::quantity::Quantity;
use crate::settings::Constraint;
use crate::text::quote;

const MAX_LISTED_NAMES: usize = 8;

pub struct Violation<'a> {
    pub field: FieldPath,
    /// What violates the constraint, such as a queue's or a resource's name. An update is compared by it.
    pub subject: &'a str,
    /// How much of it there is, where an update could reduce that.
    pub amount: Quantity,
}

impl<'a> Violation<'a> {
    pub fn new(field: FieldPath, subject: &'a str) -> Self {
        Violation { field, subject, amount: Quantity::ZERO }
    }
}

/// Adds a finding that reads `{actual}, but constraint "name" {requirement}.`
pub fn report_violation<'r>(
    report: &'r mut Report,
    constraint: &Constraint,
    Violation { field, subject, amount }: Violation,
    [actual, requirement, fix]: [&dyn Display; 3],
) -> &'r mut Finding {
    let separator = if constraint.message.is_empty() { "" } else { " " };
    let finding = report.add_at(
        field,
        format_args!("{actual}, but constraint {} {requirement}.", quote(&constraint.name)),
        format_args!("{fix}{separator}{}", constraint.message),
    );
    finding.severity = constraint.get_severity();
    finding.set_cause(Cause::Constraint(format!("{}\n{subject}", constraint.name), amount))
}

/// `allows only "a", "b"`, or `if_empty`.
pub fn format_allowed_names(names: &[String], if_empty: &str) -> String {
    let listed: Vec<_> = names.iter().take(MAX_LISTED_NAMES).map(|name| quote(name).to_string()).collect();
    match names.len() - listed.len() {
        _ if names.is_empty() => if_empty.to_owned(),
        0 => format!("allows only {}", listed.join(", ")),
        omitted_count => format!("allows only {} and {omitted_count} more", listed.join(", ")),
    }
}
