//! Where a sink's requests go: an OTLP backend, or a file.

use std::time::SystemTime;

use bytes::Bytes;
use http::HeaderMap;
use lockrise_api::{HeaderRule, SinkKind};
use lockrise_engine::Resource;
use xxhash_rust::xxh3::xxh3_64;

use super::answer::{self, Answer};
use super::failure::Failure;
use super::file::{LineWriter, Output};
use super::headers::{self, Route};
use super::secrets::Secrets;
use super::transport::Transport;

pub enum Target {
    Backend { transport: Box<Transport>, rules: Vec<HeaderRule>, secrets: Secrets },
    File(LineWriter),
}

impl Target {
    pub fn new(kind: SinkKind<'_>, secrets: &Secrets) -> Self {
        match kind {
            SinkKind::Otlp { spec, url, headers } => Self::Backend {
                transport: Box::new(Transport::new(url, spec)),
                rules: headers,
                secrets: secrets.clone(),
            },
            SinkKind::File(path) => Self::File(LineWriter::new(Output::File(path.to_owned()))),
            SinkKind::Stdout => Self::File(LineWriter::new(Output::Stdout)),
        }
    }

    pub fn route(&self, resource: &Resource) -> Route {
        match self {
            Self::Backend { rules, .. } => headers::route(rules, resource),
            Self::File(_) => Route::default(),
        }
    }

    pub fn headers(&self, route: &Route) -> Result<HeaderMap, Failure> {
        match self {
            Self::Backend { rules, secrets, .. } => headers::render(rules, route, &secrets.current()),
            Self::File(_) => Ok(HeaderMap::new()),
        }
    }

    /// `None` when `give_up` completed before anything was on the wire.
    pub async fn ask(
        &self,
        headers: &HeaderMap,
        body: &Bytes,
        give_up: &mut (impl Future<Output = ()> + Unpin),
    ) -> Option<Answer> {
        match self {
            Self::Backend { transport, secrets, .. } => {
                Some(match transport.post(&secrets.current(), headers, body, give_up).await? {
                    Ok(reply) => answer::classify(transport.protocol(), &reply, SystemTime::now()),
                    Err(failure) => Answer::Failed(failure.into()),
                })
            }
            Self::File(writer) => writer.write(body, give_up).await,
        }
    }
}

/// The same for two sinks whose data ends in the same place. It is stored, so it must not change between releases.
///
/// Any header may choose the tenant, so they all count: a rollback then repeats records rather than leave a hole.
pub fn address(kind: &SinkKind<'_>) -> u64 {
    let place = match kind {
        SinkKind::Otlp { url, headers, .. } => {
            let line = |rule: &HeaderRule| format!("\n{}: {}", rule.name, serde_json::json!(rule.source));
            let mut lines: Vec<_> = headers.iter().map(line).collect();
            lines.sort();
            format!("{url}{}", lines.concat())
        }
        SinkKind::File(path) => format!("file:{}", path.display()),
        SinkKind::Stdout => "stdout".to_owned(),
    };
    xxh3_64(place.as_bytes())
}
