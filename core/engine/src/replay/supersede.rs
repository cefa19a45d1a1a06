//! Makes a record the successor of one that the backend already has.

use crate::Batch;
use crate::batch::{Attribute, Record, Value};

const SUPERSEDES_KEY: &str = "lockrise.supersedes";
/// Twice a revision's length. The encoder counts on an id being short.
const MAX_REVISION_BYTES: usize = 16;

/// Gives today's record in `row` an id of its own, and the id of the past record in `past_row` as an attribute.
///
/// The new id is `<file>-<revision>-<offset>`, so a copy that a crash repeats has it again.
pub(super) fn mark(batch: &mut Batch, row: usize, past_row: usize, revision: &str) {
    let Batch { buffers, rows, other, .. } = batch;
    let prefixed = |record: &Record, rest: &[u8]| [buffers.bytes(record.uid_prefix), rest].concat();
    let (digits, len) = other.records[past_row].uid_suffix();
    let past_id = prefixed(&other.records[past_row], &digits[..len]);
    let edition = format!("{}-", &revision[..revision.floor_char_boundary(MAX_REVISION_BYTES)]);
    let prefix = prefixed(&rows.records[row], edition.as_bytes());

    let record = &mut rows.records[row];
    record.uid_prefix = buffers.store(&prefix);
    let (key, value) = (buffers.store(SUPERSEDES_KEY.as_bytes()), Value::Str(buffers.store(&past_id)));
    rows.append(row, Attribute::new(key, value), buffers);
}
