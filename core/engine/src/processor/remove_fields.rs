//! `removeFields`: removes attributes by name, at any depth that a dotted name reaches.

use lockrise_api::FieldError;
use serde::{Serialize, Serializer};

use super::RecordMut;
use crate::batch::{Attribute, Buffers, STREAM_KEY, UID_KEY, Value, siblings};

#[derive(Debug, PartialEq)]
pub(super) struct RemoveFields {
    names: Vec<String>,
    removes_stream: bool,
}

impl RemoveFields {
    pub fn compile(names: &[String], path: &str) -> Result<Self, FieldError> {
        if let Some(index) = names.iter().position(|name| name == UID_KEY) {
            let message = format!("{UID_KEY} cannot be removed: backends need it to recognise a repeated record");
            return Err(FieldError::new(format!("{path}.removeFields.fields[{index}]"), message));
        }
        Ok(Self { names: names.to_vec(), removes_stream: names.iter().any(|name| name == STREAM_KEY) })
    }

    /// Says whether anything was removed.
    #[inline]
    pub fn apply(&self, RecordMut { record, attributes, buffers }: RecordMut<'_>) -> bool {
        let level = attributes.get_mut(record.attribute_range()).unwrap_or_default();
        let mut removed = false;
        for name in &self.names {
            removed |= remove(level, name.as_bytes(), buffers);
        }
        if removed && record.body_repeats_attributes {
            // Otherwise the removed value would still be delivered, in the body.
            let json = serde_json::to_vec(&Json { value: Value::Map(0), descendants: level, buffers });
            record.body = buffers.store(&json.unwrap_or_default());
        }
        removed | (self.removes_stream && record.stream.take().is_some())
    }
}

fn remove(mut level: &mut [Attribute], name: &[u8], buffers: &Buffers) -> bool {
    let mut removed = false;
    while let Some((attribute, rest)) = level.split_first_mut() {
        let (descendants, rest) = rest.split_at_mut(attribute.descendants());
        level = rest;
        let may_match = attribute.key.len() == name.len() || !descendants.is_empty();
        if attribute.removed || !may_match {
            continue;
        }
        match name.strip_prefix(buffers.bytes(attribute.key)) {
            Some([]) => (attribute.removed, removed) = (true, true),
            Some([b'.', rest @ ..]) => removed |= remove_within(attribute.value, descendants, rest, buffers),
            _ => {}
        }
    }
    removed
}

/// A name passes through a list to each object in it.
fn remove_within(value: Value, mut descendants: &mut [Attribute], name: &[u8], buffers: &Buffers) -> bool {
    if let Value::Map(_) = value {
        return remove(descendants, name, buffers);
    }
    let mut removed = false;
    while let Some((element, rest)) = descendants.split_first_mut() {
        let (within, rest) = rest.split_at_mut(element.descendants());
        removed |= remove_within(element.value, within, name, buffers);
        descendants = rest;
    }
    removed
}

pub(super) struct Json<'a> {
    pub value: Value,
    pub descendants: &'a [Attribute],
    pub buffers: &'a Buffers,
}

impl Serialize for Json<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let buffers = self.buffers;
        let children = siblings(self.descendants)
            .map(|(child, descendants)| (buffers.str(child.key), Json { value: child.value, descendants, buffers }));
        match self.value {
            Value::Null => serializer.serialize_unit(),
            Value::Bool(value) => serializer.serialize_bool(value),
            Value::Int(number) => serializer.serialize_i64(number),
            Value::Double(number) => serializer.serialize_f64(number),
            Value::Str(text) => serializer.serialize_str(buffers.str(text)),
            Value::List(_) => serializer.collect_seq(children.map(|(_, child)| child)),
            Value::Map(_) => serializer.collect_map(children),
        }
    }
}
