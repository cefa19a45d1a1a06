//! Runs jobs off the network thread, first come first served, and reuses their memory.

use std::io;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::SystemTime;

use bytes::Bytes;
use tokio::sync::Semaphore;

use crate::worker::{Job, Progress, Worker};

/// A worker handles a million records a second or more, so no node needs many.
const MAX_WORKERS: usize = 4;
/// As many requests as a busy sink has in flight.
const MAX_SPARE_BODIES: usize = 4;

pub struct Workers {
    turns: Semaphore,
    idle: Mutex<Vec<Worker>>,
    spare_bodies: Mutex<Vec<Vec<u8>>>,
}

/// Goes back among the spares when the request is done with it: fresh pages cost more than filling them.
struct Body {
    bytes: Vec<u8>,
    home: Arc<Workers>,
}

impl Workers {
    pub fn new() -> Arc<Self> {
        let count = std::thread::available_parallelism().map_or(1, usize::from).min(MAX_WORKERS);
        Arc::new(Self { turns: Semaphore::new(count), idle: Mutex::default(), spare_bodies: Mutex::default() })
    }

    pub async fn run(self: &Arc<Self>, job: Job) -> io::Result<(Vec<Progress>, Bytes)> {
        let _turn = self.turns.acquire().await.map_err(io::Error::other)?;
        let home = self.clone();
        let work = move || {
            let mut worker = lock(&home.idle).pop().unwrap_or_default();
            let mut bytes = lock(&home.spare_bodies).pop().unwrap_or_default();
            let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() as u64;
            let progress = worker.run(job, now, &mut bytes);
            lock(&home.idle).push(worker);
            Ok((progress?, Bytes::from_owner(Body { bytes, home })))
        };
        tokio::task::spawn_blocking(work).await?
    }

    /// Frees what is kept for reuse, for when the agent has gone quiet.
    pub fn rest(&self) {
        lock(&self.idle).clear();
        lock(&self.spare_bodies).clear();
    }
}

impl AsRef<[u8]> for Body {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl Drop for Body {
    fn drop(&mut self) {
        let mut spares = lock(&self.home.spare_bodies);
        if spares.len() < MAX_SPARE_BODIES {
            self.bytes.clear();
            spares.push(std::mem::take(&mut self.bytes));
        }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
