//! `/healthz`, `/readyz` and `/metrics`.

use http::header::{CONTENT_TYPE, HeaderValue};
use http::{Request, StatusCode};
use hyper::body::Incoming;

use super::connection::{Handler, HttpResponse, create_text_response};
use super::lifecycle::LifecycleSignals;
use super::liveness::{Liveness, PROBE_TIMEOUT};
use crate::health::format_task_failures;
use crate::metrics::METRICS;

pub struct AdminHandler {
    pub lifecycle: LifecycleSignals,
    pub liveness: Liveness,
}

impl Handler for AdminHandler {
    async fn handle(&self, request: Request<Incoming>) -> HttpResponse {
        let create_unavailable =
            |reason: String| create_text_response(StatusCode::SERVICE_UNAVAILABLE, reason.trim_end());
        match request.uri().path() {
            "/healthz" if self.liveness.is_responsive() => create_text_response(StatusCode::OK, "ok"),
            "/healthz" => {
                create_unavailable(format!("the review runtime has not responded for {} s", PROBE_TIMEOUT.as_secs()))
            }
            "/readyz" if self.lifecycle.draining.is_cancelled() => create_unavailable("shutting down".to_owned()),
            // Readiness is never withdrawn for a failing task: a stale cache is better than no endpoint.
            "/readyz" if self.lifecycle.ready.is_cancelled() => create_text_response(StatusCode::OK, "ok"),
            "/readyz" => create_unavailable(format!(
                "waiting for settings, caches and a certificate\n{}",
                format_task_failures()
            )),
            "/metrics" => {
                let mut response = create_text_response(StatusCode::OK, METRICS.encode().trim_end());
                let open_metrics = "application/openmetrics-text; version=1.0.0; charset=utf-8";
                response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(open_metrics));
                response
            }
            _ => create_text_response(StatusCode::NOT_FOUND, "this port serves only /healthz, /readyz and /metrics"),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;
    use std::time::Duration;

    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    use tokio::runtime::Builder;
    use tokio::time::sleep;

    use super::*;
    use crate::server::connection::{ConnectionActivity, serve_connection};

    async fn get_healthz_status(admin: &Arc<AdminHandler>) -> String {
        let (mut client, server) = tokio::io::duplex(4096);
        tokio::spawn(serve_connection(
            server,
            false,
            admin.clone(),
            Arc::new(ConnectionActivity::new()),
            LifecycleSignals::default(),
        ));
        client.write_all(b"GET /healthz HTTP/1.0\r\n\r\n").await.unwrap();
        let mut response = String::new();
        client.read_to_string(&mut response).await.unwrap();
        response.split(' ').nth(1).unwrap().to_owned()
    }

    #[test]
    fn healthz_fails_while_review_runtime_is_blocked() {
        // A current-thread runtime runs no task outside `block_on`.
        let review_runtime = Builder::new_current_thread().build().unwrap();
        let admin_runtime = Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
        let liveness = admin_runtime.block_on(async { Liveness::spawn_monitor(review_runtime.handle().clone()) });
        let admin = Arc::new(AdminHandler { lifecycle: LifecycleSignals::default(), liveness });
        let get_status_after = |seconds| {
            admin_runtime.block_on(async {
                sleep(Duration::from_secs(seconds)).await;
                get_healthz_status(&admin).await
            })
        };
        assert_eq!(get_status_after(9), "200");
        assert_eq!(get_status_after(2), "503");
        review_runtime.block_on(review_runtime.spawn(async {})).unwrap();
        assert_eq!(get_status_after(1), "200");
    }
}
