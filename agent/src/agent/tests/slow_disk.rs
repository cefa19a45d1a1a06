//! A disk on which copying, closing and removing take as long as the test likes.

use std::fs;
use std::io::Write;
use std::path::Path;
use std::sync::mpsc;

use tokio::runtime::{Builder, Runtime};

use super::rig::{Limits, Rig, good, stable};

/// Its one thread for chores is taken, except during [`Self::catch_up`].
struct SlowDisk {
    release: mpsc::Sender<()>,
    runtime: Runtime,
}

impl SlowDisk {
    fn new() -> Self {
        let runtime = Builder::new_current_thread().max_blocking_threads(1).build().unwrap();
        Self { release: Self::block(&runtime), runtime }
    }

    fn block(runtime: &Runtime) -> mpsc::Sender<()> {
        let (release, released) = mpsc::channel();
        runtime.spawn_blocking(move || released.recv());
        release
    }

    fn run(&self, rig: &mut Rig, seconds: u64) {
        let _entered = self.runtime.enter();
        rig.run(seconds);
    }

    fn catch_up(&mut self) {
        self.release.send(()).unwrap();
        self.runtime.block_on(self.runtime.spawn_blocking(|| ())).unwrap();
        self.release = Self::block(&self.runtime);
    }
}

fn copies(rig: &Rig) -> usize {
    fs::read_dir(rig.path("state/kept")).unwrap().count()
}

fn open_below(folder: &Path) -> usize {
    let targets = fs::read_dir("/proc/self/fd").unwrap().flatten().filter_map(|fd| fs::read_link(fd.path()).ok());
    targets.filter(|target| target.starts_with(folder)).count()
}

#[test]
fn lines_flow_while_a_deleted_file_waits_to_be_closed() {
    let (mut rig, mut disk) = (Rig::new(stable(good())), SlowDisk::new());
    let (mut old, mut quiet) = (rig.container("shop", "old"), rig.container("shop", "quiet"));
    let folder = old.live().parent().unwrap().to_owned();
    old.say("1");
    disk.run(&mut rig, 1);
    old.delete_pod();
    disk.run(&mut rig, 8);
    quiet.say("2");
    disk.run(&mut rig, 1);
    assert_eq!((rig.bodies("a"), rig.files(), open_below(&folder)), (vec!["1", "2"], 1, 1));
    disk.catch_up();
    assert_eq!(open_below(&folder), 0);
}

#[test]
fn a_copy_that_a_write_has_overtaken_is_never_used() {
    for crashes in [false, true] {
        let mut rig = Rig::with(Limits { buffer_bytes: 0, ..Limits::default() }, stable(good()));
        let (mut disk, mut app) = (SlowDisk::new(), rig.container("shop", "web"));
        rig.down.insert("a");
        app.say("1");
        let (late, mut writer) =
            (app.line("stdout F", "2"), fs::File::options().append(true).open(app.live()).unwrap());
        disk.run(&mut rig, 1);
        app.delete_pod();
        disk.run(&mut rig, 4);
        assert_eq!(copies(&rig), 0);
        disk.catch_up();
        assert_eq!(copies(&rig), 1);

        writer.write_all(late.as_bytes()).unwrap();
        disk.run(&mut rig, 1);
        if !crashes {
            disk.catch_up();
            disk.run(&mut rig, 3);
            disk.catch_up();
        }
        rig.start();
        rig.down.clear();
        rig.run(8);
        let expected = if crashes { vec![] } else { vec!["1", "2"] };
        assert_eq!((rig.bodies("a"), rig.books().file_bytes_lost > 0, copies(&rig)), (expected, crashes, 0));
    }
}
