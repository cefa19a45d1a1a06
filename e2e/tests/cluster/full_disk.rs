//! An agent whose state folder is on a full disk starts, says so, and recovers with no line lost.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result, ensure};
use lockrise_e2e::local::{Rung, Site};
use tempfile::TempDir;

use crate::local::{self, LINES};

const CANNOT_SAVE: &str = "cannot store offsets";
const SAVES_AGAIN: &str = "offsets are stored again";

/// A tmpfs in a mount namespace of its own, which needs no root and goes away with the test however that ends.
struct SmallDisk {
    /// Keeps the namespace until its input is closed.
    holder: Child,
    root: PathBuf,
    _mount_point: TempDir,
}

impl SmallDisk {
    fn mount() -> Result<Self> {
        let (mount_point, mut command) = (tempfile::tempdir()?, Command::new("unshare"));
        let script = r#"mount -t tmpfs -o size=32m tmpfs "$0" && echo mounted && exec cat"#;
        command.args(["--map-root-user", "--mount", "sh", "-c", script]).arg(mount_point.path());
        let mut holder = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().context("starting unshare")?;
        let answer = BufReader::new(holder.stdout.take().context("it has no output")?).lines().next();
        let root = format!("/proc/{}/root{}", holder.id(), mount_point.path().display()).into();
        let disk = Self { holder, root, _mount_point: mount_point };
        ensure!(answer.is_some(), "cannot mount a tmpfs: this test needs user namespaces");
        Ok(disk)
    }

    fn fill(&self) -> Result<()> {
        match io::copy(&mut io::repeat(1), &mut File::options().append(true).create(true).open(self.filler())?) {
            Err(error) if error.kind() == io::ErrorKind::StorageFull => Ok(()),
            other => anyhow::bail!("filling the disk ended with {other:?}"),
        }
    }

    fn free(&self) -> Result<()> {
        Ok(fs::remove_file(self.filler())?)
    }

    fn filler(&self) -> PathBuf {
        self.root.join("filler")
    }
}

impl Drop for SmallDisk {
    fn drop(&mut self) {
        let _ = self.holder.wait();
    }
}

fn site_on(disk: &SmallDisk) -> Result<Site> {
    let mut site = local::site()?;
    site.launch.state = disk.root.join("state");
    Ok(site)
}

#[test]
fn an_agent_starts_on_a_full_disk_and_delivers() -> Result<()> {
    let disk = SmallDisk::mount()?;
    let site = site_on(&disk)?;
    disk.fill()?;
    let mut agent = local::start_and_deliver(&site)?;
    agent.await_log("cannot set aside the disk buffer")?;
    agent.await_log(CANNOT_SAVE)?;

    // With neither backend nor buffer, lines wait in their files.
    site.backend.set_outage(true);
    site.write(LINES)?;
    agent.await_log("cannot write to the disk buffer")?;
    agent.await_rung(Rung::Pause)?;

    disk.free()?;
    agent.await_log(SAVES_AGAIN)?;
    agent.await_log("the disk buffer works again")?;
    agent.await_all_buffered(0)?;
    agent.stop()?;

    site.backend.set_outage(false);
    let total = site.finish(site.launch.start()?)?.total;
    assert!(total.is_exact(), "{total:?}");
    Ok(())
}

#[test]
fn the_buffer_keeps_its_room_when_the_disk_fills_during_an_outage() -> Result<()> {
    let disk = SmallDisk::mount()?;
    let site = site_on(&disk)?;
    let mut agent = local::start_and_deliver(&site)?;
    local::buffer_more_lines(&site, &mut agent)?;

    // A save that is under way gives back the old state's room, so the disk is kept full.
    agent.process.await_that("a save to fail", |process| {
        disk.fill()?;
        site.write(1)?;
        ensure!(process.log().contains(CANNOT_SAVE), "the agent said:\n{}", process.log());
        Ok(())
    })?;
    local::buffer_more_lines(&site, &mut agent)?;
    agent.await_rung(Rung::Disk)?;

    // The next agent has offsets from before the disk filled, and a buffer that was written since.
    agent.process.kill()?;
    disk.fill()?;
    let mut agent = site.launch.start()?;
    agent.await_log(CANNOT_SAVE)?;

    disk.free()?;
    site.backend.set_outage(false);
    agent.await_log(SAVES_AGAIN)?;
    site.await_delivery(&mut agent)?;
    agent.await_rung(Rung::Normal)?;
    assert_eq!(site.finish(agent)?.books.dropped, 0);
    Ok(())
}
