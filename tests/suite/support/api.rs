//! An HTTP client of the API server, which is much faster than kubectl. URLs are derived from the objects.

use reqwest::Method;
use reqwest::blocking::Client;
use serde_json::Value;

pub struct ApiClient {
    pub client: Client,
    pub(super) url: String,
    pub(super) token: String,
}

#[derive(Debug)]
pub struct ApiResponse {
    pub status: u16,
    /// A JSON string if the response body is not JSON.
    pub body: Value,
    pub warnings: Vec<String>,
}

impl ApiResponse {
    pub fn is_ok(&self) -> bool {
        (200..300).contains(&self.status)
    }

    /// Asserts a 2xx status and returns the body.
    #[track_caller]
    pub fn assert_success(self) -> Value {
        assert!(self.is_ok(), "HTTP {}: {}", self.status, self.body);
        self.body
    }

    /// Asserts that the API server rejected the request because a webhook with `failurePolicy: Fail` was unreachable.
    #[track_caller]
    pub fn assert_failed_closed(self) {
        assert!(self.status == 500 && self.message().contains("failed calling webhook"), "{self:?}");
    }

    #[track_caller]
    pub fn assert_denied_by(self, rule: &str) {
        assert!(self.status == 403 && self.message().contains(&format!("[{rule}]")), "{self:?}");
    }

    pub fn message(&self) -> &str {
        self.body["message"].as_str().unwrap_or_default()
    }
}

impl ApiClient {
    pub fn create(&self, object: &Value) -> ApiResponse {
        self.send_request(Method::POST, &get_collection_path(object), Some(object))
    }

    /// Creates `objects` in order, and asserts that each request succeeds.
    #[track_caller]
    pub fn create_all(&self, objects: &[Value]) {
        for object in objects {
            self.create(object).assert_success();
        }
    }

    pub fn dry_run(&self, object: &Value) -> ApiResponse {
        self.send_request(Method::POST, &format!("{}?dryRun=All", get_collection_path(object)), Some(object))
    }

    pub fn get(&self, object: &Value) -> ApiResponse {
        self.send_request(Method::GET, &get_object_path(object), None)
    }

    /// Applies a merge patch.
    pub fn patch(&self, object: &Value, patch: &Value) -> ApiResponse {
        assert!(
            has_leaf_value(patch),
            "the merge patch {patch} changes nothing; write a null with json! to remove a key"
        );
        self.send_request(Method::PATCH, &get_object_path(object), Some(patch))
    }

    pub fn patch_subresource(&self, object: &Value, subresource: &str, patch: &Value) -> ApiResponse {
        self.send_request(Method::PATCH, &format!("{}/{subresource}", get_object_path(object)), Some(patch))
    }

    pub fn delete(&self, object: &Value) -> ApiResponse {
        self.send_request(Method::DELETE, &get_object_path(object), None)
    }

    pub fn send_request(&self, method: Method, path: &str, body: Option<&Value>) -> ApiResponse {
        self.try_send_request(method, path, body).expect("the API server should respond")
    }

    pub fn try_send_request(&self, method: Method, path: &str, body: Option<&Value>) -> reqwest::Result<ApiResponse> {
        let media_type = if method == Method::PATCH { "application/merge-patch+json" } else { "application/json" };
        let mut request = self.client.request(method, format!("{}{path}", self.url)).bearer_auth(&self.token);
        if let Some(body) = body {
            request = request.header("content-type", media_type).body(body.to_string());
        }
        let response = request.send()?;
        let status = response.status().as_u16();
        let warnings =
            response.headers().get_all("warning").iter().map(|value| parse_warning(value.as_bytes())).collect();
        let text = response.text()?;
        Ok(ApiResponse { status, body: serde_json::from_str(&text).unwrap_or(Value::String(text)), warnings })
    }
}

/// Extracts the text from a `Warning` header of the form `299 - "text"`.
fn parse_warning(header: &[u8]) -> String {
    serde_json::from_slice(header.strip_prefix(b"299 - ").unwrap()).unwrap()
}

pub fn pluralize_kind(kind: &str) -> String {
    match kind.to_lowercase() {
        kind if kind.ends_with('s') => format!("{kind}es"),
        kind if kind.ends_with('y') => format!("{}ies", &kind[..kind.len() - 1]),
        kind => format!("{kind}s"),
    }
}

fn get_collection_path(object: &Value) -> String {
    let (version, plural) = (object["apiVersion"].as_str().unwrap(), pluralize_kind(object["kind"].as_str().unwrap()));
    let root = if version == "v1" { "api" } else { "apis" };
    match object["metadata"]["namespace"].as_str() {
        Some(namespace) => format!("/{root}/{version}/namespaces/{namespace}/{plural}"),
        None => format!("/{root}/{version}/{plural}"),
    }
}

pub fn get_object_path(object: &Value) -> String {
    format!("{}/{}", get_collection_path(object), object["metadata"]["name"].as_str().unwrap())
}

fn has_leaf_value(patch: &Value) -> bool {
    patch.as_object().is_none_or(|fields| fields.values().any(has_leaf_value))
}
