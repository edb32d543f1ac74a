//! The steps that the API server takes a manifest through: defaulting, mutation and validation.

use std::sync::Arc;

use super::sparse_patch::apply_patch;
use crate::engine::{Category, ClusterState, Engine, Finding, Outcome, Request, Requester, Verdict};
use crate::job::json_reader::ParseError;
use crate::job::{JobView, Patch};
use crate::settings::JobType;

#[derive(Clone, Copy)]
pub struct AdmissionPipeline<'a> {
    pub engine: Engine<'a>,
    pub job_type: &'a Arc<JobType>,
    pub namespace: &'a str,
    pub requester: Option<Requester<'a>>,
}

impl<'a> AdmissionPipeline<'a> {
    pub fn run(self, view: &JobView, old: Option<&JobView>) -> Result<Outcome<Verdict>, ParseError> {
        self.with_patched(view, &(self.job_type.get_api_defaults)(view), |view| {
            let mut outcome = self.engine.mutate(&self.build_request(view, old));
            let validate = |view: &JobView| Ok(self.engine.validate(&self.build_request(view, old)));
            let validated = self.with_patched(view, &outcome.value.patch, validate)?;
            outcome.value.findings.extend(validated.value);
            outcome.misses.extend(validated.misses);
            Ok(outcome)
        })
    }

    pub fn with_state(self, cluster: &'a dyn ClusterState) -> Self {
        AdmissionPipeline { engine: Engine { cluster, ..self.engine }, ..self }
    }

    /// Why `json` would not start if it were created.
    pub fn list_inadmissibility_findings(self, json: &str) -> Result<Vec<Finding>, ParseError> {
        let mut findings = self.run(&self.job_type.parse_view(json)?, None)?.value.findings;
        findings.retain(|finding| finding.rule.category == Category::Inadmissible);
        Ok(findings)
    }

    pub fn build_request(self, object: &'a JobView<'a>, old: Option<&'a JobView<'a>>) -> Request<'a> {
        Request { job_type: self.job_type, namespace: self.namespace, requester: self.requester, object, old }
    }

    /// Calls `evaluate` with the view of the patched object.
    pub fn with_patched<T>(
        self,
        view: &JobView,
        patch: &Patch,
        evaluate: impl FnOnce(&JobView) -> Result<T, ParseError>,
    ) -> Result<T, ParseError> {
        if patch.is_empty() {
            return evaluate(view);
        }
        let json = apply_patch(view.raw.json(), patch)?;
        evaluate(&self.job_type.parse_view(&json)?)
    }
}
