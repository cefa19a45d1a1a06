//! One folder's names, with the indexes that keep work linear when all its files move at once. Each is made on demand.

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::ffi::OsString;
use std::fs;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::DirEntryExt;
use std::path::{Path, PathBuf};

use super::file::{Sample, Stamp};
use super::name::Name;
use super::rotation::{self, Series};

/// More names than this in one series are many logs, and not one log's rotations.
const LONGEST_SERIES: usize = 1024;

/// A regular file, under a path with no links in it.
#[derive(Clone, Debug)]
pub(super) struct Entry {
    pub path: Name,
    pub stamp: Stamp,
    pub is_hard_link: bool,
}

impl Entry {
    pub fn is_named_gzip(&self) -> bool {
        self.path.extension().is_some_and(|extension| extension == "gz")
    }
}

#[derive(Default)]
pub(super) struct Listing {
    folder: PathBuf,
    stamp: Option<Stamp>,
    /// Sorted, each with its inode number.
    files: Vec<(OsString, u64)>,
    subfolders: Vec<OsString>,
    by_base: OnceCell<HashMap<OsString, Vec<usize>>>,
    by_inode: OnceCell<HashMap<u64, usize>>,
    heads: OnceCell<Vec<(Entry, Vec<u8>)>>,
    /// By the length of the sample.
    by_head: RefCell<HashMap<u64, HashMap<Sample, Vec<usize>>>>,
}

pub(super) fn is_absent(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory)
}

/// Follows links. `None` if nothing is there.
pub(super) fn stat(path: &Path) -> io::Result<Option<fs::Metadata>> {
    fs::metadata(path).map(Some).or_else(|error| if is_absent(&error) { Ok(None) } else { Err(error) })
}

pub(super) fn stamp_at(path: &Path) -> io::Result<Option<Stamp>> {
    Ok(stat(path)?.as_ref().map(Stamp::from))
}

impl Listing {
    pub fn read(folder: &Path) -> io::Result<Self> {
        let mut listing = Self { folder: folder.to_owned(), stamp: stamp_at(folder)?, ..Self::default() };
        let items = match fs::read_dir(folder) {
            Err(error) if is_absent(&error) => return Ok(listing),
            items => items?,
        };
        for item in items {
            let item = item?;
            match item.file_type() {
                Ok(kind) if kind.is_dir() => listing.subfolders.push(item.file_name()),
                _ => listing.files.push((item.file_name(), item.ino())),
            }
        }
        listing.files.sort_unstable();
        Ok(listing)
    }

    /// A listing that was made during a rename may lack both names.
    pub fn is_current(&self) -> bool {
        stamp_at(&self.folder).is_ok_and(|stamp| stamp == self.stamp)
    }

    pub fn names(&self) -> usize {
        self.files.len() + self.subfolders.len()
    }

    fn path(&self, index: usize) -> PathBuf {
        self.folder.join(&self.files[index].0)
    }

    pub fn paths(&self) -> impl Iterator<Item = PathBuf> {
        (0..self.files.len()).map(|index| self.path(index))
    }

    pub fn subfolders(&self) -> impl Iterator<Item = PathBuf> {
        self.subfolders.iter().map(|name| self.folder.join(name))
    }

    pub fn has_name_of(&self, path: &Path) -> bool {
        self.files.binary_search_by_key(&path.file_name(), |(name, _)| Some(name)).is_ok()
    }

    /// The names here that look like rotations of the file name of `live`.
    pub fn rotations_of(&self, live: &Path) -> Vec<PathBuf> {
        let by_base = self.by_base.get_or_init(|| {
            let mut by_base = HashMap::<_, Vec<_>>::new();
            for (index, (name, _)) in self.files.iter().enumerate() {
                for base in rotation::bases(Path::new(name)) {
                    by_base.entry(base.into_os_string()).or_default().push(index);
                }
            }
            by_base
        });
        let found = live.file_name().and_then(|name| by_base.get(name));
        found.into_iter().flatten().map(|index| self.path(*index)).collect()
    }

    pub fn series(&self, series: &Series) -> Vec<PathBuf> {
        let start = self.files.partition_point(|(name, _)| name.as_bytes() < &*series.prefix);
        let len = self.files[start..].partition_point(|(name, _)| name.as_bytes().starts_with(&series.prefix));
        let range = if len <= LONGEST_SERIES { start..start + len } else { 0..0 };
        range.filter(|index| series.includes(Path::new(&self.files[*index].0))).map(|index| self.path(index)).collect()
    }

    pub fn with_inode(&self, inode: u64) -> Option<PathBuf> {
        let inodes = || self.files.iter().enumerate().map(|(index, (_, inode))| (*inode, index)).collect();
        self.by_inode.get_or_init(inodes).get(&inode).map(|index| self.path(*index))
    }

    /// Up to `limit` files that start with `head`. `read_heads` is called once, for the files worth comparing.
    pub fn starting_with(
        &self,
        head: Sample,
        limit: usize,
        read_heads: impl FnOnce() -> Vec<(Entry, Vec<u8>)>,
    ) -> Vec<Entry> {
        let heads = self.heads.get_or_init(read_heads);
        let mut by_head = self.by_head.borrow_mut();
        let by_head = by_head.entry(head.len).or_insert_with(|| {
            let mut by_head = HashMap::<_, Vec<_>>::new();
            for (index, (_, bytes)) in heads.iter().enumerate() {
                if let Some(start) = bytes.get(..head.len as usize) {
                    by_head.entry(Sample::of(start)).or_default().push(index);
                }
            }
            by_head
        });
        by_head.get(&head).into_iter().flatten().take(limit).map(|index| heads[*index].0.clone()).collect()
    }
}
