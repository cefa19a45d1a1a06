//! Keeps a label on the leader's pod and off the others. The agents' Service selects by it.

use futures::StreamExt;
use k8s_openapi::api::core::v1::Pod;
use kube::runtime::watcher::Config;
use kube::{Api, ResourceExt};
use serde_json::json;

use crate::settings::{LEADER_LABEL, OPERATOR_PODS};
use crate::watch::{Change, changes};
use crate::{Context, metadata};

/// A former leader may be dead or cut off, so its successor takes the label from it.
pub async fn run(Context { client, settings, .. }: Context) {
    let pods = Api::<Pod>::namespaced(client, &settings.namespace);
    let mut changes = changes(pods.clone(), Config::default().labels(OPERATOR_PODS));
    while let Some(change) = changes.next().await {
        let Change::Put(pod) = change else { continue };
        let wanted = (pod.name_any() == settings.pod_name).then_some("true");
        if pod.labels().get(LEADER_LABEL).map(String::as_str) != wanted {
            metadata::merge(&pods, &pod.name_any(), json!({"labels": {LEADER_LABEL: wanted}})).await;
        }
    }
}
