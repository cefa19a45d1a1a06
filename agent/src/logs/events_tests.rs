use std::fs::File;

use tempfile::TempDir;

use super::*;
use crate::testing::append;

fn changes(events: &mut Events, folder: &Path) -> Vec<String> {
    let mut paths = events.drain().unwrap();
    events.compare(&mut paths);
    let mut names: Vec<_> = paths.iter().map(|path| path.strip_prefix(folder).unwrap().display().to_string()).collect();
    names.sort();
    names
}

#[test]
fn a_folder_with_no_watch_tells_of_the_same_changes() {
    for mut events in [Events::new(), Events::default()] {
        let dir = TempDir::new().unwrap();
        let path = |name: &str| dir.path().join(name);
        ["quiet", "written", "moved"].iter().for_each(|name| append(&path(name), "1"));
        events.watch(dir.path());
        append(&path("written"), "2");
        fs::rename(path("moved"), path("renamed")).unwrap();
        fs::create_dir(path("folder")).unwrap();
        assert_eq!(changes(&mut events, dir.path()), ["folder", "moved", "renamed", "written"]);

        File::open(dir.path()).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
        changes(&mut events, dir.path());
        append(&path("quiet"), "2");
        assert_eq!(changes(&mut events, dir.path()), ["quiet"]);

        events.keep_only_this_round();
        append(&path("quiet"), "3");
        assert!(changes(&mut events, dir.path()).is_empty());
    }
}
