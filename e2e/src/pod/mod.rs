//! The programs that run in test pods: chatty writers, a backend that keeps a ledger, and a node's inspector.

pub mod backend;
pub mod inspector;
pub mod ledger;
pub mod sample;
pub mod writer;

use std::net::Ipv4Addr;

use anyhow::Result;
use axum::Router;
use axum::routing::get;
use tokio::signal::unix::{SignalKind, signal};

use crate::server::Server;

pub const PORT: u16 = 4318;
pub const READY_PATH: &str = "/readyz";

/// Serves until the pod is deleted.
pub fn run(routes: Router) -> Result<()> {
    let server = Server::start((Ipv4Addr::UNSPECIFIED, PORT).into(), routes.route(READY_PATH, get("ok")))?;
    server.runtime.block_on(async {
        signal(SignalKind::terminate())?.recv().await;
        Ok(())
    })
}
