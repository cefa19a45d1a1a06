//! How a change reaches the fleet, and what happens when it is taken back. None of this is part of a revision.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::scalar::keywords;
use crate::{Duration, FieldError, LabelSelector, NodeCount, Percent, is_default};

/// How a change is tried, rolled out and taken back. Editing this starts no rollout and abandons none.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Rollout {
    /// The steps before every agent gets the change. The default is a shadow on 10% of the nodes, then canaries on 10%
    /// and 50%. `[]` goes straight to settling. A first revision goes live at once unless steps are listed.
    #[serde(skip_serializing_if = "is_default")]
    pub steps: Option<Vec<Step>>,
    /// How long the change is watched on every agent before it counts as stable. The default is 30s.
    pub settle: Duration,
    /// The gates that a change must pass.
    pub analysis: Analysis,
    /// Loss that is meant. Everything else is still gated.
    pub expect: Expect,
    /// What a rollback does about the records that the abandoned revision handled.
    pub rollback: RollbackPolicy,
}

impl Default for Rollout {
    fn default() -> Self {
        Self {
            steps: None,
            settle: Duration::from_secs(30),
            analysis: Analysis::default(),
            expect: Expect::default(),
            rollback: RollbackPolicy::default(),
        }
    }
}

/// One step. Set exactly one of `shadow`, `canary` and `pause`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Step {
    /// Compares both revisions on recent and live logs. Stable delivers, so no record can be harmed.
    #[serde(skip_serializing_if = "is_default")]
    pub shadow: Option<Stage>,
    /// Compares both revisions on live logs while the candidate delivers.
    #[serde(skip_serializing_if = "is_default")]
    pub canary: Option<Stage>,
    /// Holds the rollout where it is. The gates stay on.
    #[serde(skip_serializing_if = "is_default")]
    pub pause: Option<Pause>,
}

/// Where and for how long a candidate is tried.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Stage {
    /// A count, or a share of the eligible nodes, rounded up. The default is 10%. Nodes with traffic come first.
    pub nodes: NodeCount,
    /// Only nodes with these labels are eligible.
    #[serde(skip_serializing_if = "is_default")]
    pub node_selector: LabelSelector,
    /// The least time that the step takes. The default is 30s. A gate that fails ends it early.
    pub duration: Duration,
}

impl Default for Stage {
    fn default() -> Self {
        Self {
            nodes: NodeCount::Share(Percent(10.0)),
            node_selector: LabelSelector::default(),
            duration: Duration::from_secs(30),
        }
    }
}

/// A hold in a rollout.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Pause {
    /// How long to hold. Without it, until the pipeline is annotated `lockrise.dev/promote: <candidate revision>`.
    #[serde(skip_serializing_if = "is_default")]
    pub duration: Option<Duration>,
}

/// A step that is known to be of exactly one kind.
#[derive(Clone, Debug, PartialEq)]
pub enum StepKind {
    Shadow(Stage),
    Canary(Stage),
    Pause(Pause),
}

/// The gates that a change must pass.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Analysis {
    /// A stage waits until it has compared this many records, summed over its agents. The default is 100. 0 is off.
    pub min_records: u64,
    /// The share of stable's records that the candidate may drop. The default is 5%. DEBUG and TRACE records, and
    /// those declared in `expect.dropped`, are left out of the count.
    pub max_dropped: Percent,
}

impl Default for Analysis {
    fn default() -> Self {
        Self { min_records: 100, max_dropped: Percent(5.0) }
    }
}

/// Loss that is meant.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Expect {
    /// A CEL condition: records that the change is meant to drop, as the processor that drops them sees them.
    #[serde(skip_serializing_if = "is_default")]
    pub dropped: Option<String>,
}

/// What a rollback does.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RollbackPolicy {
    /// Repair (the default) sends only what the abandoned revision dropped or sent elsewhere. Rewind sends its whole
    /// range again, duplicates included. Keep sends nothing and reports the hole.
    pub offsets: OffsetPolicy,
    /// For how long after a promotion a return to the previous revision counts as a rollback. The default is 1h.
    pub window: Duration,
}

impl Default for RollbackPolicy {
    fn default() -> Self {
        Self { offsets: OffsetPolicy::Repair, window: Duration::from_secs(3600) }
    }
}

keywords! {
    OffsetPolicy {
        Repair = "Repair",
        Rewind = "Rewind",
        Keep = "Keep",
    }
}

impl Rollout {
    /// The steps to take, checked, with the default where none are listed.
    pub fn plan(&self) -> Result<Vec<StepKind>, FieldError> {
        let Some(steps) = &self.steps else {
            let half = Stage { nodes: NodeCount::Share(Percent(50.0)), ..Stage::default() };
            return Ok(vec![
                StepKind::Shadow(Stage::default()),
                StepKind::Canary(Stage::default()),
                StepKind::Canary(half),
            ]);
        };
        steps.iter().enumerate().map(|(index, step)| step.kind(&format!("spec.rollout.steps[{index}]"))).collect()
    }
}

impl Step {
    fn kind(&self, path: &str) -> Result<StepKind, FieldError> {
        let checked = |field: &str, stage: &Stage| {
            stage.node_selector.check(&format!("{path}.{field}.nodeSelector")).map(|()| stage.clone())
        };
        match (&self.shadow, &self.canary, &self.pause) {
            (Some(stage), None, None) => checked("shadow", stage).map(StepKind::Shadow),
            (None, Some(stage), None) => checked("canary", stage).map(StepKind::Canary),
            (None, None, Some(pause)) => Ok(StepKind::Pause(pause.clone())),
            _ => {
                let message = "set exactly one of shadow, canary and pause; with no settings write `pause: {}`";
                Err(FieldError::new(path, message))
            }
        }
    }
}
