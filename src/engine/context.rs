//! The inputs of one review, from which everything else about it is derived.

use std::fmt::{self, Display};
use std::sync::Arc;

use super::reader::ClusterReader;
use super::request::{Phase, Request};
use crate::job::{JobView, Role};
use crate::settings::{JobType, KueueConfig, Policy, Settings};
use crate::text::{escape, quote};

#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub config: &'a KueueConfig,
    pub policy: &'a Policy,
    pub reader: &'a ClusterReader<'a>,
    pub request: Request<'a>,
    pub phase: Phase,
    pub job: &'a JobView<'a>,
    /// The type of what Kueue would queue, which for a wrapper is not the request's type.
    pub job_type: &'a Arc<JobType>,
    /// The job before an update. A wrapper's has none, since each job that it creates is new.
    pub old: Option<&'a JobView<'a>>,
    /// Whether `job` is the object as it was before an update, which the present requester did not write.
    pub is_previous_version: bool,
}

impl<'a> Context<'a> {
    /// None for a wrapper of a kind that is not registered.
    pub fn new(
        settings: &'a Settings,
        reader: &'a ClusterReader<'a>,
        request: Request<'a>,
        phase: Phase,
    ) -> Option<Self> {
        let (config, policy) = (&settings.kueue, &settings.policy);
        let (job_type, old) = match request.job_type.role {
            Role::Wrapper(wrapped) | Role::OwnerLink(wrapped) => {
                (config.job_type(wrapped.api.api_version, wrapped.api.kind)?, None)
            }
            _ => (request.job_type, request.old),
        };
        Some(Context {
            config,
            policy,
            reader,
            request,
            phase,
            job: request.object,
            job_type,
            old,
            is_previous_version: false,
        })
    }

    /// For an update, the context of the old object as if it were being created.
    pub fn to_previous_version(self) -> Option<Self> {
        let request = Request { object: self.request.old?, old: None, ..self.request };
        Some(Context { request, job: request.object, old: None, is_previous_version: true, ..self })
    }

    /// The context of the new object as if it were being created.
    pub fn to_creation(self) -> Self {
        Context { request: Request { old: None, ..self.request }, old: None, ..self }
    }

    pub fn is_creation(&self) -> bool {
        self.request.old.is_none()
    }

    pub fn is_pod_update(&self) -> bool {
        self.job_type.is_pod() && !self.is_creation()
    }

    pub fn is_wrapped(&self) -> bool {
        self.job.wrapper_metadata.is_some()
    }

    /// Whether an update counts as made while suspended. Kueue tests the new object, or a serving workload's old status.
    pub fn is_suspended(&self) -> bool {
        self.old.filter(|_| self.job_type.is_serving()).unwrap_or(self.job).is_suspended
    }

    /// What to call the job after "this".
    pub fn format_kind(&self) -> impl Display {
        fmt::from_fn(|f| {
            if let Role::OwnerLink(_) = self.request.job_type.role {
                return f.write_str(&self.request.job_type.kind);
            }
            if self.is_wrapped() {
                write!(f, "{}'s ", self.request.job_type.kind)?;
            }
            escape(&self.job_type.kind).fmt(f)
        })
    }

    /// What to call the job at the start of a sentence.
    pub fn format_subject(&self) -> impl Display {
        self.format_name("This", "The")
    }

    /// What to call the job within a sentence.
    pub fn format_object(&self) -> impl Display {
        self.format_name("this", "the")
    }

    /// A generated name is left out, so that repeated Events merge.
    fn format_name(&self, demonstrative: &'static str, article: &'static str) -> impl Display {
        let metadata = self.job.get_object_metadata();
        fmt::from_fn(move |f| {
            let (kind, name) = (escape(&self.request.job_type.kind), quote(&metadata.name));
            if metadata.name.is_empty() || !metadata.generate_name.is_empty() {
                write!(f, "{demonstrative} {}", self.format_kind())
            } else if let Role::Wrapper(_) = self.request.job_type.role {
                write!(f, "{article} {} of {kind} {name}", self.job_type.kind)
            } else {
                write!(f, "{kind} {name}")
            }
        })
    }
}
