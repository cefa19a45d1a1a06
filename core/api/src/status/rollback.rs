//! The account of one rollout that was taken back.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Release, ReplayProgress, Timestamp};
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
    #[serde(flatten)]
    pub progress: ReplayProgress,
}

/// Nearly all that is asked of a rollback concerns its progress.
impl std::ops::Deref for RollbackStatus {
    type Target = ReplayProgress;

    fn deref(&self) -> &ReplayProgress {
        &self.progress
    }
}
