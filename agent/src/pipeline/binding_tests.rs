use super::*;

fn bound(lanes: &[(&str, u64)], sinks: &[(&str, u64)]) -> Vec<Option<usize>> {
    fn labels<'a>(pairs: &[(&'a str, u64)]) -> Vec<Label<'a>> {
        pairs.iter().map(|&(name, address)| Label { name, address }).collect()
    }
    bind(&labels(lanes), &labels(sinks))
}

#[test]
fn the_name_comes_before_the_address() {
    assert_eq!(bound(&[("a", 1), ("b", 2)], &[("b", 1), ("a", 2)]), [Some(1), Some(0)]);
}

#[test]
fn a_renamed_sink_keeps_its_lane() {
    assert_eq!(bound(&[("a", 1), ("b", 2)], &[("c", 3), ("d", 1)]), [Some(1), Some(0)]);
}

#[test]
fn an_added_sink_takes_no_lane_and_a_removed_one_leaves_its_own() {
    assert_eq!(bound(&[("a", 1)], &[("new", 1), ("a", 1)]), [Some(1)]);
    assert_eq!(bound(&[("a", 1), ("b", 2)], &[("b", 2)]), [None, Some(0)]);
}
