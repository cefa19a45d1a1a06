//! The account of one rollout that was taken back.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{NodeSet, Release, Timestamp};
use crate::{OffsetPolicy, is_default};

/// One rollout that was taken back. Figures are summed over agents and sinks.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RollbackStatus {
    #[serde(flatten)]
    pub abandoned: Release,
    /// GateFailed, LoadFailed, Aborted, UpstreamRolledBack, Superseded, Reverted or FleetChanged.
    pub reason: String,
    /// When it was taken back.
    pub time: Timestamp,
    /// The policy that applies: Repair, Rewind or Keep.
    pub offsets: OffsetPolicy,
    /// A gate failed on records that were changed, so a repair sends those again.
    #[serde(default, skip_serializing_if = "is_default")]
    pub resend_changed: bool,
    /// Every agent that may have delivered with the revision has finished or is gone. The figures are final.
    pub done: bool,
    #[serde(flatten)]
    pub figures: ReplayFigures,
    /// Input that is still to be replayed.
    pub pending_bytes: u64,
    /// Nodes that left before they had finished. What they did not replay is in no figure.
    #[serde(default, skip_serializing_if = "is_default")]
    pub nodes_lost: usize,
    /// Fingerprints of the nodes that have not finished.
    #[serde(default, skip_serializing_if = "is_default")]
    pub waiting_for: NodeSet,
    /// While others are still at work: the figures of the nodes that have finished.
    #[serde(default, skip_serializing_if = "is_default")]
    pub finished: ReplayFigures,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ReplayFigures {
    /// Repair, Rewind: records sent now that the abandoned revision had not delivered.
    pub repaired: u64,
    /// Rewind: records sent a second time.
    pub duplicates: u64,
    /// Keep: records that stable would have delivered and the abandoned revision did not. The hole.
    pub dropped: u64,
    /// Keep, Repair: records delivered in another form than stable's, and not sent again.
    pub changed: u64,
    /// Records not sent, because a `sensitive` processor of the abandoned revision took effect on them.
    pub withheld: u64,
    /// Input that was gone before it could be replayed.
    pub lost_bytes: u64,
    /// Records replayed, but refused by the backend as invalid or too old.
    pub rejected: u64,
}

impl ReplayFigures {
    /// Combines each figure with its counterpart.
    pub fn zip(self, other: Self, combine: fn(u64, u64) -> u64) -> Self {
        Self {
            repaired: combine(self.repaired, other.repaired),
            duplicates: combine(self.duplicates, other.duplicates),
            dropped: combine(self.dropped, other.dropped),
            changed: combine(self.changed, other.changed),
            withheld: combine(self.withheld, other.withheld),
            lost_bytes: combine(self.lost_bytes, other.lost_bytes),
            rejected: combine(self.rejected, other.rejected),
        }
    }
}
