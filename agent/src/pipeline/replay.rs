//! Takes a lane's recorded ranges of an abandoned rollout through the restored revision.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use lockrise_api::OffsetPolicy;
use lockrise_engine::{FileId, ReplayCounts};
use serde::{Deserialize, Serialize};

use super::Context;
use super::history::{Delivery, End, Span};
use super::lane::Lane;
use super::order::{Completion, Ticket};
use super::plan::{Plan, Release, Rollback};
use super::scope::choose;
use crate::clock::Clock;
use crate::logs::{Inflater, LogFile};
use crate::worker::{Closing, Ending, Job, Read, Treatment};

/// Of input, for each lane. Far above a node's usual traffic, and a small part of what a worker can do.
const BYTES_PER_SECOND: f64 = (16 << 20) as f64;
const RETRY: Duration = Duration::from_millis(500);

/// What a rollback has done on this node.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ReplayTotals {
    pub counts: ReplayCounts,
    pub lost_bytes: u64,
    pub rejected: u64,
}

/// One request at a time, beside the live ones.
#[derive(Default)]
pub(super) struct Replayer {
    pub in_flight: bool,
    not_before: Option<Instant>,
    inflaters: HashMap<FileId, Inflater>,
}

impl Lane {
    /// Whether `rollout` has ranges here that are not replayed yet, or may still add some.
    pub(super) fn owes_replay(&self, rollout: &str) -> bool {
        self.live.iter().any(|live| live == rollout) || self.history.of(rollout).next().is_some()
    }

    pub(super) fn next_replay(
        &mut self,
        rollback: &Rollback,
        totals: &mut ReplayTotals,
        context: &Context<'_>,
        clock: &mut Clock,
    ) -> Option<Job> {
        let (restored, rollout) = (context.plan.stable.as_ref()?, rollback.rollout.as_str());
        // While one of the rollout's own requests is on the wire, its last span can still grow.
        if self.replayer.in_flight || self.live.iter().any(|live| live == rollout) || !self.owes_replay(rollout) {
            return None;
        }
        if self.replayer.not_before.is_some_and(|moment| !clock.has_passed(moment)) {
            return None;
        }
        let mut job = context.share.job(self.bound.stable.as_ref());
        let mut bytes = 0;
        for (log, origin) in context.node.iter() {
            if origin.awaited {
                continue;
            }
            let wanted = choose(Some(&restored.revision), origin).recipe().cloned().zip(self.bound.stable.clone());
            let next = log.files.iter().find_map(|file| self.next_span(file, rollback, wanted.is_some(), totals));
            let Some(((file, span), (recipe, destination))) = next.zip(wanted) else { continue };
            let was_selected = span.delivery != Delivery::NotSelected;
            bytes += span.bytes();
            job.reads.push(Read {
                log: log.key.clone(),
                file: file.clone(),
                resource: origin.resource.clone(),
                until: if file.gzip { span.until } else { span.until.min(file.readable).max(span.from.offset()) },
                closing: Some(match span.end {
                    End::Clean | End::Unfinished => Closing::AsAbandoned,
                    End::GroupsClosed => Closing::Groups,
                    End::Flushed => Closing::Everything,
                }),
                treatment: Treatment::Replay {
                    abandoned: choose(rollback.abandoned.as_ref(), origin).recipe().filter(|_| was_selected).cloned(),
                    reached: span.delivery == Delivery::To(destination.address),
                    restored: recipe,
                    // Under every policy, what no backend took is delivered.
                    policy: if span.delivery == Delivery::Refused { OffsetPolicy::Repair } else { rollback.policy },
                },
                from: span.from,
                inflater: self.replayer.inflaters.remove(&file.id),
            });
            if bytes >= job.max_bytes as u64 {
                break;
            }
        }
        self.replayer.in_flight = !job.reads.is_empty();
        self.replayer.in_flight.then_some(job)
    }

    /// The oldest span of `file` that can be replayed. Those before it are written off.
    fn next_span<'a>(
        &mut self,
        file: &'a LogFile,
        rollback: &Rollback,
        is_wanted: bool,
        totals: &mut ReplayTotals,
    ) -> Option<(&'a LogFile, Span)> {
        loop {
            let span = self.history.first(file.id, &rollback.rollout)?;
            let is_there = span.bytes() == 0 || span.from.offset() < file.readable || (file.gzip && file.readable > 0);
            // Without the abandoned revision there is no telling what it hid.
            if is_wanted && is_there && rollback.abandoned.is_some() {
                return Some((file, span.clone()));
            }
            totals.lost_bytes += if is_wanted { span.bytes() } else { 0 };
            self.history.advance(file.id, &rollback.rollout, None);
        }
    }

    pub(super) fn finish_replay(
        &mut self,
        (ticket, rollout, restored): (&Ticket, &str, &Release),
        completion: Completion,
        totals: &mut ReplayTotals,
        plan: &Plan,
        now: Instant,
    ) {
        self.replayer.in_flight = false;
        let (progress, rejected) = match completion {
            Completion::Acknowledged { progress, rejected } => (progress, rejected),
            Completion::Withdrawn { records } => return self.books.withdraw(records),
            Completion::Failed => return self.replayer.not_before = Some(now + RETRY),
        };
        let delivery = self.acknowledge(ticket, &progress, rejected);
        totals.rejected += rejected;
        let mut pause = Duration::ZERO;
        for progress in progress {
            let (file, reached) = (progress.read.file.id, progress.to.offset());
            let Some(span) = self.history.first(file, rollout) else { continue };
            let is_finished = match progress.ending {
                Ending::Failed(_) => {
                    self.books.read_errors += 1;
                    pause = pause.max(RETRY);
                    continue;
                }
                Ending::Exhausted | Ending::Closed(_) => true,
                Ending::Open => false,
            };
            totals.lost_bytes += if is_finished { span.until.saturating_sub(reached) } else { 0 };
            totals.counts += progress.tally.replay;
            pause += Duration::from_secs_f64((reached - progress.read.from.offset()) as f64 / BYTES_PER_SECOND);
            self.history.advance(file, rollout, (!is_finished).then(|| progress.to.clone()));

            // The range is now the restored revision's, which may be taken back in its turn.
            let is_made_good = !matches!(progress.read.treatment, Treatment::Replay { policy: OffsetPolicy::Keep, .. });
            if is_made_good && plan.records(&restored.rollout) {
                self.record(&restored.rollout, delivery, &progress);
            }
            self.replayer.inflaters.extend(progress.read.inflater.filter(|_| !is_finished).map(|it| (file, it)));
        }
        self.replayer.not_before = Some(now + pause);
    }
}

impl Replayer {
    pub fn forget_files(&mut self, is_needed: impl Fn(FileId) -> bool) {
        self.inflaters.retain(|file, _| is_needed(*file));
    }
}
