//! Reads and writes entries.

use std::fs::File;
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use rustix::fs::{Advice, FallocateFlags, fadvise, fallocate, fstatvfs};
use xxhash_rust::xxh3::xxh3_64;

use super::space::{Extent, Space};

/// Left free for the offsets, which matter more than the buffer.
const RESERVE_BYTES: u64 = 16 << 20;

pub struct Disk {
    path: PathBuf,
    capacity: u64,
    space: Arc<Space>,
    is_allocated: AtomicBool,
}

impl Disk {
    /// Does no I/O. `stored` are the entries that the state refers to.
    pub fn new<'a>(path: PathBuf, bytes: u64, stored: impl Iterator<Item = &'a Extent>) -> Self {
        let space = Space::new(bytes, &Vec::from_iter(stored));
        Self { path, capacity: space.capacity(), space, is_allocated: AtomicBool::new(false) }
    }

    pub fn capacity(&self) -> u64 {
        self.capacity
    }

    /// Takes the whole size now, so that it is there when the node's disk has filled up.
    pub fn allocate(&self, is_empty: bool) -> io::Result<()> {
        let file = self.open()?;
        let before = file.metadata()?;
        if is_empty && before.len() > self.capacity {
            file.set_len(self.capacity)?;
        }
        let missing = self.capacity.saturating_sub(before.blocks() * 512);
        if missing > 0 {
            let volume = fstatvfs(&file)?;
            if volume.f_bavail.saturating_mul(volume.f_frsize) < missing + RESERVE_BYTES {
                return Err(io::ErrorKind::StorageFull.into());
            }
            match fallocate(&file, FallocateFlags::empty(), 0, self.capacity) {
                Err(rustix::io::Errno::OPNOTSUPP) => file.set_len(self.capacity.max(before.len()))?,
                result => result?,
            }
        }
        self.is_allocated.store(true, Ordering::Relaxed);
        Ok(())
    }

    /// Returns once the entry is synced.
    pub fn write(&self, entry: &[u8]) -> io::Result<Extent> {
        if !self.is_allocated.load(Ordering::Relaxed) {
            self.allocate(false)?;
        }
        let extent = self.space.allocate(entry.len() as u64, xxh3_64(entry)).ok_or(io::ErrorKind::QuotaExceeded)?;
        let file = self.open()?;
        extent.parts().try_for_each(|(offset, part)| file.write_all_at(&entry[part], offset))?;
        file.sync_data()?;
        // It is not read again soon, and cached pages count against the container's memory.
        let _ = fadvise(&file, 0, None, Advice::DontNeed);
        Ok(extent)
    }

    /// `None` if the entry is damaged or gone. An error may pass.
    pub fn read(&self, extent: &Extent) -> io::Result<Option<Vec<u8>>> {
        let (file, mut entry) = (self.open()?, vec![0; extent.len as usize]);
        let read = extent.parts().try_for_each(|(offset, part)| file.read_exact_at(&mut entry[part], offset));
        Ok((read.is_ok() && xxh3_64(&entry) == extent.checksum).then_some(entry))
    }

    pub fn save_began(&self) {
        self.space.save_began();
    }

    pub fn save_ended(&self) {
        self.space.save_ended();
    }

    fn open(&self) -> io::Result<File> {
        File::options().read(true).write(true).create(true).truncate(false).mode(0o600).open(&self.path)
    }
}
