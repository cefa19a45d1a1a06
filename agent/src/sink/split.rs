//! Cuts an encoded logs request in two. Records, resources and scopes are copied as bytes, never decoded.

use bytes::Bytes;
use prost::Message;

pub struct Half {
    pub encoded: Vec<u8>,
    pub records: u64,
}

/// The older and the newer half of the records. `None` for fewer than two records, or for malformed input.
pub fn halve(request: Bytes) -> Option<[Half; 2]> {
    let mut older = Export::decode(request).ok()?;
    let total: usize = older.resources.iter().flat_map(|resource| &resource.scopes).map(|s| s.records.len()).sum();
    if total < 2 {
        return None;
    }
    let in_older = total / 2;
    let newer = older.split_off(in_older);
    let half = |export: Export, records: usize| Half { encoded: export.encode_to_vec(), records: records as u64 };
    Some([half(older, in_older), half(newer, total - in_older)])
}

#[derive(Message)]
struct Export {
    #[prost(message, repeated, tag = "1")]
    resources: Vec<ResourceLogs>,
}

#[derive(Message)]
struct ResourceLogs {
    #[prost(bytes = "bytes", optional, tag = "1")]
    resource: Option<Bytes>,
    #[prost(message, repeated, tag = "2")]
    scopes: Vec<ScopeLogs>,
    #[prost(bytes = "bytes", tag = "3")]
    schema_url: Bytes,
}

#[derive(Message)]
struct ScopeLogs {
    #[prost(bytes = "bytes", optional, tag = "1")]
    scope: Option<Bytes>,
    #[prost(bytes = "bytes", repeated, tag = "2")]
    records: Vec<Bytes>,
    #[prost(bytes = "bytes", tag = "3")]
    schema_url: Bytes,
}

impl Export {
    /// Keeps the first `keep` records and returns the others. Neither side holds a group with no records.
    fn split_off(&mut self, mut keep: usize) -> Self {
        let mut rest = Self::default();
        for group in &mut self.resources {
            let scopes: Vec<_> = group.scopes.iter_mut().filter_map(|scope| scope.split_off(&mut keep)).collect();
            group.scopes.retain(|scope| !scope.records.is_empty());
            if !scopes.is_empty() {
                let (resource, schema_url) = (group.resource.clone(), group.schema_url.clone());
                rest.resources.push(ResourceLogs { resource, scopes, schema_url });
            }
        }
        self.resources.retain(|group| !group.scopes.is_empty());
        rest
    }
}

impl ScopeLogs {
    fn split_off(&mut self, keep: &mut usize) -> Option<Self> {
        let records = self.records.split_off(self.records.len().min(*keep));
        *keep -= self.records.len();
        (!records.is_empty()).then(|| Self { scope: self.scope.clone(), records, schema_url: self.schema_url.clone() })
    }
}

#[cfg(test)]
#[path = "split_tests.rs"]
mod tests;
