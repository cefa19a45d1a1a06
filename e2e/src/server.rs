//! Serves routes over HTTP/1 and HTTP/2 on one port, so that OTLP's two transports share it.

use std::net::SocketAddr;

use anyhow::Result;
use axum::Router;
use axum::extract::DefaultBodyLimit;
use tokio::runtime::{Builder, Runtime};
use tonic::transport::server::TcpIncoming;

/// Serves in the background until it is dropped.
pub struct Server {
    pub address: SocketAddr,
    pub runtime: Runtime,
}

impl Server {
    pub fn start(address: SocketAddr, routes: Router) -> Result<Self> {
        let runtime = runtime()?;
        let incoming = runtime.block_on(async { TcpIncoming::bind(address) })?.with_nodelay(Some(true));
        let address = incoming.local_addr()?;
        let routes = routes.layer(DefaultBodyLimit::disable());
        let mut server = tonic::transport::Server::builder().accept_http1(true);
        runtime.spawn(server.add_routes(routes.into()).serve_with_incoming(incoming));
        Ok(Self { address, runtime })
    }

    pub fn on_loopback(routes: Router) -> Result<Self> {
        Self::start(([127, 0, 0, 1], 0).into(), routes)
    }
}

/// One background thread, which keeps connections alive while the caller blocks.
pub fn runtime() -> Result<Runtime> {
    Ok(Builder::new_multi_thread().worker_threads(1).enable_all().build()?)
}
