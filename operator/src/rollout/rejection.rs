//! The gates' verdict against a candidate, in words that say what happened and how to accept it.

use lockrise_api::status::{Candidate, Rejection, StepType};

use super::evidence::Evidence;
use super::words::{count, excerpt};
use super::{Desired, Pass, rollback, staging};
use crate::events::Event;

/// A longer condition would crowd everything else out of a message.
const MAX_QUOTED_CONDITION_BYTES: usize = 400;

pub fn judge(pass: &Pass, candidate: &Candidate, step_is_over: bool) -> Option<Rejection> {
    let revision = &candidate.release.revision;
    let outcome = match candidate.step_type {
        StepType::Settle => "was rolled back while settling",
        _ if !candidate.delivering.is_empty() || !candidate.relieved.is_empty() => "was rolled back from its canary",
        _ => "was refused in shadow, with no record harmed",
    };
    let rejection = |reason: &str, cause: String, advice| Rejection {
        revision: revision.clone(),
        generation: pass.observed.generation,
        reason: reason.to_owned(),
        message: format!("Revision {revision} {outcome}: {cause}."),
        advice,
    };

    let staged = staging::staged(candidate, &pass.agents);
    if let Some((agent, why)) = staged.iter().find_map(|agent| Some((agent, agent.load_failure(revision)?))) {
        let cause = format!("the agent on {} could not load it: {}", agent.node, excerpt(why));
        return Some(rejection("LoadFailed", cause, String::new()));
    }

    let evidence = Evidence::gather(candidate, &staged);
    if !evidence.fails(step_is_over) {
        return None;
    }
    let mut cause = format!(
        "gate maxDropped failed: it dropped {} of {} that stable delivers ({:.1}%, limit {})",
        evidence.dropped,
        count(evidence.judged, "record"),
        evidence.dropped_percent(),
        candidate.analysis.max_dropped,
    );
    let culprit = evidence.culprit();
    if let Some((name, dropped)) = culprit {
        cause += &format!(", {dropped} of them by {}", excerpt(name));
    }
    let condition =
        pass.observed.desired.ok().zip(culprit).and_then(|(desired, (name, _))| condition_of(desired, name));
    Some(rejection("GateFailed", cause, advice(condition, candidate.expect_dropped.as_deref())))
}

pub fn roll_back(pass: &mut Pass, candidate: Candidate, rejection: Rejection) {
    pass.events.push(Event::warning(&rejection.reason, rejection.message.clone()));
    rollback::abandon(pass, candidate, &rejection.reason);
    pass.status.rejected = Some(rejection);
}

/// The condition of the processor that agents call `name`.
fn condition_of<'a>(desired: &'a Desired, name: &str) -> Option<&'a str> {
    let mut steps = desired.revision.steps().ok()?.into_iter().enumerate();
    steps.find(|(index, step)| step.name == Some(name) || name.starts_with(&format!("processors[{index}]")))?.1.when
}

fn advice(condition: Option<&str>, declared: Option<&str>) -> String {
    let wanted = condition.map(|condition| match declared {
        Some(declared) => format!("({}) || ({})", declared.trim(), condition.trim()),
        None => condition.trim().to_owned(),
    });
    let quoted = match wanted.filter(|wanted| wanted.len() <= MAX_QUOTED_CONDITION_BYTES) {
        // Only YAML's double quotes, which are JSON's, keep a line break on one line.
        Some(wanted) if wanted.contains(char::is_control) => serde_json::Value::from(wanted).to_string(),
        Some(wanted) => format!("'{}'", wanted.replace('\'', "''")),
        None => "'<a condition that matches those records>'".to_owned(),
    };
    format!("If the loss is meant, declare it in spec.rollout.expect.dropped: `expect: {{dropped: {quoted}}}`.")
}

#[cfg(test)]
#[path = "rejection_tests.rs"]
mod tests;
