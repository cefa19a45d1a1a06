//! Turns the bytes of a container's log file into records.
//!
//! A [`Position`] carries whatever is unfinished, so the file is read strictly forwards, reads may end anywhere, and
//! the records are the same however it is cut up. The cost is one pass to check UTF-8 and one to find line ends; a
//! line is copied only when it is joined or repaired. A line in no known format is forwarded whole, and flagged.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::batch::{Attribute, Batch, Record, Stream, Text, Value};
use crate::container_line::{Header, MAX_HEADER_BYTES, parse_cri, parse_docker};
use crate::time::TimeParser;

/// A longer body is cut, marked and counted.
pub const MAX_RECORD_BYTES: usize = 1 << 20;
/// Enough beyond the limit that what was cut while unfinished is still seen to be too long.
const MAX_HELD_BYTES: usize = MAX_RECORD_BYTES + 2 * MAX_HEADER_BYTES;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// Names a file's content, wherever it moves. It starts the id of each record that begins in it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct FileId(#[serde(with = "serde_bytes")] pub [u8; 12]);

impl std::fmt::Display for FileId {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let mut number = [0; 16];
        number[4..].copy_from_slice(&self.0);
        write!(f, "{:024x}", u128::from_be_bytes(number))
    }
}

/// How far a file has been read, with the records that were begun before that and are not finished.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Position {
    offset: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    unfinished: Option<Box<Unfinished>>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Unfinished {
    /// A line whose end has not been read.
    line: Option<Piece>,
    /// For stdout and stderr, fragments that wait for their closing line.
    streams: [Option<Piece>; 2],
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Piece {
    /// Where it began.
    file: FileId,
    offset: u64,
    time: u64,
    #[serde(with = "serde_bytes")]
    bytes: Vec<u8>,
}

impl Piece {
    fn append(&mut self, bytes: &[u8]) {
        let room = MAX_HELD_BYTES.saturating_sub(self.bytes.len());
        self.bytes.extend_from_slice(bytes.get(..room).unwrap_or(bytes));
    }
}

impl Position {
    /// A position at the start of a line.
    pub fn at(offset: u64) -> Self {
        Self { offset, unfinished: None }
    }

    pub fn offset(&self) -> u64 {
        self.offset
    }

    pub fn has_unfinished(&self) -> bool {
        self.unfinished.is_some()
    }

    /// A record can begin in one file and end in the next: moves waiting fragments to that file's start.
    /// A torn line stays, because a runtime never continues one in another file.
    pub fn hand_over(&mut self) -> Self {
        let Unfinished { line, streams } = self.take_unfinished();
        self.unfinished = Unfinished { line, streams: [None, None] }.boxed();
        Self { offset: 0, unfinished: Unfinished { line: None, streams }.boxed() }
    }

    fn take_unfinished(&mut self) -> Unfinished {
        self.unfinished.take().map(|boxed| *boxed).unwrap_or_default()
    }
}

impl Unfinished {
    fn boxed(self) -> Option<Box<Self>> {
        (self != Self::default()).then(|| Box::new(self))
    }
}

impl Batch {
    /// Frames `range` of the input, which are the bytes of `file` at `position`, and moves `position` past them.
    pub fn frame(&mut self, file: FileId, position: &mut Position, range: Range<usize>) {
        let input = std::mem::take(&mut self.buffers.input);
        let base = position.offset;
        let bytes = input.get(range.clone()).unwrap_or_default();
        let mut framer = Framer::new(self, file, position);

        let mut start = 0;
        if framer.unfinished.line.is_some() {
            start = framer.continue_line(bytes);
        }
        let whole_lines = memchr::memrchr(b'\n', &bytes[start..]).map_or(start, |last| start + last + 1);
        let lines = &bytes[start..whole_lines];
        let valid = simdutf8::basic::from_utf8(lines).is_ok();
        let first = start;
        for end in memchr::memchr_iter(b'\n', lines).map(|end| first + end) {
            start += framer.skip_hole(&bytes[start..end]);
            let place = valid.then(|| Text::input(range.start + start..range.start + end));
            framer.line(&bytes[start..end], place, file, base + start as u64);
            start = end + 1;
        }
        start += framer.skip_hole(&bytes[start..]);
        if start < bytes.len() {
            let piece = Piece { file, offset: base + start as u64, time: 0, bytes: Vec::new() };
            framer.unfinished.line.insert(piece).append(&bytes[start..]);
        }

        position.offset += bytes.len() as u64;
        position.unfinished = framer.unfinished.boxed();
        self.buffers.input = input;
    }

    /// Makes records of what is unfinished at `position`, for when nothing more will come.
    pub fn flush(&mut self, file: FileId, position: &mut Position) {
        let mut framer = Framer::new(self, file, position);
        if framer.unfinished.line.is_some() {
            framer.continue_line(b"\n");
        }
        for stream in [Stream::Stdout, Stream::Stderr] {
            framer.close(stream);
        }
    }
}

struct Framer<'a> {
    batch: &'a mut Batch,
    unfinished: Unfinished,
    times: TimeParser,
    /// The id prefix that was last needed.
    prefix: (FileId, Text),
}

