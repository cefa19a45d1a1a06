//! What is known about one file's content.

use std::fs::{File, Metadata};
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use lockrise_engine::FileId;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

/// A container line starts with a time in nanoseconds, so this much of a file sets it apart.
pub(super) const HEAD_BYTES: usize = 256;
/// Enough to take in a line's time, or its end, when checking that a file has only grown.
const TAIL_BYTES: u64 = 256;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LogFile {
    pub id: FileId,
    pub place: Place,
    pub gzip: bool,
    /// The most content that it has been seen to hold. For a gzip, what its trailer says.
    pub size: u64,
    /// How much of that is still there.
    pub readable: u64,
    /// When it was created, or else its modification time when it was first seen.
    #[serde(default = "SystemTime::now")]
    pub born: SystemTime,
    pub(super) path: Arc<Path>,
    pub(super) stamp: Stamp,
    pub(super) head: Sample,
    /// The bytes before `readable`. Not kept for a gzip.
    pub(super) tail: Sample,
    /// Held open so that deleting the file takes nothing from us. Absent when descriptors are short.
    #[serde(skip)]
    pub(super) handle: Option<Arc<File>>,
    #[serde(skip, default = "Instant::now")]
    pub first_seen: Instant,
    /// When it last grew, moved or vanished.
    #[serde(skip, default = "Instant::now")]
    pub changed: Instant,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Place {
    /// In its container's folder.
    Listed,
    /// Not there any more. It can be read for as long as its handle is held.
    Unlisted,
    /// Copied into the state folder.
    Kept,
    Gone,
}

impl LogFile {
    /// Whether a read could find the content now.
    pub fn is_within_reach(&self) -> bool {
        self.handle.is_some() || matches!(self.place, Place::Listed | Place::Kept)
    }

    pub fn modified(&self) -> SystemTime {
        let (seconds, nanos) = self.stamp.modified;
        // Within what a `SystemTime` can hold, whatever the file claims.
        SystemTime::UNIX_EPOCH + Duration::new(seconds.clamp(0, 1 << 40) as u64, nanos as u32)
    }

    /// What it takes on disk.
    pub fn stored_bytes(&self) -> u64 {
        self.stamp.len
    }

    pub(super) fn give_up(&mut self) {
        (self.place, self.readable, self.handle) = (Place::Gone, 0, None);
    }

    /// Whether the plain file `file` holds all that this one was last seen to hold.
    pub(super) fn lives_on_in(&self, file: &File, len: u64) -> io::Result<bool> {
        Ok(len >= self.readable && Sample::before(self.readable, file)? == self.tail)
    }

    /// Takes note that the content is now the `stamp.len` bytes of the plain file `file`.
    pub(super) fn grow(&mut self, file: &File, stamp: Stamp, now: Instant) -> io::Result<()> {
        if self.head.len < HEAD_BYTES as u64 {
            self.head = Sample::before(stamp.len.min(HEAD_BYTES as u64), file)?;
        }
        self.tail = Sample::before(stamp.len, file)?;
        (self.size, self.readable) = (self.size.max(stamp.len), stamp.len);
        (self.stamp, self.changed) = (stamp, now);
        Ok(())
    }
}

/// If this is the same, a file has not been touched. Device numbers are left out: they change across reboots.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Stamp {
    pub inode: u64,
    pub len: u64,
    pub modified: (i64, i64),
}

impl From<&Metadata> for Stamp {
    fn from(metadata: &Metadata) -> Self {
        Self { inode: metadata.ino(), len: metadata.len(), modified: (metadata.mtime(), metadata.mtime_nsec()) }
    }
}

/// The hash of a few bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Sample {
    len: u64,
    hash: u64,
}

impl Sample {
    pub fn of(bytes: &[u8]) -> Self {
        Self { len: bytes.len() as u64, hash: xxh3_64(bytes) }
    }

    /// The bytes before `end`. A file that has since shrunk gives a shorter sample, which matches nothing.
    pub fn before(end: u64, file: &File) -> io::Result<Self> {
        let mut buffer = [0; TAIL_BYTES as usize];
        let len = end.min(TAIL_BYTES);
        let read = file.read_at(&mut buffer[..len as usize], end - len)?;
        Ok(Self::of(&buffer[..read]))
    }

    pub fn starts(self, bytes: &[u8]) -> bool {
        bytes.get(..self.len as usize).is_some_and(|start| Self::of(start) == self)
    }
}
