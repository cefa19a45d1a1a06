//! One replica leads at a time. Only it writes, and agents attach to it alone, so that it sees all the evidence.

mod election;
pub mod label;
mod lease;

use std::pin::pin;
use std::time::Duration;

use tokio::sync::oneshot;
use tokio::task::JoinHandle;

use crate::Replica;
use lease::Candidate;

/// Tasks end at their next `await`. Only a name lookup can take longer, and it writes nothing.
const TERM_SHUTDOWN: Duration = Duration::from_millis(500);

/// Leads whenever it holds the lease, until `stop` or a failure. It then leaves the lease to the next replica.
pub async fn campaign(client: kube::Client, replica: &Replica, stop: impl Future<Output = ()>) -> anyhow::Result<()> {
    let (mut candidate, mut stop) = (Candidate::new(client, &replica.settings), pin!(stop));
    let result = loop {
        let won_at = tokio::select! {
            won_at = election::win(async || candidate.claim().await) => won_at,
            () = &mut stop => break Ok(()),
        };
        tracing::info!("this replica leads");
        replica.metrics.begin_term();
        let (running, mut term) = begin_term(replica.clone());
        let is_stopping = tokio::select! {
            () = election::hold(won_at, async || candidate.claim().await) => false,
            () = &mut stop => true,
            failed = &mut term => break failed?,
        };
        drop(running);
        term.await??;
        replica.metrics.end_term();
        if is_stopping {
            break Ok(());
        }
        tracing::warn!("the lease is lost, so this replica has stopped writing and dropped its agents");
    };
    candidate.release().await;
    result
}

/// A term has a runtime of its own. Dropping the sender ends every task and connection in it, and however busy those
/// are, the lease is renewed in time.
fn begin_term(replica: Replica) -> (oneshot::Sender<()>, JoinHandle<anyhow::Result<()>>) {
    let (running, ended) = oneshot::channel();
    let term = tokio::task::spawn_blocking(move || {
        let runtime = tokio::runtime::Runtime::new()?;
        let result = runtime.block_on(async {
            tokio::select! {
                result = crate::lead(replica) => result,
                _ = ended => Ok(()),
            }
        });
        runtime.shutdown_timeout(TERM_SHUTDOWN);
        result
    });
    (running, term)
}
