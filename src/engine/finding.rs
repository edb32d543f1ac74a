//! What a rule reports about an object.

use std::fmt::{Display, Write};

use crate::job::quantity::Quantity;
use crate::job::{FieldPath, Patch};
use crate::settings::Severity;
use crate::text::{escape_line, into_escaped_line};

/// Rules truncate each value, but some messages hold many values.
const MAX_PROBLEM_BYTES: usize = 900;
const MAX_FIX_BYTES: usize = 400;
/// Enough for the longest valid key in the deepest template.
const MAX_FIELD_BYTES: usize = 450;

/// A rule as its users see it. `explain` and docs/rules.md are generated from these.
#[derive(Debug)]
pub struct RuleDoc {
    pub name: &'static str,
    pub category: Category,
    /// One line, for lists.
    pub summary: &'static str,
    /// What it denies or warns about, and what would happen otherwise.
    pub reason: &'static str,
    /// YAML that triggers it.
    pub example: &'static str,
    pub fix: &'static str,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Category {
    Invalid,
    Inadmissible,
    Misconfiguration,
}

impl RuleDoc {
    /// Missing references only warn, because GitOps tools apply objects in any order.
    pub fn get_default_severity(&self) -> Severity {
        if self.category == Category::Invalid { Severity::Deny } else { Severity::Warn }
    }
}

/// What is wrong at a field, so that the findings before and after an update can be compared.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Cause {
    /// The value is not allowed. Another such value is another violation.
    InvalidValue(Option<String>),
    Missing,
    /// The field excludes another one.
    Conflict,
    /// The field is not supported for this object, whatever its value.
    Unsupported,
    /// A number is past its bound by this much.
    Excess(Quantity),
    /// The pod sets fit no flavor of this ClusterQueue, for the reason that the second field identifies.
    FlavorAssignmentError(String, String),
    /// A constraint and what violates it, at whichever field; and the amount of that.
    Constraint(String, Quantity),
}

impl Cause {
    pub fn from_value(value: &str) -> Cause {
        Cause::InvalidValue(Some(value.to_owned()))
    }

    pub fn from_excess(count: i64) -> Cause {
        Cause::Excess(Quantity::units(count))
    }
}

#[derive(Debug, Clone)]
pub struct Finding {
    pub rule: &'static RuleDoc,
    pub severity: Severity,
    pub field: FieldPath,
    pub cause: Cause,
    /// The problem with its value, then the fix, on one line.
    pub message: String,
    /// Whether Kueue's own webhooks deny this too.
    pub is_denied_by_kueue: bool,
    /// The change to a manifest that certainly corrects it.
    pub correction: Option<Correction>,
    fix_offset: usize,
}

/// A change to the map entry at a finding's field.
#[derive(Debug, Clone, PartialEq)]
pub enum Correction {
    /// To another key, to another map, or both. If that entry has the same value already, this one is removed.
    Move(FieldPath),
    Quote,
}

impl Finding {
    /// With the rule's default severity.
    pub fn new(rule: &'static RuleDoc, field: FieldPath, problem: impl Display, fix: impl Display) -> Self {
        let mut message = String::with_capacity(256);
        let _ = write!(message, "{problem}");
        let mut message = into_escaped_line(message, MAX_PROBLEM_BYTES);
        let fix_offset = message.len();
        let _ = write!(message, " {}", escape_line(fix.to_string().trim_start(), MAX_FIX_BYTES));
        let (severity, cause) = (rule.get_default_severity(), Cause::InvalidValue(None));
        Finding { rule, severity, field, cause, message, is_denied_by_kueue: false, correction: None, fix_offset }
    }

    pub fn set_cause(&mut self, cause: Cause) -> &mut Self {
        self.cause = cause;
        self
    }

    /// For a finding that is too uncertain to deny, whatever the rule's severity.
    pub fn downgrade_to_warning(&mut self) -> &mut Self {
        (self.severity, self.is_denied_by_kueue) = (Severity::Warn, false);
        self
    }

    pub fn set_allowed_by_kueue(&mut self, is_allowed: bool) -> &mut Self {
        self.is_denied_by_kueue &= !is_allowed;
        self
    }

    /// The field in Kubernetes's notation. It holds the user's keys and resource names, so it is escaped and truncated.
    pub fn format_field(&self) -> String {
        let mut field = String::with_capacity(96);
        let _ = write!(field, "{}", self.field);
        into_escaped_line(field, MAX_FIELD_BYTES)
    }

    pub fn problem(&self) -> &str {
        &self.message[..self.fix_offset]
    }

    pub fn fix(&self) -> &str {
        self.message[self.fix_offset..].trim_start()
    }

    /// The message within `max_chars`. Whole clauses are left out, the least important first, and never the verdict.
    pub fn shorten(&self, max_chars: usize) -> String {
        let fits = |text: &String| text.chars().count() <= max_chars;
        if fits(&self.message) {
            return self.message.clone();
        }
        // A problem reads `CAUSE, so VERDICT: DETAIL; DETAIL.`, where only the cause is required.
        let problem = self.problem().trim_end_matches('.');
        let verdict_start = problem.rfind(", so ");
        let details_start = verdict_start.and_then(|start| Some(start + problem[start..].find(": ")?));
        let statement = &problem[..details_start.unwrap_or(problem.len())];
        let verdict = verdict_start.map_or("", |start| &statement[start..]);
        let summary = format!("{}{verdict}", self.rule.summary);
        let with_details = problem.rmatch_indices("; ").map(|(end, _)| &problem[..end]);
        let problems = [problem].into_iter().chain(with_details.filter(|text| text.len() > statement.len()));

        let fix = self.fix();
        let first_sentence = fix.find(". ").map_or(fix, |end| &fix[..=end]);
        let mut candidates: Vec<_> = problems.chain([statement]).map(|problem| format!("{problem}. {fix}")).collect();
        candidates.extend([
            format!("{statement}. {first_sentence}"),
            format!("{statement}."),
            format!("{summary}. {fix}"),
            format!("{summary}. {first_sentence}"),
            format!("{summary}."),
        ]);
        candidates.into_iter().find(fits).unwrap_or_else(|| format!("{}.", self.rule.summary))
    }

    pub fn is_denial(&self) -> bool {
        self.severity == Severity::Deny
    }
}

#[derive(Debug, Default)]
pub struct Verdict {
    pub patch: Patch,
    pub findings: Vec<Finding>,
}

impl Verdict {
    pub fn from_findings(findings: Vec<Finding>) -> Verdict {
        Verdict { patch: Patch::default(), findings }
    }

    pub fn list_denials(&self) -> impl Iterator<Item = &Finding> + Clone {
        self.findings.iter().filter(|finding| finding.is_denial())
    }
}