impl<'a> Framer<'a> {
    fn new(batch: &'a mut Batch, file: FileId, position: &mut Position) -> Self {
        let unfinished = position.take_unfinished();
        Self { prefix: uid_prefix(batch, file), batch, unfinished, times: TimeParser::default() }
    }

    /// Adds to the unfinished line, and says how much of `bytes` belonged to it.
    fn continue_line(&mut self, bytes: &[u8]) -> usize {
        let end = memchr::memchr(b'\n', bytes);
        if let Some(piece) = &mut self.unfinished.line {
            piece.append(&bytes[..end.unwrap_or(bytes.len())]);
        }
        if let Some(piece) = self.unfinished.line.take_if(|_| end.is_some()) {
            self.line(&piece.bytes, None, piece.file, piece.offset);
        }
        end.map_or(bytes.len(), |end| end + 1)
    }

    /// A file that was truncated under its writer starts again after a hole of NULs.
    #[inline]
    fn skip_hole(&mut self, line: &[u8]) -> usize {
        let hole = line.iter().take_while(|byte| **byte == 0).count();
        self.batch.anomalies.nul_bytes += hole as u64;
        hole
    }

    /// Takes one whole line. `place` is where the batch holds it, if it does and it is valid UTF-8.
    #[inline]
    fn line(&mut self, line: &[u8], place: Option<Text>, file: FileId, offset: u64) {
        match parse_cri(line, &mut self.times) {
            Some((header, start)) => {
                let place = place.map(|place| place.part(start..line.len()));
                self.content(header, &line[start..], place, file, offset);
            }
            None => self.other_line(line, file, offset),
        }
    }

    #[inline(never)]
    fn other_line(&mut self, line: &[u8], file: FileId, offset: u64) {
        let line = line.get(..MAX_HELD_BYTES).unwrap_or(line);
        let line = line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(line);
        if let Some((header, start)) = parse_cri(line, &mut self.times) {
            self.content(header, &line[start..], None, file, offset);
        } else if let Some((header, content)) = parse_docker(line, &mut self.times) {
            self.content(header, &content, None, file, offset);
        } else if !line.trim_ascii().is_empty() {
            self.push(line, None, file, Record { offset, ..Record::default() });
            self.batch.anomalies.malformed += 1;
            self.mark_last("lockrise.malformed");
        }
    }

    #[inline]
    fn content(&mut self, header: Header, content: &[u8], place: Option<Text>, file: FileId, offset: u64) {
        let Header { time, stream, partial } = header;
        let fragments = &mut self.unfinished.streams[stream as usize];
        if !partial && fragments.is_none() {
            return self.push(content, place, file, Record { time, offset, stream: Some(stream), ..Record::default() });
        }
        fragments.get_or_insert_with(|| Piece { file, offset, time, bytes: Vec::new() }).append(content);
        if !partial {
            self.close(stream);
        }
    }

    fn close(&mut self, stream: Stream) {
        if let Some(Piece { file, offset, time, bytes }) = self.unfinished.streams[stream as usize].take() {
            self.push(&bytes, None, file, Record { time, offset, stream: Some(stream), ..Record::default() });
        }
    }

    #[inline]
    fn push(&mut self, body: &[u8], place: Option<Text>, file: FileId, mut record: Record) {
        if self.prefix.0 != file {
            self.prefix = uid_prefix(self.batch, file);
        }
        record.uid_prefix = self.prefix.1;
        let body = body.strip_suffix(b"\r").unwrap_or(body);
        match place {
            Some(place) if body.len() <= MAX_RECORD_BYTES => {
                self.batch.rows.records.push(Record { body: place.part(0..body.len()), ..record });
            }
            _ => self.push_copy(body, record),
        }
    }

    /// Decodes only now, after joining, because a runtime splits lines inside characters.
    #[inline(never)]
    fn push_copy(&mut self, body: &[u8], record: Record) {
        let body = body.get(..MAX_RECORD_BYTES + 4).unwrap_or(body);
        let text = simdutf8::basic::from_utf8(body).map_or_else(|_| String::from_utf8_lossy(body), Into::into);
        let kept = &text[..text.floor_char_boundary(MAX_RECORD_BYTES)];
        let body = self.batch.buffers.store(kept.as_bytes());
        self.batch.rows.records.push(Record { body, ..record });
        if kept.len() < text.len() {
            self.batch.anomalies.truncated += 1;
            self.mark_last("lockrise.truncated");
        }
    }

    fn mark_last(&mut self, key: &str) {
        let key = self.batch.buffers.store(key.as_bytes());
        let rows = &mut self.batch.rows;
        rows.attributes.push(Attribute::new(key, Value::Bool(true)));
        if let Some(record) = rows.records.last_mut() {
            let end = rows.attributes.len() as u32;
            record.attributes = end - 1 - record.attributes.len() as u32..end;
        }
    }
}

fn uid_prefix(batch: &mut Batch, file: FileId) -> (FileId, Text) {
    (file, batch.buffers.store(format!("{file}-").as_bytes()))
}

#[cfg(test)]
#[path = "frame_tests.rs"]
mod tests;
