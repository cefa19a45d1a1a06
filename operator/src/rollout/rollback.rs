//! Opens the account of a rollback, and keeps it until every node that may hold its ranges has finished or is gone.

use lockrise_api::OffsetPolicy;
use lockrise_api::status::{Candidate, NodeSet, Release, ReplayFigures, RollbackStatus, StepType};
use lockrise_protocol::Replay;

use super::{Agent, Pass, Subject, words};
use crate::events::Event;

/// Finished accounts beyond this many entries are dropped. An unfinished one never is.
const KEPT: usize = 5;

pub fn abandon(pass: &mut Pass, candidate: Candidate, reason: &str) {
    let holders = match candidate.step_type {
        StepType::Settle => pass.agents.iter().map(|agent| agent.id).collect(),
        _ => candidate.delivering.union(&candidate.relieved).copied().collect(),
    };
    open(pass, candidate.release, holders, candidate.offsets.unwrap_or(OffsetPolicy::Repair), reason);
}

pub fn open(pass: &mut Pass, abandoned: Release, holders: NodeSet, offsets: OffsetPolicy, reason: &str) {
    // A fleet's old agents go on from the new ones' offsets, with nothing to replay.
    if pass.observed.subject != Subject::Pipeline {
        return;
    }
    let rollback = RollbackStatus {
        abandoned,
        reason: reason.to_owned(),
        time: pass.clock.now,
        offsets,
        resend_changed: false,
        done: holders.is_empty(),
        figures: ReplayFigures::default(),
        pending_bytes: 0,
        nodes_lost: 0,
        waiting_for: holders,
        finished: ReplayFigures::default(),
    };
    pass.status.rollbacks.insert(0, rollback);
}

pub fn account(pass: &mut Pass) {
    for rollback in pass.status.rollbacks.iter_mut().filter(|rollback| !rollback.done) {
        update(rollback, &pass.agents);
        if rollback.done {
            pass.events.push(Event::normal("RollbackFinished", words::replay(rollback)));
        }
    }
    let mut position = 0;
    pass.status.rollbacks.retain(|rollback| {
        position += 1;
        position <= KEPT || !rollback.done
    });
}

/// A node's final figures move into the status as it is struck off, so a restart of the operator loses none.
fn update(rollback: &mut RollbackStatus, agents: &[&Agent]) {
    let waiting = std::mem::take(&mut rollback.waiting_for);
    let mut lost = waiting.len();
    let (mut unfinished, mut pending_bytes, mut all_heard) = (ReplayFigures::default(), 0u64, true);
    for agent in agents.iter().filter(|agent| waiting.contains(&agent.id)) {
        lost = lost.saturating_sub(1);
        let mut replays = agent.report.iter().flat_map(|report| &report.replays);
        match replays.find(|replay| replay.rollout == rollback.abandoned.rollout) {
            Some(replay) if replay.done => {
                rollback.finished = rollback.finished.zip(figures(replay), u64::saturating_add);
                continue;
            }
            Some(replay) => {
                unfinished = unfinished.zip(figures(replay), u64::saturating_add);
                pending_bytes = pending_bytes.saturating_add(replay.pending_bytes);
            }
            None => all_heard = false,
        }
        rollback.waiting_for.insert(agent.id);
    }
    rollback.nodes_lost = rollback.nodes_lost.saturating_add(lost);
    rollback.figures = rollback.figures.zip(rollback.finished.zip(unfinished, u64::saturating_add), u64::max);
    rollback.pending_bytes = if all_heard { pending_bytes } else { pending_bytes.max(rollback.pending_bytes) };
    rollback.done = rollback.waiting_for.is_empty();

    // The API server refuses anything larger, and a status that cannot be written would stop every later rollout.
    let storable = |figure: u64, _| figure.min(i64::MAX as u64);
    rollback.figures = rollback.figures.zip(rollback.figures, storable);
    rollback.pending_bytes = storable(rollback.pending_bytes, 0);
    rollback.finished =
        if rollback.done { ReplayFigures::default() } else { rollback.finished.zip(rollback.figures, u64::min) };
}

fn figures(replay: &Replay) -> ReplayFigures {
    let Replay { repaired, duplicates, dropped, changed, withheld, lost_bytes, rejected, .. } = *replay;
    ReplayFigures { repaired, duplicates, dropped, changed, withheld, lost_bytes, rejected }
}

#[cfg(test)]
#[path = "rollback_tests.rs"]
mod tests;
