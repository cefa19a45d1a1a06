//! The operator's replicas, and which of them leads.

use anyhow::{Context, Result, ensure};
use http::Method;
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;

use super::{Cluster, SYSTEM_NAMESPACE};
use crate::metrics::Metrics;
use crate::wait;

const ADMIN_PORT: u16 = 9471;

impl Cluster {
    /// Both of the operator's pods, once they are ready and there is no other.
    pub fn replicas(&self) -> Result<Vec<Pod>> {
        wait::until("both replicas to be ready", || {
            let pods = self.pods(SYSTEM_NAMESPACE, "app.kubernetes.io/component=operator")?;
            ensure!(pods.len() == 2 && pods.iter().all(super::cluster::is_ready), "there are {} pods", pods.len());
            Ok(pods)
        })
    }

    pub fn lease_holder(&self) -> Result<String> {
        let path = format!("/apis/coordination.k8s.io/v1/namespaces/{SYSTEM_NAMESPACE}/leases/lockrise-operator");
        self.get::<Lease>(&path)?.spec.and_then(|spec| spec.holder_identity).context("nobody holds the lease")
    }

    /// The leader's pod, once it alone has the label and the default fleet's agents are attached to it.
    pub fn leader(&self) -> Result<Pod> {
        let agents = self.agents()?.len() as u64;
        wait::until("a leader with every agent", || {
            let (holder, mut pods) = (self.lease_holder()?, self.pods(SYSTEM_NAMESPACE, "lockrise.dev/leader")?);
            let labelled: Vec<_> = pods.iter().map(Pod::name_any).collect();
            ensure!(labelled == [holder.as_str()], "{holder} leads, and {labelled:?} have the label");
            let attached = self.operator_metrics(&holder)?.total("operator_agents_connected")?;
            ensure!(attached >= agents, "{attached} of {agents} agents are attached to {holder}");
            Ok(pods.remove(0))
        })
    }

    pub fn operator_metrics(&self, pod: &str) -> Result<Metrics> {
        self.ask_pod(Method::GET, SYSTEM_NAMESPACE, pod, ADMIN_PORT, "/metrics").map(Metrics)
    }
}
