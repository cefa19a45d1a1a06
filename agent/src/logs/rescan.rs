//! Matches the files in a container's folder with the content that is already known.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use lockrise_engine::FileId;
use xxhash_rust::xxh3::Xxh3;

use super::content::Source;
use super::file::{HEAD_BYTES, LogFile, Place, Sample, Stamp};
use super::name::{FileName, Rotation};
use super::{Log, LogKey};

/// A file as its folder lists it.
pub(super) struct Entry {
    pub name: FileName,
    pub path: Arc<Path>,
    pub stamp: Stamp,
}

/// An entry that has been opened.
struct Opened<'a> {
    entry: &'a Entry,
    file: Arc<File>,
    stamp: Stamp,
    head: Vec<u8>,
}

/// Brings `log` up to date with `entries`, which are oldest first. A file that cannot be read now is passed over,
/// and the error returned, so that the folder is tried again.
pub(super) fn rescan(log: &mut Log, entries: &[Entry], now: Instant) -> io::Result<()> {
    let is_untouched = |file: &LogFile, entry: &Entry| {
        file.place == Place::Listed && file.path == entry.path && file.stamp == entry.stamp
    };
    let mut failure = None;
    let mut opened = Vec::new();
    for entry in entries.iter().filter(|entry| !log.files.iter().any(|file| is_untouched(file, entry))) {
        match Opened::new(entry) {
            Ok(file) if file.head.is_empty() => {}
            Ok(file) => opened.push(file),
            Err(error) => failure = Some((entry, error)),
        }
    }

    for file in log.files.iter_mut().filter(|file| file.place != Place::Gone) {
        let unreadable = failure.as_ref().is_some_and(|(entry, _)| entry.stamp.inode == file.stamp.inode);
        if unreadable || entries.iter().any(|entry| is_untouched(file, entry)) {
            continue;
        }
        match find(file, &opened)? {
            Some(index) => opened.remove(index).take_over(file, now)?,
            None if file.place == Place::Listed => (file.place, file.changed) = (Place::Unlisted, now),
            None => {}
        }
        if file.place == Place::Unlisted {
            follow_handle(file, now)?;
        }
    }

    let mut new = Vec::new();
    // Newest first, so that a file is known before any copy of it.
    opened.sort_by_key(|file| (std::cmp::Reverse(&file.entry.name.rotation), file.entry.name.gzip));
    for candidate in opened {
        if !candidate.is_copy_of_any(log.files.iter().chain(&new))? {
            let id = candidate.id(&log.key, |id| log.files.iter().chain(&new).any(|file| file.id == id));
            new.push(candidate.into_file(id, now)?);
        }
    }
    log.files.extend(new.into_iter().rev());
    failure.map_or(Ok(()), |(_, error)| Err(error))
}

/// Takes note of growth through the handle alone. Says whether that explained everything.
pub(super) fn follow_handle(file: &mut LogFile, now: Instant) -> io::Result<bool> {
    let Some(handle) = file.handle.clone() else { return Ok(file.gzip) };
    let stamp = Stamp::from(&handle.metadata()?);
    if stamp == file.stamp {
        return Ok(true);
    }
    if !file.gzip && file.lives_on_in(&handle, stamp.len)? {
        return file.grow(&handle, stamp, now).map(|()| true);
    }
    if !file.gzip && file.place == Place::Unlisted {
        file.handle = None;
    }
    Ok(false)
}

