//! When a CA is made, takes over and is dropped. No I/O.
//!
//! Half way through a CA's life its successor is made and published. That signs a quarter of a life later, so an agent
//! whose copy of the bundle is up to that old notices nothing. The old CA is trusted until it expires.

use std::time::Duration;

use lockrise_api::status::Timestamp;

use super::authority::Authority;
use super::ring::Ring;

/// A quarter of this is many times the minute or two that the kubelet takes to update a mounted ConfigMap.
pub const MIN_LIFETIME: Duration = Duration::from_secs(3600);
/// How often to ask. At the shortest lifetime it is still less than the margin before expiry.
pub const CHECK_EVERY: Duration = Duration::from_secs(60);

/// The ring after the one change that is due, if any is. `is_published` says whether its bundle is where clients look.
pub fn advance<E>(
    ring: &Ring,
    is_published: bool,
    lifetime: Duration,
    now: Timestamp,
    generate: impl FnOnce() -> Result<Authority, E>,
) -> Result<Option<Ring>, E> {
    let own_life = |authority: &Authority| authority.made_at.until(authority.expires_at);
    // A shorter setting applies at once, and a longer one to the next CA.
    let life = |authority: &Authority| own_life(authority).min(lifetime);
    let is_ending = |authority: &Authority| now + own_life(authority) / 24 >= authority.expires_at;
    let is_known = |next: &Authority| is_published && next.published_at.is_some_and(|at| now >= at + life(next) / 4);

    let changed = match ring.next.clone().filter(|next| !is_ending(next)) {
        None if now >= ring.current.made_at + life(&ring.current) / 2 => {
            Ring { next: Some(generate()?), ..ring.clone() }
        }
        // It was made under a shorter setting, and is not needed after all.
        None if ring.next.is_some() => Ring { next: None, ..ring.clone() },
        // After a long absence there is no time to wait: a CA that few know is better than one that none accepts.
        Some(next) if is_known(&next) || is_ending(&ring.current) => {
            Ring { previous: Some(ring.current.clone()), current: next, next: None }
        }
        Some(next) if is_published && next.published_at.is_none() => {
            Ring { next: Some(Authority { published_at: Some(now), ..next }), ..ring.clone() }
        }
        _ if ring.previous.as_ref().is_some_and(|previous| now >= previous.expires_at) => {
            Ring { previous: None, ..ring.clone() }
        }
        _ => return Ok(None),
    };
    Ok(Some(changed))
}

#[cfg(test)]
#[path = "rotation_tests.rs"]
mod tests;
