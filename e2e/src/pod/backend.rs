//! An OTLP logs backend over HTTP and gRPC. It decodes with the OpenTelemetry project's own types.
//!
//! `GET /report` returns its ledger. After `POST /outage/true` it refuses every request, until `POST /outage/false`.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Result, bail};
use axum::Router;
use axum::extract::Path;
use axum::routing::{get, post};
use bytes::Bytes;
use http::{HeaderMap, StatusCode};
use opentelemetry_proto::tonic::collector::logs::v1::logs_service_server::{LogsService, LogsServiceServer};
use opentelemetry_proto::tonic::collector::logs::v1::{ExportLogsServiceRequest, ExportLogsServiceResponse};
use prost::Message;
use tokio::sync::Mutex;
use tonic::codec::CompressionEncoding;
use tonic::service::Routes;

use super::ledger::{Ledger, Report};

const PROTOBUF: &str = "application/x-protobuf";
const UNCOMPRESSED: &str = "identity";

#[derive(Clone, Default)]
pub struct Backend {
    ledger: Arc<Mutex<Ledger>>,
    is_down: Arc<AtomicBool>,
}

impl Backend {
    pub fn routes(&self) -> Router {
        let grpc = LogsServiceServer::new(self.clone())
            .accept_compressed(CompressionEncoding::Gzip)
            .accept_compressed(CompressionEncoding::Zstd);
        let (receiver, reporter, switch) = (self.clone(), self.clone(), self.clone());
        Routes::new(grpc)
            .into_axum_router()
            .route("/v1/logs", post(move |headers, body| receiver.export_http(headers, body)))
            .route("/report", get(async move || serde_json::json!(reporter.ledger.lock().await.report()).to_string()))
            .route("/outage/{is_down}", post(async move |Path(is_down)| switch.set_outage(is_down)))
    }

    pub fn set_outage(&self, is_down: bool) {
        self.is_down.store(is_down, Ordering::Relaxed);
    }

    /// Looks at the ledger from a thread outside the server.
    pub fn read<T>(&self, look: impl FnOnce(&Report) -> T) -> T {
        look(self.ledger.blocking_lock().report())
    }

    async fn export_http(self, headers: HeaderMap, body: Bytes) -> (StatusCode, [(&'static str, &'static str); 1]) {
        if self.is_down.load(Ordering::Relaxed) {
            return (StatusCode::SERVICE_UNAVAILABLE, [("content-type", PROTOBUF)]);
        }
        let mut ledger = self.ledger.lock().await;
        let status = match decode(&headers, &body) {
            Ok(request) => {
                ledger.enter(transport("HTTP", &headers, "content-encoding"), &request);
                StatusCode::OK
            }
            Err(error) => {
                ledger.fault(format!("a request could not be decoded: {error}"));
                StatusCode::BAD_REQUEST
            }
        };
        (status, [("content-type", PROTOBUF)])
    }
}

#[tonic::async_trait]
impl LogsService for Backend {
    async fn export(
        &self,
        request: tonic::Request<ExportLogsServiceRequest>,
    ) -> Result<tonic::Response<ExportLogsServiceResponse>, tonic::Status> {
        if self.is_down.load(Ordering::Relaxed) {
            return Err(tonic::Status::unavailable("an outage"));
        }
        let transport = transport("GRPC", request.metadata().as_ref(), "grpc-encoding");
        self.ledger.lock().await.enter(transport, request.get_ref());
        Ok(tonic::Response::new(ExportLogsServiceResponse::default()))
    }
}

fn transport(protocol: &str, headers: &HeaderMap, encoding_header: &str) -> String {
    let authorization = headers.get("authorization").and_then(|value| value.to_str().ok());
    Vec::from_iter([protocol, encoding(headers, encoding_header)].into_iter().chain(authorization)).join(" ")
}

fn encoding<'a>(headers: &'a HeaderMap, name: &str) -> &'a str {
    headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or(UNCOMPRESSED)
}

fn decode(headers: &HeaderMap, body: &[u8]) -> Result<ExportLogsServiceRequest> {
    if headers.get("content-type").is_none_or(|value| value != PROTOBUF) {
        bail!("its content type is not {PROTOBUF}");
    }
    let mut plain = Vec::new();
    match encoding(headers, "content-encoding") {
        UNCOMPRESSED => plain.extend(body),
        "gzip" => drop(std::io::copy(&mut flate2::read::GzDecoder::new(body), &mut plain)?),
        "zstd" => zstd::stream::copy_decode(body, &mut plain)?,
        other => bail!("its encoding is {other}"),
    }
    Ok(ExportLogsServiceRequest::decode(plain.as_slice())?)
}
