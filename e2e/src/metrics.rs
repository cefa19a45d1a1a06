//! Reads an agent's `/metrics`, and holds the one check of its books.

use anyhow::{Context, Result, ensure};

/// One page, or several agents' pages joined.
pub struct Metrics(pub String);

/// Counters of records or of bytes, summed over sinks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Books {
    pub read: u64,
    pub replayed: u64,
    pub delivered: u64,
    pub filtered: u64,
    pub dropped: u64,
    pub in_flight: u64,
}

impl Metrics {
    /// The samples that have these labels, each without its name. `name` leaves out the prefix `lockrise_`.
    pub fn samples(&self, name: &str, labels: &[(&str, &str)]) -> impl Iterator<Item = &str> {
        let labels: Vec<_> = labels.iter().map(|(key, value)| format!("{key}=\"{value}\"")).collect();
        let of_name = self.0.lines().filter_map(move |line| line.strip_prefix("lockrise_")?.strip_prefix(name));
        of_name.filter(move |rest| rest.starts_with(['{', ' ']) && labels.iter().all(|label| rest.contains(label)))
    }

    /// The sum of a metric's samples. It must have some.
    pub fn total(&self, name: &str) -> Result<u64> {
        ensure!(self.samples(name, &[]).next().is_some(), "there is no metric {name}");
        self.sum(name, &[])
    }

    /// The record counters of one pipeline, or of all. It fails unless records and bytes both balance, with nothing
    /// in flight.
    pub fn settled_books(&self, pipeline: Option<&str>) -> Result<Books> {
        let labels = Vec::from_iter(pipeline.map(|name| ("pipeline", name)));
        let (records, bytes) = (self.books("records", &labels)?, self.books("bytes", &labels)?);
        for (unit, books) in [("records", records), ("bytes", bytes)] {
            let is_balanced = books.read + books.replayed == books.delivered + books.filtered + books.dropped;
            ensure!(is_balanced && books.in_flight == 0, "{unit}: {books:?}");
        }
        // Byte counters that are absent would balance too. No test writes empty lines.
        ensure!(bytes.delivered >= records.delivered, "bytes go uncounted: {bytes:?}, and records: {records:?}");
        Ok(records)
    }

    fn books(&self, unit: &str, labels: &[(&str, &str)]) -> Result<Books> {
        let sum = |name: &str| self.sum(&format!("{unit}_{name}"), labels);
        Ok(Books {
            read: sum("read_total")?,
            replayed: sum("replayed_total")?,
            delivered: sum("delivered_total")?,
            filtered: sum("filtered_total")?,
            dropped: sum("dropped_total")?,
            in_flight: sum("in_flight")?,
        })
    }

    /// The sum of the samples that have these labels.
    pub fn sum(&self, name: &str, labels: &[(&str, &str)]) -> Result<u64> {
        let value = |sample: &str| sample.rsplit(' ').next().and_then(|value| value.parse::<u64>().ok());
        self.samples(name, labels).map(|sample| value(sample).with_context(|| format!("{name}{sample}"))).sum()
    }
}

#[cfg(test)]
#[path = "metrics_tests.rs"]
mod tests;
