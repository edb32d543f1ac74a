//! The result of one check.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CheckStatus {
    Ok,
    /// Informational; does not affect the exit code.
    Note,
    Fail,
}

pub struct Diagnosis {
    pub status: CheckStatus,
    pub finding: String,
    /// The recommended action. Empty for `CheckStatus::Ok`.
    pub remedy: String,
}

impl Diagnosis {
    pub(super) fn ok(finding: impl Into<String>) -> Diagnosis {
        Diagnosis { status: CheckStatus::Ok, finding: finding.into(), remedy: String::new() }
    }

    pub(super) fn note(finding: impl Into<String>, remedy: impl Into<String>) -> Diagnosis {
        Diagnosis { status: CheckStatus::Note, finding: finding.into(), remedy: remedy.into() }
    }

    pub(super) fn fail(finding: impl Into<String>, remedy: impl Into<String>) -> Diagnosis {
        Diagnosis { status: CheckStatus::Fail, finding: finding.into(), remedy: remedy.into() }
    }
}
