//! After a rollback: which records of an abandoned revision's range are sent.

use lockrise_api::OffsetPolicy;
use serde::{Deserialize, Serialize};

use crate::batch::Fate;
use crate::otlp::encode_record;
use crate::{Batch, Pair};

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

/// What the abandoned revision did with the lines of one of the restored revision's records.
#[derive(Clone, Copy, Default)]
struct Past {
    missed: bool,
    hidden: bool,
}

/// Runs the abandoned revision (`pair.other`) and the restored one (`pair.main`) over a freshly grouped batch, and
/// leaves in it what `policy` sends. `reached` says that what the first kept arrived where the second sends.
pub fn replay(pair: Pair<'_>, reached: bool, policy: OffsetPolicy, batch: &mut Batch) -> ReplayCounts {
    pair.run(batch);
    let mut pasts = vec![Past::default(); batch.rows.records.len()];
    for (line, row) in batch.rows.records.iter().enumerate() {
        let (then, head) =
            (batch.other.record_of(line), if let Fate::Joined(head) = row.fate { head as usize } else { line });
        pasts[head].missed |= !(reached && pair.other.is_some() && then.is_kept());
        pasts[head].hidden |= then.hidden;
    }

    let mut counts = ReplayCounts::default();
    let mut forms = [Vec::new(), Vec::new()];
    for (index, past) in pasts.into_iter().enumerate() {
        let (then, now, arrived) = (batch.other.record_of(index), &batch.rows.records[index], !past.missed);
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
            _ if past.hidden => {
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
