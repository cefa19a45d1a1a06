//! Which blocks of the buffer are free.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};

use serde::{Deserialize, Serialize};

use crate::lock::lock;

/// Small enough that a trickle wastes little, and large enough to bound the number of entries in the state.
pub(super) const BLOCK_BYTES: u64 = 16 << 10;

#[derive(Default)]
pub(super) struct Space(Mutex<Blocks>);

#[derive(Default)]
struct Blocks {
    count: u32,
    free: BTreeSet<u32>,
    /// A block is reused only once it is stored that nothing refers to it: a crash would otherwise find damage.
    retired: Vec<u32>,
    retired_in_save: Vec<u32>,
}

/// The place of one entry. Dropping it frees its blocks.
#[derive(Serialize, Deserialize)]
pub struct Extent {
    runs: Vec<Range<u32>>,
    pub(super) len: u64,
    pub(super) checksum: u64,
    #[serde(skip)]
    home: OnceLock<Arc<Space>>,
}

impl Space {
    pub fn new(count: u32) -> Arc<Self> {
        Arc::new(Self(Mutex::new(Blocks { count, free: (0..count).collect(), ..Blocks::default() })))
    }

    fn blocks(&self) -> MutexGuard<'_, Blocks> {
        lock(&self.0)
    }

    pub fn allocate(self: &Arc<Self>, len: u64, checksum: u64) -> Option<Extent> {
        let (mut blocks, needed) = (self.blocks(), len.div_ceil(BLOCK_BYTES) as usize);
        if blocks.free.len() < needed {
            return None;
        }
        let mut runs: Vec<Range<u32>> = Vec::new();
        for block in std::iter::from_fn(|| blocks.free.pop_first()).take(needed) {
            match runs.last_mut() {
                Some(run) if run.end == block => run.end += 1,
                _ => runs.push(block..block + 1),
            }
        }
        Some(Extent { runs, len, checksum, home: self.clone().into() })
    }

    /// Takes in an extent that was stored.
    pub fn claim(self: &Arc<Self>, extent: &Extent) {
        extent.home.get_or_init(|| self.clone());
        let mut blocks = self.blocks();
        for block in extent.blocks() {
            blocks.free.remove(&block);
        }
    }

    pub fn save_began(&self) {
        let blocks = &mut *self.blocks();
        blocks.retired_in_save.append(&mut blocks.retired);
    }

    pub fn save_ended(&self) {
        let Blocks { count, free, retired_in_save, .. } = &mut *self.blocks();
        // A buffer that was made smaller still holds entries beyond its end.
        free.extend(retired_in_save.drain(..).filter(|block| block < count));
    }
}

impl Extent {
    fn blocks(&self) -> impl Iterator<Item = u32> {
        self.runs.iter().cloned().flatten()
    }

    /// What it takes of the buffer.
    pub fn bytes(&self) -> u64 {
        self.len.next_multiple_of(BLOCK_BYTES)
    }

    /// Where each part lies in the file, and in the entry.
    pub(super) fn parts(&self) -> impl Iterator<Item = (u64, Range<usize>)> {
        self.runs.iter().scan(0, |start, run| {
            let end = (*start + run.len() as u64 * BLOCK_BYTES).min(self.len);
            Some((u64::from(run.start) * BLOCK_BYTES, std::mem::replace(start, end) as usize..end as usize))
        })
    }
}

impl Drop for Extent {
    fn drop(&mut self) {
        if let Some(home) = self.home.get() {
            home.blocks().retired.extend(self.blocks());
        }
    }
}
