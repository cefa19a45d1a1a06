use std::os::unix::fs::{FileExt, MetadataExt};

use tempfile::TempDir;

use super::space::MIN_BLOCK_BYTES as BLOCK_BYTES;
use super::*;

const BLOCK: usize = BLOCK_BYTES as usize;

fn disk(dir: &TempDir, blocks: u64, stored: &[&Extent]) -> Disk {
    Disk::new(dir.path().join("buffer"), blocks * BLOCK_BYTES, stored.iter().copied())
}

fn stored(extent: &Extent) -> Extent {
    rmp_serde::from_slice(&rmp_serde::to_vec_named(extent).unwrap()).unwrap()
}

#[test]
fn the_whole_size_is_taken_at_once_and_never_exceeded() {
    let dir = TempDir::new().unwrap();
    let disk = disk(&dir, 4, &[]);
    disk.allocate(true).unwrap();
    let on_disk = || std::fs::metadata(dir.path().join("buffer")).unwrap();
    assert!(on_disk().blocks() * 512 >= 4 * BLOCK_BYTES);
    let _held = disk.write(&vec![1; 3 * BLOCK + 1]).unwrap();
    assert!(disk.write(b"more").is_err());
    assert_eq!(on_disk().len(), 4 * BLOCK_BYTES);
}

#[test]
fn blocks_are_reused_only_after_a_save_and_may_lie_apart() {
    let dir = TempDir::new().unwrap();
    let disk = disk(&dir, 3, &[]);
    let [first, middle, last] = [1, 2, 3].map(|byte| disk.write(&[byte]).unwrap());
    drop((first, last));
    let entry: Vec<u8> = (0..BLOCK + 100).map(|index| index as u8 ^ (index >> 8) as u8).collect();
    assert!(disk.write(&entry).is_err());
    disk.save_began();
    disk.save_ended();
    let scattered = disk.write(&entry).unwrap();
    assert_eq!((disk.read(&scattered).unwrap(), disk.read(&middle).unwrap()), (Some(entry), Some(vec![2])));
}

#[test]
fn entries_outlive_a_restart_with_a_smaller_size_and_damage_is_seen() {
    let dir = TempDir::new().unwrap();
    let before = disk(&dir, 3, &[]);
    let [first, _, last] = [1, 2, 3].map(|byte| stored(&before.write(&[byte]).unwrap()));
    let after = disk(&dir, 1, &[&first, &last]);
    after.allocate(false).unwrap();
    assert!(after.write(b"no room").is_err());
    std::fs::File::options().write(true).open(dir.path().join("buffer")).unwrap().write_all_at(&[9], 0).unwrap();
    assert_eq!((after.read(&first).unwrap(), after.read(&last).unwrap()), (None, Some(vec![3])));
    std::fs::remove_file(dir.path().join("buffer")).unwrap();
    assert_eq!(after.read(&last).unwrap(), None);
}

#[test]
fn a_small_buffer_has_small_blocks_and_entries_outlive_a_change_of_them() {
    const LARGE: u64 = 64 << 10;
    for (blocks_before, blocks_after, taken) in [(LARGE, 16, 16 << 10), (16, LARGE, 4 << 10)] {
        let dir = TempDir::new().unwrap();
        let before = disk(&dir, blocks_before, &[]);
        let [first, second] = [1, 2].map(|byte| stored(&before.write(&[byte; 100]).unwrap()));
        assert_eq!(first.bytes(), taken);

        let after = disk(&dir, blocks_after, &[&first, &second]);
        drop(first);
        after.save_began();
        after.save_ended();
        let room = (0..16 - taken / BLOCK_BYTES).map(|_| after.write(&[3; BLOCK]).unwrap());
        let _held = Vec::from_iter(room);
        assert_eq!(after.read(&second).unwrap(), Some(vec![2; 100]));
    }
}
