//! The gates on what a candidate does to the records, in words that say what happened and how to accept it.

use super::{Case, Evidence, Failure};
use crate::rollout::Desired;
use crate::rollout::words::{count, excerpt};

/// A longer condition would crowd everything else out of a message.
const MAX_QUOTED_CONDITION_BYTES: usize = 400;

pub fn judge(case: &Case) -> Option<Failure> {
    let candidate = case.candidate;
    let evidence = Evidence::gather(candidate, &case.staged);
    if !evidence.fails(case.step_is_over) {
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
        case.pass.observed.desired.ok().zip(culprit).and_then(|(desired, (name, _))| condition_of(desired, name));
    Some(Failure::of_gate(cause, advice(condition, candidate.expect.dropped.as_deref())))
}

/// The condition of the processor that agents call `name`.
fn condition_of<'a>(desired: &'a Desired, name: &str) -> Option<&'a str> {
    let mut steps = desired.pipeline.as_ref()?.steps().ok()?.into_iter().enumerate();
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
#[path = "data_tests.rs"]
mod tests;
