//! `/healthz` and `/readyz`.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Context as _;
use axum::Router;
use axum::http::StatusCode;
use axum::routing::get;

pub async fn serve(address: SocketAddr, ready: Arc<AtomicBool>) -> anyhow::Result<()> {
    let readiness = move || {
        let is_ready = ready.load(Ordering::Relaxed);
        std::future::ready(if is_ready {
            (StatusCode::OK, "ok")
        } else {
            (StatusCode::SERVICE_UNAVAILABLE, "starting")
        })
    };
    let routes = Router::new().route("/healthz", get(async || "ok")).route("/readyz", get(readiness));
    let listener =
        tokio::net::TcpListener::bind(address).await.with_context(|| format!("could not listen on {address}"))?;
    Ok(axum::serve(listener, routes).await?)
}
