//! Sees to it that what the operator makes does not outlive its purpose, with no finalizer and no uninstall hook.
//!
//! Agents must stop when either their Fleet or the installation goes, but Kubernetes collects an object only once all
//! its owners are gone. So the owner is the installation, whose end the operator does not live to see, and the
//! operator itself deletes the DaemonSets of a Fleet that is gone.

use std::fmt::Debug;
use std::time::Duration;

use futures::StreamExt;
use k8s_openapi::NamespaceResourceScope;
use k8s_openapi::api::apps::v1::DaemonSet;
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::{ConfigMap, Secret, ServiceAccount};
use kube::api::{DeleteParams, ListParams};
use kube::runtime::watcher::Config;
use kube::{Api, Resource, ResourceExt};
use lockrise_api::FLEET_LABEL;
use serde::de::DeserializeOwned;
use serde_json::json;

use crate::settings::{AGENT_SERVICE_ACCOUNT, CA_OBJECT, LEASE};
use crate::watch::{Change, changes, named};
use crate::{Context, MANAGER, RETRY, kinds, metadata};

/// For a DaemonSet that was applied just as its Fleet went, and for a sweep that failed.
const SWEEP_EVERY: Duration = Duration::from_secs(30);

pub async fn run(context: Context) {
    tokio::join!(
        adopt::<DaemonSet>(&context, Config::default().labels(&our_daemon_sets())),
        adopt::<Secret>(&context, named(CA_OBJECT)),
        adopt::<ConfigMap>(&context, named(CA_OBJECT)),
        adopt::<Lease>(&context, named(LEASE)),
        follow_fleets(&context),
    );
}

fn our_daemon_sets() -> String {
    format!("{FLEET_LABEL},app.kubernetes.io/managed-by={MANAGER}")
}

/// The agents' service account stands for the installation: it comes and goes with the chart, and no agent can attach
/// without it.
async fn adopt<K>(Context { client, settings, .. }: &Context, config: Config)
where
    K: Resource<DynamicType = (), Scope = NamespaceResourceScope> + Clone + DeserializeOwned + Debug + Send + 'static,
{
    let accounts = Api::<ServiceAccount>::namespaced(client.clone(), &settings.namespace);
    let api = Api::<K>::namespaced(client.clone(), &settings.namespace);
    let mut changes = changes(api.clone(), config);
    while let Some(change) = changes.next().await {
        let Change::Put(object) = change else { continue };
        if object.owner_references().iter().any(|owner| owner.name == AGENT_SERVICE_ACCOUNT) {
            continue;
        }
        let account = loop {
            match accounts.get(AGENT_SERVICE_ACCOUNT).await {
                Ok(account) => break account,
                Err(error) => tracing::warn!(%error, "could not read the agents' service account, and will try again"),
            }
            tokio::time::sleep(RETRY).await;
        };
        metadata::merge(&api, &object.name_any(), json!({"ownerReferences": [account.owner_ref(&())]})).await;
    }
}

async fn follow_fleets(context: &Context) {
    let fleets = changes(kinds::api(&context.client, &kinds::fleet()), Config::default());
    let mut gone = fleets.filter(|change| std::future::ready(matches!(change, Change::Gone(_))));
    loop {
        if let Err(error) = sweep(context).await {
            tracing::warn!(%error, "could not look for agents whose fleet is gone, and will try again");
        }
        tokio::time::timeout(SWEEP_EVERY, gone.next()).await.ok();
    }
}

/// Only the API server's own word that a Fleet, or the whole kind, does not exist stops agents.
async fn sweep(Context { client, settings, .. }: &Context) -> kube::Result<()> {
    let daemon_sets = Api::<DaemonSet>::namespaced(client.clone(), &settings.namespace);
    for daemon_set in daemon_sets.list_metadata(&ListParams::default().labels(&our_daemon_sets())).await? {
        let Some(fleet) = daemon_set.labels().get(FLEET_LABEL).filter(|fleet| !fleet.is_empty()) else { continue };
        match kinds::api(client, &kinds::fleet()).get(fleet).await {
            Err(kube::Error::Api(status)) if status.code == 404 => {
                tracing::info!(fleet, "a fleet is gone, so its agents are stopped");
                daemon_sets.delete_opt(&daemon_set.name_any(), &DeleteParams::background()).await?;
            }
            found => drop(found?),
        }
    }
    Ok(())
}
