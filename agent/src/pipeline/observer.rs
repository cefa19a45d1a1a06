//! Compares stable and the candidate during a stage. It reads for itself and sends nothing, so a backend's outage
//! neither hides a bad change nor delays its verdict.

use std::time::Instant;

use lockrise_engine::Comparison;

use super::Context;
use super::lane::Lane;
use super::order::{Completion, Owner, Ticket};
use super::plan::Trial;
use super::reader::Reader;
use super::scope::Selected;
use crate::clock::Clock;
use crate::origin::{Node, Origin};
use crate::worker::{Job, Treatment};

/// How far back a shadow step looks in each log: thousands of lines, for a few milliseconds of work.
pub const RECENT_BYTES: u64 = 1 << 20;

pub struct Observer {
    pub stage: String,
    pub comparison: Comparison,
    pub owner: Owner,
    pub reader: Reader,
    in_flight: bool,
}

impl Observer {
    /// A shadow starts in the recent past. A canary starts where the candidate does.
    pub fn new(trial: &Trial, lane: Option<&Lane>, node: &Node) -> Self {
        let reader = match lane.filter(|_| trial.delivers) {
            Some(lane) => Reader::beside(&lane.reader),
            None => Reader::at_recent(node, RECENT_BYTES),
        };
        Self {
            stage: trial.stage.clone(),
            comparison: Comparison::default(),
            owner: Owner::default(),
            reader,
            in_flight: false,
        }
    }

    pub fn next_job(&mut self, context: &Context<'_>, clock: &mut Clock) -> Option<Job> {
        let trial = context.plan.trial.as_ref().filter(|_| !self.in_flight)?;
        let treat = |log: &Selected, _: &Origin, _| {
            let is_selected = log.stable.is_selected()? | log.candidate.is_selected()?;
            let (stable, candidate) = (log.stable.recipe().cloned(), log.candidate.recipe().cloned());
            is_selected.then(|| Treatment::Compare { stable, candidate, expect: trial.expect_dropped.clone() })
        };
        let job = context.share.job(None);
        let reads = self.reader.gather(context, job.max_bytes, clock, treat).reads;
        self.in_flight = !reads.is_empty();
        self.in_flight.then_some(Job { reads, ..job })
    }

    pub fn finish(&mut self, ticket: &Ticket, completion: Completion, now: Instant) {
        self.in_flight = false;
        self.reader.release(&ticket.logs);
        let Completion::Acknowledged { progress, .. } = completion else {
            return ticket.logs.iter().for_each(|log| self.reader.rest(log, now));
        };
        for mut progress in progress {
            self.comparison.add(std::mem::take(&mut progress.tally.comparison));
            self.reader.commit(progress, now);
        }
    }
}
