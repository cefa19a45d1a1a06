//! Takes a lock, even one that a panic has poisoned.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// For values that are sound between any two statements, so that one failed job does not fail all that follow.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
