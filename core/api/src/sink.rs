//! Where a pipeline's records go.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::is_default;
use crate::scalar::keywords;

/// One destination. Each has its own offsets, so one that fails does not hold up another.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Sink {
    /// Unique in the pipeline. Offsets belong to this name, so a backlog follows the sink to a new endpoint.
    pub name: String,
    /// An OpenTelemetry Protocol backend.
    pub otlp: OtlpSink,
}

/// An OpenTelemetry Protocol backend.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct OtlpSink {
    /// An http:// or https:// URL. Over HTTP, `/v1/logs` is appended unless the path already ends with it.
    pub endpoint: String,
    /// HTTP (the default) or GRPC. Both carry protobuf.
    #[serde(default, skip_serializing_if = "is_default")]
    pub protocol: Protocol,
    /// None (the default), Gzip or Zstd.
    #[serde(default, skip_serializing_if = "is_default")]
    pub compression: Compression,
}

keywords! {
    #[derive(Default)]
    Protocol {
        #[default]
        Http = "HTTP",
        Grpc = "GRPC",
    }
}

keywords! {
    #[derive(Default)]
    Compression {
        #[default]
        None = "None",
        Gzip = "Gzip",
        Zstd = "Zstd",
    }
}

const HTTP_LOGS_PATH: &str = "/v1/logs";
const GRPC_LOGS_PATH: &str = "/opentelemetry.proto.collector.logs.v1.LogsService/Export";

impl OtlpSink {
    /// The URL that logs are posted to. Two sinks with the same URL are the same destination.
    ///
    /// An error never quotes the endpoint, which may hold a password.
    pub fn logs_url(&self) -> Result<http::Uri, &'static str> {
        const NOT_A_URL: &str = "must be a URL that starts with http:// or https://, such as http://backend:4318";
        let uri: http::Uri = self.endpoint.trim().parse().map_err(|_| NOT_A_URL)?;
        let (Some(scheme @ ("http" | "https")), Some(authority)) = (uri.scheme_str(), uri.authority()) else {
            return Err(NOT_A_URL);
        };
        if authority.as_str().contains('@') {
            return Err("must not hold a user name or password");
        }
        let has_port = authority.as_str() != authority.host();
        if authority.host().is_empty() || (has_port && authority.port_u16().is_none_or(|port| port == 0)) {
            return Err("needs a host, and a port from 1 to 65535 or none");
        }
        let base = uri.path().trim_end_matches('/');
        let query = uri.query().map(|query| format!("?{query}")).unwrap_or_default();
        let path = match self.protocol {
            Protocol::Http => format!("{}{HTTP_LOGS_PATH}{query}", base.trim_end_matches(HTTP_LOGS_PATH)),
            Protocol::Grpc if base.is_empty() && query.is_empty() => GRPC_LOGS_PATH.to_owned(),
            Protocol::Grpc => return Err("must have no path with protocol GRPC"),
        };
        format!("{scheme}://{}{path}", authority.as_str().to_ascii_lowercase()).parse().map_err(|_| NOT_A_URL)
    }
}

#[cfg(test)]
#[path = "sink_tests.rs"]
mod tests;
