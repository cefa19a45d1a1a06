//! One sink of one pipeline. It reads the files for itself, so no other sink can hold it up.

use std::sync::Arc;
use std::time::Instant;

use lockrise_engine::Position;
use serde::{Deserialize, Serialize};

use super::Context;
use super::books::Books;
use super::history::{Delivery, End, History, Span};
use super::order::{Completion, Owner, Ticket};
use super::plan::{Destination, Plan, Release};
use super::reader::{Loss, Reader};
use super::replay::Replayer;
use super::scope::Selected;
use crate::clock::Clock;
use crate::worker::{Closing, Ending, Job, Progress, Treatment};

#[derive(Default, Serialize, Deserialize)]
pub struct Lane {
    pub sink: String,
    pub(super) address: u64,
    pub(super) reader: Reader,
    pub(super) history: History,
    #[serde(skip)]
    pub books: Books,
    #[serde(skip)]
    pub(super) bound: Bound,
    #[serde(skip)]
    pub(super) owner: Owner,
    /// The rollout of each live job in flight.
    #[serde(skip)]
    pub(super) live: Vec<String>,
    #[serde(skip)]
    pub(super) replayer: Replayer,
}

/// This lane's sink in each revision that has one.
#[derive(Default)]
pub(super) struct Bound {
    pub active: Option<Arc<Destination>>,
    pub stable: Option<Arc<Destination>>,
    pub in_fallback: bool,
}

impl Lane {
    pub fn destination(&self) -> Option<&Destination> {
        self.bound.active.as_deref()
    }

    pub fn is_failing(&self) -> bool {
        self.destination().is_some_and(|destination| destination.sink.failure().is_some())
    }

    /// Whether the lane reads a log: `Some(true)` to deliver it, and `Some(false)` only to move past it, because the
    /// revision that a rollback would restore selects it and the range must be on record.
    pub(super) fn reads(&self, log: &Selected) -> Option<bool> {
        let delivers = if self.bound.active.is_some() { log.active.is_selected()? } else { false };
        (delivers || (self.bound.in_fallback && log.fallback.recipe().is_some())).then_some(delivers)
    }

    pub(super) fn next_job(&mut self, active: &Release, context: &Context<'_>, clock: &mut Clock) -> Option<Job> {
        // A failing sink tries one request at a time, so more would only take up memory.
        if self.live.len() >= if self.is_failing() { 1 } else { context.share.jobs } {
            return None;
        }
        let job = context.share.job(self.bound.active.as_ref());
        let mut reader = std::mem::take(&mut self.reader);
        let treat = |log: &Selected| {
            self.reads(log).map(|delivers| Treatment::Deliver(log.active.recipe().filter(|_| delivers).cloned()))
        };
        let gathered = reader.gather((context.node, context.scope), job.max_bytes, clock, treat);
        self.reader = reader;
        gathered.losses.into_iter().for_each(|loss| self.lose(loss, active, context.plan));
        if gathered.reads.is_empty() {
            return None;
        }
        self.live.push(active.rollout.clone());
        Some(Job { reads: gathered.reads, ..job })
    }

    fn lose(&mut self, Loss { log, file, range, treatment }: Loss, active: &Release, plan: &Plan) {
        if let Treatment::Deliver(Some(_)) = treatment {
            let bytes = range.end - range.start;
            self.books.bytes_lost += bytes;
            tracing::warn!(namespace = ?log.namespace, pod = ?log.pod, bytes, "part of a log was gone before it was read");
        } else if plan.records(&active.rollout) {
            // It is a loss only if the rollout is taken back, and the replay will count it then.
            let (rollout, from) = (active.rollout.clone(), Position::at(range.start));
            let span = Span { rollout, delivery: Delivery::NotSelected, from, until: range.end, end: End::Flushed };
            self.history.record(file, span);
        }
    }

    pub(super) fn finish(
        &mut self,
        ticket: &Ticket,
        release: &Release,
        completion: Completion,
        plan: &Plan,
        now: Instant,
    ) {
        if let Some(index) = self.live.iter().position(|rollout| *rollout == release.rollout) {
            self.live.swap_remove(index);
        }
        self.reader.release(&ticket.logs);
        let (progress, rejected) = match completion {
            Completion::Acknowledged { progress, rejected } => (progress, rejected),
            Completion::Withdrawn { records } => return self.books.withdraw(records),
            Completion::Failed => return ticket.logs.iter().for_each(|log| self.reader.rest(log, now)),
        };
        let delivery = self.acknowledge(ticket, &progress, rejected);
        for progress in progress {
            self.account(&progress);
            if plan.records(&release.rollout) {
                let is_selected = matches!(progress.read.treatment, Treatment::Deliver(Some(_)));
                self.record(&release.rollout, if is_selected { delivery } else { Delivery::NotSelected }, &progress);
            }
            self.reader.commit(progress, now);
        }
    }

    /// Books the backend's answer, and says what became of the request's records.
    pub(super) fn acknowledge(&mut self, ticket: &Ticket, progress: &[Progress], rejected: u64) -> Delivery {
        let sent = progress.iter().map(|progress| progress.tally.encoded).sum();
        self.books.acknowledge(sent, rejected.min(sent));
        match &ticket.destination {
            Some(_) if sent > 0 && rejected >= sent => Delivery::Refused,
            Some(destination) => Delivery::To(destination.address),
            None => Delivery::NotSelected,
        }
    }

    fn account(&mut self, Progress { read, to, ending, tally }: &Progress) {
        self.books.read_errors += u64::from(matches!(ending, Ending::Failed(_)));
        let Treatment::Deliver(Some(recipe)) = &read.treatment else { return };
        for (step, count) in tally.filtered.iter().enumerate().filter(|(_, count)| **count > 0) {
            self.books.filter(recipe.label(step), *count);
        }
        self.books.anomalies += tally.anomalies;
        self.books.bytes_read += to.offset() - read.from.offset();
    }

    pub(super) fn record(&mut self, rollout: &str, delivery: Delivery, Progress { read, to, ending, .. }: &Progress) {
        let end = match ending {
            Ending::Closed(Closing::Everything) => End::Flushed,
            Ending::Closed(Closing::Groups) => End::GroupsClosed,
            _ if to.has_unfinished() => End::Unfinished,
            _ => End::Clean,
        };
        let span = Span { rollout: rollout.to_owned(), delivery, from: read.from.clone(), until: to.offset(), end };
        self.history.record(read.file.id, span);
    }
}
