//! The I/O around one fleet's rollout: observe, decide, store, and then move pods as the stored status says.

use std::time::Duration;

use kube::ResourceExt;
use kube::api::ApiResource;
use lockrise_api::FieldError;
use lockrise_api::status::{FleetStatus, PipelineStatus, Release, Requests, Timestamp};
use serde_json::Value;

use super::daemon_set::{self, Template};
use super::member::Stopwatches;
use super::mover::Mover;
use super::reach::Reach;
use super::status::{self, Facts, Wanted};
use super::{placement, pod_spec};
use crate::controller::{Controller, Record, Status};
use crate::hub::now;
use crate::kinds;
use crate::rollout::{self, Problem};

/// Agents' reports wake no fleet, since they matter only while pods are being replaced. It looks this often then.
const LOOK: Duration = Duration::from_millis(500);
/// What the API server refused, a changed policy may allow.
const ASK_AGAIN: Duration = Duration::from_secs(30);

pub struct Worker {
    wanted: Result<Wanted, Problem>,
    /// The API server's objection to `wanted`, and when to ask it next.
    refusal: Option<Problem>,
    ask_at: Option<Timestamp>,
    stopwatches: Stopwatches,
    mover: Mover,
}

impl Status for FleetStatus {
    fn rollout(&self) -> &PipelineStatus {
        &self.rollout
    }

    fn is_urgent(&self, next: &Self) -> bool {
        rollout::is_urgent(&self.rollout, &next.rollout) || self.baselines != next.baselines
    }
}

impl Controller for Worker {
    fn kind() -> ApiResource {
        kinds::fleet()
    }

    fn key(name: &str) -> String {
        format!("fleet/{name}")
    }

    fn new(record: &Record) -> Self {
        Self {
            wanted: pod_spec::validate(&record.object, &record.context.settings),
            refusal: None,
            ask_at: Some(now()),
            stopwatches: Stopwatches::default(),
            mover: Mover::new(record.context.clone(), record.object.name_any()),
        }
    }

    fn read_spec(&mut self, record: &Record) {
        self.wanted = pod_spec::validate(&record.object, &record.context.settings);
        (self.refusal, self.ask_at) = (None, Some(now()));
    }

    /// Agents are told nothing about their own fleet.
    fn publish(&self, _: &Record) {}

    async fn reconcile(&mut self, record: &mut Record) -> kube::Result<Option<Timestamp>> {
        self.ask_api_server(record).await?;
        let (before, now): (FleetStatus, _) = (record.status(), now());
        let pod_of = |release: &Release| serde_json::from_str::<Value>(record.history.get(&release.revision)?).ok();
        let stable = before.rollout.stable.as_ref().and_then(pod_of);
        let candidate = before.rollout.candidate.as_ref().and_then(|candidate| pod_of(&candidate.release));
        let (name, uid) = (record.object.name_any(), record.object.uid().unwrap_or_default());
        let facts = Facts {
            uid: &uid,
            generation: record.object.metadata.generation.unwrap_or_default(),
            wanted: self.refusal.as_ref().map_or(self.wanted.as_ref(), Err),
            requests: Requests::among(record.object.annotations()),
            stable: stable.as_ref(),
            candidate: candidate.as_ref(),
            has_pipelines: record.context.hub.directory().borrow().values().any(|assigned| assigned.fleet == name),
            now,
        };
        let (decision, members) = status::decide(&before, &facts, self.mover.sites(), &mut self.stopwatches);
        let is_overtaken = before.is_urgent(&decision.status);
        let wake_at = record.store(&before, decision, facts.wanted.ok().map(|it| &it.desired), now).await?;
        if is_overtaken {
            return Ok(wake_at);
        }

        let rollout = &before.rollout;
        let misplaced: Vec<_> =
            members.iter().filter(|member| placement::misplaced(rollout, member).is_some()).collect();
        let is_at_rest = rollout.candidate.is_none() && misplaced.is_empty();
        let is_moving = rollout.candidate.is_some() || misplaced.iter().any(|member| member.is_up());
        if let Some(moves) = placement::plan(&before, &members, self.mover.template(), now) {
            let is_stable = rollout.stable_revision.as_ref() == Some(&moves.template.revision);
            // With a revision missing from history, the agents are left as they are.
            if let Some(pod) = if is_stable { facts.stable } else { facts.candidate } {
                let settings = &record.context.settings;
                let daemon_set = daemon_set::build(&record.object, settings, &moves.template, pod, &facts.reach());
                self.mover.carry_out(moves, daemon_set, is_at_rest.then_some(&members)).await?;
            }
        }
        Ok([wake_at, self.ask_at, is_moving.then(|| now + LOOK)].into_iter().flatten().min())
    }
}

impl Worker {
    /// A spec that the API server would refuse is invalid, and costs no agent.
    async fn ask_api_server(&mut self, record: &Record) -> kube::Result<()> {
        let Ok(Wanted { desired, .. }) = &self.wanted else {
            self.ask_at = None;
            return Ok(());
        };
        if self.ask_at.is_some_and(|at| at <= now()) {
            let (template, pod) = (Template { revision: desired.hash.clone(), is_gated: false }, &desired.stored);
            let daemon_set =
                daemon_set::build(&record.object, &record.context.settings, &template, pod, &Reach::of([pod]));
            self.refusal = self.mover.refusal(&daemon_set).await?.map(|why| FieldError::new("spec", why).into());
            self.ask_at = self.refusal.is_some().then(|| now() + ASK_AGAIN);
        }
        Ok(())
    }
}
