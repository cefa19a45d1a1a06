//! Stages pipelines, writers and backends on the current kubeconfig's cluster, where `e2e/with-lockrise` has
//! installed Lockrise.

mod agents;
mod cluster;
pub mod health;
mod inspector;
mod manifests;
mod namespace;
mod operator;
mod pipeline;
pub mod program;
mod scene;
pub mod spec;
mod writer;

pub use agents::{Agent, Role};
pub use cluster::{Applied, Cluster, SYSTEM_NAMESPACE};
pub use inspector::Inspector;
pub use pipeline::{Pipeline, Rollback, SinkStatus, Status};
pub use scene::Scene;
pub use writer::Writer;
