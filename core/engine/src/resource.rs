//! What made a record. One resource is shared by all records of a log, and is encoded once.

use std::collections::BTreeMap;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ResourceValue {
    Str(String),
    Int(i64),
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Resource {
    attributes: Vec<(String, ResourceValue)>,
    encoded: Vec<u8>,
}

impl Resource {
    pub fn new(attributes: BTreeMap<String, ResourceValue>) -> Self {
        let attributes: Vec<_> = attributes.into_iter().collect();
        Self { encoded: crate::otlp::encode_resource(&attributes), attributes }
    }

    /// A copy with one more attribute, in place of any with that key.
    pub fn with(&self, key: &str, text: &str) -> Self {
        Self::new(self.attributes.iter().cloned().chain([(key.into(), ResourceValue::Str(text.into()))]).collect())
    }

    pub fn get(&self, key: &str) -> Option<&ResourceValue> {
        self.attributes.iter().find(|(candidate, _)| candidate == key).map(|(_, value)| value)
    }

    pub(crate) fn attributes(&self) -> &[(String, ResourceValue)] {
        &self.attributes
    }

    /// The body of an OTLP `Resource` message.
    pub(crate) fn encoded(&self) -> &[u8] {
        &self.encoded
    }
}
