use super::*;

#[test]
fn a_large_set_reads_back_and_takes_six_bytes_a_node() {
    let set: NodeSet = (0..5000).map(|n| NodeId::of(&format!("a-node-with-a-rather-long-name-{n}"))).collect();
    let text = String::from(set.clone());
    assert_eq!(text.len(), 6 * 5000);
    assert_eq!(NodeSet::try_from(text), Ok(set));
}

#[test]
fn damaged_text_is_refused() {
    for text in ["abc", "abcde!", "abcdé"] {
        assert!(NodeSet::try_from(text.to_owned()).is_err(), "{text}");
    }
}
