//! The time as decisions see it. Asking whether a moment has passed also asks to be woken at it.

use std::time::{Instant, SystemTime};

pub struct Clock {
    now: Instant,
    wake: Option<Instant>,
}

impl Clock {
    pub fn at(now: Instant) -> Self {
        Self { now, wake: None }
    }

    pub fn now(&self) -> Instant {
        self.now
    }

    pub fn has_passed(&mut self, moment: Instant) -> bool {
        if moment > self.now {
            self.wake = Some(self.wake.map_or(moment, |wake| wake.min(moment)));
        }
        moment <= self.now
    }

    /// The earliest moment that a decision is waiting for.
    pub fn wake(&self) -> Option<Instant> {
        self.wake
    }
}

/// The wall clock, as OTLP counts it.
pub fn epoch_nanos() -> u64 {
    nanos_of(SystemTime::now())
}

pub fn nanos_of(time: SystemTime) -> u64 {
    time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_nanos() as u64
}

/// The CPU time of the calling thread, which other work on the machine does not add to.
pub fn thread_cpu_nanos() -> u64 {
    let time = rustix::time::clock_gettime(rustix::time::ClockId::ThreadCPUTime);
    std::time::Duration::try_from(time).unwrap_or_default().as_nanos() as u64
}
