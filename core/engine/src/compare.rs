//! Paired comparison: what a candidate does to the very records that stable sees.

use std::collections::BTreeMap;

use crate::batch::Fate;
use crate::{Batch, Condition, Pair};

/// Blamed for records of a log that the candidate does not select.
const SOURCES: &str = "sources";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Comparison {
    pub records: u64,
    pub stable_kept: u64,
    pub candidate_kept: u64,
    /// Kept by stable and not by the candidate, but routine or declared.
    pub excused: u64,
    /// Kept by stable and not by the candidate, with no excuse, by what dropped them.
    pub dropped_by: BTreeMap<String, u64>,
}

impl Comparison {
    pub fn dropped(&self) -> u64 {
        self.dropped_by.values().sum()
    }

    pub fn add(&mut self, other: Self) {
        self.records += other.records;
        self.stable_kept += other.stable_kept;
        self.candidate_kept += other.candidate_kept;
        self.excused += other.excused;
        for (culprit, count) in other.dropped_by {
            *self.dropped_by.entry(culprit).or_default() += count;
        }
    }
}

/// Compares stable (`pair.other`) and the candidate (`pair.main`) over a freshly grouped batch.
///
/// It counts lines, which two revisions agree on even where they join them differently.
pub fn compare(pair: Pair<'_>, expect_dropped: Option<&Condition>, batch: &mut Batch) -> Comparison {
    pair.run(batch);
    let Pair { other: stable, main: candidate } = pair;
    let mut comparison = Comparison::default();
    let mut dropped_by = BTreeMap::new();
    for line in (0..batch.rows.records.len()).filter(|line| batch.rows.records[*line].fate != Fate::Held) {
        let (before, after) = (batch.other.record_of(line), batch.rows.record_of(line));
        let (stable_keeps, candidate_keeps) =
            (stable.is_some() && before.is_kept(), candidate.is_some() && after.is_kept());
        comparison.records += 1;
        comparison.stable_kept += u64::from(stable_keeps);
        comparison.candidate_kept += u64::from(candidate_keeps);
        if !stable_keeps || candidate_keeps {
            continue;
        }
        // `expect` sees the record as the processor that dropped it did, so that its `when` can be copied there.
        let (culprit, seen) = match (candidate, after.fate) {
            (Some(recipe), Fate::Filtered(index)) => (recipe.label(index.into()), batch.view(&batch.rows, after)),
            _ => (SOURCES, batch.view(&batch.other, before)),
        };
        // Stable's word on the severity counts where it has one: a candidate cannot excuse itself by relabelling.
        let severity = if before.severity.0 == 0 { after.severity } else { before.severity };
        if severity.is_debug_or_trace() || expect_dropped.is_some_and(|expect| expect.holds(seen) == Some(true)) {
            comparison.excused += 1;
        } else {
            *dropped_by.entry(culprit).or_default() += 1;
        }
    }
    comparison.dropped_by = dropped_by.into_iter().map(|(culprit, count)| (culprit.to_owned(), count)).collect();
    comparison
}

#[cfg(test)]
#[path = "compare_tests.rs"]
mod tests;
