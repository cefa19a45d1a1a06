//! Chooses the nodes of a stage.
//!
//! A node that has delivered with the candidate is never dropped to make a stage smaller. One that is exchanged stays
//! named in the rollout, because its agent must keep the ranges that a rollback would replay.

use std::cmp::Reverse;
use std::time::Duration;

use lockrise_api::status::{Candidate, NodeSet, StepType};
use lockrise_api::{Stage, StepKind};

use super::gates::Evidence;
use super::{Agent, Pass, Presence};

/// How long nodes get to show any evidence. A shadow reads recent logs at once, so a node with traffic needs far less.
const PATIENCE: Duration = Duration::from_secs(3);
/// The rest after every node was tried in vain, so that an idle pipeline causes few writes.
const REST: Duration = Duration::from_secs(60);
/// Agents round their traffic to a power of two, so a smaller difference may be none.
const BUSIER: u64 = 4;

/// The agents that compare the two revisions.
pub fn staged<'a>(candidate: &Candidate, agents: &[&'a Agent]) -> Vec<&'a Agent> {
    let takes_part = |agent: &&Agent| match candidate.step_type {
        StepType::Settle => agent.presence != Presence::Vacant || agent.report.is_some(),
        _ => is_picked(candidate, agent),
    };
    agents.iter().copied().filter(takes_part).collect()
}

/// Whether the agent runs the candidate, or has delivered with it.
pub fn was_given(candidate: &Candidate, agent: &Agent) -> bool {
    candidate.step_type == StepType::Settle || is_picked(candidate, agent) || candidate.relieved.contains(&agent.id)
}

fn is_picked(candidate: &Candidate, agent: &Agent) -> bool {
    candidate.delivering.contains(&agent.id) || candidate.shadowing.contains(&agent.id)
}

pub fn restage(pass: &Pass, candidate: &mut Candidate, step: Option<&StepKind>) {
    let known: NodeSet = pass.agents.iter().map(|agent| agent.id).collect();
    // A node that has delivered keeps its ranges on its disk, and its agent may come back.
    candidate.relieved.extend(candidate.delivering.difference(&known));
    for set in [&mut candidate.delivering, &mut candidate.shadowing, &mut candidate.tried] {
        set.retain(|id| known.contains(id));
    }
    // An agent that has never started on a new node has not seen the candidate.
    let is_new = |agent: &Agent| {
        agent.report.is_none() && candidate.step_started_at.is_some_and(|start| start < agent.node_created_at)
    };
    let still_absent =
        |agent: &&&Agent| !agent.is_connected() && (candidate.absent.contains(&agent.id) || is_new(agent));
    candidate.absent = pass.agents.iter().filter(still_absent).map(|agent| agent.id).collect();

    if let Some(StepKind::Shadow(stage) | StepKind::Canary(stage)) = step {
        // An agent that is silent on a healthy node keeps its place: the candidate may have killed it, and must not
        // be handed one node after another.
        for agent in pass.agents.iter().filter(|agent| agent.is_down()) {
            relieve(candidate, agent);
        }
        aim(candidate, stage);
        let eligible = ranked(pass, candidate, stage);
        fill(candidate, stage, &eligible);
        exchange_idle(pass, candidate, &eligible);
    }
}

fn aim(candidate: &mut Candidate, stage: &Stage) {
    candidate.mirror = stage.mirror.clone();
    candidate.compared_apps = stage.apps.iter().cloned().collect();
    if candidate.step_type == StepType::Canary {
        candidate.apps = candidate.compared_apps.clone();
    }
}

/// The nodes that the step may use, best first: those already staged, then the untried, each by traffic.
fn ranked<'a>(pass: &Pass<'a>, candidate: &Candidate, stage: &Stage) -> Vec<&'a Agent> {
    let mut eligible = pass.agents.clone();
    eligible.retain(|agent| stage.node_selector.matches(&agent.labels));
    eligible.sort_by_cached_key(|agent| {
        (!is_picked(candidate, agent), candidate.tried.contains(&agent.id), Reverse(agent.traffic()), agent.id)
    });
    eligible
}

fn fill(candidate: &mut Candidate, stage: &Stage, eligible: &[&Agent]) {
    let members = eligible.iter().filter(|agent| agent.presence != Presence::Vacant || is_picked(candidate, agent));
    let delivering = eligible.iter().filter(|agent| candidate.delivering.contains(&agent.id)).count();
    let room = stage.size(members.count()).saturating_sub(delivering);

    let shadowed = std::mem::take(&mut candidate.shadowing);
    let available = |agent: &&&Agent| {
        !candidate.delivering.contains(&agent.id) && (agent.is_connected() || shadowed.contains(&agent.id))
    };
    let picks: Vec<&&Agent> = eligible.iter().filter(available).take(room).collect();
    for agent in picks {
        pick(candidate, agent);
    }
}

/// While the stage lacks evidence, gives the places of nodes that offer none to others.
fn exchange_idle(pass: &Pass, candidate: &mut Candidate, eligible: &[&Agent]) {
    let staged = staged(candidate, &pass.agents);
    if staged.is_empty() || Evidence::gather(candidate, &staged).is_enough() {
        return;
    }
    let now = pass.clock.now;
    let mut spares: Vec<&Agent> = eligible.to_vec();
    spares.retain(|agent| agent.is_connected() && !is_picked(candidate, agent));
    if spares.is_empty() || !pass.clock.has_reached(*candidate.exchange_after.get_or_insert(now + PATIENCE)) {
        return;
    }

    let stage = candidate.stage();
    let mut untried = spares.iter().filter(|spare| !candidate.tried.contains(&spare.id)).peekable();
    let mut exchanges = Vec::new();
    let mut has_idle_node = false;
    for agent in eligible.iter().filter(|agent| is_picked(candidate, agent)) {
        let (Some(report), Some(comparison)) = (agent.live_report(), agent.comparison(&stage)) else { continue };
        // A sink that does not answer stops the reading, on any node.
        if report.probing || !report.failing_sinks.is_empty() {
            continue;
        }
        let is_idle = comparison.records == 0 && report.recent_records == 0;
        let is_busier = |spare: &&&Agent| spare.traffic().0 >= report.recent_records.max(1).saturating_mul(BUSIER);
        match untried.next_if(|spare| is_idle || is_busier(spare)) {
            Some(spare) => exchanges.push((*agent, *spare)),
            None => has_idle_node |= is_idle || spares.iter().any(|spare| is_busier(&spare)),
        }
    }

    if !exchanges.is_empty() {
        for (agent, spare) in exchanges {
            relieve(candidate, agent);
            candidate.tried.insert(agent.id);
            pick(candidate, spare);
        }
        candidate.exchange_after = Some(now + PATIENCE);
    } else if has_idle_node {
        candidate.tried.clear();
        candidate.exchange_after = Some(now + REST);
    }
    // A change of traffic wakes nobody, so look again.
    pass.clock.has_reached(now + PATIENCE);
}

fn pick(candidate: &mut Candidate, agent: &Agent) {
    if candidate.step_type == StepType::Canary {
        candidate.relieved.remove(&agent.id);
        candidate.delivering.insert(agent.id);
    } else {
        candidate.shadowing.insert(agent.id);
    }
}

fn relieve(candidate: &mut Candidate, agent: &Agent) {
    candidate.shadowing.remove(&agent.id);
    if candidate.delivering.remove(&agent.id) {
        candidate.relieved.insert(agent.id);
    }
}

#[cfg(test)]
#[path = "staging_tests.rs"]
mod tests;
