//! Remembers a file that is not to be read: a copy of known content, or a rotation from before the log was wanted.

use std::io;

use lockrise_engine::FileId;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::candidate::Candidate;
use super::content::Source;
use super::file::{Sample, Stamp};

/// Small, because a log can have many old rotations and all of them are in every save.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Mark {
    stamp: u64,
    bytes: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub copy_of: Option<FileId>,
}

impl Mark {
    pub fn new(candidate: &Candidate, copy_of: Option<FileId>) -> io::Result<Self> {
        let head = Source::new(candidate.file.clone(), false).head()?;
        let end = (candidate.stamp.len, candidate.stored_tail()?);
        Ok(Self { stamp: hash_stamp(&candidate.stamp), bytes: hash_content(&head, end), copy_of })
    }

    /// For an old rotation that cannot be opened.
    pub fn unopened(stamp: &Stamp) -> Self {
        Self { stamp: hash_stamp(stamp), bytes: 0, copy_of: None }
    }

    /// History is read after all if a source asks for it by name. A copy never is.
    pub fn stands(&self, is_wanted: bool) -> bool {
        self.copy_of.is_some() || !is_wanted
    }

    /// This holds across renames.
    pub fn is_on(&self, stamp: &Stamp) -> bool {
        self.stamp == hash_stamp(stamp)
    }

    /// Whether `candidate` is the marked file with another inode, or its gzip.
    pub fn lives_on_in(&self, candidate: &Candidate) -> io::Result<bool> {
        Ok(self.bytes == Self::new(candidate, None)?.bytes
            || (candidate.gzip && self.bytes == hash_content(&candidate.head, candidate.end()?)))
    }
}

fn hash_stamp(stamp: &Stamp) -> u64 {
    hash([stamp.inode, stamp.len, stamp.modified.0 as u64, stamp.modified.1 as u64])
}

fn hash_content(head: &[u8], (len, tail): (u64, Sample)) -> u64 {
    hash([xxh3_64(head), len, tail.hash])
}

fn hash<const N: usize>(numbers: [u64; N]) -> u64 {
    xxh3_64(numbers.map(u64::to_le_bytes).as_flattened())
}
