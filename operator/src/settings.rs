//! The operator's settings, and the names that it shares with the chart.

use std::net::SocketAddr;

/// The Service in front of the control server.
const SERVICE: &str = "lockrise-operator";
const SERVICE_PORT: u16 = 9443;
pub const AGENT_SERVICE_ACCOUNT: &str = "lockrise-agent";
/// The Secret that holds the CA, and the ConfigMap that shows its certificate to agents.
pub const CA_OBJECT: &str = lockrise_api::CA_SECRET;
pub const CA_CERTIFICATE_KEY: &str = "ca.crt";

#[derive(Clone, Debug, clap::Args)]
pub struct Settings {
    /// The namespace of the operator, its agents and the history of revisions.
    #[arg(long, env = "LOCKRISE_NAMESPACE", default_value = "lockrise-system")]
    pub namespace: String,
    /// The image of a Fleet that names none.
    #[arg(long, env = "LOCKRISE_AGENT_IMAGE", default_value = concat!("lockrise:", env!("CARGO_PKG_VERSION")))]
    pub agent_image: String,
    /// The pull policy of a Fleet that names none.
    #[arg(long, env = "LOCKRISE_AGENT_PULL_POLICY", default_value = "IfNotPresent")]
    pub agent_pull_policy: String,
    /// Where agents attach.
    #[arg(long, env = "LOCKRISE_CONTROL_ADDR", default_value = "127.0.0.1:9443")]
    pub control_addr: SocketAddr,
    /// Serves /healthz and /readyz.
    #[arg(long, env = "LOCKRISE_ADMIN_ADDR", default_value = "127.0.0.1:9471")]
    pub admin_addr: SocketAddr,
}

impl Settings {
    /// The name that agents dial and verify.
    pub fn control_host(&self) -> String {
        format!("{SERVICE}.{}.svc", self.namespace)
    }

    pub fn control_url(&self) -> String {
        format!("https://{}:{SERVICE_PORT}", self.control_host())
    }
}

pub fn daemon_set_name(fleet: &str) -> String {
    format!("lockrise-agent-{fleet}")
}
