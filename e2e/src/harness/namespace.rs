//! A namespace of test pods.

use anyhow::Result;

use super::{Cluster, manifests};

/// Dropping the value deletes the namespace.
pub(super) struct Namespace {
    cluster: Cluster,
    pub name: String,
}

impl Namespace {
    /// The name gets a random ending, so that no run meets what an earlier one left on the nodes.
    pub fn create(cluster: &Cluster, stem: &str) -> Result<Self> {
        let name = format!("{stem}-{:04x}", fastrand::u16(..));
        cluster.apply(&manifests::namespace(&name))?;
        Ok(Self { cluster: cluster.clone(), name })
    }
}

impl Drop for Namespace {
    fn drop(&mut self) {
        // `e2e/with-lockrise` removes whatever this fails to.
        let _ = self.cluster.kubectl(&["delete", "--wait=false", "namespace", &self.name]);
    }
}
