//! The time of one decision. It notes each deadline that it is asked about, so no timer can be forgotten.

use std::cell::Cell;

use lockrise_api::status::Timestamp;

pub struct Clock {
    pub now: Timestamp,
    next_deadline: Cell<Option<Timestamp>>,
}

impl Clock {
    pub fn at(now: Timestamp) -> Self {
        Self { now, next_deadline: Cell::new(None) }
    }

    pub fn has_reached(&self, deadline: Timestamp) -> bool {
        if deadline > self.now {
            self.next_deadline.set(Some(self.next_deadline.get().map_or(deadline, |next| next.min(deadline))));
        }
        deadline <= self.now
    }

    pub fn next_deadline(&self) -> Option<Timestamp> {
        self.next_deadline.get()
    }
}
