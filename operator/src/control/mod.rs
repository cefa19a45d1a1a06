//! The control server: one TLS stream for each agent, with reports coming in and assignments going out.

pub mod certificates;
mod identity;
mod session;

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use anyhow::Context as _;
use lockrise_protocol::control_server::{Control, ControlServer};
use lockrise_protocol::{Assignment, MAX_ASSIGNMENT_BYTES, Report};
use tokio_stream::wrappers::ReceiverStream;
use tonic::transport::server::TcpIncoming;
use tonic::transport::{Identity, Server, ServerTlsConfig};
use tonic::{Request, Response, Status, Streaming};

use crate::Context;
use crate::hub::Hub;
use identity::Authenticator;

/// A node that dies closes nothing. Twice this is how long it may pass for connected.
const KEEPALIVE: Duration = Duration::from_secs(15);
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
/// An agent needs one. This bounds what a connection that has proved nothing can ask for.
const STREAMS_PER_CONNECTION: u32 = 4;

pub fn listen(address: SocketAddr) -> anyhow::Result<TcpIncoming> {
    let listener = TcpIncoming::bind(address).with_context(|| format!("could not listen on {address}"))?;
    Ok(listener.with_nodelay(Some(true)))
}

pub async fn serve(context: &Context, identity: Identity, listener: TcpIncoming) -> anyhow::Result<()> {
    let service =
        Service { authenticator: Authenticator::new(context), hub: context.hub.clone(), sessions: AtomicU64::new(0) };
    Server::builder()
        .tls_config(ServerTlsConfig::new().identity(identity).timeout(HANDSHAKE_TIMEOUT))?
        .http2_keepalive_interval(Some(KEEPALIVE))
        .http2_keepalive_timeout(Some(KEEPALIVE))
        .max_concurrent_streams(STREAMS_PER_CONNECTION)
        .serve_with_incoming(ControlServer::new(service).max_encoding_message_size(MAX_ASSIGNMENT_BYTES), listener)
        .await
        .context("the control server failed")
}

struct Service {
    authenticator: Authenticator,
    hub: Arc<Hub>,
    sessions: AtomicU64,
}

#[tonic::async_trait]
impl Control for Service {
    type AttachStream = ReceiverStream<Result<Assignment, Status>>;

    async fn attach(&self, request: Request<Streaming<Report>>) -> Result<Response<Self::AttachStream>, Status> {
        let (metadata, _, reports) = request.into_parts();
        let seat = self.authenticator.authenticate(&metadata).await?;
        let id = self.sessions.fetch_add(1, Ordering::Relaxed);
        Ok(Response::new(session::start(self.hub.clone(), seat, id, reports)))
    }
}
