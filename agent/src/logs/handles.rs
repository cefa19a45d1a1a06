//! The descriptors that hold files open, and which files get them.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::fs::File;
use std::sync::{Arc, Weak};

use lockrise_engine::FileId;

use super::file::{LogFile, Place, Stamp};

pub(super) struct Handles {
    limit: usize,
    /// A handle that was given up stays open for as long as a read or an old snapshot has it.
    open: Vec<Weak<File>>,
}

impl Handles {
    pub fn new(limit: usize) -> Self {
        Self { limit, open: Vec::new() }
    }

    pub fn hold(&mut self, file: &Arc<File>) -> Option<Arc<File>> {
        self.has_room().then(|| {
            self.open.push(Arc::downgrade(file));
            file.clone()
        })
    }

    pub fn has_room(&self) -> bool {
        self.open.len() < self.limit
    }

    pub fn recount(&mut self) {
        self.open.retain(|file| file.strong_count() > 0);
    }

    /// The listed files that should do without a handle: gzips first, then those that have been quiet longest.
    /// An eighth of the descriptors is kept free, so that a file which appears or wakes up gets one at once.
    pub fn least_at_risk<'a>(&self, files: impl Iterator<Item = &'a LogFile>) -> HashSet<FileId> {
        let mut files: Vec<_> = files.filter(|file| file.claim().is_some()).collect();
        let share = self.limit - self.limit / 8;
        if files.len() <= share {
            return HashSet::new();
        }
        files.select_nth_unstable_by_key(share, |file| {
            (file.place == Place::Listed, file.gzip, Reverse(file.stamp.modified), file.handle.is_none())
        });
        files[share..].iter().filter(|file| file.place == Place::Listed).map(|file| file.id).collect()
    }

    pub fn open(&mut self, file: &LogFile) -> Option<Arc<File>> {
        let handle = self.has_room().then(|| file.open().ok())??;
        let is_same = Stamp::from(&handle.metadata().ok()?).inode() == file.stamp.inode();
        is_same.then(|| self.hold(&handle))?
    }
}
