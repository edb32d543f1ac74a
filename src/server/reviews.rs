//! Handles an admission request, from its HTTP body to its response.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use http::{Method, Request, StatusCode, Uri};
use hyper::body::Incoming;
use tokio::sync::Semaphore;
use tokio::time::{Instant, timeout_at};
use tokio_util::task::AbortOnDropHandle;

use super::body::{BodyReader, MEDIUM_BODY_BYTES, SMALL_BODY_BYTES};
use super::connection::{Handler, HttpResponse};
use super::lifecycle::LifecycleSignals;
use super::log::acquire_log_permit;
use super::request::{Admission, Operation};
use super::response::{HttpError, join_rule_names};
use super::shadow;
use crate::cluster::kueue_webhooks::WebhookOwnership;
use crate::cluster::{LiveCluster, Store};
use crate::engine::rules::build_malformed_finding;
use crate::engine::{self, ClusterState, Engine, Outcome, Phase, Verdict};
use crate::health::{POLICY_REJECTED_WARNING, is_policy_rejected};
use crate::job::{FieldPath, Patch};
use crate::metrics::{FindingLabels, METRICS, ReviewLabels};
use crate::settings::Settings;
use crate::text::{escape, escape_line};
use crate::watched_value::{WatchedValue, wait_for_first_value};

/// The API server's default and maximum `timeoutSeconds`.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_TIMEOUT: Duration = Duration::from_secs(30);
/// How long a request that arrives before the server is ready waits before it fails with HTTP 503.
const READINESS_TIMEOUT: Duration = Duration::from_secs(2);

/// The total size of the bodies over [`SMALL_BODY_BYTES`] that are held in parsed form, which takes several times as much.
const MAX_PARSED_BODY_BYTES: usize = 4 << 20;

/// Large reviews take long enough to delay small ones, so they get a thread of their own. There is only one, since the
/// allocator keeps each thread's peak memory.
static LARGE_REVIEW_RUNTIME: LazyLock<std::io::Result<tokio::runtime::Runtime>> =
    LazyLock::new(|| tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build());

pub enum Cluster {
    Files(Store),
    LiveCluster(Arc<LiveCluster>),
}

pub struct ReviewHandler {
    evaluator: Arc<Evaluator>,
    bodies: BodyReader,
    parse_permits: Semaphore,
    pub lifecycle: LifecycleSignals,
}

struct Evaluator {
    settings: WatchedValue<Settings>,
    cluster: Cluster,
    /// With `--shadow`, the kinds that are left to Kueue.
    shadow: Option<WatchedValue<WebhookOwnership>>,
}

impl Handler for ReviewHandler {
    async fn handle(&self, request: Request<Incoming>) -> HttpResponse {
        let started = Instant::now();
        let reply = self.handle_review(request, started).await.unwrap_or_else(|error| {
            let HttpError { status, reason, ref text } = error;
            METRICS.count_rejection(reason);
            if acquire_log_permit() {
                // A parser's error message may quote the body.
                let cause = if status == StatusCode::BAD_REQUEST { "not a valid AdmissionReview" } else { text };
                tracing::warn!(status = status.as_u16(), reason, cause, "gave no verdict");
            }
            error.to_response()
        });
        METRICS.review_duration_seconds.observe(started.elapsed().as_secs_f64());
        reply
    }
}

impl ReviewHandler {
    pub fn new(
        settings: WatchedValue<Settings>,
        cluster: Cluster,
        shadow: Option<WatchedValue<WebhookOwnership>>,
        max_body_bytes: usize,
    ) -> ReviewHandler {
        ReviewHandler {
            evaluator: Arc::new(Evaluator { settings, cluster, shadow }),
            bodies: BodyReader::new(max_body_bytes),
            parse_permits: Semaphore::new(MAX_PARSED_BODY_BYTES),
            lifecycle: LifecycleSignals::default(),
        }
    }

    pub(super) async fn wait_until_ready(&self) {
        if let Cluster::LiveCluster(live) = &self.evaluator.cluster {
            live.wait_until_synced().await;
        }
        if let Some(ownership) = &self.evaluator.shadow {
            wait_for_first_value(ownership).await;
        }
    }

