//! When the files that have been deleted were written, so that a time range can say what it lacks.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::clock::nanos_of;
use crate::logs::LogFile;

/// Beyond this, the earliest are counted together.
const MAX_FILES: usize = 64;

/// For each: its first and last moment, in nanoseconds since the epoch, and its size.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Gone(Vec<(u64, u64, u64)>);

impl Gone {
    pub fn note(&mut self, file: &LogFile) {
        let last = nanos_of(file.modified());
        self.0.push((nanos_of(file.born).min(last), last, file.size));
        if self.0.len() > MAX_FILES {
            let (first, last, bytes) = self.0.remove(0);
            let next = &mut self.0[0];
            *next = (next.0.min(first), next.1.max(last), next.2.saturating_add(bytes));
        }
    }

    /// An estimate, which takes each file to have been written at an even pace.
    pub fn bytes_within(&self, times: &Range<u64>) -> u64 {
        let share = |&(first, last, bytes): &(u64, u64, u64)| {
            let end = last.saturating_add(1);
            let overlap = end.min(times.end).saturating_sub(first.max(times.start));
            (u128::from(bytes) * u128::from(overlap)).div_ceil(u128::from(end.saturating_sub(first).max(1))) as u64
        };
        self.0.iter().map(share).fold(0, u64::saturating_add)
    }
}
