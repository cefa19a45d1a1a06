//! Where a lane enters a log that it has never read.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use lockrise_api::StartAt;
use lockrise_engine::{Position, Recipe};
use serde::{Deserialize, Serialize};

use super::plan::Plan;
use crate::logs::LogFile;

/// The kernel stamps files by a clock that lags by up to a tick.
const STAMP_LAG: Duration = Duration::from_millis(20);

/// When each source first delivered on this node. A restart or an edit of anything else does not move that.
#[derive(Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Starts(BTreeMap<u64, SystemTime>);

impl Starts {
    pub fn update(&mut self, plan: &Plan, now: SystemTime) {
        let is_in_use = |source: u64| {
            plan.revisions().flat_map(|it| it.program.selection().recipes()).any(|it| it.source == source)
        };
        self.0.retain(|source, _| is_in_use(*source));
        for recipe in plan.active().iter().flat_map(|active| active.revision.program.selection().recipes()) {
            self.0.entry(recipe.source).or_insert(now);
        }
    }

    /// `was_known` says that the file was in the catalog when the plan was adopted.
    pub fn position(&self, recipe: &Recipe, file: &LogFile, was_known: bool) -> Position {
        let is_old = match recipe.start_at {
            StartAt::Beginning => false,
            StartAt::Time(time) => {
                file.modified() + STAMP_LAG < SystemTime::try_from(time).unwrap_or(SystemTime::UNIX_EPOCH)
            }
            StartAt::End => {
                let doubt = if was_known { Duration::ZERO } else { STAMP_LAG };
                self.0.get(&recipe.source).is_some_and(|start| file.born + doubt <= *start)
            }
        };
        if is_old { position_before(file.size, file) } else { Position::default() }
    }
}

/// Where to enter `file` to read the lines that start at `offset` or later. A gzip is entered only at its ends.
pub fn position_before(offset: u64, file: &LogFile) -> Position {
    match offset.checked_sub(1) {
        None => Position::default(),
        Some(_) if file.gzip => Position::at(file.size),
        Some(before) => Position::within_line(before),
    }
}
