//! A sink that is under back-pressure.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Timestamp;
use crate::scalar::keywords;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct SinkStatus {
    /// The sink's name.
    pub name: String,
    /// The worst rung on any node. From best to worst: Retry, Disk, Shed, Pause.
    pub rung: Rung,
    /// How many nodes are on that rung.
    pub nodes: u32,
    /// How full the sink's disk buffer is on the node where it is fullest, in steps of 10.
    pub buffer_percent: u32,
    /// When that rung became the worst.
    pub since: Timestamp,
}

keywords! {
    #[derive(Default, PartialOrd, Ord)]
    Rung {
        #[default]
        Retry = "Retry",
        Disk = "Disk",
        Shed = "Shed",
        Pause = "Pause",
    }
}
