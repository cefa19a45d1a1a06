//! The state of a rollout that is under way.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{NodeSet, Rejection, Release, Timestamp};
use crate::scalar::keywords;
use crate::{Analysis, Expect, OffsetPolicy, OnFailure, PodMatch, Sink, is_default};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Candidate {
    #[serde(flatten)]
    pub release: Release,
    /// When the rollout began, or went on after a failure.
    pub started_at: Timestamp,
    /// The current step, counted from 0.
    pub step: usize,
    /// Shadow, Canary, Pause, WaitFor or Settle.
    pub step_type: StepType,
    /// The steps of the last valid spec, so that the current one is found again after an edit.
    #[serde(skip_serializing_if = "is_default")]
    pub steps: Vec<Mark>,
    /// When the step's time began. Unset while it has no node.
    #[serde(skip_serializing_if = "is_default")]
    pub step_started_at: Option<Timestamp>,
    /// Counts the comparisons of this rollout. Agents start from zero when it changes.
    pub comparison: u32,
    /// A promotion was requested. It ends the current or the next pause.
    #[serde(skip_serializing_if = "is_default")]
    pub promotion_requested: bool,
    /// The names of up to ten nodes of the stage.
    #[serde(skip_serializing_if = "is_default")]
    pub nodes: Vec<String>,
    /// Fingerprints of the nodes where the candidate delivers. While settling, it delivers on all.
    #[serde(skip_serializing_if = "is_default")]
    pub delivering: NodeSet,
    /// Fingerprints of the nodes where the candidate is only compared.
    #[serde(skip_serializing_if = "is_default")]
    pub shadowing: NodeSet,
    /// Fingerprints of former canary nodes. They keep what a rollback needs.
    #[serde(skip_serializing_if = "is_default")]
    pub relieved: NodeSet,
    /// Fingerprints of the nodes that went down while the candidate delivered there.
    #[serde(skip_serializing_if = "is_default")]
    pub fallen: NodeSet,
    /// Fingerprints of the nodes that gave this step no evidence.
    #[serde(skip_serializing_if = "is_default")]
    pub tried: NodeSet,
    /// Fingerprints of the nodes whose agents have been away since before settling began.
    #[serde(skip_serializing_if = "is_default")]
    pub absent: NodeSet,
    /// Nodes that give no evidence are not exchanged before this time.
    #[serde(skip_serializing_if = "is_default")]
    pub exchange_after: Option<Timestamp>,
    /// Fingerprints of the nodes whose agents were crashing before the rollout began.
    #[serde(skip_serializing_if = "is_default")]
    pub crashing: NodeSet,
    /// The containers that the candidate delivers for. Empty means all.
    #[serde(skip_serializing_if = "is_default")]
    pub apps: Vec<PodMatch>,
    /// The containers that the revisions are compared on. Empty means all.
    #[serde(skip_serializing_if = "is_default")]
    pub compared_apps: Vec<PodMatch>,
    /// The sink that gets the candidate's output from the nodes that only compare it.
    #[serde(skip_serializing_if = "is_default")]
    pub mirror: Option<Sink>,
    /// The gates of the last valid spec. They stay on while the spec is invalid.
    pub analysis: Analysis,
    /// `expect` of the last valid spec.
    #[serde(skip_serializing_if = "is_default")]
    pub expect: Expect,
    /// `onFailure` of the last valid spec.
    #[serde(skip_serializing_if = "is_default")]
    pub on_failure: OnFailure,
    /// The failure that has paused the rollout.
    #[serde(skip_serializing_if = "is_default")]
    pub failure: Option<Rejection>,
    /// `rollback.offsets` of the last valid spec.
    #[serde(skip_serializing_if = "is_default")]
    pub offsets: Option<OffsetPolicy>,
}

/// What tells one step from another.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Mark {
    /// Shadow, Canary, Pause or WaitFor.
    pub r#type: StepType,
    /// A hash of its settings.
    pub settings: String,
}

keywords! {
    #[derive(Default)]
    StepType {
        #[default]
        Shadow = "Shadow",
        Canary = "Canary",
        Pause = "Pause",
        WaitFor = "WaitFor",
        Settle = "Settle",
    }
}

impl StepType {
    /// Whether the step chooses nodes and gathers evidence of its own. The others keep what they find.
    pub fn is_stage(self) -> bool {
        !matches!(self, Self::Pause | Self::WaitFor)
    }
}

impl Candidate {
    /// Names the current comparison to agents.
    pub fn stage(&self) -> String {
        format!("{}.{}", self.release.rollout, self.comparison)
    }
}
