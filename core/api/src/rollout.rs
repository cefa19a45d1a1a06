//! How a change reaches the fleet, and what happens when it is taken back. None of this is part of a revision.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::scalar::keywords;
use crate::{Analysis, Duration, Expect, FieldError, NodeCount, Percent, Stage, Step, StepKind, is_default};

/// Far above any real rollout.
pub(crate) const MAX_STEPS: usize = 64;
/// Room for a commit id with a prefix. It appears in status.
const MAX_RELEASE_BYTES: usize = 128;

/// How a change is tried, rolled out and taken back. Editing this starts no rollout and abandons none.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Rollout {
    /// The steps before every agent gets the change. The default is a shadow on 10% of the nodes, then canaries on 10%
    /// and 50%. `[]` goes straight to settling. A first revision goes live at once unless steps are listed.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(length(max = MAX_STEPS))]
    pub steps: Option<Vec<Step>>,
    /// How long the change is watched on every agent before it counts as stable. The default is 30s.
    pub settle: Duration,
    /// The gates that a change must pass.
    pub analysis: Analysis,
    /// Loss that is meant. Everything else is still gated.
    pub expect: Expect,
    /// What a failed gate does: Rollback (the default), or Pause, which leaves the candidate where it is.
    pub on_failure: OnFailure,
    /// Names this change, such as a tag or a commit. A waitFor step then matches by this name and not by the hash.
    #[serde(skip_serializing_if = "is_default")]
    pub release: Option<String>,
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
            on_failure: OnFailure::Rollback,
            release: None,
            rollback: RollbackPolicy::default(),
        }
    }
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

keywords! {
    #[derive(Default)]
    OnFailure {
        #[default]
        Rollback = "Rollback",
        Pause = "Pause",
    }
}

impl Rollout {
    /// The steps to take, checked, with the default where none are listed.
    pub fn plan(&self) -> Result<Vec<StepKind>, FieldError> {
        let is_name = |name: &String| (1..=MAX_RELEASE_BYTES).contains(&name.len()) && !name.contains(char::is_control);
        if !self.release.iter().all(is_name) {
            let message = format!("must be 1 to {MAX_RELEASE_BYTES} bytes of printable text");
            return Err(FieldError::new("spec.rollout.release", message));
        }
        let Some(steps) = &self.steps else {
            let half = Stage { nodes: Some(NodeCount::Share(Percent(50.0))), ..Stage::default() };
            return Ok(vec![
                StepKind::Shadow(Stage::default()),
                StepKind::Canary(Stage::default()),
                StepKind::Canary(half),
            ]);
        };
        if steps.len() > MAX_STEPS {
            let message = format!("has {} entries, and the limit is {MAX_STEPS}", steps.len());
            return Err(FieldError::new("spec.rollout.steps", message));
        }
        steps.iter().enumerate().map(|(index, step)| step.kind(&format!("spec.rollout.steps[{index}]"))).collect()
    }
}
