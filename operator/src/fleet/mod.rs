//! The Fleet controller: validate, build the DaemonSet, apply it, write the status.

mod daemon_set;
mod status;
mod volumes;

use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use k8s_openapi::api::apps::v1::DaemonSet;
use kube::api::{DynamicObject, Patch, PatchParams};
use kube::runtime::controller::{self, Action};
use kube::runtime::{Controller, watcher};
use kube::{Api, Resource, ResourceExt};
use lockrise_api::status::FleetStatus;
use lockrise_api::{FLEET_LABEL, FieldError};

use crate::events::Event;
use crate::{Context, MANAGER, conditions, hub, kinds};

/// A DaemonSet's status changes with every pod. This gathers those changes into fewer writes.
const DEBOUNCE: Duration = Duration::from_millis(200);
const RETRY: Duration = Duration::from_secs(5);

pub async fn run(context: Context) {
    let daemon_sets = Api::<DaemonSet>::namespaced(context.client.clone(), &context.settings.namespace);
    // Owners of another scope are not found by `owns`.
    let owner = |daemon_set: DaemonSet| {
        Some(kube::runtime::reflector::ObjectRef::new_with(daemon_set.labels().get(FLEET_LABEL)?, kinds::fleet()))
    };
    Controller::new_with(kinds::api(&context.client, &kinds::fleet()), watcher::Config::default(), kinds::fleet())
        .watches(daemon_sets, watcher::Config::default().labels(FLEET_LABEL), owner)
        .with_config(controller::Config::default().debounce(DEBOUNCE))
        .run(reconcile, retry, Arc::new(context))
        .count()
        .await;
}

/// What admission can tell of a fleet without the API server.
pub fn check(fleet: &DynamicObject, settings: &crate::Settings) -> Result<(), FieldError> {
    daemon_set::build(fleet, settings).map(drop)
}

async fn reconcile(fleet: Arc<DynamicObject>, context: Arc<Context>) -> kube::Result<Action> {
    if fleet.metadata.deletion_timestamp.is_some() {
        return Ok(Action::await_change());
    }
    let applied = match daemon_set::build(&fleet, &context.settings) {
        Ok(wanted) => apply(&context, &fleet.name_any(), &wanted).await?,
        Err(error) => Err(error),
    };
    let before: FleetStatus = kinds::status_of(&fleet).unwrap_or_default();
    let status = status::of(applied.as_ref(), &before, fleet.metadata.generation.unwrap_or_default(), hub::now());
    if status != before {
        match kinds::replace_status(&kinds::api(&context.client, &kinds::fleet()), &fleet, &status).await {
            Err(error) if kinds::is_outdated(&error) => return Ok(Action::await_change()),
            written => written?,
        };
        if let Some(event) = news(&before, &status, applied.is_err()) {
            context.events.publish(&fleet.object_ref(&kinds::fleet()), event);
        }
    }
    Ok(Action::await_change())
}

/// The inner error is the API server's verdict on settings that only it can judge, such as a limit below a request.
async fn apply(
    context: &Context,
    fleet: &str,
    wanted: &serde_json::Value,
) -> kube::Result<Result<DaemonSet, FieldError>> {
    let api = Api::namespaced(context.client.clone(), &context.settings.namespace);
    let name = crate::settings::daemon_set_name(fleet);
    match api.patch(&name, &PatchParams::apply(MANAGER).force(), &Patch::Apply(wanted)).await {
        Err(kube::Error::Api(refusal)) if refusal.is_invalid() => Ok(Err(FieldError::new("spec", refusal.message))),
        applied => applied.map(Ok),
    }
}

fn news(before: &FleetStatus, status: &FleetStatus, is_invalid: bool) -> Option<Event> {
    let (is_new_spec, note) = (before.observed_generation != status.observed_generation, status.message.clone());
    if is_invalid {
        is_new_spec.then(|| Event::warning("InvalidSpec", note))
    } else if conditions::is_ready(&status.conditions) {
        (!conditions::is_ready(&before.conditions)).then(|| Event::normal("AgentsReady", note))
    } else {
        is_new_spec.then(|| Event::normal("UpdatingAgents", note))
    }
}

fn retry(fleet: Arc<DynamicObject>, error: &kube::Error, _: Arc<Context>) -> Action {
    tracing::warn!(fleet = fleet.name_any(), %error, "could not reconcile a fleet, and will try again");
    Action::requeue(RETRY)
}
