//! Takes a lane's recorded ranges of an abandoned rollout through the restored revision.

use std::collections::{BTreeMap, HashMap};
use std::time::{Duration, Instant};

use lockrise_api::OffsetPolicy;
use lockrise_engine::{FileId, Position, ReplayCounts};
use serde::{Deserialize, Serialize};

use super::Context;
use super::history::{Delivery, End, Span};
use super::lane::{Answer, Lane};
use super::order::{Draft, Task, Ticket, Work, portions};
use super::plan::{Plan, Rollback};
use super::scope::choose;
use crate::clock::Clock;
use crate::logs::{Inflater, LogFile};
use crate::worker::{Closing, Ending, Read, Treatment};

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
    not_before: Option<Instant>,
    inflaters: HashMap<FileId, Inflater>,
}

impl Lane {
    /// Whether `rollout` has ranges here that are not replayed yet, or may still add some.
    pub(super) fn owes_replay(&self, rollout: &str) -> bool {
        self.busy.iter().any(|(task, _)| matches!(task, Task::Live(its) | Task::Spill(its) | Task::Drain { sender: its, .. } if its == rollout))
            || self.history.of(rollout).next().is_some()
            || self.queue.entries().any(|entry| entry.rollout == rollout)
    }

    pub(super) fn next_replay(
        &mut self,
        rollback: &Rollback,
        replays: &mut BTreeMap<String, ReplayTotals>,
        context: &Context<'_>,
        clock: &mut Clock,
    ) -> Option<Draft> {
        let restored = context.plan.stable.as_ref()?;
        self.history.of(&rollback.rollout).next()?;
        let is_resting = self.replayer.not_before.is_some_and(|moment| !clock.has_passed(moment));
        if is_resting || self.busy.iter().any(|(task, _)| matches!(task, Task::Replay { .. })) {
            return None;
        }
        let task = Task::Replay { abandoned: rollback.rollout.clone(), restored: restored.rollout.clone() };
        let delivery = context.plan.release(self.bound.side_of_task(&task))?.revision.program.delivery();
        let mut job = self.limit(&task, context.share.job(self.bound.stable.as_ref()), delivery, clock)?;
        let totals = replays.entry(rollback.rollout.clone()).or_default();
        let mut chosen = None;
        let mut bytes = 0;
        for (log, origin) in context.node.iter() {
            if origin.awaited {
                continue;
            }
            let wanted = choose(Some(&restored.revision), origin).recipe().cloned().zip(self.bound.stable.clone());
            let next = log.files.iter().find_map(|file| self.next_span(file, rollback, wanted.is_some(), totals));
            let Some(((file, span), (recipe, destination))) = next.zip(wanted) else { continue };
            let route = destination.sink.route(&origin.resource);
            if *chosen.get_or_insert_with(|| route.clone()) != route {
                continue;
            }
            let was_selected = span.delivery != Delivery::NotSelected;
            bytes += span.bytes();
            job.reads.push(Read {
                log: log.key.clone(),
                file: file.clone(),
                resource: origin.resource.clone(),
                workload: origin.workload().clone(),
                until: if file.gzip { span.until } else { span.until.min(file.readable).max(span.from.offset()) },
                closing: Some(closing_of(&span)),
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
        let route = chosen?;
        self.busy.push((task.clone(), route.clone()));
        Some(Draft { task, work: Work::Send(job), destination: self.bound.stable.clone(), route })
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
                return Some((file, span));
            }
            totals.lost_bytes += if is_wanted { span.bytes() } else { 0 };
            self.history.advance(file.id, &rollback.rollout, Position::at(span.until), true);
        }
    }

    pub(super) fn finish_replay(
        &mut self,
        ticket: &Ticket,
        [rollout, restored]: [&str; 2],
        Answer { progress, rejected, at }: Answer,
        (plan, totals): (&Plan, &mut ReplayTotals),
        now: Instant,
    ) {
        let delivery = self.acknowledge(ticket, &portions(&progress), rejected, at);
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
                Ending::Exhausted => true,
                // The span has grown if one of the rollout's own requests landed meanwhile.
                Ending::Closed(closing) => {
                    reached >= span.until.min(progress.read.file.readable) && closing == closing_of(&span)
                }
                Ending::Open => false,
            };
            totals.lost_bytes += if is_finished { span.until.saturating_sub(reached) } else { 0 };
            totals.counts += progress.tally.replay;
            pause += Duration::from_secs_f64((reached - progress.read.from.offset()) as f64 / BYTES_PER_SECOND);
            self.history.advance(file, rollout, progress.to.clone(), is_finished);

            // The range is now the restored revision's, which may be taken back in its turn.
            let is_made_good = !matches!(progress.read.treatment, Treatment::Replay { policy: OffsetPolicy::Keep, .. });
            if is_made_good && plan.records(restored) {
                self.history.record(file, Span::of(&progress, restored, delivery));
            }
            self.replayer.inflaters.extend(progress.read.inflater.filter(|_| !is_finished).map(|it| (file, it)));
        }
        self.replayer.not_before = Some(now + pause);
    }
}

fn closing_of(span: &Span) -> Closing {
    match span.end {
        End::Clean | End::Unfinished => Closing::AsAbandoned,
        End::GroupsClosed => Closing::Groups,
        End::Flushed => Closing::Everything,
    }
}

impl Replayer {
    pub fn rest(&mut self, now: Instant) {
        self.not_before = Some(now + RETRY);
    }

    pub fn forget_files(&mut self, is_needed: impl Fn(FileId) -> bool) {
        self.inflaters.retain(|file, _| is_needed(*file));
    }
}
