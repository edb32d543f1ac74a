//! What an integration finds wrong with the fields that only its kind has.

use std::borrow::Cow;

use super::field_path::FieldPath;
use super::gates::Feature;

/// Selects the rule that reports a violation.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ViolationType {
    /// Kueue's webhook denies the setting.
    Unsupported,
    /// Kueue fails to compute the pod sets.
    PodSetError,
    /// The Pods use more than Kueue reserves for them.
    Uncounted,
}

/// When an unsupported setting is a violation. A parser sees neither the cluster nor Kueue's Configuration.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Condition {
    /// The job must name a queue, or every job must be queued.
    pub requires_queue: bool,
    /// Whether the job must be, or must not be, elastic.
    pub is_elastic: Option<bool>,
    pub feature: Option<Feature>,
}

impl Condition {
    pub const ALWAYS: Condition = Condition { requires_queue: false, is_elastic: None, feature: None };
    pub const QUEUED: Condition = Condition { requires_queue: true, ..Condition::ALWAYS };
    pub const QUEUED_ELASTIC: Condition = Condition { is_elastic: Some(true), ..Condition::QUEUED };
    pub const QUEUED_NOT_ELASTIC: Condition = Condition { is_elastic: Some(false), ..Condition::QUEUED };
}

#[derive(Debug, Clone, PartialEq)]
pub struct Violation {
    pub violation_type: ViolationType,
    pub condition: Condition,
    pub path: FieldPath,
    /// A clause that follows the job's name, without a full stop.
    pub problem: Cow<'static, str>,
    pub fix: Cow<'static, str>,
    /// By how much a number exceeds its bound, so that an update can reduce it in steps.
    pub excess: Option<i64>,
}

impl Violation {
    pub fn new(
        violation_type: ViolationType,
        path: FieldPath,
        problem: impl Into<Cow<'static, str>>,
        fix: impl Into<Cow<'static, str>>,
    ) -> Violation {
        Violation {
            violation_type,
            condition: Condition::ALWAYS,
            path,
            problem: problem.into(),
            fix: fix.into(),
            excess: None,
        }
    }

    pub fn unsupported(
        condition: Condition,
        path: FieldPath,
        problem: impl Into<Cow<'static, str>>,
        fix: impl Into<Cow<'static, str>>,
    ) -> Violation {
        Violation { condition, ..Violation::new(ViolationType::Unsupported, path, problem, fix) }
    }
}
