//! A third-party mutating webhook that returns the same patch for every new Pod.

use std::convert::Infallible;
use std::sync::Arc;

use base64::prelude::*;
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper_util::rt::TokioIo;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::certs::Certs;
use super::port::Port;

pub struct ThirdPartyWebhook {
    _runtime: tokio::runtime::Runtime,
    port: Port,
    certs: Certs,
    _directory: TempDir,
}

impl ThirdPartyWebhook {
    pub fn start(patch: Value) -> ThirdPartyWebhook {
        let (directory, port) = (tempfile::tempdir().unwrap(), Port::reserve());
        let certs = Certs::create(directory.path());
        let (chain, key) =
            (CertificateDer::from_pem_file(&certs.cert).unwrap(), PrivateKeyDer::from_pem_file(&certs.key).unwrap());
        let tls = rustls::ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
        let tls =
            tls.with_safe_default_protocol_versions().unwrap().with_no_client_auth().with_single_cert(vec![chain], key);
        let acceptor = tokio_rustls::TlsAcceptor::from(Arc::new(tls.unwrap()));
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind(port.address())).unwrap();
        let patch = BASE64_STANDARD.encode(patch.to_string());
        let service = hyper::service::service_fn(move |request: http::Request<Incoming>| {
            let patch = patch.clone();
            async move {
                let mut review: Value = serde_json::from_slice(&request.collect().await.unwrap().to_bytes()).unwrap();
                review["response"] =
                    json!({"uid": review["request"]["uid"], "allowed": true, "patchType": "JSONPatch", "patch": patch});
                Ok::<_, Infallible>(
                    http::Response::builder()
                        .header("content-type", "application/json")
                        .body(review.to_string())
                        .unwrap(),
                )
            }
        });
        runtime.spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                if let Ok(stream) = acceptor.accept(stream).await {
                    tokio::spawn(
                        hyper::server::conn::http1::Builder::new()
                            .serve_connection(TokioIo::new(stream), service.clone()),
                    );
                }
            }
        });
        ThirdPartyWebhook { _runtime: runtime, port, certs, _directory: directory }
    }

    pub fn build_configuration(&self, name: &str) -> Value {
        let ca = BASE64_STANDARD.encode(std::fs::read(&self.certs.ca).unwrap());
        json!({
            "apiVersion": "admissionregistration.k8s.io/v1", "kind": "MutatingWebhookConfiguration", "metadata": {"name": name},
            "webhooks": [{
                "name": "policy.example.com", "admissionReviewVersions": ["v1"], "sideEffects": "None",
                "clientConfig": {"url": format!("https://{}", self.port), "caBundle": ca},
                "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"], "operations": ["CREATE"]}],
            }],
        })
    }
}
