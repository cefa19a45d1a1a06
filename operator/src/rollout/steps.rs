//! Takes a candidate through its steps: judges the current one, and holds, moves on or rolls back.

use std::time::Duration;

use lockrise_api::status::{Candidate, NodeSet, StepType};
use lockrise_api::{PROMOTE_ANNOTATION, StepKind};

use super::gates::{self, Case, Evidence, Failure};
use super::words::{count, nodes, sink_failure};
use super::{Agent, Desired, Pass, rejection, requests, revisions, staging};
use crate::events::Event;

/// Enough to see where a small canary runs.
const NAMED_NODES: usize = 10;

/// Why a rollout is not moving on just now.
pub struct Hold {
    pub reason: &'static str,
    pub detail: String,
}

/// Moves the candidate as far as it may go. If it is still a candidate then, and the spec is valid, says why.
pub fn advance(pass: &mut Pass) -> Option<Hold> {
    let mut candidate = pass.status.candidate.take()?;
    let desired = pass.observed.desired.ok();
    if let Some(desired) = desired {
        adopt_policy(pass, &mut candidate, desired);
    }
    let hold = loop {
        // Before a change of nodes, which discards evidence, and again for the nodes that the step may pass with.
        let mut verdict = judge(pass, &candidate, desired);
        if let (None, Some(desired)) = (&verdict, desired) {
            restage(pass, &mut candidate, desired);
            verdict = judge(pass, &candidate, Some(desired));
        }
        if let Some(rejection) = verdict {
            rejection::roll_back(pass, candidate, rejection);
            return None;
        }
        let Some(desired) = desired else { break None };
        if let Some(hold) = hold(pass, &candidate, desired) {
            break Some(hold);
        }
        match candidate.step_type {
            StepType::Settle => {
                revisions::promote(pass, desired, candidate.release);
                return None;
            }
            StepType::Pause => candidate.promotion_requested = false,
            StepType::Shadow | StepType::Canary | StepType::WaitFor => {}
        }
        let next = candidate.step.saturating_add(1);
        enter(pass, &mut candidate, desired, next);
    };
    pass.status.candidate = Some(candidate);
    hold
}

fn judge(pass: &Pass, candidate: &Candidate, desired: Option<&Desired>) -> Option<Failure> {
    let step_is_over = desired.is_some_and(|desired| is_over(pass, candidate, desired));
    gates::judge(&Case { pass, candidate, staged: staging::staged(candidate, &pass.agents), step_is_over })
}

fn restage(pass: &Pass, candidate: &mut Candidate, desired: &Desired) {
    let step = step(candidate, desired);
    gates::note_crashing(pass, candidate);
    staging::restage(pass, candidate, step);
    let staged = staging::staged(candidate, &pass.agents);
    candidate.nodes = staged.iter().take(NAMED_NODES).map(|agent| agent.node.to_string()).collect();
    if staged.is_empty() && candidate.step_type != StepType::Pause {
        candidate.step_started_at = None;
    } else {
        candidate.step_started_at.get_or_insert(pass.clock.now);
    }
}

/// Begins step `index`. The one after the last is settling.
pub fn enter(pass: &mut Pass, candidate: &mut Candidate, desired: &Desired, index: usize) {
    gates::note_crashing(pass, candidate);
    candidate.step = index;
    candidate.step_type = type_of(desired.steps.get(index));
    candidate.step_started_at = None;
    candidate.tried.clear();
    candidate.exchange_after = None;
    // A pause goes on with the comparison that it finds.
    if candidate.step_type != StepType::Pause {
        candidate.comparison = candidate.comparison.wrapping_add(1);
    }
    if candidate.step_type == StepType::Settle {
        candidate.absent = pass.agents.iter().filter(|agent| !agent.is_connected()).map(|agent| agent.id).collect();
        (candidate.apps, candidate.compared_apps, candidate.mirror) = Default::default();
        for set in [&mut candidate.delivering, &mut candidate.shadowing, &mut candidate.relieved] {
            *set = NodeSet::default();
        }
    }
    let reason = match candidate.step_type {
        StepType::Shadow => "ShadowStarted",
        StepType::Canary => "CanaryStarted",
        StepType::Pause => "Paused",
        StepType::WaitFor => "WaitingForCluster",
        StepType::Settle => "Settling",
    };
    pass.events.push(Event::normal(reason, format!("{}.", position(candidate, desired))));
}

/// For example `Revision 7d9fa9ad is at step 2 of 3 (canary)`.
pub fn position(candidate: &Candidate, desired: &Desired) -> String {
    let revision = &candidate.release.revision;
    if candidate.step_type == StepType::Settle {
        return format!("Revision {revision} is settling on every agent");
    }
    let kind = candidate.step_type.to_string().to_lowercase();
    format!("Revision {revision} is at step {} of {} ({kind})", candidate.step.saturating_add(1), desired.steps.len())
}

