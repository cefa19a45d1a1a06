//! An exact set of nodes that costs six bytes a node in status, however long the nodes' names are.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const DIGITS: &[u8; 64] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
const BITS_PER_DIGIT: usize = 6;
/// 36 bits: about one fleet of 5,000 nodes in 5,000 has two that are taken for each other.
const DIGITS_PER_ID: usize = 6;

/// The fingerprint of a node's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct NodeId(u64);

impl NodeId {
    pub fn of(name: &str) -> Self {
        Self(xxhash_rust::xxh3::xxh3_64(name.as_bytes()) >> (64 - BITS_PER_DIGIT * DIGITS_PER_ID))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub struct NodeSet(BTreeSet<NodeId>);

impl std::ops::Deref for NodeSet {
    type Target = BTreeSet<NodeId>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl std::ops::DerefMut for NodeSet {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}

impl FromIterator<NodeId> for NodeSet {
    fn from_iter<I: IntoIterator<Item = NodeId>>(ids: I) -> Self {
        Self(ids.into_iter().collect())
    }
}

impl From<NodeSet> for String {
    fn from(set: NodeSet) -> Self {
        let digit = |id: NodeId, place| char::from(DIGITS[(id.0 >> (place * BITS_PER_DIGIT)) as usize % DIGITS.len()]);
        set.iter().flat_map(|&id| (0..DIGITS_PER_ID).rev().map(move |place| digit(id, place))).collect()
    }
}

impl TryFrom<String> for NodeSet {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let value = |digit: u8| DIGITS.iter().position(|&known| known == digit);
        let append = |id: u64, digit: &u8| Some(id << BITS_PER_DIGIT | value(*digit)? as u64);
        let id = |digits: &[u8]| digits.iter().try_fold(0, append).filter(|_| digits.len() == DIGITS_PER_ID);
        let ids = text.as_bytes().chunks(DIGITS_PER_ID).map(|digits| id(digits).map(NodeId));
        ids.collect::<Option<_>>().ok_or("not a list of node fingerprints")
    }
}

#[cfg(test)]
#[path = "node_set_tests.rs"]
mod tests;
