//! The ClusterPipeline controller.

mod kubeconfig;
mod upstream;
mod worker;

use crate::{Context, controller};

/// Returns once every existing pipeline's assignment is published, and goes on in the background.
pub async fn start(context: &Context) {
    controller::start::<worker::Worker>(context).await;
}
