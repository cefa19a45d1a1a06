//! One sink's accounts since the agent started: read + replayed = delivered + filtered + dropped + in flight.

use std::collections::BTreeMap;

use lockrise_engine::Anomalies;

#[derive(Debug, Default)]
pub struct Books {
    pub read: u64,
    pub replayed: u64,
    pub delivered: u64,
    /// By processor.
    pub filtered: BTreeMap<String, u64>,
    /// Dropped: the backend refused them as invalid.
    pub rejected: u64,
    /// Dropped: their request was given up, and they were no longer there to be read again.
    pub abandoned: u64,
    pub in_flight: u64,
    /// Of `in_flight`: their request was given up at a swap, and they will be read again.
    withdrawn: u64,
    pub bytes_read: u64,
    pub bytes_lost: u64,
    pub read_errors: u64,
    pub anomalies: Anomalies,
}

impl Books {
    /// Records that are read for the second time are already in flight.
    pub fn enter(&mut self, records: u64, is_replay: bool) {
        let again = records.min(self.withdrawn);
        self.withdrawn -= again;
        *(if is_replay { &mut self.replayed } else { &mut self.read }) += records - again;
        self.in_flight += records - again;
    }

    pub fn withdraw(&mut self, records: u64) {
        self.withdrawn += records;
    }

    /// For when nothing is left to read.
    pub fn write_off_withdrawn(&mut self) {
        self.abandoned += self.withdrawn;
        self.in_flight -= std::mem::take(&mut self.withdrawn);
    }

    pub fn acknowledge(&mut self, sent: u64, rejected: u64) {
        self.in_flight -= sent;
        self.delivered += sent - rejected;
        self.rejected += rejected;
    }

    pub fn filter(&mut self, processor: &str, records: u64) {
        self.in_flight -= records;
        match self.filtered.get_mut(processor) {
            Some(count) => *count += records,
            None => drop(self.filtered.insert(processor.to_owned(), records)),
        }
    }
}
