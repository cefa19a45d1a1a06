//! Writes OTLP logs as protobuf, straight from a batch.
//!
//! Each message is written once, in order. Its length is filled in afterwards, into room of the width that it most
//! likely needs; when the guess is wrong the message is moved by a byte or two. The output is canonical protobuf.

use crate::batch::{Attribute, Batch, Buffers, RecordView, STREAM_KEY, UID_KEY, Value, siblings};
use crate::resource::ResourceValue;

const fn tag(field: u8, wire_type: u8) -> u8 {
    field << 3 | wire_type
}
const VARINT: u8 = 0;
const FIXED64: u8 = 1;
const DELIMITED: u8 = 2;

const REQUEST_RESOURCE_LOGS: u8 = tag(1, DELIMITED);
const RESOURCE_LOGS_RESOURCE: u8 = tag(1, DELIMITED);
const RESOURCE_LOGS_SCOPE_LOGS: u8 = tag(2, DELIMITED);
const SCOPE_LOGS_RECORD: u8 = tag(2, DELIMITED);
const RECORD_TIME: u8 = tag(1, FIXED64);
const RECORD_SEVERITY_NUMBER: u8 = tag(2, VARINT);
const RECORD_SEVERITY_TEXT: u8 = tag(3, DELIMITED);
const RECORD_BODY: u8 = tag(5, DELIMITED);
const RECORD_ATTRIBUTE: u8 = tag(6, DELIMITED);
const RECORD_TRACE_ID: u8 = tag(9, DELIMITED);
const RECORD_SPAN_ID: u8 = tag(10, DELIMITED);
const RECORD_OBSERVED_TIME: u8 = tag(11, FIXED64);
/// The one repeated field of `Resource`, `ArrayValue` and `KeyValueList`.
const ELEMENT: u8 = tag(1, DELIMITED);
const PAIR_KEY: u8 = tag(1, DELIMITED);
const PAIR_VALUE: u8 = tag(2, DELIMITED);
const ANY_STRING: u8 = tag(1, DELIMITED);
const ANY_BOOL: u8 = tag(2, VARINT);
const ANY_INT: u8 = tag(3, VARINT);
const ANY_DOUBLE: u8 = tag(4, FIXED64);
const ANY_LIST: u8 = tag(5, DELIMITED);
const ANY_MAP: u8 = tag(6, DELIMITED);

impl Batch {
    /// Appends the kept records to an `ExportLogsServiceRequest` in `out`, and says how many they were.
    pub fn encode(&self, observed_time: u64, out: &mut Vec<u8>) -> u64 {
        let kept = || self.rows.records.iter().filter(|record| record.is_kept());
        let (count, likely_len) =
            kept().fold((0, 0), |(count, len), record| (count + 1, len + record.body.len() + 128));
        if count > 0 {
            message(out, REQUEST_RESOURCE_LOGS, likely_len, |out| {
                delimited(out, RESOURCE_LOGS_RESOURCE, self.resource.encoded());
                message(out, RESOURCE_LOGS_SCOPE_LOGS, likely_len, |out| {
                    kept().for_each(|record| encode_record(self.view(&self.rows, record), observed_time, out));
                });
            });
        }
        count
    }
}

#[inline]
pub(crate) fn encode_record(view: RecordView<'_>, observed_time: u64, out: &mut Vec<u8>) {
    let RecordView { record, attributes, buffers, .. } = view;
    // The times, the id and the stream take about 100 bytes.
    let likely_len = 100 + record.body.len() + 16 * attributes.len();
    message(out, SCOPE_LOGS_RECORD, likely_len, |out| {
        if record.time != 0 {
            fixed64(out, RECORD_TIME, record.time);
        }
        if record.severity.0 != 0 {
            out.extend_from_slice(&[RECORD_SEVERITY_NUMBER, record.severity.0]);
            delimited(out, RECORD_SEVERITY_TEXT, buffers.bytes(record.severity_text));
        }
        string_value(out, RECORD_BODY, buffers.bytes(record.body));

        let (prefix, (suffix, suffix_len)) = (buffers.bytes(record.uid_prefix), record.uid_suffix());
        short_string_pair_start(out, RECORD_ATTRIBUTE, UID_KEY.as_bytes(), prefix.len() + suffix_len);
        out.extend_from_slice(prefix);
        out.extend_from_slice(&suffix);
        out.truncate(out.len() - suffix.len() + suffix_len);
        if let Some(stream) = record.stream {
            short_string_pair_start(out, RECORD_ATTRIBUTE, STREAM_KEY.as_bytes(), stream.name().len());
            out.extend_from_slice(stream.name().as_bytes());
        }
        pairs(out, RECORD_ATTRIBUTE, attributes, buffers);

        for (tag, id) in [(RECORD_TRACE_ID, record.trace_id), (RECORD_SPAN_ID, record.span_id)] {
            if !id.is_empty() {
                delimited(out, tag, buffers.bytes(id));
            }
        }
        fixed64(out, RECORD_OBSERVED_TIME, observed_time);
    });
}

