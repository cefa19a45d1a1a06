//! What the past revision did with the lines of each of today's records. The two may join lines differently.

use std::cmp::Ordering;

use super::{Arrival, Depth, Replay};
use crate::batch::{Fate, Rows};
use crate::{Batch, Pair};

#[derive(Clone, Copy)]
pub(super) struct Past {
    /// The least depth that sends it, if some of its text is not at the backend.
    pub lacks: Option<Depth>,
    /// The row of the first past record with any of its lines that is at the backend.
    pub arrived_as: Option<usize>,
    /// One past record had exactly its lines, cut to the same length.
    pub is_same_text: bool,
    /// Something in it was hidden then that is not hidden now.
    pub is_hidden: bool,
}

/// Runs both recipes, and gives an entry for each row. Only those of today's records mean anything.
pub(super) fn run(pair: Pair<'_>, replay: &Replay, batch: &mut Batch) -> Vec<Past> {
    let both = pair.other.zip(pair.main);
    let limits = both.map(|(then, now)| (then.max_record_bytes, now.max_record_bytes));
    // For each line, how the text that the past revision took of it compares with today's.
    let compare = |len: usize| limits.map_or(Ordering::Equal, |(then, now)| len.min(then).cmp(&len.min(now)));
    let lengths: Vec<_> = batch.rows.records.iter().map(|line| compare(line.body.len())).collect();
    pair.run(batch);
    if let Some(then) = pair.other {
        std::mem::swap(&mut batch.rows, &mut batch.other);
        then.shed(replay.shedding, batch);
        std::mem::swap(&mut batch.rows, &mut batch.other);
    }

    let blank = Past { lacks: None, arrived_as: None, is_same_text: true, is_hidden: false };
    let mut pasts = vec![blank; lengths.len()];
    for (line, length) in lengths.into_iter().enumerate() {
        let (then, now) = (head(&batch.other, line), head(&batch.rows, line));
        let fate = batch.other.records[then].fate;
        let has_arrived = replay.arrival == Arrival::Here && pair.other.is_some() && fate == Fate::Kept;
        let lacks = match () {
            () if replay.arrival == Arrival::Nowhere || fate == Fate::Shed => Some(Depth::Unacknowledged),
            () if !has_arrived || length.is_lt() => Some(Depth::Missing),
            () => None,
        };
        pasts[then].is_same_text &= then == now;
        let past = &mut pasts[now];
        past.lacks = past.lacks.into_iter().chain(lacks).min();
        past.arrived_as = past.arrived_as.or(has_arrived.then_some(then));
        past.is_same_text &= then == now && length.is_eq();
        past.is_hidden |= pair.other.is_some_and(|recipe| recipe.hid(batch.other.records[then].effects));
    }
    if let Some((then, now)) = both {
        for (row, past) in pasts.iter_mut().enumerate().filter(|(_, past)| past.is_hidden && past.is_same_text) {
            past.is_hidden = then.hid_beyond(batch.other.records[row].effects, now, batch.rows.records[row].effects);
        }
    }
    pasts
}

fn head(rows: &Rows, line: usize) -> usize {
    if let Fate::Joined(head) = rows.records[line].fate { head as usize } else { line }
}
