//! The default fleet's agents, and what their metrics say about a pipeline.

use anyhow::{Context, Result, ensure};
use http::Method;
use k8s_openapi::api::apps::v1::DaemonSet;
use k8s_openapi::api::core::v1::Pod;

use super::{Cluster, SYSTEM_NAMESPACE};
use crate::wait;

const ADMIN_PORT: u16 = 9470;

/// Two values are equal only if the pod was neither replaced nor restarted between them.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Agent {
    pub node: String,
    pub pod: String,
    pub restarts: i32,
}

#[derive(Clone, Copy, Debug)]
pub enum Role {
    Stable,
    Shadow,
    Canary,
}

/// A pipeline's record counters, summed over agents and sinks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Books {
    pub read: u64,
    pub replayed: u64,
    pub delivered: u64,
    pub filtered: u64,
    pub dropped: u64,
    pub in_flight: u64,
}

impl Books {
    pub(super) fn of(metrics: &str, pipeline: &str) -> Result<Self> {
        let sum = |name: &str| sum(metrics, &format!("lockrise_records_{name}"), &[("pipeline", pipeline)]);
        Ok(Self {
            read: sum("read_total")?,
            replayed: sum("replayed_total")?,
            delivered: sum("delivered_total")?,
            filtered: sum("filtered_total")?,
            dropped: sum("dropped_total")?,
            in_flight: sum("in_flight")?,
        })
    }

    pub fn balance(&self) -> bool {
        self.read + self.replayed == self.delivered + self.filtered + self.dropped + self.in_flight
    }
}

impl Cluster {
    /// Every agent, in the order of the nodes' names, once all are ready.
    pub fn agents(&self) -> Result<Vec<Agent>> {
        wait::until("every agent to be ready", || {
            let path = format!("/apis/apps/v1/namespaces/{SYSTEM_NAMESPACE}/daemonsets/lockrise-agent-default");
            let desired = self.get::<DaemonSet>(&path)?.status.unwrap_or_default().desired_number_scheduled;
            let pods = self.pods(SYSTEM_NAMESPACE, "lockrise.dev/fleet=default")?;
            let mut agents = pods.into_iter().map(Agent::ready).collect::<Result<Vec<_>>>()?;
            ensure!(desired > 0 && agents.len() == usize::try_from(desired)?, "{} of {desired} exist", agents.len());
            agents.sort();
            Ok(agents)
        })
    }

    pub(super) fn metrics(&self, agent: &Agent) -> Result<String> {
        self.ask_pod(Method::GET, SYSTEM_NAMESPACE, &agent.pod, ADMIN_PORT, "/metrics")
    }
}

impl Agent {
    fn ready(pod: Pod) -> Result<Self> {
        let name = pod.metadata.name.clone().unwrap_or_default();
        ensure!(super::cluster::is_ready(&pod), "{name} is not ready");
        let containers = pod.status.and_then(|status| status.container_statuses).unwrap_or_default();
        let node = pod.spec.and_then(|spec| spec.node_name).unwrap_or_default();
        Ok(Self { node, pod: name, restarts: containers.iter().map(|container| container.restart_count).sum() })
    }
}

/// The revision that an agent runs in this role.
pub(super) fn revision(metrics: &str, pipeline: &str, role: Role) -> Option<String> {
    let role = format!("{role:?}").to_lowercase();
    let labels = [("pipeline", pipeline), ("role", &role)];
    let sample = samples(metrics, "lockrise_revision_info", &labels).next()?;
    Some(sample.split_once("revision=\"")?.1.split_once('"')?.0.to_owned())
}

fn samples<'a>(metrics: &'a str, name: &str, labels: &[(&str, &str)]) -> impl Iterator<Item = &'a str> {
    let labels: Vec<_> = labels.iter().map(|(key, value)| format!("{key}=\"{value}\"")).collect();
    let of_name = metrics.lines().filter_map(move |line| line.strip_prefix(name)?.strip_prefix('{'));
    of_name.filter(move |sample| labels.iter().all(|label| sample.contains(label)))
}

fn sum(metrics: &str, name: &str, labels: &[(&str, &str)]) -> Result<u64> {
    let value = |sample: &str| sample.rsplit(' ').next().and_then(|value| value.parse::<u64>().ok());
    samples(metrics, name, labels).map(|sample| value(sample).with_context(|| format!("{name}{{{sample}"))).sum()
}
