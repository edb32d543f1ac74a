//! The Kubernetes client, and the formatting of its errors.

use std::error::Error;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use http::{Request, Response};
use kube::api::PostParams;
use kube::client::{Body, ClientBuilder};
use kube::{Client, Config};
use tokio::time::timeout;
use tower::timeout::TimeoutLayer;

use super::retry_after::{RetryTimes, enforce_retry_after};
use crate::NAME;
use crate::text::escape_line;

const RESPONSE_TIMEOUT: Duration = Duration::from_secs(23);
/// Not for the stream of a watch, which has its own limits.
const BODY_TIMEOUT: Duration = Duration::from_secs(90);

pub fn create_client(mut config: Config) -> anyhow::Result<Client> {
    config.connect_timeout = Some(Duration::from_secs(5));
    let builder = ClientBuilder::try_from(config).context("cannot use the kubeconfig")?;
    let inner = builder.with_layer(&TimeoutLayer::new(RESPONSE_TIMEOUT)).build();
    let (namespace, valid_until) = (inner.default_namespace().to_owned(), *inner.valid_until());
    let retry_times = Arc::new(RetryTimes::default());
    let service = tower::service_fn(move |request: Request<Body>| {
        enforce_retry_after(retry_times.clone(), request.uri().clone(), send_request(inner.clone(), request))
    });
    Ok(Client::new(service, namespace).with_valid_until(valid_until))
}

async fn send_request(inner: Client, request: Request<Body>) -> kube::Result<Response<Body>> {
    let is_watch = request.uri().query().is_some_and(|query| query.split('&').any(|pair| pair == "watch=true"));
    let response = inner.send(request).await?;
    if is_watch && response.status().is_success() {
        return Ok(response);
    }
    let (head, body) = response.into_parts();
    let bytes =
        timeout(BODY_TIMEOUT, body.collect_bytes()).await.map_err(|error| kube::Error::Service(error.into()))??;
    Ok(Response::from_parts(head, bytes.into()))
}

/// Parameters for a create or update with kueue-usher as the field manager.
pub fn create_post_params() -> PostParams {
    PostParams { field_manager: Some(NAME.to_owned()), dry_run: false }
}

/// The HTTP status code of an error response, or `None` for any other error.
pub fn get_status_code(error: &kube::Error) -> Option<u16> {
    if let kube::Error::Api(status) = error { Some(status.code) } else { None }
}

/// Formats `error` as one line. For 403 Forbidden, the API server's message names the verb and the resource.
pub fn format_kube_error(error: &kube::Error) -> String {
    if let kube::Error::Api(status) = error {
        return format!("the API server returned HTTP {}: {}", status.code, escape_line(&status.message, 400));
    }
    let root_cause =
        std::iter::successors(Some(error as &dyn Error), |error| (*error).source()).last().unwrap_or(error);
    format!("the request to the API server failed: {}", escape_line(&root_cause.to_string(), 400))
}

/// Displays as [`format_kube_error`] does, and keeps the status code.
#[derive(Debug)]
struct RequestError(kube::Error);

impl fmt::Display for RequestError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&format_kube_error(&self.0))
    }
}

impl Error for RequestError {}

/// Wraps the message of [`format_kube_error`], for use with `map_err`.
pub fn to_anyhow_error(error: kube::Error) -> anyhow::Error {
    RequestError(error).into()
}

/// Like [`get_status_code`], for the result of [`to_anyhow_error`].
pub fn get_error_status_code(error: &anyhow::Error) -> Option<u16> {
    get_status_code(&error.downcast_ref::<RequestError>()?.0)
}

pub fn is_forbidden_error(error: &anyhow::Error) -> bool {
    get_error_status_code(error) == Some(403)
}

/// Whether a request failed for another reason than a missing permission or object.
pub fn is_failed_request(error: &anyhow::Error) -> bool {
    error.is::<RequestError>() && !matches!(get_error_status_code(error), Some(403 | 404))
}
