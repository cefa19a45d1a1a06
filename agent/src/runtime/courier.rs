//! Carries out orders and probes, each as a task of its own, and reports back.

use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use bytes::Bytes;
use lockrise_engine::Amount;
use tokio::sync::Semaphore;
use tokio::sync::mpsc::UnboundedSender;
use tracing::Instrument;

use super::Event;
use super::allowance::{Allowance, Grant};
use crate::buffer::{Disk, Extent, Writer};
use crate::clock::epoch_nanos;
use crate::pipeline::{Calls, Completion, Made, Manifest, Order, Probe, Redactor, Ticket, Work};
use crate::sink::{Outcome, Request};
use crate::worker::{Job, Progress};
use crate::workers::Workers;

/// How long a request is retried before its lane is told, and starts to spill.
const RETRY_PATIENCE: Duration = Duration::from_secs(2);
/// How long a failing request keeps memory that another is waiting for.
const FAILING_TURN: Duration = Duration::from_millis(500);
/// The same, where making way repeats a part that is delivered.
const PARTLY_DELIVERED_TURN: Duration = Duration::from_secs(30);
/// How often stable's sinks are probed in a trial that changes one, and how often while the candidate's fails.
/// Both are well within the time that a sink must fail alone.
const COMPARE_EVERY: Duration = Duration::from_secs(10);
const COMPARE_SOON: Duration = Duration::from_secs(2);

/// For an order that had put nothing in the books.
const CALLED_OFF: Completion = Completion::Withdrawn(Amount { records: 0, bytes: 0 });

#[derive(Clone)]
pub struct Courier {
    pub workers: Arc<Workers>,
    pub disk: Arc<Disk>,
    pub writer: Writer,
    pub allowance: Arc<Allowance>,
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
                Work::Drain(extent) => courier.drain(&ticket, extent, None, calls).await,
                Work::Redact(extent, redactor) => courier.drain(&ticket, extent, Some(Arc::new(redactor)), calls).await,
                Work::Discard(extent) => courier.discard(extent).await,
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

    pub fn probe(&self, Probe { destination, witnesses, mut trial_ended }: Probe) {
        let (span, events) = (tracing::info_span!("probe", sink = ?destination.name), self.events.clone());
        let task = async move {
            let ask = async {
                destination.sink.probe().await;
                destination.has_answered_probe.store(true, Ordering::Relaxed);
                let _ = events.send(Event::Probed);
            };
            let compare = futures::future::join_all(witnesses.iter().map(async |witness| {
                loop {
                    witness.sink.probe().await;
                    witness.has_answered_probe.store(true, Ordering::Relaxed);
                    let is_failing = destination.sink.failure().is_some();
                    tokio::time::sleep(if is_failing { COMPARE_SOON } else { COMPARE_EVERY }).await;
                }
            }));
            tokio::select! {
                _ = async { tokio::join!(ask, compare) } => {}
                _ = trial_ended.changed() => {}
            }
        };
        tokio::spawn(task.instrument(span));
    }

    async fn make(&self, job: Job) -> io::Result<(Vec<Progress>, Bytes)> {
        self.workers.run(move |worker, body| worker.run(job, epoch_nanos(), body)).await
    }

    fn announce(&self, ticket: &Ticket, made: Made) -> Made {
        let _ = self.events.send(Event::Started(ticket.clone(), made));
        made
    }

