//! Carries out a fleet's moves: applies its DaemonSet, and deletes, releases and relabels its pods.

use std::collections::HashSet;
use std::sync::Arc;

use k8s_openapi::api::apps::v1::{ControllerRevision, DaemonSet};
use k8s_openapi::api::core::v1::Pod;
use kube::api::{DeleteParams, ListParams, Patch, PatchParams, Preconditions};
use kube::{Api, ResourceExt};
use lockrise_api::FLEET_LABEL;
use serde_json::{Value, json};

use super::daemon_set::{self, Template};
use super::member::Member;
use super::placement::Moves;
use crate::roster::{DIGEST_ANNOTATION, DaemonSetState, PodPhase, STAGE_GATE, Site, TEMPLATE_LABEL};
use crate::settings::daemon_set_name;
use crate::{Context, MANAGER, cleanup, kinds};

/// Writes to pods in one pass, so that the gates are never long without a look.
const BATCH: usize = 64;

pub struct Mover {
    context: Context,
    fleet: String,
    applied: Option<Applied>,
    /// The uids of pods that were deleted, until the watch says so.
    deleted: HashSet<String>,
}

struct Applied {
    template: Template,
    daemon_set: Value,
    state: DaemonSetState,
}

impl Mover {
    pub fn new(context: Context, fleet: String) -> Self {
        Self { context, fleet, applied: None, deleted: HashSet::new() }
    }

    pub fn template(&self) -> Option<&Template> {
        self.applied.as_ref().map(|applied| &applied.template)
    }

    /// The roster's, with our own deletions.
    pub fn sites(&mut self) -> Vec<Site> {
        let mut sites = self.context.hub.roster().sites(&self.fleet);
        let unseen = std::mem::take(&mut self.deleted);
        for pod in sites.iter_mut().flat_map(|site| &mut site.pod).filter(|pod| unseen.contains(&pod.uid)) {
            self.deleted.insert(pod.uid.clone());
            let pod = Arc::make_mut(pod);
            (pod.phase, pod.is_ready) = (PodPhase::Leaving, false);
        }
        sites
    }

    /// The API server's verdict on what only it can judge, such as a limit below a request.
    pub async fn refusal(&self, daemon_set: &Value) -> kube::Result<Option<String>> {
        match self.apply(daemon_set, PatchParams::apply(MANAGER).force().dry_run()).await {
            Err(kube::Error::Api(refusal)) if matches!(refusal.code, 400 | 403 | 422) => Ok(Some(refusal.message)),
            applied => applied.map(|_| None),
        }
    }

    /// `at_rest` has the members if there is no rollout and every pod is stable's.
    pub async fn carry_out(
        &mut self,
        moves: Moves<'_>,
        mut daemon_set: Value,
        at_rest: Option<&[Member]>,
    ) -> kube::Result<()> {
        let live = self.context.hub.roster().daemon_set(&daemon_set_name(&self.fleet)).unwrap_or_default();
        let is_fresh = self.applied.as_ref().is_none_or(|it| live.generation >= it.state.generation);
        let has_template = daemon_set["metadata"]["annotations"][DIGEST_ANNOTATION] == live.digest;
        let is_in_force = is_fresh && has_template && live.is_observed;
        // It must not replace by itself a pod that differs only in how it was placed.
        let stays_rolling = self.applied.as_ref().map_or(&live, |applied| &applied.state).is_rolling && has_template;
        let is_rolling = at_rest.is_some() && (stays_rolling || (is_in_force && live.is_updated));
        if is_rolling {
            daemon_set::make_rolling(&mut daemon_set);
        }

        let is_intact = |it: &Applied| live.uid == it.state.uid && live.generation <= it.state.generation;
        if !self.applied.as_ref().is_some_and(|it| it.daemon_set == daemon_set && is_intact(it)) {
            // Until the answer is in, the template may be either.
            self.applied = None;
            let mut owned = daemon_set.clone();
            owned["metadata"]["ownerReferences"] = json!(cleanup::owners(&self.context).await?);
            let state = DaemonSetState::of(&self.apply(&owned, PatchParams::apply(MANAGER).force()).await?);
            self.applied = Some(Applied { template: moves.template, daemon_set, state });
        } else if is_in_force {
            for pod in moves.replace.into_iter().take(BATCH) {
                let preconditions = Preconditions { uid: Some(pod.uid.clone()), resource_version: None };
                let params = DeleteParams::default().preconditions(preconditions);
                unless_outdated(self.pods().delete(&pod.name, &params).await)?;
                self.deleted.insert(pod.uid.clone());
            }
            if let Some(members) = at_rest.filter(|_| !is_rolling) {
                self.relabel(members, &live).await?;
            }
        }
        let release = json!({"spec": {"schedulingGates": [{"$patch": "delete", "name": STAGE_GATE}]}});
        for pod in moves.release.into_iter().take(BATCH) {
            self.patch_pod(&pod.name, &release).await?;
        }
        Ok(())
    }

    /// A canary's pod was made from a gated template. This tells the DaemonSet controller that it is current.
    async fn relabel(&self, members: &[Member], live: &DaemonSetState) -> kube::Result<()> {
        let api = Api::<ControllerRevision>::namespaced(self.context.client.clone(), &self.context.settings.namespace);
        let history = api.list(&ListParams::default().labels(&format!("{FLEET_LABEL}={}", self.fleet))).await?;
        let own = history.iter().filter(|it| it.owner_references().iter().any(|owner| owner.uid == live.uid));
        let Some(hash) = own.max_by_key(|it| it.revision).and_then(|it| it.labels().get(TEMPLATE_LABEL)) else {
            return Ok(());
        };
        let pods = members.iter().filter(|member| member.is_covered).filter_map(Member::pod);
        for pod in pods.filter(|pod| pod.template_hash != *hash).take(BATCH) {
            self.patch_pod(&pod.name, &json!({"metadata": {"labels": {TEMPLATE_LABEL: hash}}})).await?;
        }
        Ok(())
    }

    async fn apply(&self, daemon_set: &Value, params: PatchParams) -> kube::Result<DaemonSet> {
        let api = Api::namespaced(self.context.client.clone(), &self.context.settings.namespace);
        api.patch(&daemon_set_name(&self.fleet), &params, &Patch::Apply(daemon_set)).await
    }

    async fn patch_pod(&self, name: &str, patch: &Value) -> kube::Result<()> {
        unless_outdated(self.pods().patch(name, &PatchParams::default(), &Patch::Strategic(patch)).await)
    }

    fn pods(&self) -> Api<Pod> {
        Api::namespaced(self.context.client.clone(), &self.context.settings.namespace)
    }
}

fn unless_outdated<T>(result: kube::Result<T>) -> kube::Result<()> {
    result.map(drop).or_else(|error| if kinds::is_outdated(&error) { Ok(()) } else { Err(error) })
}
