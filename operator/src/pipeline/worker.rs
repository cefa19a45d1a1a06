//! The I/O around one pipeline's state machine: observe, decide, store the revision, write the status, publish.

use std::time::Duration;

use kube::api::DynamicObject;
use kube::{Api, Resource, ResourceExt};
use lockrise_api::manifest::qualified_name;
use lockrise_api::status::{PipelineStatus, Requests, Timestamp};

use tokio::sync::watch;
use tokio::time::sleep;

use super::Loading;
use super::history::History;
use crate::hub::now;
use crate::rollout::{self, Assigned, Decision, Desired, MissingSecrets, Observed, Problem};
use crate::{Context, kinds};

/// The least time between two writes that only update figures.
const FIGURES_INTERVAL: Duration = Duration::from_secs(2);
/// Gathers a burst of reports into one decision, at a cost that no one can notice in a rollback.
const BREATH: Duration = Duration::from_millis(20);
const RETRY: Duration = Duration::from_secs(1);
/// Far above a healthy write. A connection that hangs must not hold a rollback for minutes.
const TIMEOUT: Duration = Duration::from_secs(10);

struct Worker {
    context: Context,
    api: Api<DynamicObject>,
    name: String,
    /// The newest version known, from the watch or from our own write.
    object: DynamicObject,
    /// Versions that our own writes replaced, which the watch may still deliver.
    replaced: Vec<Option<String>>,
    desired: Result<Desired, Problem>,
    history: History,
    written_at: Timestamp,
}

pub async fn run(context: Context, mut updates: watch::Receiver<DynamicObject>, loading: Option<Loading>) {
    let object = updates.borrow_and_update().clone();
    let name = qualified_name(&object.name_any());
    let waker = context.hub.waker(&name);
    let history = loop {
        match History::load(&context, &object).await {
            Ok(history) => break history,
            Err(error) => tracing::warn!(name, %error, "could not read the history, and will try again"),
        }
        sleep(RETRY).await;
    };
    let api = kinds::api(&context.client, &kinds::cluster_pipeline());
    let desired = Desired::validate(&object.data["spec"]);
    let (replaced, written_at) = Default::default();
    let mut worker = Worker { context, api, name, object, replaced, desired, history, written_at };
    worker.publish();
    drop(loading);

    loop {
        let outcome = tokio::time::timeout(TIMEOUT, worker.reconcile()).await;
        let wake_at = match outcome.unwrap_or_else(|late| Err(kube::Error::Service(late.into()))) {
            Ok(wake_at) => wake_at,
            // The watch normally wakes us sooner.
            Err(error) if kinds::is_outdated(&error) => Some(now() + RETRY),
            Err(error) => {
                tracing::warn!(name = worker.name, %error, "could not reconcile, and will try again");
                sleep(RETRY).await;
                Some(now())
            }
        };
        sleep(BREATH).await;
        tokio::select! {
            changed = updates.changed() => if changed.is_err() { return },
            () = waker.notified() => {}
            () = sleep(wake_at.map_or(Duration::ZERO, |at| now().until(at))), if wake_at.is_some() => {}
        }
        let newest = updates.borrow_and_update().clone();
        worker.adopt(newest);
    }
}

impl Worker {
    fn adopt(&mut self, object: DynamicObject) {
        let version = object.resource_version();
        if self.replaced.contains(&version) {
            return;
        }
        self.replaced.clear();
        if version == self.object.resource_version() {
            return;
        }
        if object.metadata.generation != self.object.metadata.generation {
            self.desired = Desired::validate(&object.data["spec"]);
        }
        self.object = object;
        // A write of ours may have succeeded although its answer was lost.
        self.publish();
    }

    /// Returns when to look again if nothing else happens.
    async fn reconcile(&mut self) -> kube::Result<Option<Timestamp>> {
        let (before, now) = (self.status(), now());
        let Decision { status, events, wake_at } = self.decide(&before, now);
        if let Ok(desired) = &self.desired
            && rollout::needed_revisions(&status).any(|hash| hash == desired.hash)
            && self.history.save(desired, status.rollouts).await?
        {
            self.publish();
        }
        if status == before {
            self.history.prune(&status).await?;
            return Ok(wake_at);
        }
        let figures_due = self.written_at + FIGURES_INTERVAL;
        if now < figures_due && !rollout::is_urgent(&before, &status) {
            return Ok(Some(wake_at.map_or(figures_due, |at| at.min(figures_due))));
        }

        let written = kinds::replace_status(&self.api, &self.object, &status).await?;
        let old = std::mem::replace(&mut self.object, written);
        if old.resource_version() == self.object.resource_version() {
            tracing::warn!(name = self.name, "the API server dropped part of the status: apply this release's CRDs");
            return Ok(wake_at);
        }
        self.replaced.push(old.resource_version());
        self.written_at = now;
        self.publish();
        let reference = self.object.object_ref(&kinds::cluster_pipeline());
        events.into_iter().for_each(|event| self.context.events.publish(&reference, event));
        Ok(Some(now))
    }

    fn decide(&self, status: &PipelineStatus, now: Timestamp) -> Decision {
        let wanted_fleet = self.desired.as_ref().ok().map(|desired| desired.fleet.as_str());
        let roster = self.context.hub.roster();
        let missing_fleet = wanted_fleet.filter(|fleet| !roster.has_fleet(fleet)).map(Problem::fleet_not_found);
        let agents = roster.agents(status.fleet.as_deref().or(wanted_fleet).unwrap_or_default(), &self.name);
        drop(roster);

        let desired = self.desired.iter().map(|desired| (desired.hash.as_str(), &desired.secret_keys));
        let needed = self.history.secret_keys().chain(desired);
        let missing_secrets = MissingSecrets::among(needed, &self.context.hub.secrets().borrow());

        let observed = Observed {
            subject: rollout::Subject::Pipeline,
            uid: self.object.metadata.uid.as_deref().unwrap_or_default(),
            generation: self.object.metadata.generation.unwrap_or_default(),
            desired: missing_fleet.as_ref().map_or(self.desired.as_ref(), Err),
            requests: Requests::among(self.object.annotations()),
            agents: &agents,
            missing_secrets: &missing_secrets,
            now,
        };
        rollout::decide(status, &observed)
    }

    fn status(&self) -> PipelineStatus {
        kinds::status_of(&self.object).unwrap_or_else(|error| {
            tracing::warn!(name = self.name, %error, "the status was edited and cannot be read, so it starts again");
            PipelineStatus::default()
        })
    }

    /// Agents are only ever told what the API server has stored.
    fn publish(&self) {
        if let Some(assigned) = Assigned::of(&self.name, &self.status(), |hash| self.history.spec_of(hash)) {
            self.context.hub.publish(&self.name, assigned);
        }
    }
}
