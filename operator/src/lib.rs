//! The Lockrise operator. It turns fleets into DaemonSets, and pipelines into what each agent runs.
//!
//! Decisions are pure: `rollout`, `roster` and the builders in `fleet`. The other modules do the I/O around them.

mod conditions;
mod control;
mod controller;
pub mod crds;
mod events;
mod fleet;
mod hub;
mod kinds;
mod membership;
mod pipeline;
mod probes;
mod rollout;
mod roster;
mod secrets;
mod settings;
mod watch;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Context as _;
pub use settings::Settings;

/// Our name in managed fields and events.
const MANAGER: &str = "lockrise-operator";

#[derive(Clone)]
struct Context {
    client: kube::Client,
    settings: Arc<Settings>,
    hub: Arc<hub::Hub>,
    events: events::Events,
}

/// Runs until something fails for good. All state is in the API server, so it may be stopped at any moment.
pub async fn run(settings: Settings) -> anyhow::Result<()> {
    let client = kube::Client::try_default().await.context("could not find the cluster's credentials")?;
    let events = events::Events::start(client.clone());
    let context = Context { client, settings: Arc::new(settings), hub: Arc::new(hub::Hub::new()), events };
    let ready = Arc::new(AtomicBool::new(false));
    tokio::select! {
        result = probes::serve(context.settings.admin_addr, ready.clone()) => result,
        result = operate(&context, &ready) => result,
    }
}

async fn operate(context: &Context, ready: &AtomicBool) -> anyhow::Result<()> {
    let identity = control::certificates::establish(context).await.context("could not set up the certificates")?;
    tokio::spawn(fleet::run(context.clone()));
    tokio::join!(membership::start(context), secrets::start(context));
    pipeline::start(context).await;

    // Only now: to an agent, a pipeline or a Secret that is missing from an assignment has been deleted.
    let listener = control::listen(context.settings.control_addr)?;
    ready.store(true, Ordering::Relaxed);
    tracing::info!(address = %context.settings.control_addr, "every pipeline is known, so agents may attach");
    control::serve(context, identity, listener).await
}