pub(crate) fn encode_resource(attributes: &[(String, ResourceValue)]) -> Vec<u8> {
    let mut out = Vec::new();
    for (key, value) in attributes {
        message(&mut out, ELEMENT, 0, |out| {
            delimited(out, PAIR_KEY, key.as_bytes());
            match value {
                ResourceValue::Str(text) => string_value(out, PAIR_VALUE, text.as_bytes()),
                ResourceValue::Int(number) => int_value(out, PAIR_VALUE, *number),
            }
        });
    }
    out.shrink_to_fit();
    out
}

#[inline]
fn pairs(out: &mut Vec<u8>, tag: u8, level: &[Attribute], buffers: &Buffers) {
    for (attribute, descendants) in siblings(level) {
        let key = buffers.bytes(attribute.key);
        match attribute.value {
            Value::Str(text) if key.len() + text.len() <= MAX_SHORT_PAIR => {
                short_string_pair_start(out, tag, key, text.len());
                out.extend_from_slice(buffers.bytes(text));
            }
            value => {
                let likely_len = if let Value::Str(text) = value { key.len() + text.len() + 6 } else { key.len() };
                message(out, tag, likely_len, |out| {
                    delimited(out, PAIR_KEY, key);
                    any_value(out, PAIR_VALUE, value, descendants, buffers);
                });
            }
        }
    }
}

/// With no more bytes than this in key and value, each of a pair's lengths takes one byte.
const MAX_SHORT_PAIR: usize = 121;

/// Everything of such a pair but the value's own bytes.
#[inline(always)]
fn short_string_pair_start(out: &mut Vec<u8>, tag: u8, key: &[u8], value_len: usize) {
    out.extend_from_slice(&[tag, (key.len() + value_len + 6) as u8, PAIR_KEY, key.len() as u8]);
    out.extend_from_slice(key);
    out.extend_from_slice(&[PAIR_VALUE, value_len as u8 + 2, ANY_STRING, value_len as u8]);
}

fn any_value(out: &mut Vec<u8>, tag: u8, value: Value, descendants: &[Attribute], buffers: &Buffers) {
    match value {
        Value::Null => out.extend_from_slice(&[tag, 0]),
        Value::Bool(value) => out.extend_from_slice(&[tag, 2, ANY_BOOL, u8::from(value)]),
        Value::Int(number) => int_value(out, tag, number),
        Value::Double(number) => message(out, tag, 0, |out| fixed64(out, ANY_DOUBLE, number.to_bits())),
        Value::Str(text) => string_value(out, tag, buffers.bytes(text)),
        Value::List(_) => message(out, tag, 0, |out| {
            message(out, ANY_LIST, 0, |out| {
                for (element, descendants) in siblings(descendants) {
                    any_value(out, ELEMENT, element.value, descendants, buffers);
                }
            });
        }),
        Value::Map(_) => message(out, tag, 0, |out| {
            message(out, ANY_MAP, 0, |out| pairs(out, ELEMENT, descendants, buffers));
        }),
    }
}

#[inline(always)]
fn string_value(out: &mut Vec<u8>, tag: u8, text: &[u8]) {
    tagged_varint(out, tag, (1 + varint_width(text.len() as u64) + text.len()) as u64);
    delimited(out, ANY_STRING, text);
}

#[inline]
fn int_value(out: &mut Vec<u8>, tag: u8, number: i64) {
    out.extend_from_slice(&[tag, 1 + varint_width(number as u64) as u8]);
    tagged_varint(out, ANY_INT, number as u64);
}

#[inline(always)]
fn message(out: &mut Vec<u8>, tag: u8, likely_len: usize, write: impl FnOnce(&mut Vec<u8>)) {
    let room = out.len() + 1;
    tagged_varint(out, tag, likely_len as u64);
    let start = out.len();
    write(out);
    let len = out.len() - start;
    match &mut out[room..start] {
        [only] if len < 1 << 7 => *only = len as u8,
        [low, high] if (1 << 7..1 << 14).contains(&len) => (*low, *high) = (len as u8 | 0x80, (len >> 7) as u8),
        _ => drop(out.splice(room..start, varint(len as u64))),
    }
}

#[inline(always)]
fn delimited(out: &mut Vec<u8>, tag: u8, bytes: &[u8]) {
    tagged_varint(out, tag, bytes.len() as u64);
    out.extend_from_slice(bytes);
}

#[inline(always)]
fn fixed64(out: &mut Vec<u8>, tag: u8, value: u64) {
    let mut field = [tag; 9];
    field[1..].copy_from_slice(&value.to_le_bytes());
    out.extend_from_slice(&field);
}

#[inline(always)]
fn tagged_varint(out: &mut Vec<u8>, tag: u8, value: u64) {
    if value < 1 << 7 {
        out.extend_from_slice(&[tag, value as u8]);
    } else if value < 1 << 14 {
        out.extend_from_slice(&[tag, value as u8 | 0x80, (value >> 7) as u8]);
    } else {
        out.push(tag);
        out.extend(varint(value));
    }
}

fn varint(value: u64) -> impl ExactSizeIterator<Item = u8> {
    let width = varint_width(value);
    (0..width).map(move |place| (value >> (7 * place)) as u8 & 0x7f | u8::from(place + 1 < width) << 7)
}

#[inline(always)]
fn varint_width(value: u64) -> usize {
    (value | 1).ilog2() as usize / 7 + 1
}

#[cfg(test)]
#[path = "otlp_tests.rs"]
mod tests;
