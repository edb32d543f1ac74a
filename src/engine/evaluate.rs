//! The engine's entry points.

use serde_json::Value;

use super::context::Context;
use super::finding::{Finding, Verdict};
use super::lookup::{LookupMiss, LookupRequirement};
use super::pod_set_source::ResolvedSource;
use super::queues::ClusterState;
use super::reader::ClusterReader;
use super::records::Record;
use super::request::{Phase, Request, ScaleRequest};
use super::resource::{ObjectRef, Resource};
use super::review::{Review, with_review};
use super::{mutations, validation};
use crate::settings::{Feature, Settings};

/// A result, and what was unknown when it was reached.
#[derive(Debug, Default)]
pub struct Outcome<T> {
    pub value: T,
    pub misses: Vec<LookupMiss>,
}

impl<T> Outcome<T> {
    pub fn map<U>(self, convert: impl FnOnce(T) -> U) -> Outcome<U> {
        Outcome { value: convert(self.value), misses: self.misses }
    }
}

#[derive(Clone, Copy)]
pub struct Engine<'a> {
    pub settings: &'a Settings,
    pub cluster: &'a dyn ClusterState,
}

impl Engine<'_> {
    /// The changes that a request's object needs. Nothing is denied here.
    pub fn mutate(self, request: &Request) -> Outcome<Verdict> {
        self.evaluate(request, Phase::Mutate, mutations::apply)
    }

    /// Every violation of a request's object, or for an update every one that it introduces or increases.
    pub fn validate(self, request: &Request) -> Outcome<Vec<Finding>> {
        if request.old.is_some_and(|old| !request.object.differs_from(old)) {
            return Outcome::default();
        }
        self.evaluate(request, Phase::Validate, validation::validate)
    }

    /// Validates a request to the `scale` subresource as the same change in an update of the stored object.
    pub fn validate_scale(self, scale: &ScaleRequest) -> Outcome<Vec<Finding>> {
        let ScaleRequest { job_type, namespace, name, requester, old_replicas, replicas } = *scale;
        let (reader, resource) = (ClusterReader::new(self.cluster, namespace), Resource::Manifest(job_type.clone()));
        let stored = reader.get_record(ObjectRef::new(&resource, namespace, name), LookupRequirement::Required).known();
        let (Some(Record::Manifest(json)), Some(path)) = (stored, job_type.scale_path) else {
            return Outcome { value: Vec::new(), misses: reader.into_misses() };
        };
        let mut stored: Value = json.parse().unwrap_or_default();
        let [old, object] = [old_replicas, replicas].map(|replicas| {
            // An object that the field cannot be assigned in fails to parse below.
            let _ = path.to_pointer().assign(&mut stored, replicas);
            stored.to_string()
        });
        let (Ok(old), Ok(object)) = (job_type.parse_view(&old), job_type.parse_view(&object)) else {
            return Outcome::default();
        };
        self.validate(&Request { job_type, namespace, requester: Some(requester), object: &object, old: Some(&old) })
    }

    /// What is wrong with an object that exists, and has not finished. None if it is not a top-level job.
    pub fn audit(self, request: &Request) -> Outcome<Option<Vec<Finding>>> {
        self.evaluate(request, Phase::Validate, validation::audit)
    }

    /// Whether a new object would be queued, and certainly never start.
    pub fn is_inadmissible(self, request: &Request) -> bool {
        self.evaluate(request, Phase::Validate, validation::is_inadmissible).value
    }

    pub(super) fn evaluate<T: Default>(
        self,
        request: &Request,
        phase: Phase,
        evaluate: fn(&Review) -> T,
    ) -> Outcome<T> {
        // Denying Kueue's own updates could only block the job that it is starting or stopping.
        let is_kueue = request.requester.is_some_and(|requester| requester.username == self.settings.kueue.user);
        if is_kueue && request.old.is_some() {
            return Outcome::default();
        }
        let reader = ClusterReader::new(self.cluster, request.namespace);
        let run = |request: Request| {
            Context::new(self.settings, &reader, request, phase)
                .map_or_default(|context| with_review(&context, evaluate))
        };
        // Only the policy's defaults depend on the pod sets of a new object.
        let policy = &self.settings.policy;
        let is_read_by_policy = || {
            !policy.constraints.is_empty()
                || policy.namespaces.iter().any(|entry| entry.default_priority_class.is_some())
        };
        let needs_source = request.object.pod_set_source.is_some()
            && request.job_type.is_enabled()
            && (phase == Phase::Validate || request.old.is_some() || is_read_by_policy());
        let value = if needs_source {
            // Only then can a denial depend on it.
            let is_required =
                (self.settings.kueue.has(Feature::Topology) && request.old.is_none()) || is_read_by_policy();
            let requirement = if is_required { LookupRequirement::Required } else { LookupRequirement::Optional };
            let read = |job| ResolvedSource::read(&reader, request.namespace, job, requirement);
            let (source, old_source) = (read(request.object), request.old.map(read));
            let old = old_source.as_ref().zip(request.old).map(|(source, old)| source.complete_view(old));
            run(Request { object: &source.complete_view(request.object), old: old.as_ref(), ..*request })
        } else {
            run(*request)
        };
        Outcome { value, misses: reader.into_misses() }
    }
}
