//! Prometheus metrics. No label value comes from request data, so cardinality is bounded.

use std::sync::LazyLock;

use prometheus_client::encoding::EncodeLabelSet;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::Registry;

pub static METRICS: LazyLock<Metrics> = LazyLock::new(Metrics::new);

const DURATION_BUCKETS_SECONDS: [f64; 10] = [0.0001, 0.00025, 0.001, 0.0025, 0.01, 0.025, 0.1, 0.5, 2.0, 10.0];

macro_rules! labels {
    ($($name:ident { $($field:ident: $type:ty),* })*) => {$(
        #[derive(Debug, Clone, PartialEq, Eq, Hash, EncodeLabelSet)]
        pub struct $name { $(pub $field: $type),* }
    )*};
}

labels! {
    ReviewLabels { phase: &'static str, kind: &'static str, operation: &'static str, outcome: &'static str }
    FindingLabels { rule: &'static str, severity: &'static str }
    ReadLabels { kind: String, outcome: &'static str }
    RejectionLabels { reason: &'static str }
    ShadowLabels { kind: &'static str, action: &'static str }
    TaskLabels { task: String }
}

macro_rules! metrics {
    ($($name:ident: $type:ty $(= $new:expr)?, $help:literal;)*) => {
        pub struct Metrics {
            registry: Registry,
            $(pub $name: $type),*
        }

        impl Metrics {
            fn new() -> Metrics {
                let mut registry = Registry::with_prefix("kueue_usher");
                $(let $name: $type = metrics!(@new $($new)?);
                registry.register(stringify!($name), $help, $name.clone());)*
                Metrics { registry, $($name),* }
            }
        }
    };
    (@new) => { Default::default() };
    (@new $new:expr) => { $new };
}

metrics! {
    reviews: Family<ReviewLabels, Counter>, "Admission reviews by phase, kind, operation and outcome";
    review_duration_seconds: Histogram = Histogram::new(DURATION_BUCKETS_SECONDS),
        "Time from request headers to response";
    findings: Family<FindingLabels, Counter>, "Denials and warnings by rule";
    refusals: Family<RejectionLabels, Counter>, "Failed admission requests and rejected connections by reason";
    live_reads: Family<ReadLabels, Counter>, "Reads from the API server after a cache miss or for a stale record";
    log_lines_dropped: Counter, "Log lines lost because standard error was blocked or a write failed";
    task_healthy: Family<TaskLabels, Gauge>, "Whether a background task is healthy (1) or failing (0)";
    task_failures: Family<TaskLabels, Counter>, "Failed attempts of a background task";
    certificate_expiry_timestamp_seconds: Gauge, "Expiry of the serving certificate in Unix time";
    shadow: Gauge, "Whether the server was started with --shadow";
    shadow_differences: Family<ShadowLabels, Counter>, "Mutations and denials that shadow mode suppressed";
}

impl Metrics {
    pub fn count_rejection(&self, reason: &'static str) {
        self.refusals.get_or_create(&RejectionLabels { reason }).inc();
    }

    pub fn encode(&self) -> String {
        let mut text = String::new();
        // Writing to a String cannot fail.
        let _ = prometheus_client::encoding::text::encode(&mut text, &self.registry);
        text
    }
}
