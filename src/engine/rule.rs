//! What a rule consists of, and where it puts its findings.

use std::fmt::Display;

use super::finding::{Cause, Finding, RuleDoc};
use super::review::Review;
use crate::job::metadata_ref::MetadataEntry;
use crate::job::{Capability, FieldPath};
use crate::settings::Severity;

/// The most findings of one rule about one object.
pub const MAX_FINDINGS_PER_RULE: usize = 200;

pub struct Rule {
    pub doc: RuleDoc,
    pub(super) scope: Scope,
    /// The rule runs only for the kinds that have it.
    pub(super) capability: Option<Capability>,
    /// Whether Kueue's own webhooks deny what it finds, unless a finding says otherwise.
    pub(super) is_enforced_by_kueue: bool,
    pub(super) check: fn(&Review, &mut Report),
}

/// The objects that a rule runs on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Scope {
    /// None: its findings come from parsing.
    Parsing,
    /// Those of an enabled kind in a managed namespace, queued or not.
    Enabled,
    /// Those of them whose kind is mutated here.
    Handled,
    /// Top-level jobs of an enabled kind in a managed namespace.
    TopLevel,
    /// Those of them that wait for a Workload of their own.
    Queued,
    /// Those that one of the policy's constraints matches, which also sets the severity.
    Constrained,
    /// Existing jobs of an enabled kind in a managed namespace, and no request.
    Stored,
    /// No job: it is about Kueue's own objects.
    QueueObject,
    /// All; the rule tests for itself.
    All,
}

impl Rule {
    /// Whether a policy may set its severity.
    pub fn is_configurable(&self) -> bool {
        !matches!(self.scope, Scope::Parsing | Scope::Constrained)
    }

    pub fn is_about_jobs(&self) -> bool {
        self.scope != Scope::QueueObject
    }

    pub(super) fn run(&'static self, review: &Review, severity: Severity) -> Vec<Finding> {
        if self.capability.is_some_and(|capability| !review.job_type.has(capability)) {
            return Vec::new();
        }
        // Kueue's webhooks never see a wrapper.
        let is_denied_by_kueue = self.is_enforced_by_kueue && !review.is_wrapped();
        let mut report = Report { rule: &self.doc, severity, is_denied_by_kueue, findings: Vec::new() };
        (self.check)(review, &mut report);
        report.findings
    }
}

/// The findings of one rule. Each starts with the rule's severity, and is returned so that the rule can adjust it.
pub struct Report {
    rule: &'static RuleDoc,
    severity: Severity,
    is_denied_by_kueue: bool,
    pub findings: Vec<Finding>,
}

impl Report {
    /// Adds a finding about the value of a label or an annotation.
    pub fn add(&mut self, entry: MetadataEntry, problem: impl Display, fix: impl Display) -> &mut Finding {
        self.add_at(entry.get_path(), problem, fix).set_cause(Cause::InvalidValue(entry.value.map(str::to_owned)))
    }

    pub fn add_at(&mut self, field: FieldPath, problem: impl Display, fix: impl Display) -> &mut Finding {
        let finding = self.findings.push_mut(Finding::new(self.rule, field, problem, fix));
        (finding.severity, finding.is_denied_by_kueue) = (self.severity, self.is_denied_by_kueue);
        finding
    }

    pub fn is_denying(&self) -> bool {
        self.severity == Severity::Deny
    }
}
