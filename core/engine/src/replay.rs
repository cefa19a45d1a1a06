//! After a rollback: which records of an abandoned revision's range are sent.

use lockrise_api::OffsetPolicy;
use serde::{Deserialize, Serialize};

use crate::batch::Fate;
use crate::otlp::encode_record;
use crate::program::run_both;
use crate::{Batch, Program};

/// What the abandoned revision did with a range.
#[derive(Clone, Copy, Debug)]
pub struct Abandoned<'a> {
    /// `None` if it did not select the log.
    pub program: Option<&'a Program>,
    /// What it kept arrived where the restored revision sends.
    pub arrived: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct ReplayCounts {
    /// Sent, and missing at the backend until now.
    pub repaired: u64,
    /// Sent a second time.
    pub duplicates: u64,
    /// Missing at the backend, and left so.
    pub dropped: u64,
    /// At the backend in another form than the restored revision's, and left so.
    pub changed: u64,
    /// Not sent, because the abandoned revision hid something in them.
    pub withheld: u64,
}

impl std::ops::AddAssign for ReplayCounts {
    fn add_assign(&mut self, other: Self) {
        self.repaired += other.repaired;
        self.duplicates += other.duplicates;
        self.dropped += other.dropped;
        self.changed += other.changed;
        self.withheld += other.withheld;
    }
}

/// Runs both revisions over a freshly framed batch, and leaves in it what `policy` sends, as `restored` makes it.
pub fn replay(abandoned: Abandoned<'_>, restored: &Program, policy: OffsetPolicy, batch: &mut Batch) -> ReplayCounts {
    run_both(abandoned.program, Some(restored), batch);
    let mut counts = ReplayCounts::default();
    let mut forms = [Vec::new(), Vec::new()];
    for index in 0..batch.records() {
        let (then, now) = (&batch.other.records[index], &batch.rows.records[index]);
        let arrived = abandoned.arrived && abandoned.program.is_some() && then.is_kept();
        let send = match (policy, arrived) {
            _ if !now.is_kept() => false,
            (OffsetPolicy::Keep | OffsetPolicy::Repair, true) => {
                for (form, view) in forms.iter_mut().zip([batch.view(&batch.other, then), batch.view(&batch.rows, now)])
                {
                    form.clear();
                    encode_record(view, 0, form);
                }
                counts.changed += u64::from(forms[0] != forms[1]);
                false
            }
            (OffsetPolicy::Keep, false) => {
                counts.dropped += 1;
                false
            }
            _ if then.hidden => {
                counts.withheld += 1;
                false
            }
            (OffsetPolicy::Rewind, true) => {
                counts.duplicates += 1;
                true
            }
            (OffsetPolicy::Rewind | OffsetPolicy::Repair, false) => {
                counts.repaired += 1;
                true
            }
        };
        if !send {
            batch.rows.records[index].fate = Fate::Skipped;
        }
    }
    counts
}

#[cfg(test)]
#[path = "replay_tests.rs"]
mod tests;
