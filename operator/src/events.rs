//! Kubernetes events, published in order and never in the way of a rollout.

use k8s_openapi::api::core::v1::ObjectReference;
use kube::Client;
use kube::runtime::events::{self, EventType, Recorder};
use tokio::sync::mpsc;

/// The API server refuses a longer note.
const MAX_NOTE_BYTES: usize = 1024;
/// Every pipeline of a large cluster may start a rollout at once. Beyond that, status tells the same story.
const QUEUE: usize = 4096;

#[derive(Clone, Debug, PartialEq)]
pub struct Event {
    pub is_warning: bool,
    pub reason: String,
    pub note: String,
}

impl Event {
    pub fn normal(reason: &str, note: String) -> Self {
        Self { is_warning: false, reason: reason.to_owned(), note }
    }

    pub fn warning(reason: &str, note: String) -> Self {
        Self { is_warning: true, ..Self::normal(reason, note) }
    }
}

#[derive(Clone)]
pub struct Events(mpsc::Sender<(ObjectReference, Event)>);

impl Events {
    pub fn start(client: Client) -> Self {
        let (sender, mut queue) = mpsc::channel(QUEUE);
        tokio::spawn(async move {
            while let Some((object, event)) = queue.recv().await {
                if let Err(error) = create(&client, &object, event).await {
                    tracing::warn!(%error, "could not publish an event");
                }
            }
        });
        Self(sender)
    }

    pub fn publish(&self, object: &ObjectReference, event: Event) {
        let (kind, name) = (object.kind.as_deref(), object.name.as_deref());
        tracing::info!(kind, name, reason = event.reason, "{}", event.note);
        if self.0.try_send((object.clone(), event)).is_err() {
            tracing::warn!("too many events are waiting, so one was dropped");
        }
    }
}

async fn create(client: &Client, object: &ObjectReference, mut event: Event) -> kube::Result<()> {
    event.note.truncate(event.note.floor_char_boundary(MAX_NOTE_BYTES));
    let event = events::Event {
        type_: if event.is_warning { EventType::Warning } else { EventType::Normal },
        reason: event.reason,
        note: Some(event.note),
        action: "Reconcile".to_owned(),
        secondary: None,
    };
    // A recorder folds events of one reason into the first one's note, so each event gets its own.
    Recorder::new(client.clone(), crate::MANAGER.into()).publish(&event, object).await
}
