use std::pin::pin;
use std::time::Duration;

use futures::poll;

use super::*;

#[tokio::test(start_paused = true)]
async fn a_throttle_signal_holds_back_every_request() {
    let (gate, start, wait) = (Gate::default(), Instant::now(), Duration::from_secs(7));
    gate.turn().await.failed(Setback { failure: Failure::Http(429), retry_after: Some(wait) });
    assert_eq!((gate.failure(), gate.failed_attempts()), (Some(Failure::Http(429)), 1));
    gate.turn().await.succeeded();
    assert_eq!((start.elapsed(), gate.failure()), (wait, None));
}

#[tokio::test(start_paused = true)]
async fn a_probe_that_is_dropped_passes_its_turn_to_the_next_in_line() {
    let gate = Gate::default();
    gate.turn().await.failed(Failure::Connect.into());
    let probe = gate.turn().await;
    let (mut next, mut last) = (pin!(gate.turn()), pin!(gate.turn()));
    assert!(poll!(&mut next).is_pending() && poll!(&mut last).is_pending());
    drop(probe);
    assert!(poll!(&mut last).is_pending());
    assert!(poll!(&mut next).is_ready());
}
