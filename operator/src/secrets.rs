//! Keeps the hub in step with the Secrets that are labelled for sinks, in the operator's namespace.

use k8s_openapi::api::core::v1::Secret;
use kube::Api;
use kube::runtime::watcher::Config;
use lockrise_api::SINK_SECRET_LABEL;

use crate::Context;
use crate::watch::{catch_up, changes};

/// Returns once every Secret is known, and goes on in the background.
pub async fn start(Context { client, settings, hub, .. }: &Context) {
    let api = Api::<Secret>::namespaced(client.clone(), &settings.namespace);
    let hub = hub.clone();
    catch_up(changes(api, Config::default().labels(&format!("{SINK_SECRET_LABEL}=true"))), move |name, secret| {
        let data = secret.and_then(|secret| secret.data).unwrap_or_default();
        hub.set_secret(&name, data.into_iter().map(|(key, value)| (key, value.0)));
    })
    .await;
}
