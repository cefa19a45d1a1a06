//! What matters about a node.

use std::sync::Arc;
use std::time::SystemTime;

use k8s_openapi::api::core::v1 as core;
use lockrise_api::Labels;
use lockrise_api::status::{NodeId, Timestamp};

#[derive(Clone, Debug, PartialEq)]
pub struct Node {
    pub id: NodeId,
    pub labels: Arc<Labels>,
    pub taints: Vec<core::Taint>,
    pub ready: bool,
    pub created_at: Timestamp,
}

impl Node {
    pub fn of(core::Node { metadata, spec, status }: core::Node) -> Self {
        let conditions = status.and_then(|status| status.conditions).unwrap_or_default();
        Self {
            id: NodeId::of(&metadata.name.unwrap_or_default()),
            labels: Arc::new(metadata.labels.unwrap_or_default()),
            taints: spec.and_then(|spec| spec.taints).unwrap_or_default(),
            ready: conditions.iter().any(|condition| condition.type_ == "Ready" && condition.status == "True"),
            created_at: metadata.creation_timestamp.map(|time| SystemTime::from(time.0).into()).unwrap_or_default(),
        }
    }
}
