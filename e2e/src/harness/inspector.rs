//! The handle on a pod that sees a writer's log files, and can kill the agent that reads them.

use anyhow::{Context, Result, ensure};
use http::Method;
use k8s_openapi::api::core::v1::{ContainerStatus, Pod};

use super::{Agent, Applied, Cluster, SYSTEM_NAMESPACE, Writer, manifests};
use crate::pod::PORT;
use crate::wait;

/// 128 and the signal's number.
const EXIT_BY_SIGKILL: i32 = 137;

pub struct Inspector {
    cluster: Cluster,
    agent: Agent,
    pod: String,
    _deployment: Applied,
}

impl Inspector {
    /// It runs in Lockrise's namespace, which already has to admit pods with host paths.
    pub fn start(cluster: &Cluster, writer: &Writer, agent: &Agent) -> Result<Self> {
        ensure!(writer.node == agent.node, "{} is not on {}", writer.name, agent.node);
        let container = container_of(cluster, agent)?.container_id.context("the agent has no container")?;
        let (_runtime, id) = container.split_once("://").context("the container's id names no runtime")?;
        let folder = format!("/var/log/pods/{}_{}_{}/app", writer.namespace, writer.pod, writer.pod_uid);
        let name = format!("inspector-{}", writer.namespace);
        let manifest = manifests::inspector(&cluster.test_image, SYSTEM_NAMESPACE, &name, &agent.node, id, &folder);
        let _deployment = cluster.apply_for_now(manifest)?;
        let pod = cluster.await_pod(SYSTEM_NAMESPACE, &name)?.metadata.name.unwrap_or_default();
        Ok(Self { cluster: cluster.clone(), agent: agent.clone(), pod, _deployment })
    }

    /// The names in the writer's log folder.
    pub fn log_files(&self) -> Result<Vec<String>> {
        Ok(self.ask(Method::GET, "/files")?.lines().map(str::to_owned).collect())
    }

    /// Returns once the kubelet has seen the agent die of SIGKILL, and has started it again.
    pub fn kill_agent(&self) -> Result<()> {
        self.ask(Method::POST, "/kill")?;
        wait::until("the killed agent to be restarted", || {
            let container = container_of(&self.cluster, &self.agent)?;
            let exit = container.last_state.as_ref().and_then(|state| Some(state.terminated.as_ref()?.exit_code));
            ensure!(container.restart_count > self.agent.restarts && exit == Some(EXIT_BY_SIGKILL), "{container:#?}");
            Ok(())
        })
    }

    fn ask(&self, method: Method, path: &str) -> Result<String> {
        self.cluster.ask_pod(method, SYSTEM_NAMESPACE, &self.pod, PORT, path)
    }
}

fn container_of(cluster: &Cluster, agent: &Agent) -> Result<ContainerStatus> {
    let pod: Pod = cluster.get(&format!("/api/v1/namespaces/{SYSTEM_NAMESPACE}/pods/{}", agent.pod))?;
    pod.status.and_then(|status| status.container_statuses?.pop()).context("the agent's container has no status")
}
