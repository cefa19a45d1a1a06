//! An agent whose state or disk buffer was damaged while it was stopped starts, says so, and loses no line.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use anyhow::Result;
use lockrise_e2e::outcome::Outcome;

use crate::local::{self, LINES};

type Damage = fn(&Path) -> io::Result<()>;

fn tear(path: &Path) -> io::Result<()> {
    File::options().write(true).open(path)?.set_len(path.metadata()?.len() / 2)
}

fn zero(path: &Path) -> io::Result<()> {
    fs::write(path, vec![0; path.metadata()?.len() as usize])
}

fn remove(path: &Path) -> io::Result<()> {
    fs::remove_file(path)
}

/// At the damage, a third of the lines are delivered, a third are in the buffer and a third are unread.
fn recover(file: &str, damage: Damage, words: &str) -> Result<Outcome> {
    let site = local::site()?;
    let mut agent = local::start_and_deliver(&site)?;
    local::buffer_more_lines(&site, &mut agent)?;
    agent.stop()?;
    site.write(LINES)?;
    damage(&site.launch.state.join(file))?;

    site.backend.set_outage(false);
    let mut agent = site.launch.start()?;
    agent.await_log(words)?;
    let outcome = site.finish(agent)?;

    // The folder is sound again: the next start has nothing to say or to repeat.
    site.write(LINES)?;
    let agent = local::start_and_deliver(&site)?;
    assert!(!agent.process.log().contains(words), "{}", agent.process.log());
    assert_eq!(site.finish(agent)?.total.repeated, outcome.total.repeated);
    Ok(outcome)
}

/// Every log is read again, so what was delivered comes a second time, with its first ids.
fn recover_state(damage: Damage, words: &str) -> Result<()> {
    let Outcome { total, books, .. } = recover("state", damage, words)?;
    assert_eq!((total.repeated, books.dropped), (total.written / 3, 0));
    Ok(())
}

/// Exactly what the buffer held is read again from the logs.
fn recover_buffer(damage: Damage) -> Result<()> {
    let Outcome { total, books, .. } = recover("buffer", damage, "the disk buffer is damaged")?;
    assert_eq!((total.repeated, books.replayed), (0, total.written / 3));
    Ok(())
}

#[test]
fn a_torn_state_file_loses_no_line() -> Result<()> {
    recover_state(tear, "the stored state is damaged")
}

#[test]
fn a_zeroed_state_file_loses_no_line() -> Result<()> {
    recover_state(zero, "the stored state is damaged")
}

#[test]
fn a_missing_state_file_loses_no_line() -> Result<()> {
    recover_state(remove, "there is no stored state, though an agent has run here")
}

#[test]
fn a_zeroed_buffer_is_made_good_from_the_logs() -> Result<()> {
    recover_buffer(zero)
}

#[test]
fn a_missing_buffer_is_made_good_from_the_logs() -> Result<()> {
    recover_buffer(remove)
}
