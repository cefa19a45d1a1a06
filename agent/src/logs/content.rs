//! Reads a file's content at an offset, whether it is plain or gzipped.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use flate2::read::MultiGzDecoder;
use rustix::fs::{Mode, OFlags, SeekFrom};
use rustix::io::Errno;

use super::file::{HEAD_BYTES, LogFile, Place, Stamp};

/// Never waits, even if a FIFO has just taken the name.
pub(super) fn open(path: &Path) -> io::Result<Arc<File>> {
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    Ok(Arc::new(rustix::fs::open(path, flags, Mode::empty())?.into()))
}

/// A link that leads to an open file, wherever it has gone.
pub(super) fn link_to(file: &File) -> PathBuf {
    format!("/proc/self/fd/{}", file.as_raw_fd()).into()
}

impl LogFile {
    pub(super) fn open(&self) -> io::Result<Arc<File>> {
        self.handle.clone().map_or_else(|| open(&self.path), Ok)
    }
}

/// A gzip that is part-way read. It is handed from one read to the next, since a gzip cannot be entered midway.
pub struct Inflater {
    decoder: Box<MultiGzDecoder<Cursor>>,
    offset: u64,
}

/// Its own place in a file that others read too.
pub(super) struct Cursor {
    file: Arc<File>,
    offset: u64,
}

impl Cursor {
    pub fn new(file: Arc<File>) -> Self {
        Self { file, offset: 0 }
    }
}

impl Read for Cursor {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.file.read_at(buffer, self.offset).inspect(|read| self.offset += *read as u64)
    }
}

pub enum Source {
    Plain(Arc<File>),
    Gzip(Inflater),
}

impl Source {
    /// Opens `file` for reading at `offset`, going on from `inflater` where that helps.
    pub fn open(file: &LogFile, offset: u64, inflater: Option<Inflater>) -> io::Result<Self> {
        if let Some(inflater) = inflater.filter(|inflater| file.gzip && inflater.offset <= offset) {
            return Ok(Self::Gzip(inflater));
        }
        let handle = file.open()?;
        // A gzip is never rewritten, but with no handle held its name may have passed to another.
        if file.gzip && file.handle.is_none() && !is_gzip_of(&handle, file)? {
            return Err(io::Error::other("another file has taken its name"));
        }
        Ok(Self::new(handle, file.gzip))
    }

    pub(super) fn new(file: Arc<File>, gzip: bool) -> Self {
        match gzip {
            true => Self::Gzip(Inflater { decoder: Box::new(MultiGzDecoder::new(Cursor::new(file))), offset: 0 }),
            false => Self::Plain(file),
        }
    }

    /// Reads up to a buffer's worth. 0 is the end of the content.
    pub fn read_at(&mut self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        let Inflater { decoder, offset: reached } = match self {
            Self::Plain(file) => return file.read_at(buffer, offset),
            Self::Gzip(inflater) => inflater,
        };
        if *reached < offset {
            *reached += io::copy(&mut decoder.take(offset - *reached), &mut io::sink())?;
        }
        decoder.read(buffer).inspect(|read| *reached += *read as u64)
    }

    /// How many bytes from `offset` on the file system knows to be NULs.
    pub fn hole_at(&self, offset: u64) -> u64 {
        let Self::Plain(shared) = self else { return 0 };
        // Seeking would move the offset under the handle's other users.
        let Ok(file) = open(&link_to(shared)) else { return 0 };
        // Taken first, so that a line which is appended just now is not passed over.
        let len = file.metadata().map_or(0, |found| found.len());
        match rustix::fs::seek(&file, SeekFrom::Data(offset)) {
            Ok(data) => data.saturating_sub(offset),
            Err(Errno::NXIO) => len.saturating_sub(offset),
            Err(_) => 0,
        }
    }

    /// Whether what was read came from `file`. Asked afterwards, so that a truncation in between is seen too.
    pub fn is_still(&self, file: &LogFile) -> io::Result<bool> {
        match self {
            Self::Plain(handle) => file.lives_on_in(handle),
            Self::Gzip(_) => Ok(true),
        }
    }

    pub(super) fn head(&mut self) -> io::Result<Vec<u8>> {
        let mut head = vec![0; HEAD_BYTES];
        let mut len = 0;
        while len < HEAD_BYTES {
            match self.read_at(&mut head[len..], len as u64) {
                Ok(0) => break,
                Ok(read) => len += read,
                // A gzip that is still being written.
                Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => break,
                Err(error) => return Err(error),
            }
        }
        head.truncate(len);
        Ok(head)
    }

    pub fn into_inflater(self) -> Option<Inflater> {
        match self {
            Self::Plain(_) => None,
            Self::Gzip(inflater) => Some(inflater),
        }
    }
}

fn is_gzip_of(handle: &Arc<File>, file: &LogFile) -> io::Result<bool> {
    let found = Stamp::from(&handle.metadata()?);
    let is_same = if file.place == Place::Kept { found.len == file.stamp.len } else { found.is_same_file(&file.stamp) };
    Ok(is_same && file.head.starts(&Source::new(handle.clone(), true).head()?))
}