    /// `None` if the order is called off first.
    async fn await_memory(&self, bytes: usize, calls: &mut Calls) -> Option<Grant<'_>> {
        tokio::select! {
            grant = self.allowance.take(bytes) => grant,
            _ = calls.withdraw.changed() => None,
            _ = calls.step_aside.changed() => None,
        }
    }

    /// A request's size is known only once it is made. One that has to wait for memory is dropped, and made again.
    async fn send_job(&self, ticket: &Ticket, job: Job, mut calls: Calls) -> io::Result<Completion> {
        let again = Job { reads: Vec::new(), ..job };
        let (progress, body) = self.make(job).await?;
        let (grant, (progress, body)) = match self.allowance.try_take(body.len()) {
            Some(grant) => (grant, (progress, body)),
            None => {
                let (bytes, reads) = (body.len(), progress.into_iter().map(|it| it.read).collect());
                drop(body);
                let Some(grant) = self.await_memory(bytes, &mut calls).await else { return Ok(CALLED_OFF) };
                (grant, self.make(Job { reads, ..again }).await?)
            }
        };
        let made = self.announce(ticket, Made::of(&progress, &body));
        let request = Request { body, records: made.request.records, route: ticket.route.clone() };
        Ok(match self.send(ticket, request, (&grant, FAILING_TURN), &mut calls).await {
            Outcome::Acknowledged { rejected } => Completion::Acknowledged { progress, rejected, at: epoch_nanos() },
            Outcome::Withdrawn => Completion::Withdrawn(made.read),
        })
    }

    async fn spill(&self, ticket: &Ticket, job: Job) -> io::Result<Completion> {
        let _turn = self.spill_turns.acquire().await.map_err(io::Error::other)?;
        let (progress, body) = self.make(job).await?;
        let made = self.announce(ticket, Made::of(&progress, &body));
        if body.is_empty() {
            return Ok(Completion::Acknowledged { progress, rejected: 0, at: epoch_nanos() });
        }
        let written = async { self.writer.write(ticket.manifest(&progress).pack(&body)?).await }.await;
        Ok(written.map_or(Completion::Failed(made.read), |extent| Completion::Spilled { progress, extent }))
    }

    /// `None` if the entry is damaged. With no ticket that has a destination, there are no requests.
    async fn load(
        &self,
        extent: Arc<Extent>,
        redactor: Option<Arc<Redactor>>,
        ticket: Option<&Ticket>,
    ) -> io::Result<Option<(Manifest, Vec<Request>)>> {
        let (disk, destination) = (self.disk.clone(), ticket.and_then(|ticket| ticket.destination.clone()));
        let load = self.workers.run(move |worker, body| {
            let entry = match (disk.read(&extent)?.map(Bytes::from).and_then(Manifest::unpack), redactor) {
                (Some(entry), Some(redactor)) => redactor.redact(entry, worker)?,
                (entry, _) => entry,
            };
            let Some((manifest, stored)) = entry else { return Ok(None) };
            let rerouted = match &destination {
                Some(to) if manifest.address != Some(to.address) => Some(to.sink.reroute(&stored)?),
                Some(to) => worker.recompress(&stored, to.sink.compression(), body).map(|()| None)?,
                None => Some(Vec::new()),
            };
            Ok(Some((manifest, rerouted)))
        });
        let (Some((manifest, rerouted)), body) = load.await? else { return Ok(None) };
        let records = manifest.portions.iter().map(|portion| portion.amount.records).sum();
        let whole = || ticket.map(|ticket| Request { body, records, route: ticket.route.clone() });
        Ok(Some((manifest, rerouted.unwrap_or_else(|| Vec::from_iter(whole())))))
    }

    async fn discard(&self, extent: Arc<Extent>) -> io::Result<Completion> {
        Ok(self
            .load(extent, None, None)
            .await?
            .map_or(Completion::Damaged, |(manifest, _)| Completion::Discarded(manifest)))
    }

    async fn drain(
        &self,
        ticket: &Ticket,
        extent: Arc<Extent>,
        redactor: Option<Arc<Redactor>>,
        mut calls: Calls,
    ) -> io::Result<Completion> {
        let mut loaded = self.load(extent.clone(), redactor.clone(), Some(ticket)).await?;
        let bytes = loaded.iter().flat_map(|(_, requests)| requests).map(|request| request.body.len()).sum();
        let grant = match self.allowance.try_take(bytes) {
            Some(grant) => grant,
            None => {
                drop(loaded);
                let Some(grant) = self.await_memory(bytes, &mut calls).await else { return Ok(CALLED_OFF) };
                loaded = self.load(extent, redactor, Some(ticket)).await?;
                grant
            }
        };
        let Some((manifest, requests)) = loaded else { return Ok(Completion::Damaged) };
        let records = manifest.portions.iter().map(|portion| portion.amount.records).sum();
        self.announce(ticket, Made { request: Amount { records, bytes: bytes as u64 }, ..Made::default() });

        let mut rejected = 0;
        for (index, request) in requests.into_iter().enumerate() {
            // Once a part is delivered, making way would repeat it.
            let turn = if index == 0 { FAILING_TURN } else { PARTLY_DELIVERED_TURN };
            match self.send(ticket, request, (&grant, turn), &mut calls).await {
                Outcome::Acknowledged { rejected: more } => rejected += more,
                Outcome::Withdrawn => return Ok(CALLED_OFF),
            }
        }
        Ok(Completion::Drained { manifest, rejected, at: epoch_nanos() })
    }

    async fn send(
        &self,
        ticket: &Ticket,
        request: Request,
        (grant, turn): (&Grant<'_>, Duration),
        calls: &mut Calls,
    ) -> Outcome {
        let Some(destination) = ticket.destination.as_ref().filter(|_| request.records > 0) else {
            return Outcome::Acknowledged { rejected: 0 };
        };
        let until_in_the_way = |turn| async move {
            self.allowance.until_in_the_way(grant, turn, || destination.sink.failure().is_some()).await;
            drop(self.events.send(Event::Failing(ticket.clone())));
        };
        // A copy, so that an entry which takes several requests hears the call in each.
        let mut called = calls.withdraw.clone();
        let withdraw = async {
            tokio::select! {
                _ = called.changed() => {}
                // A request that was halved does not step aside once one half is delivered.
                () = until_in_the_way(PARTLY_DELIVERED_TURN) => {}
            }
        };
        let step_aside = async {
            tokio::select! {
                _ = calls.step_aside.changed() => {}
                () = until_in_the_way(turn) => {}
            }
        };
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
