//! How a change to a fleet reaches its nodes.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::rollout::MAX_STEPS;
use crate::{Duration, FieldError, NodeCount, OnFailure, Percent, Rollout, Stage, Step, StepKind, is_default};

/// An agent needs a few seconds to start and connect, on the best of nodes.
const LEAST_SILENCE: Duration = Duration::from_secs(5);

/// How a change to the agents is tried, rolled out and taken back. Editing this starts no rollout and abandons none.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct FleetRollout {
    /// The steps before every node gets the change. A fleet takes only canary, without apps, and pause. The default is
    /// canaries on one node, on 10% and on 50%. `[]` goes straight to settling.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(length(max = MAX_STEPS))]
    pub steps: Option<Vec<Step>>,
    /// How long the change is watched on every node before it counts as stable. The default is 30s.
    pub settle: Duration,
    /// The gates that a change must pass.
    pub analysis: FleetAnalysis,
    /// What a failed gate does: Rollback (the default), or Pause, which leaves the candidate where it is.
    pub on_failure: OnFailure,
}

impl Default for FleetRollout {
    fn default() -> Self {
        let Rollout { steps, settle, on_failure, .. } = Rollout::default();
        Self { steps, settle, analysis: FleetAnalysis::default(), on_failure }
    }
}

/// The gates that a change to the agents must pass.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct FleetAnalysis {
    /// A stage waits until its new agents have delivered this many records, unless no pipeline selects any log. The
    /// default is 100. 0 is off.
    pub min_records: u64,
    /// The share of the new agents' records that backends may refuse, beyond the stable agents'. The default is 5%.
    pub max_dropped: Percent,
    /// How long a new agent may fail to start, or deliver nothing where the old one delivered. The default is 30s.
    pub max_silence: Duration,
}

impl Default for FleetAnalysis {
    fn default() -> Self {
        Self { min_records: 100, max_dropped: Percent(5.0), max_silence: Duration::from_secs(30) }
    }
}

impl FleetRollout {
    /// The same policy in a pipeline's form. It lists no steps, so a fleet's first revision goes live at once.
    pub fn policy(&self) -> Rollout {
        let mut policy = Rollout { settle: self.settle, on_failure: self.on_failure, ..Rollout::default() };
        policy.analysis.min_records = self.analysis.min_records;
        policy
    }

    /// The steps to take, checked, with the default where none are listed.
    pub fn plan(&self) -> Result<Vec<StepKind>, FieldError> {
        if self.analysis.max_silence.0 < LEAST_SILENCE.0 {
            let message = format!("must be at least {LEAST_SILENCE}: an agent needs that long to start");
            return Err(FieldError::new("spec.rollout.analysis.maxSilence", message));
        }
        let Some(steps) = &self.steps else {
            let sizes = [NodeCount::Exactly(1), NodeCount::Share(Percent(10.0)), NodeCount::Share(Percent(50.0))];
            return Ok(sizes.map(|nodes| StepKind::Canary(Stage { nodes: Some(nodes), ..Stage::default() })).into());
        };
        if let Some((index, (field, why))) = steps.iter().enumerate().find_map(|(at, step)| Some((at, misfit(step)?))) {
            return Err(FieldError::new(format!("spec.rollout.steps[{index}].{field}"), format!("is refused: {why}")));
        }
        Rollout { steps: Some(steps.clone()), ..Rollout::default() }.plan()
    }
}

/// The field of a step that only a pipeline can use, and why.
fn misfit(step: &Step) -> Option<(&'static str, &'static str)> {
    let canary_has = |field: fn(&Stage) -> bool| step.canary.as_ref().is_some_and(field);
    let misfits = [
        (step.shadow.is_some(), "shadow", "two agents never read on one node, so use a canary"),
        (step.wait_for.is_some(), "waitFor", "a fleet's revision differs from cluster to cluster, so use a pause"),
        (canary_has(|it| it.apps.is_some()), "canary.apps", "one agent reads the whole node, so use nodeSelector"),
        (canary_has(|it| it.mirror.is_some()), "canary.mirror", "a fleet has no output of its own"),
    ];
    misfits.into_iter().find(|(is_set, ..)| *is_set).map(|(_, field, why)| (field, why))
}
