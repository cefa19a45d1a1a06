//! Writes whole lines to standard output, where nothing can be taken back.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::sync::Mutex;

use rustix::event::{PollFd, PollFlags, poll};

use crate::sink::lock;

/// One for all sinks, so that their lines never mix.
static STDOUT: Mutex<Lines> = Mutex::new(Lines { unfinished: Vec::new() });

pub fn write_to_stdout(line: &[u8]) -> io::Result<()> {
    // Not through `Stdout`, whose buffer hides how much of a failed write went out.
    let mut stdout = Blocking(io::stdout().as_fd().try_clone_to_owned()?.into());
    lock(&STDOUT).write(&mut stdout, line)?;
    if stdout.0.metadata()?.is_file() { stdout.0.sync_data() } else { Ok(()) }
}

#[derive(Default)]
pub struct Lines {
    /// The rest of a line whose write failed half-way. It goes out before anything else.
    unfinished: Vec<u8>,
}

impl Lines {
    pub fn write(&mut self, stream: &mut impl Write, line: &[u8]) -> io::Result<()> {
        let mut rest = &self.unfinished[..];
        let finished = drain(stream, &mut rest);
        self.unfinished = rest.to_vec();
        finished?;
        let mut rest = line;
        let written = drain(stream, &mut rest);
        if rest.len() < line.len() {
            self.unfinished = rest.to_vec();
        }
        written
    }
}

/// As `write_all`, but leaves in `rest` what was not written.
fn drain(stream: &mut impl Write, rest: &mut &[u8]) -> io::Result<()> {
    while !rest.is_empty() {
        match stream.write(rest) {
            Ok(0) => return Err(io::ErrorKind::WriteZero.into()),
            Ok(count) => *rest = rest.get(count..).unwrap_or_default(),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

/// Waits for room even if the process that started us made the descriptor non-blocking.
struct Blocking(File);

impl Write for Blocking {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        loop {
            match self.0.write(bytes) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                    poll(&mut [PollFd::new(&self.0, PollFlags::OUT)], None)?
                }
                result => return result,
            };
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
