//! One job, on one thread: read, frame, process, encode and compress, a slice at a time while it is in cache.

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use lockrise_api::{Compression, OffsetPolicy};
use lockrise_engine::{Abandoned, Anomalies, Batch, Comparison, Condition, Position, Program, ReplayCounts, Resource};

use crate::logs::{Inflater, LogFile, LogKey, Source};
use crate::sink::Compressor;

/// With its rows and its output, this much fits a core's own cache.
const SLICE_BYTES: u64 = 128 << 10;
/// A job with a costly condition ends early, so that other pipelines get their turn on the workers.
const TURN: Duration = Duration::from_millis(50);

pub struct Job {
    pub reads: Vec<Read>,
    /// The job ends once it has read, or encoded, this much.
    pub max_bytes: usize,
    pub compression: Compression,
}

/// A range of one file, and what to do with its records.
pub struct Read {
    pub log: Arc<LogKey>,
    pub file: LogFile,
    pub resource: Arc<Resource>,
    pub from: Position,
    pub until: u64,
    /// `from` lies inside a line, which is passed over.
    pub mid_line: bool,
    /// Once at `until`, makes records of what is unfinished.
    pub flush: bool,
    pub treatment: Treatment,
    pub inflater: Option<Inflater>,
}

/// A program is `None` where its revision does not select the log.
#[derive(Clone)]
pub enum Treatment {
    Deliver(Option<Arc<Program>>),
    Compare { stable: Option<Arc<Program>>, candidate: Option<Arc<Program>>, expect: Option<Arc<Condition>> },
    Replay { abandoned: Option<Arc<Program>>, arrived: bool, restored: Arc<Program>, policy: OffsetPolicy },
}

/// How far a read got. It takes effect only when the job's request is acknowledged.
pub struct Progress {
    pub read: Read,
    pub to: Position,
    pub ending: Ending,
    pub tally: Tally,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// There may be more.
    Open,
    Flushed,
    /// A gzip has no more to give, because it has ended or is damaged.
    Exhausted,
    /// Nothing was read. The file has most likely just moved.
    Failed(io::ErrorKind),
}

#[derive(Default)]
pub struct Tally {
    pub records: u64,
    pub encoded: u64,
    /// By processor index.
    pub filtered: Vec<u64>,
    pub anomalies: Anomalies,
    pub comparison: Comparison,
    pub replay: ReplayCounts,
}

#[derive(Default)]
pub struct Worker {
    batch: Batch,
    uncompressed: Vec<u8>,
    compressor: Compressor,
}

struct Allowance {
    input: usize,
    output: usize,
    deadline: Instant,
}

impl Worker {
    /// Writes the request into `body`, which must be empty and stays so if there is nothing to send.
    pub fn run(&mut self, job: Job, observed_time: u64, body: &mut Vec<u8>) -> io::Result<Vec<Progress>> {
        let Self { batch, uncompressed, compressor } = self;
        uncompressed.clear();
        let out = if job.compression == Compression::None { &mut *body } else { &mut *uncompressed };
        let mut allowance = Allowance { input: job.max_bytes, output: job.max_bytes, deadline: Instant::now() + TURN };
        let progress = job.reads.into_iter().map(|read| {
            let mut progress = Progress { to: read.from.clone(), read, ending: Ending::Open, tally: Tally::default() };
            let start = out.len();
            if let Err(error) = progress.advance(batch, &mut allowance, observed_time, out) {
                out.truncate(start);
                (progress.to, progress.tally) = (progress.read.from.clone(), Tally::default());
                progress.ending = Ending::Failed(error.kind());
            }
            progress
        });
        let progress = progress.collect();
        if !uncompressed.is_empty() {
            compressor.compress(job.compression, uncompressed, body)?;
        }
        Ok(progress)
    }
}

impl Progress {
    fn advance(
        &mut self,
        batch: &mut Batch,
        allowance: &mut Allowance,
        time: u64,
        out: &mut Vec<u8>,
    ) -> io::Result<()> {
        if self.to.offset() < self.read.until && allowance.input > 0 {
            let mut source = Source::open(&self.read.file, self.to.offset(), self.read.inflater.take())?;
            while self.to.offset() < self.read.until && allowance.input > 0 && self.ending == Ending::Open {
                let len = (self.read.until - self.to.offset()).min(SLICE_BYTES).min(allowance.input as u64);
                let read = self.frame_slice(&mut source, len as usize, batch)?;
                self.treat(batch, time, out);
                let is_spent = out.len() >= allowance.output || Instant::now() >= allowance.deadline;
                allowance.input = if is_spent { 0 } else { allowance.input - read };
            }
            if !source.is_still(&self.read.file)? {
                return Err(io::ErrorKind::NotFound.into());
            }
            self.read.inflater = source.into_inflater().filter(|_| self.to.offset() < self.read.until);
        }
        if self.read.flush && self.to.offset() >= self.read.until {
            batch.start(&self.read.resource, 0);
            batch.flush(self.read.file.id, &mut self.to);
            self.treat(batch, time, out);
            self.ending = Ending::Flushed;
        }
        Ok(())
    }

    fn frame_slice(&mut self, source: &mut Source, len: usize, batch: &mut Batch) -> io::Result<usize> {
        let buffer = batch.start(&self.read.resource, len);
        let read = match source.read_at(buffer, self.to.offset()) {
            Ok(read @ 1..) => read,
            // The system's errors may pass. The decoder's will not.
            Err(error) if error.raw_os_error().is_some() => return Err(error),
            _ if !self.read.file.gzip => return Err(io::ErrorKind::UnexpectedEof.into()),
            _ => {
                self.ending = Ending::Exhausted;
                return Ok(0);
            }
        };
        let mut start = 0;
        if self.read.mid_line && self.to.offset() == self.read.from.offset() {
            start = memchr::memchr(b'\n', &buffer[..read]).map_or(read, |end| end + 1);
            self.to = Position::at(self.to.offset() + start as u64);
        }
        batch.frame(self.read.file.id, &mut self.to, start..read);
        Ok(read)
    }

    fn treat(&mut self, batch: &mut Batch, observed_time: u64, out: &mut Vec<u8>) {
        let tally = &mut self.tally;
        match &self.read.treatment {
            Treatment::Deliver(None) => {}
            Treatment::Deliver(Some(program)) => {
                program.run(batch);
                tally.records += batch.records() as u64;
                tally.encoded += batch.encode(observed_time, out);
                tally.anomalies += batch.anomalies();
                for processor in batch.filtered_by() {
                    tally.filtered.resize(tally.filtered.len().max(processor + 1), 0);
                    tally.filtered[processor] += 1;
                }
            }
            Treatment::Compare { stable, candidate, expect } => {
                let (stable, candidate) = (stable.as_deref(), candidate.as_deref());
                tally.comparison.add(lockrise_engine::compare(stable, candidate, expect.as_deref(), batch));
            }
            Treatment::Replay { abandoned, arrived, restored, policy } => {
                let abandoned = Abandoned { program: abandoned.as_deref(), arrived: *arrived };
                tally.replay += lockrise_engine::replay(abandoned, restored, *policy, batch);
                let encoded = batch.encode(observed_time, out);
                (tally.records, tally.encoded) = (tally.records + encoded, tally.encoded + encoded);
            }
        }
    }
}