/// Where the content of `file` is now: best in a file that holds all of it, else in a gzip or an earlier copy.
fn find(file: &LogFile, opened: &[Opened<'_>]) -> io::Result<Option<usize>> {
    let mut best = None;
    for (index, candidate) in opened.iter().enumerate().filter(|(_, candidate)| file.head.starts(&candidate.head)) {
        let same_inode = candidate.stamp.inode == file.stamp.inode;
        let rank = match (file.gzip, candidate.entry.name.gzip) {
            (false, false) if file.lives_on_in(&candidate.file, candidate.stamp.len)? => u8::from(!same_inode),
            (true, true) if candidate.stamp.len == file.stamp.len => u8::from(!same_inode),
            (false, true) if candidate.entry.path.with_extension("") == *file.path => 2,
            (false, true) if candidate.gzip_size()? >= file.readable => 3,
            // Copied, then written to, then truncated. If the original is still whole, it is the better source.
            (false, false) if candidate.is_rotation() && !same_inode && candidate.stamp.len < file.readable => {
                match &file.handle {
                    Some(handle) if file.lives_on_in(handle, handle.metadata()?.len())? => continue,
                    _ => 4,
                }
            }
            _ => continue,
        };
        best = best.filter(|(best, _)| *best <= rank).or(Some((rank, index)));
    }
    Ok(best.map(|(_, index)| index))
}

impl<'a> Opened<'a> {
    fn new(entry: &'a Entry) -> io::Result<Self> {
        let file = Arc::new(File::open(&entry.path)?);
        let head = Source::new(file.clone(), entry.name.gzip).head()?;
        Ok(Self { entry, stamp: Stamp::from(&file.metadata()?), file, head })
    }

    fn is_rotation(&self) -> bool {
        self.entry.name.rotation != Rotation::Live
    }

    /// The size in the trailer. It is only a guide: a reader goes on to the real end.
    fn gzip_size(&self) -> io::Result<u64> {
        let mut trailer = [0; 4];
        self.file.read_exact_at(&mut trailer, self.stamp.len.saturating_sub(4))?;
        Ok(u32::from_le_bytes(trailer).into())
    }

    fn take_over(self, file: &mut LogFile, now: Instant) -> io::Result<()> {
        if self.entry.name.gzip {
            file.size = file.size.max(self.gzip_size()?);
            (file.readable, file.stamp, file.changed) = (file.size, self.stamp, now);
        } else {
            file.grow(&self.file, self.stamp, now)?;
        }
        (file.place, file.path, file.gzip) = (Place::Listed, self.entry.path.clone(), self.entry.name.gzip);
        file.handle = Some(self.file);
        Ok(())
    }

    /// While a file is gzipped or copied, its content is there twice.
    fn is_copy_of_any<'f>(&self, files: impl Iterator<Item = &'f LogFile>) -> io::Result<bool> {
        for file in files.filter(|file| self.is_rotation() && !file.gzip && file.is_within_reach()) {
            let is_copy = if self.entry.name.gzip {
                self.entry.path.with_extension("") == *file.path && file.head.starts(&self.head)
            } else {
                let original = file.handle.clone().map_or_else(|| File::open(&file.path).map(Arc::new), Ok)?;
                let ends = [self.head.len() as u64, self.stamp.len];
                let same_before =
                    |end| Ok::<_, io::Error>(Sample::before(end, &original)? == Sample::before(end, &self.file)?);
                same_before(ends[0])? && same_before(ends[1])?
            };
            if is_copy {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// From the container and the first line, so that it is the same after the agent's state is lost.
    fn id(&self, key: &LogKey, is_taken: impl Fn(FileId) -> bool) -> FileId {
        let line_end = memchr::memchr(b'\n', &self.head);
        let mut hasher = Xxh3::new();
        hasher.update(format!("{}/{}/{}/", key.pod_uid, key.container, key.restart).as_bytes());
        hasher.update(&self.head[..line_end.unwrap_or(self.head.len())]);
        let mut is_telling = line_end.is_some() || self.head.len() == HEAD_BYTES;
        loop {
            let [bytes @ .., _, _, _, _] = hasher.digest128().to_le_bytes();
            if is_telling && !is_taken(FileId(bytes)) {
                return FileId(bytes);
            }
            // Two files must never share an id, even where their first lines cannot tell them apart.
            hasher.update(format!("/{}/{:?}", self.stamp.inode, self.stamp.modified).as_bytes());
            is_telling = true;
        }
    }

    fn into_file(self, id: FileId, now: Instant) -> io::Result<LogFile> {
        let mut file = LogFile {
            id,
            place: Place::Listed,
            gzip: false,
            size: 0,
            readable: 0,
            born: self.file.metadata().and_then(|found| found.created().or_else(|_| found.modified()))?,
            path: self.entry.path.clone(),
            stamp: self.stamp,
            head: Sample::of(&self.head),
            tail: Sample::default(),
            handle: None,
            first_seen: now,
            changed: now,
        };
        self.take_over(&mut file, now)?;
        Ok(file)
    }
}
