//! The descriptors that hold files open, and which files get them.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::fs::MetadataExt;
use std::sync::Arc;

use lockrise_engine::FileId;

use super::chore::Chore;
use super::file::{LogFile, Place, Stamp};

pub(super) struct Handles {
    limit: usize,
    /// A handle that was given up stays open for as long as a read or an old snapshot has it. The last reference is
    /// always this one: closing a deleted file frees its blocks, which takes a busy disk seconds.
    open: HashMap<RawFd, Arc<File>>,
    closer: Chore<()>,
    /// How many the chore has yet to close.
    closing: usize,
}

impl Handles {
    pub fn new(limit: usize) -> Self {
        Self { limit, open: HashMap::new(), closer: Chore::idle(), closing: 0 }
    }

    pub fn hold(&mut self, file: &Arc<File>) -> Option<Arc<File>> {
        self.has_room().then(|| {
            self.open.insert(file.as_raw_fd(), file.clone());
            file.clone()
        })
    }

    pub fn has_room(&self) -> bool {
        self.open.len() + self.closing < self.limit
    }

    /// Closes the handles that nothing uses any more.
    pub fn recount(&mut self) {
        let is_unused = |file: &Arc<File>| Arc::strong_count(file) == 1;
        self.open.retain(|_, file| !is_unused(file) || !file.metadata().is_ok_and(|found| found.nlink() > 0));
        self.closing -= self.closer.results(false).len();
        if self.closer.is_idle() {
            let deleted: Vec<_> = self.open.extract_if(|_, file| is_unused(file)).collect();
            if !deleted.is_empty() {
                (self.closing, self.closer) = (deleted.len(), Chore::start(deleted.into_iter().map(drop)));
                self.closing -= self.closer.results(false).len();
            }
        }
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
