//! Keeps files that have been deleted, for as long as a pipeline still needs them and the budget allows.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::io::{self, Seek};
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use lockrise_engine::FileId;

use super::file::{LogFile, Place};
use super::name::Name;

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
    dir: PathBuf,
    budget: u64,
    copies: HashSet<FileId>,
    failing: bool,
}

impl Store {
    pub fn new(dir: PathBuf, budget: u64) -> Self {
        Self { dir, budget, copies: HashSet::new(), failing: false }
    }

    fn path(&self, id: FileId) -> PathBuf {
        self.dir.join(id.to_string())
    }

    /// The folder has the last word on what is kept: the agent may have stopped between a copy and the next save.
    pub fn recover<'a>(&mut self, files: impl Iterator<Item = &'a mut LogFile>) {
        let mut unclaimed: HashSet<_> =
            fs::read_dir(&self.dir).into_iter().flatten().flatten().map(|e| e.path()).collect();
        for file in files {
            let copy = self.path(file.id);
            if matches!(file.place, Place::Unlisted | Place::Kept) && unclaimed.remove(&copy) {
                (file.place, file.path) = (Place::Kept, Name::new(copy));
                self.copies.insert(file.id);
            } else if file.place == Place::Kept {
                file.give_up();
            }
        }
        unclaimed.into_iter().for_each(remove);
    }

    /// Decides about each file that has left its folder, and returns those that can be forgotten.
    pub fn settle(&mut self, files: Vec<&mut LogFile>, needs: &Needs, closing: bool, now: Instant) -> HashSet<FileId> {
        let need_of = |file: &LogFile| match needs.get(&file.id) {
            Some(&(size, need)) if size == file.size => need,
            _ => Need::Unread,
        };
        let is_settled = |file: &LogFile| now.saturating_duration_since(file.changed) >= GRACE;
        let (done, mut wanted): (Vec<_>, Vec<_>) = files
            .into_iter()
            .partition(|file| need_of(file) == Need::None && !file.may_turn_up() && (closing || is_settled(file)));

        // Over the budget, unread data outlasts what only a rollback would need, and newer outlasts older.
        wanted.sort_by_key(|file| std::cmp::Reverse((need_of(file), file.stamp.modified)));
        let mut room = self.budget;
        for file in wanted.iter_mut().filter(|file| file.place != Place::Gone) {
            let rest = room.checked_sub(file.stamp.len).filter(|_| file.is_within_reach());
            room = rest.unwrap_or(room);
            match rest {
                _ if !closing && !is_settled(file) => {}
                None if file.may_turn_up() => {}
                None => file.give_up(),
                Some(_) if file.place == Place::Unlisted => self.keep(file),
                Some(_) => {}
            }
        }

        // Also the copies of files that have turned up again, or that no pipeline asks for any more.
        let copies = wanted.iter().filter(|file| file.place == Place::Kept).map(|file| file.id).collect();
        self.copies.difference(&copies).for_each(|id| remove(self.path(*id)));
        self.copies = copies;
        done.iter().map(|file| file.id).collect()
    }

    /// If the copy fails, the handle still serves until the agent stops.
    fn keep(&mut self, file: &mut LogFile) {
        let Some(handle) = &file.handle else { return };
        let path = self.path(file.id);
        let unfinished = path.with_extension("part");
        let result = copy(handle, &unfinished).and_then(|()| fs::rename(&unfinished, &path));
        match &result {
            Ok(()) => (file.place, file.path, file.handle) = (Place::Kept, Name::new(path), None),
            Err(error) if !self.failing => tracing::warn!(%error, "cannot copy a deleted log into the state folder"),
            Err(_) => {}
        }
        remove(unfinished);
        self.failing = result.is_err();
    }
}

fn copy(mut from: &File, to: &std::path::Path) -> io::Result<()> {
    // The content is as the application wrote it, before any processor.
    let mut to = File::options().write(true).create(true).truncate(true).mode(0o600).open(to)?;
    from.rewind()?;
    io::copy(&mut from, &mut to)?;
    to.sync_data()
}

fn remove(path: PathBuf) {
    match fs::remove_file(&path) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => {
            tracing::warn!(?path, %error, "cannot remove a kept log")
        }
        _ => {}
    }
}
