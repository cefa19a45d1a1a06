//! Queues the requests to one destination, lets them go at its `Pace`, and keeps the record of how they fared.

use tokio::sync::{Mutex, watch};
use tokio::time::{Instant, sleep_until};

use super::failure::{Failure, Setback};
use super::pace::{Pace, Round, Wait};

/// A failure that the first retry cures is not worth a line, and a flaky backend would fill the log with them.
const FAILED_ROUNDS_WORTH_LOGGING: u32 = 2;

#[derive(Default)]
pub struct Gate {
    /// First come, first served, so that a request which always fails cannot keep the others from probing.
    queue: Mutex<()>,
    state: watch::Sender<State>,
}

#[derive(Default)]
struct State {
    pace: Pace,
    failure: Option<Failure>,
    logged: Option<Failure>,
    failed_attempts: u64,
}

impl Gate {
    pub async fn turn(&self) -> Turn<'_> {
        let _first_in_line = self.queue.lock().await;
        let mut changes = self.state.subscribe();
        loop {
            let mut begun = Err(Wait::ForAnAttemptToEnd);
            // Nobody waits for an attempt to begin, so nobody is woken.
            self.state.send_if_modified(|state| {
                begun = state.pace.begin(Instant::now());
                false
            });
            match begun {
                Ok(round) => return Turn { gate: self, round, previous_failure: self.failure() },
                Err(Wait::Until(time)) => sleep_until(time).await,
                Err(Wait::ForAnAttemptToEnd) => drop(changes.changed().await),
            }
        }
    }

    pub async fn until_backing_off(&self) {
        // It cannot fail: `self` holds the sender.
        let _ = self.state.subscribe().wait_for(|state| state.pace.failed_rounds() > 0).await;
    }

    pub fn failure(&self) -> Option<Failure> {
        self.state.borrow().failure
    }

    pub fn failed_attempts(&self) -> u64 {
        self.state.borrow().failed_attempts
    }
}

/// Leave to make one attempt. Dropping it with no verdict passes the leave on.
pub struct Turn<'a> {
    gate: &'a Gate,
    round: Round,
    previous_failure: Option<Failure>,
}

impl Turn<'_> {
    /// Whether the destination was failing in this way when the turn began.
    pub fn follows(&self, failure: Failure) -> bool {
        self.previous_failure == Some(failure)
    }

    pub fn succeeded(self) {
        self.gate.state.send_modify(|state| {
            state.pace.succeeded(self.round);
            state.failure = None;
            if state.pace.failed_rounds() == 0 && state.logged.take().is_some() {
                tracing::info!("the backend answers again");
            }
        });
    }

    pub fn failed(self, Setback { failure, retry_after }: Setback) {
        self.gate.state.send_modify(|state| {
            state.pace.failed(self.round, retry_after, Instant::now(), fastrand::f64());
            state.failure = Some(failure);
            state.failed_attempts += 1;
            let lasting = state.pace.failed_rounds() >= FAILED_ROUNDS_WORTH_LOGGING;
            if lasting && state.logged.replace(failure) != Some(failure) {
                tracing::warn!(reason = %failure, "the backend is failing; keeping its data and retrying");
            }
        });
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        self.gate.state.send_modify(|state| state.pace.end(self.round));
    }
}

#[cfg(test)]
#[path = "gate_tests.rs"]
mod tests;