    async fn handle_review(&self, request: Request<Incoming>, started: Instant) -> Result<HttpResponse, HttpError> {
        let (phase, deadline) = (parse_phase(request.uri()), started + get_review_timeout(request.uri()));
        let is_post = request.method() == Method::POST;
        // Responding before the body is read could reset the connection, and the response would be lost.
        let body = self.bodies.read(request.into_body(), deadline).await?;
        let paths = "reviews go to /mutate and /validate, or to Kueue's paths such as /mutate-batch-v1-job";
        let phase = phase.ok_or_else(|| HttpError::new(StatusCode::NOT_FOUND, "path", paths))?;
        if !is_post {
            return Err(HttpError::new(StatusCode::METHOD_NOT_ALLOWED, "path", "a review is sent with POST"));
        }
        let settings = self.wait_for_settings(deadline.min(started + READINESS_TIMEOUT)).await?;
        if body.bytes.len() <= SMALL_BODY_BYTES {
            return self.evaluator.evaluate(&settings, phase, &body.bytes, deadline).await;
        }
        let permit_count = body.bytes.len().min(MAX_PARSED_BODY_BYTES / 2) as u32;
        let _permits = timeout_at(deadline, self.parse_permits.acquire_many(permit_count))
            .await
            .map_err(|_| BodyReader::create_overload_error())?;
        if body.bytes.len() <= MEDIUM_BODY_BYTES {
            return self.evaluator.evaluate(&settings, phase, &body.bytes, deadline).await;
        }
        let runtime = LARGE_REVIEW_RUNTIME.as_ref().map_err(|_| BodyReader::create_overload_error())?;
        let (evaluator, bytes) = (self.evaluator.clone(), body.bytes.clone());
        let task = runtime.spawn(async move { evaluator.evaluate(&settings, phase, &bytes, deadline).await });
        AbortOnDropHandle::new(task).await.unwrap_or_else(|error| match error.try_into_panic() {
            // The connection's handler converts a panic to HTTP 500.
            Ok(panic) => std::panic::resume_unwind(panic),
            Err(_) => Err(BodyReader::create_overload_error()),
        })
    }

    async fn wait_for_settings(&self, deadline: Instant) -> Result<Arc<Settings>, HttpError> {
        let ready = &self.lifecycle.ready;
        let is_ready = ready.is_cancelled() || timeout_at(deadline, ready.cancelled()).await.is_ok();
        self.evaluator.settings.borrow().clone().filter(|_| is_ready).ok_or_else(|| {
            HttpError::new(StatusCode::SERVICE_UNAVAILABLE, "not-ready", "kueue-usher is still filling its caches")
        })
    }
}

impl Evaluator {
    async fn evaluate(
        &self,
        settings: &Settings,
        phase: Phase,
        body: &[u8],
        deadline: Instant,
    ) -> Result<HttpResponse, HttpError> {
        let admission = Admission::parse(body, &settings.kueue).map_err(HttpError::malformed)?;
        let shadowed = self.shadow.as_ref().and_then(|ownership| ownership.borrow().clone());
        let scale = admission.scale.as_ref().and_then(|scale| scale.to_request(&admission, &settings.kueue));
        let kind = scale.map_or(&*admission.kind, |scale| &scale.job_type.kind);
        let mut verdict = match shadowed.filter(|ownership| ownership.is_delegated_to_kueue(kind)) {
            Some(ownership) => {
                let evaluation =
                    self.evaluate_in_shadow_mode(&ownership, settings, phase, (&admission, body), deadline);
                shadow::allow_and_record(&admission, kind, count_findings(Box::pin(evaluation).await))
            }
            None => count_findings(self.compute_verdict(settings, phase, &admission, deadline).await?),
        };
        if admission.get_name() == shadow::PROBE_JOB_NAME && phase == Phase::Validate && is_policy_rejected() {
            let mut finding = build_malformed_finding(FieldPath::default(), POLICY_REJECTED_WARNING, "See its log.");
            finding.downgrade_to_warning();
            verdict.findings.push(finding);
        }
        record_review(phase, &admission, kind, &verdict);
        Ok(verdict.to_response(&admission))
    }

