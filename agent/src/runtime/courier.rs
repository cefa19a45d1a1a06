//! Carries out orders and probes, each as a task of its own, and reports back.

use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use bytes::Bytes;
use lockrise_engine::Amount;
use tokio::sync::mpsc::UnboundedSender;
use tokio::sync::watch;
use tracing::Instrument;

use super::Event;
use crate::buffer::{Disk, Extent, Writer};
use crate::clock::epoch_nanos;
use crate::pipeline::{Completion, Made, Manifest, Order, Probe, Ticket, Work};
use crate::sink::{Outcome, Request};
use crate::worker::{Job, Progress};
use crate::workers::Workers;

/// How long a request is retried before its lane is told, and starts to spill.
const RETRY_PATIENCE: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub struct Courier {
    pub workers: Arc<Workers>,
    pub disk: Arc<Disk>,
    pub writer: Writer,
    pub events: UnboundedSender<Event>,
}

impl Courier {
    pub fn carry_out(&self, Order { ticket, work, withdraw }: Order) {
        let sink = ticket.destination.as_ref().map(|destination| destination.name.as_str());
        let span = tracing::info_span!("sink", pipeline = ?ticket.pipeline, name = ?sink.unwrap_or_default());
        let courier = self.clone();
        let task = async move {
            let completion = match work {
                Work::Send(job) => courier.send_job(&ticket, job, withdraw).await,
                Work::Spill(job) => courier.spill(&ticket, job).await,
                Work::Drain(extent) => courier.drain(&ticket, extent, Some(withdraw)).await,
                Work::Discard(extent) => courier.drain(&ticket, extent, None).await,
            };
            let completion = completion.unwrap_or_else(|error| {
                // Only the kind: the text of a panic could quote a record.
                tracing::error!(cause = %error.kind(), "a job failed, and will be tried again");
                Completion::Failed(Amount::default())
            });
            let _ = courier.events.send(Event::Finished(ticket, completion));
        };
        tokio::spawn(task.instrument(span));
    }

    pub fn probe(&self, Probe { destination, mut trial_ended }: Probe) {
        let (span, events) = (tracing::info_span!("probe", sink = ?destination.name), self.events.clone());
        let task = async move {
            tokio::select! {
                () = destination.sink.probe() => destination.has_answered_probe.store(true, Ordering::Relaxed),
                _ = trial_ended.changed() => {}
            }
            let _ = events.send(Event::Probed);
        };
        tokio::spawn(task.instrument(span));
    }

    async fn make(&self, ticket: &Ticket, job: Job) -> io::Result<(Vec<Progress>, Bytes, Made)> {
        let (progress, body) = self.workers.run(move |worker, body| worker.run(job, epoch_nanos(), body)).await?;
        let made = Made::of(&progress, &body);
        let _ = self.events.send(Event::Started(ticket.clone(), made));
        Ok((progress, body, made))
    }

    async fn send_job(&self, ticket: &Ticket, job: Job, withdraw: watch::Receiver<()>) -> io::Result<Completion> {
        let (progress, body, made) = self.make(ticket, job).await?;
        Ok(match self.send(ticket, body, made.request.records, withdraw).await {
            Outcome::Acknowledged { rejected } => Completion::Acknowledged { progress, rejected, at: epoch_nanos() },
            Outcome::Withdrawn => Completion::Withdrawn(made.read),
        })
    }

    async fn spill(&self, ticket: &Ticket, job: Job) -> io::Result<Completion> {
        let (progress, body, made) = self.make(ticket, job).await?;
        if body.is_empty() {
            return Ok(Completion::Acknowledged { progress, rejected: 0, at: epoch_nanos() });
        }
        let written = async { self.writer.write(ticket.manifest(&progress).pack(&body)?).await }.await;
        Ok(written.map_or(Completion::Failed(made.read), |extent| Completion::Spilled { progress, extent }))
    }

    /// With no `withdraw`, the entry is discarded.
    async fn drain(
        &self,
        ticket: &Ticket,
        extent: Arc<Extent>,
        withdraw: Option<watch::Receiver<()>>,
    ) -> io::Result<Completion> {
        let sink = ticket.destination.as_ref().filter(|_| withdraw.is_some()).map(|destination| &destination.sink);
        let (disk, compression) = (self.disk.clone(), sink.map(|sink| sink.compression()));
        let load = self.workers.run(move |worker, body| {
            let Some((manifest, stored)) = disk.read(&extent)?.map(Bytes::from).and_then(Manifest::unpack) else {
                return Ok(None);
            };
            compression.map_or(Ok(()), |compression| worker.recompress(&stored, compression, body))?;
            Ok(Some(manifest))
        });
        let (Some(manifest), body) = load.await? else { return Ok(Completion::Damaged) };
        let Some(withdraw) = withdraw else { return Ok(Completion::Discarded(manifest)) };
        let records = manifest.portions.iter().map(|portion| portion.amount.records).sum();
        let made = Made { request: Amount { records, bytes: body.len() as u64 }, ..Made::default() };
        let _ = self.events.send(Event::Started(ticket.clone(), made));
        Ok(match self.send(ticket, body, records, withdraw).await {
            Outcome::Acknowledged { rejected } => Completion::Drained { manifest, rejected, at: epoch_nanos() },
            Outcome::Withdrawn => Completion::Withdrawn(Amount::default()),
        })
    }

    async fn send(&self, ticket: &Ticket, body: Bytes, records: u64, mut withdraw: watch::Receiver<()>) -> Outcome {
        let Some(destination) = ticket.destination.as_ref().filter(|_| records > 0) else {
            return Outcome::Acknowledged { rejected: 0 };
        };
        let request = Request { body, records, route: ticket.route.clone() };
        let mut sending = std::pin::pin!(destination.sink.send(request, async { drop(withdraw.changed().await) }));
        loop {
            match tokio::time::timeout(RETRY_PATIENCE, &mut sending).await {
                Ok(outcome) => return outcome,
                Err(_) if destination.sink.failure().is_some() => {
                    drop(self.events.send(Event::Failing(ticket.clone())))
                }
                Err(_) => {}
            }
        }
    }
}
