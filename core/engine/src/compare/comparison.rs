//! What a comparison has counted. Sums of it are what agents report and what the gates judge.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::fields::ANY_FIELD;
use crate::{Declaration, Gate};

/// A node runs 110 pods by default, so a report is rarely cut.
const REPORTED_WORKLOADS: usize = 128;
const REPORTED_REMEDIES: usize = REPORTED_WORKLOADS;
const REPORTED_FIELDS: usize = 16;
/// A key that is in fewer records than this, or than one in a hundred of those that lost a field, may be data.
const COMMON_FIELD_RECORDS: u64 = 5;
/// While counting, this many times the reported numbers are kept, so that a latecomer can work its way up.
const SLACK: usize = 8;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Comparison {
    pub total: Counts,
    /// Idle ones too. When there are too many, the worst.
    pub workloads: BTreeMap<String, Counts>,
    /// With the records that each would excuse.
    pub remedies: BTreeMap<Remedy, u64>,
    /// How many records lost each field. A key that may be data is counted under `*`.
    pub lost_fields: BTreeMap<String, u64>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    /// Stable's records, and the candidate's in a log that only it selects.
    pub records: u64,
    /// Records that stable delivers, less those that the candidate drops with an excuse.
    pub owed: u64,
    /// Records that both deliver.
    pub shared: u64,
    /// Of `shared`, those that stable parses, and those that it joins from several lines.
    pub parsed: u64,
    pub multiline: u64,
    /// What each delivers from the logs that both select, in bodies, keys and values.
    pub stable_bytes: u64,
    pub candidate_bytes: u64,
    /// Records in the logs that both select, and the CPU that each takes to read and process them.
    pub timed: u64,
    pub stable_nanos: u64,
    pub candidate_nanos: u64,
    /// Records harmed with no excuse, by gate and by what is responsible. For CPU, nanoseconds.
    pub harm: BTreeMap<Gate, BTreeMap<String, u64>>,
}

/// What `expect` would have to say to excuse some of a gate's harm. It comes from the specs and from resources.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Remedy {
    pub gate: Gate,
    pub declaration: Declaration,
    /// A condition or a label. Empty for `removedFields`, whose names are in `lost_fields`.
    pub text: String,
}

impl Counts {
    pub fn add(&mut self, other: &Self) {
        for (sum, more) in [
            (&mut self.records, other.records),
            (&mut self.owed, other.owed),
            (&mut self.shared, other.shared),
            (&mut self.parsed, other.parsed),
            (&mut self.multiline, other.multiline),
            (&mut self.stable_bytes, other.stable_bytes),
            (&mut self.candidate_bytes, other.candidate_bytes),
            (&mut self.timed, other.timed),
            (&mut self.stable_nanos, other.stable_nanos),
            (&mut self.candidate_nanos, other.candidate_nanos),
        ] {
            *sum = sum.saturating_add(more);
        }
        for (gate, culprits) in &other.harm {
            culprits.iter().for_each(|(culprit, amount)| self.blame(*gate, culprit, *amount));
        }
    }

    pub fn blame(&mut self, gate: Gate, culprit: &str, amount: u64) {
        bump(self.harm.entry(gate).or_default(), culprit, amount);
    }

    pub fn harmed(&self, gate: Gate) -> u64 {
        self.harm.get(&gate).into_iter().flat_map(BTreeMap::values).fold(0, |sum, amount| sum.saturating_add(*amount))
    }

    /// What did the most of a gate's harm, and how much.
    pub fn culprit(&self, gate: Gate) -> Option<(&str, u64)> {
        self.harm.get(&gate)?.iter().map(|(name, amount)| (name.as_str(), *amount)).max_by_key(|(_, amount)| *amount)
    }

    /// Higher for a workload that is more worth reporting.
    fn concern(&self) -> impl Ord + use<> {
        let harmed = Gate::ALL.into_iter().filter(|gate| *gate != Gate::Cpu).map(|gate| self.harmed(gate)).max();
        let per_mille = harmed.unwrap_or(0).saturating_mul(1000).div_ceil(self.owed.max(1));
        let cpu_factor = self.candidate_nanos / self.stable_nanos.max(1);
        (self.harmed(Gate::ErrorsDropped) > 0, per_mille, cpu_factor, self.records)
    }
}

impl Comparison {
    /// Adds the total of a comparison that was all about one workload. An empty one lists the workload as idle.
    pub fn add(&mut self, workload: &str, other: Self) {
        self.total.add(&other.total);
        self.add_workload(workload, &other.total);
        other.remedies.into_iter().for_each(|(remedy, records)| self.add_remedy(remedy, records));
        other.lost_fields.iter().for_each(|(name, records)| self.add_lost_field(name, *records));
        if self.workloads.len() > 2 * SLACK * REPORTED_WORKLOADS
            || self.remedies.len() > 2 * SLACK * REPORTED_REMEDIES
            || self.lost_fields.len() > 2 * SLACK * REPORTED_FIELDS
        {
            self.trim(SLACK);
        }
    }

    /// Leaves the total as it is.
    pub fn add_workload(&mut self, name: &str, counts: &Counts) {
        match self.workloads.get_mut(name) {
            Some(sum) => sum.add(counts),
            None => drop(self.workloads.insert(name.to_owned(), counts.clone())),
        }
    }

    pub fn add_remedy(&mut self, remedy: Remedy, records: u64) {
        let sum = self.remedies.entry(remedy).or_default();
        *sum = sum.saturating_add(records);
    }

    pub fn add_lost_field(&mut self, name: &str, records: u64) {
        bump(&mut self.lost_fields, name, records);
    }

    /// What may leave the node: bounded in size, with the worst kept, and with no name of a rare field.
    pub fn summary(&self) -> Self {
        let mut summary = self.clone();
        summary.trim(1);
        let common = COMMON_FIELD_RECORDS.max(self.total.harmed(Gate::FieldsLost) / 100);
        summary.hide_fields(|_, records| records < common);
        summary
    }

    fn trim(&mut self, slack: usize) {
        keep_first(&mut self.workloads, slack * REPORTED_WORKLOADS, |_, counts| Reverse(counts.concern()));
        // Only left-out workloads make remedies many, and they must not crowd out the other gates'.
        keep_first(&mut self.remedies, slack * REPORTED_REMEDIES, |remedy, records| {
            (remedy.declaration == Declaration::Dropped, Reverse(*records))
        });
        let mut named = self.lost_fields.clone();
        keep_first(&mut named, slack * REPORTED_FIELDS, |_, records| Reverse(*records));
        self.hide_fields(|name, _| !named.contains_key(name));
    }

    fn hide_fields(&mut self, hides: impl Fn(&str, u64) -> bool) {
        for (name, records) in std::mem::take(&mut self.lost_fields) {
            self.add_lost_field(if hides(&name, records) { ANY_FIELD } else { &name }, records);
        }
    }
}

fn bump(counts: &mut BTreeMap<String, u64>, name: &str, amount: u64) {
    match counts.get_mut(name) {
        Some(sum) => *sum = sum.saturating_add(amount),
        None => drop(counts.insert(name.to_owned(), amount)),
    }
}

fn keep_first<K: Ord, V, R: Ord>(map: &mut BTreeMap<K, V>, limit: usize, rank: impl Fn(&K, &V) -> R) {
    if map.len() > limit {
        let mut entries: Vec<_> = std::mem::take(map).into_iter().collect();
        entries.sort_by_cached_key(|(key, value)| rank(key, value));
        map.extend(entries.into_iter().take(limit));
    }
}
