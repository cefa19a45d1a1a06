//! Keeps files that have been deleted, for as long as a pipeline still needs them and the budget allows.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use lockrise_engine::FileId;

use super::copies::Copies;
use super::file::{LogFile, Place};

/// A file can be missing from a listing while it is renamed, and a deleted one can still be written to.
/// Most are also read to their end within this time, and then need no copy.
const GRACE: Duration = Duration::from_secs(2);

/// Why a file is still wanted, least pressing first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Need {
    None,
    /// A rollback would replay part of it.
    Replay,
    Unread,
}

/// For each file that has left its folder: its size when the pipelines looked, and their need of it.
pub type Needs = HashMap<FileId, (u64, Need)>;

pub(super) struct Store {
    budget: u64,
    copies: Copies,
}

impl Store {
    pub fn new(dir: PathBuf, budget: u64) -> Self {
        Self { budget, copies: Copies::new(dir) }
    }

    pub fn recover<'a>(&mut self, files: impl Iterator<Item = &'a mut LogFile>) {
        self.copies.recover(files);
    }

    /// Decides about each file that has left its folder, and returns those that can be forgotten.
    pub fn settle(&mut self, files: Vec<&mut LogFile>, needs: &Needs, closing: bool, now: Instant) -> HashSet<FileId> {
        let need_of = |file: &LogFile| match needs.get(&file.id) {
            Some(&(size, need)) if size == file.size => need,
            _ => Need::Unread,
        };
        let is_due = |file: &LogFile| closing || now.saturating_duration_since(file.changed) >= GRACE;
        let (done, mut wanted): (Vec<_>, Vec<_>) =
            files.into_iter().partition(|file| need_of(file) == Need::None && is_due(file) && !file.may_turn_up());

        // Over the budget, unread data outlasts what only a rollback would need, and newer outlasts older.
        wanted.sort_by_key(|file| std::cmp::Reverse((need_of(file), file.stamp.modified)));
        let mut room = self.budget;
        for file in wanted.iter_mut().filter(|file| file.place != Place::Gone) {
            let rest = room.checked_sub(file.stamp.len).filter(|_| file.is_within_reach());
            room = rest.unwrap_or(room);
            if rest.is_none() && is_due(file) && !file.may_turn_up() {
                file.give_up();
            }
        }

        wanted.retain(|file| file.place == Place::Kept || (file.place == Place::Unlisted && is_due(file)));
        self.copies.update(&mut wanted, closing);
        done.iter().map(|file| file.id).collect()
    }
}
