use tempfile::TempDir;

use super::*;

fn saved() -> (TempDir, Store, Vec<u8>) {
    let dir = TempDir::new().unwrap();
    let store = Store::open(dir.path()).unwrap();
    let state: State = State { assignment: Some(vec![1, 2, 3]), ..State::default() };
    store.save(&state.encode().unwrap()).unwrap();
    let bytes = fs::read(dir.path().join("state")).unwrap();
    (dir, store, bytes)
}

#[test]
fn any_torn_or_altered_state_is_seen_as_damaged() {
    let (dir, store, bytes) = saved();
    assert_eq!(store.load().unwrap().assignment, Some(vec![1, 2, 3]));
    for index in 0..bytes.len() {
        let mut altered = bytes.clone();
        altered[index] ^= 2;
        for damaged in [&altered[..], &bytes[..index]] {
            fs::write(dir.path().join("state"), damaged).unwrap();
            assert!(store.load().unwrap().is_lost, "byte {index}");
        }
    }
}

#[test]
fn a_newer_format_is_refused_and_left_alone() {
    let (dir, store, _) = saved();
    fs::write(dir.path().join("state"), [header(FORMAT_VERSION + 1, b"new"), b"new".to_vec()].concat()).unwrap();
    assert!(matches!(store.load(), Err(StoreError::TooNew(..))));
}

#[test]
fn the_folder_is_private_and_locked() {
    use std::os::unix::fs::PermissionsExt;
    let (dir, store, _) = saved();
    assert_eq!(fs::metadata(dir.path().join("state")).unwrap().permissions().mode() & 0o077, 0);
    let other = File::open(dir.path().join("lock")).unwrap();
    assert!(other.try_lock().is_err());
    drop(store);
    assert!(other.try_lock().is_ok());
}