    /// Evaluates in shadow mode. A patch differs from Kueue's only if it is still needed after Kueue's mutating
    /// webhooks.
    async fn evaluate_in_shadow_mode(
        &self,
        kueue: &WebhookOwnership,
        settings: &Settings,
        phase: Phase,
        (admission, body): (&Admission<'_>, &[u8]),
        deadline: Instant,
    ) -> Verdict {
        let mutation = match (phase, kueue.has_later_mutating_webhook) {
            (Phase::Mutate, true) => return Verdict::default(),
            _ => self.compute_verdict(settings, Phase::Mutate, admission, deadline).await.unwrap_or_default(),
        };
        if phase == Phase::Mutate {
            return mutation;
        }
        // Under enforcement, the object would be validated with its defaults.
        let patched_body =
            (!mutation.patch.is_empty()).then(|| shadow::apply_to_review(body, &mutation.patch)).flatten();
        let patched = patched_body.as_ref().and_then(|body| Admission::parse(body.as_bytes(), &settings.kueue).ok());
        let validation = self.compute_verdict(settings, phase, patched.as_ref().unwrap_or(admission), deadline).await;
        let patch = if kueue.has_later_mutating_webhook { mutation.patch } else { Patch::default() };
        Verdict { patch, ..validation.unwrap_or_default() }
    }

    async fn compute_verdict(
        &self,
        settings: &Settings,
        phase: Phase,
        admission: &Admission<'_>,
        deadline: Instant,
    ) -> Result<Verdict, HttpError> {
        let namespace = &admission.namespace;
        if let Some(scale) = admission.scale.as_ref().filter(|_| phase == Phase::Validate) {
            let Some(request) = scale.to_request(admission, &settings.kueue) else { return Ok(Verdict::default()) };
            let run = |cluster: &dyn ClusterState| {
                Engine { settings, cluster }.validate_scale(&request).map(Verdict::from_findings)
            };
            return self.decide(&request.job_type.kind, namespace, deadline, run).await;
        }
        if let Some(review) = admission.queue_object.as_ref().filter(|_| phase == Phase::Validate) {
            return self.decide("object", namespace, deadline, |cluster| review.evaluate(settings, cluster)).await;
        }
        let is_resize = phase == Phase::Validate && &*admission.sub_resource == "resize";
        let is_reviewed = admission.operation != Operation::Other && (admission.sub_resource.is_empty() || is_resize);
        let Some(job_type) = admission.job_type.filter(|_| is_reviewed) else { return Ok(Verdict::default()) };
        let (object, old) = match &admission.objects {
            Ok((object, old)) => (object, old.as_ref()),
            Err(malformed) => return Ok(Verdict::from_findings(vec![(**malformed).clone()])),
        };
        let namespace = if namespace.is_empty() { &object.get_object_metadata().namespace } else { namespace };
        let request = engine::Request { job_type, namespace, requester: Some(admission.get_requester()), object, old };
        let run = |cluster: &dyn ClusterState| match (Engine { settings, cluster }, phase) {
            (engine, Phase::Mutate) => engine.mutate(&request),
            (engine, Phase::Validate) => engine.validate(&request).map(Verdict::from_findings),
        };
        self.decide(&job_type.kind, namespace, deadline, run).await
    }

    async fn decide(
        &self,
        kind: &str,
        namespace: &str,
        deadline: Instant,
        run: impl Fn(&dyn ClusterState) -> Outcome<Verdict>,
    ) -> Result<Verdict, HttpError> {
        match &self.cluster {
            Cluster::Files(store) => Ok(run(store).value),
            Cluster::LiveCluster(live) => {
                live.evaluate_with_live_reads(namespace, deadline, run).await.map_err(|cause| {
                    let text = format!("kueue-usher cannot review this {}: {cause}", escape(kind));
                    HttpError::new(StatusCode::SERVICE_UNAVAILABLE, "lookup", text)
                })
            }
        }
    }
}

fn parse_phase(uri: &Uri) -> Option<Phase> {
    match uri.path().split('-').next()? {
        "/mutate" => Some(Phase::Mutate),
        "/validate" => Some(Phase::Validate),
        _ => None,
    }
}

/// The `timeout` query parameter minus a margin, since it is rounded up and the response takes time to arrive.
fn get_review_timeout(uri: &Uri) -> Duration {
    let requested = uri.query().and_then(|query| query.split('&').find_map(|pair| pair.strip_prefix("timeout=")));
    let requested = requested.and_then(|text| text.parse::<k8s_openapi::jiff::SignedDuration>().ok()?.try_into().ok());
    let timeout = requested.filter(|timeout| *timeout > Duration::ZERO).unwrap_or(DEFAULT_TIMEOUT).min(MAX_TIMEOUT);
    timeout - (timeout / 4).min(Duration::from_secs(1))
}

fn count_findings(verdict: Verdict) -> Verdict {
    for finding in &verdict.findings {
        let labels = FindingLabels { rule: finding.rule.name, severity: finding.severity.name() };
        METRICS.findings.get_or_create(&labels).inc();
    }
    verdict
}

fn record_review(phase: Phase, admission: &Admission, kind: &str, verdict: &Verdict) {
    let operation = match admission.operation {
        Operation::Create => "create",
        Operation::Update => "update",
        Operation::Other => "other",
    };
    let outcome = verdict.get_outcome_label();
    let labels = ReviewLabels { phase: phase.name(), kind: admission.get_kind_label(), operation, outcome };
    METRICS.reviews.get_or_create(&labels).inc();
    if outcome == "denied" && acquire_log_permit() {
        let [namespace, name, user] =
            [&admission.namespace, admission.get_name(), &admission.username].map(|text| escape_line(text, 253));
        tracing::info!(kind, operation, %namespace, %name, %user, rules = join_rule_names(verdict.list_denials()), "denied");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn review_timeout_is_shorter_than_request_timeout() {
        for (query, millis) in [
            ("?timeout=2s", 1500),
            ("?a=b&timeout=200ms", 150),
            ("?timeout=1h", 29_000),
            ("?timeout=-1s", 9000),
            ("", 9000),
        ] {
            assert_eq!(get_review_timeout(&format!("/mutate{query}").parse().unwrap()).as_millis(), millis, "{query}");
        }
    }
}
