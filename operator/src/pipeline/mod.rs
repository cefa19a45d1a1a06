//! The ClusterPipeline controller: one worker for each object, so that no pipeline ever waits for another.

mod history;
mod worker;

use std::collections::HashMap;

use futures::StreamExt;
use kube::ResourceExt;
use kube::api::DynamicObject;
use kube::runtime::watcher::Config;
use lockrise_api::manifest::qualified_name;
use tokio::sync::{mpsc, watch};
use tokio::task::JoinHandle;

use crate::watch::{Change, changes};
use crate::{Context, kinds};

/// A worker holds one of these until it has published what the stored status says.
type Loading = mpsc::Sender<()>;

/// Returns once every existing pipeline's assignment is published, and goes on in the background.
pub async fn start(context: &Context) {
    let (loading, mut loaded) = mpsc::channel(1);
    tokio::spawn(supervise(context.clone(), Some(loading)));
    loaded.recv().await;
}

struct Running {
    object: watch::Sender<DynamicObject>,
    task: JoinHandle<()>,
}

async fn supervise(context: Context, mut loading: Option<Loading>) {
    let mut workers: HashMap<String, Running> = HashMap::new();
    let mut changes = changes(kinds::api(&context.client, &kinds::cluster_pipeline()), Config::default());
    while let Some(change) = changes.next().await {
        let (name, object) = match change {
            Change::Put(object) => (object.name_any(), Some(object)),
            Change::Gone(name) => (name, None),
            Change::Complete => {
                loading = None;
                continue;
            }
        };
        // Its history may be collected before a deleted object goes.
        let object = object.filter(|object| object.metadata.deletion_timestamp.is_none());
        let uid = object.as_ref().and_then(ResourceExt::uid);
        if workers.get(&name).is_some_and(|running| running.object.borrow().uid() != uid) {
            stop(&context, &name, workers.remove(&name)).await;
        }
        let Some(object) = object else { continue };
        if let Some(running) = workers.get(&name) {
            running.object.send_replace(object);
        } else {
            let (object, updates) = watch::channel(object);
            let task = tokio::spawn(worker::run(context.clone(), updates, loading.clone()));
            workers.insert(name, Running { object, task });
        }
    }
}

async fn stop(context: &Context, name: &str, running: Option<Running>) {
    if let Some(Running { task, .. }) = running {
        task.abort();
        // Once it has ended, it cannot publish again.
        task.await.ok();
    }
    context.hub.withdraw(&qualified_name(name));
    tracing::info!(name, "a pipeline was deleted");
}
