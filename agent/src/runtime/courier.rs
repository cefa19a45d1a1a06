//! Carries out orders and probes, each as a task of its own, and reports back.

use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use bytes::Bytes;
use lockrise_engine::Amount;
use tokio::sync::mpsc::UnboundedSender;

use tokio::sync::Semaphore;
use tracing::Instrument;

use super::Event;
use crate::buffer::{Disk, Extent, Writer};
use crate::clock::epoch_nanos;
use crate::pipeline::{Calls, Completion, Made, Manifest, Order, Probe, Ticket, Work};
use crate::sink::{Outcome, Request};
use crate::worker::{Job, Progress};
use crate::workers::Workers;

/// How long a request is retried before its lane is told, and starts to spill.
const RETRY_PATIENCE: Duration = Duration::from_secs(2);
/// While a candidate's sink fails, stable's is asked this often whether it does too.
const COMPARE_SINKS_EVERY: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub struct Courier {
    pub workers: Arc<Workers>,
    pub disk: Arc<Disk>,
    pub writer: Writer,
    /// Spills wait here, before they take any memory, and not in the writer's queue.
    pub spill_turns: Arc<Semaphore>,
    pub events: UnboundedSender<Event>,
}

impl Courier {
    /// One is made while another is written.
    pub const SPILLS_AT_ONCE: usize = 2;

    pub fn carry_out(&self, Order { ticket, work, calls }: Order) {
        let sink = ticket.destination.as_ref().map(|destination| destination.name.as_str());
        let span = tracing::info_span!("sink", pipeline = ?ticket.pipeline, name = ?sink.unwrap_or_default());
        let courier = self.clone();
        let task = async move {
            let completion = match work {
                Work::Send(job) => courier.send_job(&ticket, job, calls).await,
                Work::Spill(job) => courier.spill(&ticket, job).await,
                Work::Drain(extent) => courier.drain(&ticket, extent, Some(calls)).await,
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

    pub fn probe(&self, Probe { destination, replaced, mut trial_ended }: Probe) {
        let (span, events) = (tracing::info_span!("probe", sink = ?destination.name), self.events.clone());
        let task = async move {
            let ask = async {
                destination.sink.probe().await;
                destination.has_answered_probe.store(true, Ordering::Relaxed);
                let _ = events.send(Event::Probed);
            };
            let compare = async {
                let Some(replaced) = replaced else { return };
                replaced.sink.probe().await;
                loop {
                    tokio::time::sleep(COMPARE_SINKS_EVERY).await;
                    if destination.sink.failure().is_some() {
                        replaced.sink.probe().await;
                    }
                }
            };
            tokio::select! {
                _ = async { tokio::join!(ask, compare) } => {}
                _ = trial_ended.changed() => {}
            }
        };
        tokio::spawn(task.instrument(span));
    }

    async fn make(&self, ticket: &Ticket, job: Job) -> io::Result<(Vec<Progress>, Bytes, Made)> {
        let (progress, body) = self.workers.run(move |worker, body| worker.run(job, epoch_nanos(), body)).await?;
        let made = Made::of(&progress, &body);
        let _ = self.events.send(Event::Started(ticket.clone(), made));
        Ok((progress, body, made))
    }

    async fn send_job(&self, ticket: &Ticket, job: Job, mut calls: Calls) -> io::Result<Completion> {
        let (progress, body, made) = self.make(ticket, job).await?;
        let request = Request { body, records: made.request.records, route: ticket.route.clone() };
        Ok(match self.send(ticket, request, &mut calls).await {
            Outcome::Acknowledged { rejected } => Completion::Acknowledged { progress, rejected, at: epoch_nanos() },
            Outcome::Withdrawn => Completion::Withdrawn(made.read),
        })
    }

    async fn spill(&self, ticket: &Ticket, job: Job) -> io::Result<Completion> {
        let _turn = self.spill_turns.acquire().await.map_err(io::Error::other)?;
        let (progress, body, made) = self.make(ticket, job).await?;
        if body.is_empty() {
            return Ok(Completion::Acknowledged { progress, rejected: 0, at: epoch_nanos() });
        }
        let written = async { self.writer.write(ticket.manifest(&progress).pack(&body)?).await }.await;
        Ok(written.map_or(Completion::Failed(made.read), |extent| Completion::Spilled { progress, extent }))
    }

    /// With no `calls`, the entry is discarded.
    async fn drain(&self, ticket: &Ticket, extent: Arc<Extent>, calls: Option<Calls>) -> io::Result<Completion> {
        let (disk, destination) = (self.disk.clone(), ticket.destination.clone().filter(|_| calls.is_some()));
        let load = self.workers.run(move |worker, body| {
            let Some((manifest, stored)) = disk.read(&extent)?.map(Bytes::from).and_then(Manifest::unpack) else {
                return Ok(None);
            };
            let rerouted = match &destination {
                Some(to) if manifest.address != Some(to.address) => Some(to.sink.reroute(&stored)?),
                Some(to) => worker.recompress(&stored, to.sink.compression(), body).map(|()| None)?,
                None => None,
            };
            Ok(Some((manifest, rerouted)))
        });
        let (Some((manifest, rerouted)), body) = load.await? else { return Ok(Completion::Damaged) };
        let Some(mut calls) = calls else { return Ok(Completion::Discarded(manifest)) };
        let records = manifest.portions.iter().map(|portion| portion.amount.records).sum();
        let requests = rerouted.unwrap_or_else(|| vec![Request { body, records, route: ticket.route.clone() }]);
        let bytes = requests.iter().map(|request| request.body.len() as u64).sum();
        let _ = self
            .events
            .send(Event::Started(ticket.clone(), Made { request: Amount { records, bytes }, ..Made::default() }));

        let mut rejected = 0;
        for request in requests {
            match self.send(ticket, request, &mut calls).await {
                Outcome::Acknowledged { rejected: more } => rejected += more,
                Outcome::Withdrawn => return Ok(Completion::Withdrawn(Amount::default())),
            }
        }
        Ok(Completion::Drained { manifest, rejected, at: epoch_nanos() })
    }

    async fn send(&self, ticket: &Ticket, request: Request, Calls { withdraw, step_aside }: &mut Calls) -> Outcome {
        let Some(destination) = ticket.destination.as_ref().filter(|_| request.records > 0) else {
            return Outcome::Acknowledged { rejected: 0 };
        };
        let [withdraw, step_aside] = [withdraw, step_aside].map(async |call| drop(call.changed().await));
        let mut sending = std::pin::pin!(destination.sink.send(request, withdraw, step_aside));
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
