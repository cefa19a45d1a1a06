//! Phrases that several messages share. Each is bounded, whatever the fleet's size and whatever an agent sends.

use std::fmt::Display;

use lockrise_api::OffsetPolicy;
use lockrise_api::status::RollbackStatus;
use lockrise_protocol::SinkFailure;

use super::Agent;

const NAMED: usize = 3;
const MAX_EXCERPT_BYTES: usize = 200;
/// Room for a field's path and the list of the fields that were expected.
pub const MAX_ERROR_BYTES: usize = 800;

pub fn count(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// `a, b, c and 7 more`.
pub fn first_few(items: impl ExactSizeIterator<Item = impl Display>) -> String {
    let total = items.len();
    let names: Vec<String> = items.take(NAMED).map(|item| item.to_string()).collect();
    match total - names.len() {
        0 => names.join(", "),
        more => format!("{} and {more} more", names.join(", ")),
    }
}

pub fn nodes(agents: &[&Agent]) -> String {
    first_few(agents.iter().map(|agent| &agent.node))
}

/// Text that an agent sent, made safe for a terminal.
pub fn excerpt(text: &str) -> String {
    shorten(text, MAX_EXCERPT_BYTES).replace(char::is_control, " ")
}

pub fn shorten(text: &str, bytes: usize) -> String {
    if text.len() <= bytes { text.to_owned() } else { format!("{}...", &text[..text.floor_char_boundary(bytes)]) }
}

pub fn sink_failure(failure: &SinkFailure, agent: &Agent) -> String {
    format!("sink {} is failing on {} ({})", excerpt(&failure.sink), agent.node, excerpt(&failure.reason))
}

/// What a rollback has done about the abandoned revision's records.
pub fn replay(rollback: &RollbackStatus) -> String {
    let figures = &rollback.figures;
    let mut parts = vec![match rollback.offsets {
        OffsetPolicy::Repair | OffsetPolicy::Rewind => format!("{} repaired", count(figures.repaired, "record")),
        OffsetPolicy::Keep => format!("{} dropped and not sent again", count(figures.dropped, "record")),
    }];
    let others = [
        (figures.duplicates, "duplicate", "sent"),
        (figures.changed, "record", "changed"),
        (figures.withheld, "record", "withheld as sensitive"),
        (figures.rejected, "record", "refused by the backend"),
        (figures.lost_bytes, "byte", "no longer on disk"),
        (rollback.nodes_lost as u64, "node", "gone before finishing"),
        (rollback.pending_bytes, "byte", "to go"),
        (rollback.waiting_for.len() as u64, "node", "not finished"),
    ];
    let present = others.into_iter().filter(|&(number, ..)| number > 0);
    parts.extend(present.map(|(number, noun, what)| format!("{} {what}", count(number, noun))));
    let state = if rollback.done { "is finished" } else { "is under way" };
    format!("The rollback of {} ({}) {state}: {}.", rollback.abandoned.revision, rollback.offsets, parts.join(", "))
}
