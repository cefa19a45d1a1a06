//! The model's application with a plain log file, and all that happens to that file.

use std::fs::{self, File};
use std::time::Duration;

use fastrand::Rng;

use super::rig::Rig;
use crate::testing::{Naming, PlainLog};

#[derive(Debug)]
pub struct App {
    log: PlainLog,
    /// The first line of every file. It is longer than the sample by which files are told apart.
    pub header: Option<String>,
    /// Files then often have the same length too.
    has_even_lines: bool,
    /// The lines of each file, oldest first. The last is the live one.
    lines: Vec<Vec<String>>,
    /// Lines whose file was emptied with no copy made. They may arrive, but need not.
    pub destroyed: Vec<String>,
}

impl App {
    pub fn new(rig: &Rig, name: &str, rng: &mut Rng) -> Self {
        let log = PlainLog::new(rig.path(&format!("logs/{name}.log")), Naming::ALL[rng.usize(..Naming::ALL.len())]);
        let header = (rng.u32(..3) == 0).then(|| "#".repeat(300));
        Self { log, header, has_even_lines: rng.bool(), lines: vec![Vec::new()], destroyed: Vec::new() }
    }

    pub fn write(&mut self, said: &mut Vec<String>, rng: &mut Rng) {
        let len = if self.has_even_lines { 40 } else { rng.usize(..200) };
        let line = format!("{:03}:{}", said.len(), ["x", "y"][rng.usize(..2)].repeat(len));
        let lines = self.lines.last_mut().unwrap();
        self.header.iter().filter(|_| lines.is_empty()).for_each(|header| self.log.say(header));
        self.log.say(&line);
        lines.push(line.clone());
        said.push(line);
    }

    /// `rig` is `None` while the agent is stopped. Returns the action, for reading a failure.
    pub fn move_files(&mut self, mut rig: Option<&mut Rig>, rng: &mut Rng) -> u32 {
        let action = rng.u32(..12);
        let mut maybe_look = || rig.iter_mut().filter(|_| rng.bool()).for_each(|rig| rig.look(Duration::ZERO));
        match action {
            0..4 => {
                self.log.rename();
                self.lines.push(Vec::new());
            }
            4..7 => {
                self.log.copy(&mut maybe_look);
                maybe_look();
                self.log.truncate();
                self.lines.push(Vec::new());
            }
            7..10 => self.log.compress(maybe_look),
            10 => {
                self.log.truncate();
                self.destroyed.append(self.lines.last_mut().unwrap());
            }
            _ if self.log.rotated.is_empty() => {}
            // The new live file gets the oldest rotation's inode, also on a file system that never reuses one.
            _ => {
                let oldest = self.log.rotated.remove(0);
                let spare = self.log.live.parent().unwrap().with_file_name("spare");
                fs::rename(oldest, &spare).unwrap();
                File::create(&spare).unwrap();
                self.destroyed.extend(self.lines.remove(0));
                self.log.rename();
                fs::rename(spare, &self.log.live).unwrap();
                self.lines.push(Vec::new());
            }
        }
        action
    }
}
