//! Queries of the server's Prometheus metrics.
//!
//! A selector is a metric name without the `kueue_usher_` prefix, optionally followed by a prefix of the label set:
//! `reviews_total` or `reviews_total{phase="mutate"`.

use super::Server;

/// `/metrics` omits a metric that has no samples, so it cannot show whether a name is valid.
const METRICS_REFERENCE: &str = include_str!("../../../docs/metrics.md");

impl Server {
    /// Returns the sum of the samples that match `selector`. Panics if there is none.
    #[track_caller]
    pub fn get_metric(&self, selector: &str) -> f64 {
        match self.sum_samples(selector) {
            Some(sum) => sum,
            None => panic!("no sample in /metrics matches {selector}"),
        }
    }

    /// Like [`Server::get_metric`], but returns 0 for a label combination that has not occurred yet.
    #[track_caller]
    pub fn get_metric_or_zero(&self, selector: &str) -> f64 {
        let (name, _) = split_selector(selector);
        assert!(METRICS_REFERENCE.contains(&format!("| `{name}` |")), "docs/metrics.md lists no metric named {name}");
        self.sum_samples(selector).unwrap_or(0.0)
    }

    fn sum_samples(&self, selector: &str) -> Option<f64> {
        let (expected_name, label_prefix) = split_selector(selector);
        let text = self.get_admin_endpoint("/metrics").text().unwrap();
        let mut sum = None;
        for sample in text.lines().filter_map(|line| line.strip_prefix("kueue_usher_")) {
            let (series, value) = sample.rsplit_once(' ').unwrap();
            let (name, labels) = split_selector(series);
            if name == expected_name && labels.starts_with(label_prefix) {
                *sum.get_or_insert(0.0) += value.parse::<f64>().unwrap();
            }
        }
        sum
    }
}

fn split_selector(selector: &str) -> (&str, &str) {
    selector.split_once('{').unwrap_or((selector, ""))
}