/// An edit of the policy applies at once and abandons nothing.
fn adopt_policy(pass: &mut Pass, candidate: &mut Candidate, desired: &Desired) {
    let policy = &desired.policy;
    candidate.analysis = policy.analysis.clone();
    candidate.offsets = Some(policy.rollback.offsets);
    if candidate.expect != policy.expect {
        // What was counted so far was excused by another rule.
        candidate.expect = policy.expect.clone();
        candidate.comparison = candidate.comparison.wrapping_add(1);
        candidate.step_started_at.take_if(|_| candidate.step_type != StepType::Pause);
    }
    if type_of(step(candidate, desired)) != candidate.step_type {
        enter(pass, candidate, desired, candidate.step);
    }
}

/// None while settling, which no edit of the steps undoes.
fn step<'a>(candidate: &Candidate, desired: &'a Desired) -> Option<&'a StepKind> {
    desired.steps.get(candidate.step).filter(|_| candidate.step_type != StepType::Settle)
}

fn type_of(step: Option<&StepKind>) -> StepType {
    match step {
        Some(StepKind::Shadow(_)) => StepType::Shadow,
        Some(StepKind::Canary(_)) => StepType::Canary,
        Some(StepKind::Pause(_)) => StepType::Pause,
        Some(StepKind::WaitFor(_)) => StepType::WaitFor,
        None => StepType::Settle,
    }
}

fn duration(candidate: &Candidate, desired: &Desired) -> Option<Duration> {
    match step(candidate, desired) {
        Some(StepKind::Shadow(stage) | StepKind::Canary(stage)) => Some(stage.duration.0),
        Some(StepKind::Pause(pause)) => pause.duration.map(|duration| duration.0),
        Some(StepKind::WaitFor(_)) => None,
        None => Some(desired.policy.settle.0),
    }
}

fn is_over(pass: &Pass, candidate: &Candidate, desired: &Desired) -> bool {
    let end = candidate.step_started_at.zip(duration(candidate, desired)).map(|(start, duration)| start + duration);
    (candidate.step_type == StepType::Pause && candidate.promotion_requested)
        || end.is_some_and(|end| pass.clock.has_reached(end))
}

fn hold(pass: &Pass, candidate: &Candidate, desired: &Desired) -> Option<Hold> {
    let staged = &staging::staged(candidate, &pass.agents);
    let hold = |reason, detail| Some(Hold { reason, detail });
    let is_pause = candidate.step_type == StepType::Pause;
    let is_over = is_over(pass, candidate, desired);
    if is_pause && !is_over {
        let value = requests::fresh_value(&candidate.release.revision, pass.status.requests.promote.as_deref());
        let length = duration(candidate, desired).map(lockrise_api::Duration);
        let ends = length.map(|length| format!("it ends after {length}, or sooner if you "));
        let how = ends.unwrap_or_else(|| "to go on, ".to_owned());
        return hold("Paused", format!("{how}annotate the pipeline with {PROMOTE_ANNOTATION}={value}"));
    }
    if !is_pause && staged.iter().all(|agent| agent.is_down()) {
        return hold("NoAgents", "it waits for an agent to connect on a node that the step may use".to_owned());
    }

    let stage = candidate.stage();
    let reports = || {
        let comparing = staged.iter().filter(|agent| agent.comparison(&stage).is_some());
        comparing.filter_map(|agent| Some((agent, agent.live_report()?)))
    };
    if let Some((agent, failure)) = reports().find_map(|(agent, report)| Some((agent, report.failing_sinks.first()?))) {
        let failure = sink_failure(failure, agent);
        return hold("SinkFailing", format!("{failure}, so the rollout holds until the sink answers"));
    }
    let evidence = Evidence::gather(candidate, staged);
    if !is_over {
        return hold("Analysing", format!("on {}, {evidence}", nodes(staged)));
    }

    let is_excused =
        |agent: &Agent| agent.is_down() || (candidate.absent.contains(&agent.id) && !agent.is_in_grace(&pass.clock));
    let has_answered = |agent: &Agent| agent.is_connected() && agent.comparison(&stage).is_some();
    let silent: Vec<&Agent> =
        staged.iter().copied().filter(|agent| !has_answered(agent) && !is_excused(agent)).collect();
    if !silent.is_empty() {
        return hold("WaitingForAgents", format!("it waits to hear from {}", nodes(&silent)));
    }
    if let Some((agent, _)) = reports().find(|(_, report)| report.probing) {
        return hold("ProbingSink", format!("a changed sink has not yet answered the probe from {}", agent.node));
    }
    if !is_pause && (reports().next().is_none() || !evidence.is_enough()) {
        let (compared, needed) = (count(evidence.records, "record"), candidate.analysis.min_records);
        let detail = format!("it waits for evidence: {compared} compared, and analysis.minRecords is {needed}");
        return hold("InsufficientEvidence", detail);
    }
    None
}

#[cfg(test)]
#[path = "steps_tests.rs"]
mod tests;
