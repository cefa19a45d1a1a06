//! The OTLP logs sink: delivers encoded requests over HTTP or gRPC, however long that takes.
//!
//! `docs/sinks.md` lists what each answer of a backend leads to.

mod answer;
pub(crate) mod backoff;
mod compress;
mod failure;
mod gate;
mod messages;
mod pace;
mod size_limit;
mod split;
mod tls;
mod transport;

use std::future::pending;
use std::io;
use std::pin::pin;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::SystemTime;

use bytes::Bytes;
use futures::future::maybe_done;
use lockrise_api::{Compression, OtlpSink, Protocol};
use tokio::time::Instant;

use answer::{Answer, Complaint};
pub use compress::Compressor;
use gate::{Gate, Turn};
use size_limit::SizeLimit;
use tls::Trust;
use transport::Transport;

/// An `ExportLogsServiceRequest`, compressed as the sink says, with no gRPC prefix.
#[derive(Clone, Debug)]
pub struct Request {
    pub body: Bytes,
    pub records: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// The backend has every record but `rejected`, which it will never take.
    Acknowledged { rejected: u64 },
    /// The records are still the caller's to deliver.
    Withdrawn,
}

#[derive(Debug, thiserror::Error)]
pub enum SinkError {
    #[error("endpoint {0}")]
    Endpoint(&'static str),
    #[error("cannot set up compression: {0}")]
    Compression(#[source] io::Error),
}

/// One destination. All requests to it share its connections and its back-off.
///
/// It logs changes of state, without its URL: call it inside a span that names it.
pub struct Sink {
    protocol: Protocol,
    compression: Compression,
    /// Compressed like any other request, so that a backend which lacks the encoding refuses this one too.
    empty_body: Bytes,
    transport: Transport,
    gate: Gate,
    size_limit: Mutex<SizeLimit>,
}

/// What one turn at the backend did for a request.
enum Progress {
    Settled { rejected: u64 },
    Split([Request; 2]),
    TryAgain,
}

impl Sink {
    /// Does no I/O.
    pub fn new(spec: &OtlpSink) -> Result<Self, SinkError> {
        Self::trusting(spec, Trust::PublicRoots)
    }

    fn trusting(spec: &OtlpSink, trust: Trust) -> Result<Self, SinkError> {
        let url = spec.logs_url().map_err(SinkError::Endpoint)?;
        let mut empty_body = Vec::new();
        Compressor::default().compress(spec.compression, &[], &mut empty_body).map_err(SinkError::Compression)?;
        Ok(Self {
            protocol: spec.protocol,
            compression: spec.compression,
            empty_body: empty_body.into(),
            transport: Transport::new(url, spec.protocol, spec.compression, trust),
            gate: Gate::default(),
            size_limit: Mutex::default(),
        })
    }

    pub fn compression(&self) -> Compression {
        self.compression
    }

    /// The uncompressed size to keep requests under, if the backend has lately refused one as too large.
    pub fn max_request_bytes(&self) -> Option<usize> {
        lock(&self.size_limit).at(Instant::now())
    }

    /// Why the last attempt failed, as a fixed phrase. `None` after a success.
    pub fn failure(&self) -> Option<String> {
        self.gate.failure().map(|failure| failure.to_string())
    }

    pub fn failed_attempts(&self) -> u64 {
        self.gate.failed_attempts()
    }

    /// Tries until the backend acknowledges the request or `withdraw` completes. Dropping the future is safe.
    ///
    /// Withdrawal repeats as little as it can: an attempt that is on the wire finishes, and a request of which a part
    /// is acknowledged goes on until the backend fails.
    pub async fn send(&self, request: Request, withdraw: impl Future<Output = ()>) -> Outcome {
        let mut withdraw = pin!(maybe_done(withdraw));
        let records = request.records;
        let mut pieces = vec![request];
        let mut rejected_so_far: Option<u64> = None;
        while let Some(piece) = pieces.pop() {
            let partly_settled = rejected_so_far.is_some();
            let mut give_up = pin!(maybe_done(async {
                withdraw.as_mut().await;
                if partly_settled {
                    self.gate.until_backing_off().await;
                }
            }));
            let turn = tokio::select! {
                biased;
                () = &mut give_up => return Outcome::Withdrawn,
                turn = self.gate.turn() => turn,
            };
            match self.attempt(&piece, turn, &mut give_up).await {
                None => return Outcome::Withdrawn,
                Some(Progress::Settled { rejected }) => {
                    let total = rejected_so_far.get_or_insert(0);
                    *total = total.saturating_add(rejected.min(piece.records));
                }
                Some(Progress::Split([older, newer])) => pieces.extend([newer, older]),
                Some(Progress::TryAgain) => pieces.push(piece),
            }
        }
        Outcome::Acknowledged { rejected: rejected_so_far.unwrap_or(0).min(records) }
    }

    /// Sends an empty request, under the shared back-off, until the backend answers as an OTLP backend does.
    pub async fn probe(&self) {
        loop {
            let turn = self.gate.turn().await;
            let Some(answer) = self.ask(&self.empty_body, &mut pending()).await else { continue };
            match answer::judge_probe(answer) {
                Ok(()) => return turn.succeeded(),
                Err(setback) => turn.failed(setback),
            }
        }
    }

    /// `None` when `give_up` completed before anything was on the wire.
    async fn attempt(
        &self,
        request: &Request,
        turn: Turn<'_>,
        give_up: &mut (impl Future<Output = ()> + Unpin),
    ) -> Option<Progress> {
        let refusal = match self.ask(&request.body, give_up).await? {
            Answer::Accepted { rejected } => {
                turn.succeeded();
                return Some(Progress::Settled { rejected });
            }
            Answer::Failed(setback) => {
                turn.failed(setback);
                return Some(Progress::TryAgain);
            }
            Answer::Refused(refusal) => refusal,
        };
        if let Err(setback) = answer::blames_data(refusal, self.ask(&self.empty_body, give_up).await?) {
            turn.failed(setback);
            return Some(Progress::TryAgain);
        }
        // A backend that was refusing everything may have recovered between the two requests.
        let just_recovered = turn.follows(refusal.failure);
        if refusal.complaint == Complaint::Exhausted && request.records <= 1 {
            turn.failed(refusal.failure.into());
            return Some(Progress::TryAgain);
        }
        turn.succeeded();
        if just_recovered {
            return Some(Progress::TryAgain);
        }
        let halves = if refusal.complaint == Complaint::Invalid { None } else { self.halve(request) };
        Some(halves.map_or(Progress::Settled { rejected: request.records }, Progress::Split))
    }

    async fn ask(&self, body: &Bytes, give_up: &mut (impl Future<Output = ()> + Unpin)) -> Option<Answer> {
        Some(match self.transport.post(body, give_up).await? {
            Ok(reply) => answer::classify(self.protocol, &reply, SystemTime::now()),
            Err(failure) => Answer::Failed(failure.into()),
        })
    }

    /// Runs on the runtime's thread, which is bearable because the size that it remembers makes it rare.
    fn halve(&self, request: &Request) -> Option<[Request; 2]> {
        let plain = compress::decompress(self.compression, &request.body, u64::MAX).ok()?;
        let refused_bytes = plain.len();
        let halves = split::halve(plain)?;
        lock(&self.size_limit).refused(refused_bytes, Instant::now());
        let mut compressor = Compressor::default();
        let [older, newer] = halves.map(|half| {
            let mut body = Vec::new();
            compressor.compress(self.compression, &half.encoded, &mut body).ok()?;
            body.shrink_to_fit();
            Some(Request { body: body.into(), records: half.records })
        });
        Some([older?, newer?])
    }
}

/// Every value behind a lock here is replaced whole, so a poisoned one is still sound.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod grpc_tests;
#[cfg(test)]
mod http_tests;
#[cfg(test)]
mod test_backend;
#[cfg(test)]
mod withdrawal_tests;
