//! Carries out orders and probes, each as a task of its own, and reports back.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use tokio::sync::mpsc::UnboundedSender;
use tracing::Instrument;

use super::Event;
use crate::pipeline::{Completion, Order, Probe, Ticket};
use crate::sink::{Outcome, Request, Route};
use crate::workers::Workers;

pub fn carry_out(order: Order, workers: Arc<Workers>, events: UnboundedSender<Event>) {
    let sink = order.ticket.destination.as_ref().map(|destination| destination.name.as_str());
    let span = tracing::info_span!("sink", pipeline = ?order.ticket.pipeline, name = ?sink.unwrap_or_default());
    let task = async move {
        let Order { ticket, job, mut withdraw } = order;
        let completion = match workers.run(job).await {
            Ok((progress, body)) => {
                let records = progress.iter().map(|progress| progress.tally.records).sum();
                let encoded = progress.iter().map(|progress| progress.tally.encoded).sum();
                let request = Request { body, records: encoded, route: Route::default() };
                let _ = events.send(Event::Started(ticket.clone(), records));
                match send(&ticket, request, async move { drop(withdraw.changed().await) }).await {
                    Outcome::Acknowledged { rejected } => Completion::Acknowledged { progress, rejected },
                    Outcome::Withdrawn => Completion::Withdrawn { records },
                }
            }
            Err(_) => {
                tracing::error!("a worker failed; its files will be read again");
                Completion::Failed
            }
        };
        let _ = events.send(Event::Finished(ticket, completion));
    };
    tokio::spawn(task.instrument(span));
}

async fn send(ticket: &Ticket, request: Request, withdraw: impl Future<Output = ()>) -> Outcome {
    match &ticket.destination {
        Some(destination) if request.records > 0 => destination.sink.send(request, withdraw).await,
        _ => Outcome::Acknowledged { rejected: 0 },
    }
}

pub fn probe(Probe { destination, mut trial_ended }: Probe, events: UnboundedSender<Event>) {
    let span = tracing::info_span!("probe", sink = ?destination.name);
    let task = async move {
        tokio::select! {
            () = destination.sink.probe() => destination.has_answered_probe.store(true, Ordering::Relaxed),
            _ = trial_ended.changed() => {}
        }
        let _ = events.send(Event::Probed);
    };
    tokio::spawn(task.instrument(span));
}
