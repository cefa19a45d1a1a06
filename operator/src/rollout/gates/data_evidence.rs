//! What a stage's agents have counted, and whether it convicts the candidate.

use std::collections::BTreeMap;
use std::fmt;

use lockrise_api::Analysis;
use lockrise_api::status::Candidate;

use crate::rollout::Agent;
use crate::rollout::words::count;

/// Standard deviations of doubt before an early verdict. It is high because the gate looks again at every report.
const CONFIDENCE: f64 = 3.0;

pub struct Evidence<'a> {
    analysis: &'a Analysis,
    pub records: u64,
    /// Records that stable delivers and that the candidate has no excuse to drop.
    pub judged: u64,
    pub dropped: u64,
    dropped_by: BTreeMap<&'a str, u64>,
}

impl<'a> Evidence<'a> {
    pub fn gather(candidate: &'a Candidate, staged: &[&'a Agent]) -> Self {
        let analysis = &candidate.analysis;
        let mut sum = Self { analysis, records: 0, judged: 0, dropped: 0, dropped_by: BTreeMap::new() };
        let stage = candidate.stage();
        for comparison in staged.iter().filter_map(|agent| agent.comparison(&stage)) {
            let judged = comparison.stable_kept.saturating_sub(comparison.excused).max(comparison.dropped);
            sum.records = sum.records.saturating_add(comparison.records);
            sum.judged = sum.judged.saturating_add(judged);
            sum.dropped = sum.dropped.saturating_add(comparison.dropped);
            for (culprit, &dropped) in &comparison.dropped_by {
                let total = sum.dropped_by.entry(culprit).or_default();
                *total = total.saturating_add(dropped);
            }
        }
        sum
    }

    pub fn is_enough(&self) -> bool {
        self.records >= self.analysis.min_records
    }

    pub fn dropped_percent(&self) -> f64 {
        100.0 * self.dropped as f64 / self.judged.max(1) as f64
    }

    /// Before the step is over, only a share that chance cannot explain fails it.
    pub fn fails(&self, step_is_over: bool) -> bool {
        let limit = self.analysis.max_dropped;
        self.is_enough()
            && self.dropped_percent() > limit.0
            && (step_is_over || wilson_lower_bound(self.dropped, self.judged) > limit.fraction())
    }

    /// What dropped the most, and how many.
    pub fn culprit(&self) -> Option<(&'a str, u64)> {
        self.dropped_by.iter().map(|(&name, &dropped)| (name, dropped)).max_by_key(|&(_, dropped)| dropped)
    }
}

impl fmt::Display for Evidence<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} compared and {} dropped so far", count(self.records, "record"), self.dropped)
    }
}

/// The least share that plausibly gives `hits` in `trials`.
fn wilson_lower_bound(hits: u64, trials: u64) -> f64 {
    let (n, z) = (trials.max(1) as f64, CONFIDENCE);
    let share = hits as f64 / n;
    let margin = z * (share * (1.0 - share) / n + z * z / (4.0 * n * n)).sqrt();
    (share + z * z / (2.0 * n) - margin) / (1.0 + z * z / n)
}

#[cfg(test)]
#[path = "data_evidence_tests.rs"]
mod tests;
