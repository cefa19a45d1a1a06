//! The one thread that writes to the buffer, at low priority and under a rate cap, so that an outage of a backend
//! does not become a slow disk for every pod on the node.

use std::io;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use tokio::sync::oneshot;

use super::{Disk, Extent};

/// With no I/O class set, Linux takes a thread's I/O priority from its niceness. This gives the lowest level of the
/// best-effort class. The idle class would starve the buffer on a flooded disk, which is when it is needed.
const NICENESS: i32 = 19;

type Write = (Vec<u8>, oneshot::Sender<io::Result<Extent>>);

#[derive(Clone)]
pub struct Writer(mpsc::Sender<Write>);

impl Writer {
    pub fn start(disk: Arc<Disk>, bytes_per_second: u64) -> io::Result<Self> {
        let (sender, writes) = mpsc::channel();
        std::thread::Builder::new().name("buffer".into()).spawn(move || run(&disk, bytes_per_second, writes))?;
        Ok(Self(sender))
    }

    pub async fn write(&self, entry: Vec<u8>) -> io::Result<Extent> {
        let (reply, result) = oneshot::channel();
        self.0.send((entry, reply)).map_err(|_| io::ErrorKind::BrokenPipe)?;
        result.await.map_err(io::Error::other)?
    }
}

fn run(disk: &Disk, bytes_per_second: u64, writes: mpsc::Receiver<Write>) {
    // On Linux this applies to the calling thread alone.
    if let Err(error) = rustix::process::setpriority_process(None, NICENESS) {
        tracing::warn!(%error, "cannot lower the disk buffer's priority");
    }
    let mut is_failing = false;
    for (entry, reply) in writes {
        let next = Instant::now() + Duration::from_secs_f64(entry.len() as f64 / bytes_per_second.max(1) as f64);
        let result = disk.write(&entry);
        let failure = result.as_ref().err().filter(|error| error.kind() != io::ErrorKind::QuotaExceeded);
        match (failure, std::mem::replace(&mut is_failing, failure.is_some())) {
            (Some(error), false) => {
                tracing::error!(%error, "cannot write to the disk buffer; logs wait in their files")
            }
            (None, true) => tracing::info!("the disk buffer works again"),
            _ => {}
        }
        let _ = reply.send(result);
        std::thread::sleep(next.saturating_duration_since(Instant::now()));
    }
}
