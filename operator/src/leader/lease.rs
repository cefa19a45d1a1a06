//! Takes, renews and gives up the Lease. Each write names the version that it read, so only one of two rivals wins.

use std::time::Duration;

use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use k8s_openapi::jiff::Timestamp;
use kube::api::PostParams;
use kube::{Api, Client};
use tokio::time::{Instant, timeout};

use super::election::{LEASE_DURATION, Rival, Sighting};
use crate::settings::{LEASE, Settings};

/// Past this, the lease is left to run out.
const RELEASE_TIMEOUT: Duration = Duration::from_secs(5);

pub struct Candidate {
    api: Api<Lease>,
    /// The pod's name, so a container that was restarted takes its lease back at once.
    identity: String,
    rival: Rival,
}

impl Candidate {
    pub fn new(client: Client, settings: &Settings) -> Self {
        let api = Api::namespaced(client, &settings.namespace);
        Self { api, identity: settings.pod_name.clone(), rival: Rival::default() }
    }

    /// False if the lease is another's.
    pub async fn claim(&mut self) -> kube::Result<bool> {
        let stored = self.api.get_opt(LEASE).await?;
        let sighting = match &stored {
            None => Sighting::Missing,
            Some(lease) if holder(lease).is_none_or(|holder| holder == self.identity) => Sighting::FreeOrOurs,
            Some(lease) => Sighting::Held { version: lease.metadata.resource_version.as_deref().unwrap_or_default() },
        };
        if !self.rival.is_gone(sighting, Instant::now()) {
            return Ok(false);
        }
        let mut lease = stored.unwrap_or_default();
        let (spec, now) = (lease.spec.get_or_insert_default(), Some(MicroTime(Timestamp::now())));
        if spec.holder_identity.replace(self.identity.clone()).as_ref() != Some(&self.identity) {
            spec.acquire_time.clone_from(&now);
            spec.lease_transitions = Some(spec.lease_transitions.map_or(0, |count| count.saturating_add(1)));
        }
        (spec.renew_time, spec.lease_duration_seconds) = (now, LEASE_DURATION.as_secs().try_into().ok());
        match lease.metadata.name.replace(LEASE.to_owned()) {
            Some(_) => self.api.replace(LEASE, &PostParams::default(), &lease).await?,
            None => self.api.create(&PostParams::default(), &lease).await?,
        };
        Ok(true)
    }

    pub async fn release(&self) {
        let attempts = async {
            loop {
                match self.try_release().await {
                    // A renewal that was under way has landed.
                    Err(kube::Error::Api(status)) if status.is_conflict() => {}
                    outcome => return outcome,
                }
            }
        };
        if !matches!(timeout(RELEASE_TIMEOUT, attempts).await, Ok(Ok(()))) {
            tracing::warn!("could not give up the lease, so it has to run out");
        }
    }

    async fn try_release(&self) -> kube::Result<()> {
        let ours = self.api.get_opt(LEASE).await?.filter(|lease| holder(lease) == Some(&self.identity));
        let Some(mut lease) = ours else { return Ok(()) };
        lease.spec.get_or_insert_default().holder_identity = None;
        self.api.replace(LEASE, &PostParams::default(), &lease).await.map(drop)
    }
}

fn holder(lease: &Lease) -> Option<&str> {
    lease.spec.as_ref()?.holder_identity.as_deref().filter(|holder| !holder.is_empty())
}
