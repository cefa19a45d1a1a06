//! Stages pipelines, writers and backends on the current kubeconfig's cluster, where `e2e/with-lockrise` has
//! installed Lockrise.

mod agents;
mod cluster;
mod manifests;
mod namespace;
mod pipeline;
mod scene;
pub mod spec;
mod writer;

pub use agents::{Agent, Books, Role};
pub use cluster::{Applied, Cluster, SYSTEM_NAMESPACE};
pub use pipeline::{Pipeline, Rollback, Status};
pub use scene::{Outcome, Scene};
pub use writer::Writer;
