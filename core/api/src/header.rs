//! The headers that a sink adds to its requests.

use http::HeaderName;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{FieldError, SecretKeyRef, is_default};

/// Far above real sinks, and far below what an HTTP library can hold.
pub(crate) const MAX_HEADERS: usize = 32;
/// These frame a message, or change how the reply is encoded.
const RESERVED: [&str; 13] = [
    "accept-encoding",
    "connection",
    "content-encoding",
    "content-length",
    "content-type",
    "expect",
    "host",
    "http2-settings",
    "keep-alive",
    "proxy-connection",
    "te",
    "transfer-encoding",
    "upgrade",
];

/// A header of every request. It has exactly one of value, secretKeyRef and resourceAttribute.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Header {
    /// The header's name, such as Authorization or X-Scope-OrgID.
    pub name: String,
    /// A fixed value. Anyone who can read the pipeline sees it, and it is stored on the nodes.
    #[serde(default, skip_serializing_if = "is_default")]
    pub value: Option<String>,
    /// Takes the value from a Secret, without white space at its ends.
    #[serde(default, skip_serializing_if = "is_default")]
    pub secret_key_ref: Option<SecretKeyRef>,
    /// Takes the value from this attribute of the records' resource, such as k8s.namespace.name.
    #[serde(default, skip_serializing_if = "is_default")]
    pub resource_attribute: Option<String>,
    /// Goes before the value of a Secret or an attribute, such as "Bearer ".
    #[serde(default, skip_serializing_if = "is_default")]
    pub prefix: String,
    /// The whole value for a resource that lacks resourceAttribute. By default the header is then left out.
    #[serde(default, skip_serializing_if = "is_default")]
    pub fallback: Option<String>,
}

/// A header that has been checked.
#[derive(Clone, Debug, PartialEq)]
pub struct HeaderRule {
    pub name: HeaderName,
    pub source: HeaderSource,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub enum HeaderSource {
    Literal(String),
    Secret { reference: SecretKeyRef, prefix: String },
    Attribute { key: String, prefix: String, fallback: Option<String> },
}

/// Checks the list at `path`. An error never quotes a value.
pub(crate) fn rules(headers: &[Header], path: &str) -> Result<Vec<HeaderRule>, FieldError> {
    if headers.len() > MAX_HEADERS {
        return Err(FieldError::new(path, format!("has {} entries, and the limit is {MAX_HEADERS}", headers.len())));
    }
    let mut rules: Vec<HeaderRule> = Vec::new();
    for (index, header) in headers.iter().enumerate() {
        let path = format!("{path}[{index}]");
        let refuse_name = |message| FieldError::new(format!("{path}.name"), message);
        let name = usable_name(&header.name).map_err(refuse_name)?;
        if rules.iter().any(|earlier| earlier.name == name) {
            return Err(refuse_name("is already the name of an earlier header"));
        }
        rules.push(HeaderRule { name, source: header.source(&path)? });
    }
    Ok(rules)
}

fn usable_name(name: &str) -> Result<HeaderName, &'static str> {
    // gRPC allows less than HTTP does, and a sink may change its protocol.
    let is_plain = name.chars().all(|it| it.is_ascii_alphanumeric() || "-_.".contains(it));
    let name = name.parse::<HeaderName>().ok().filter(|_| is_plain);
    let name = name.ok_or("must be made of letters, digits, `-`, `_` and `.`")?;
    let text = name.as_str();
    if RESERVED.contains(&text) || text.starts_with("grpc-") || text.ends_with("-bin") {
        return Err("is reserved by HTTP or gRPC");
    }
    Ok(name)
}

/// Whether both HTTP and gRPC carry this as a header's value, unchanged.
pub fn is_header_text(text: &[u8]) -> bool {
    !text.is_empty() && text.trim_ascii() == text && text.iter().all(|byte| (b' '..=b'~').contains(byte))
}

impl Header {
    fn source(&self, path: &str) -> Result<HeaderSource, FieldError> {
        let refuse = |field, message| Err(FieldError::new(format!("{path}.{field}"), message));
        for (field, text) in [("value", &self.value), ("fallback", &self.fallback)] {
            if text.as_ref().is_some_and(|text| !is_header_text(text.as_bytes())) {
                return refuse(field, "must be printable ASCII, not empty and with no space at either end");
            }
        }
        if !is_header_text(format!("{}value", self.prefix).as_bytes()) {
            return refuse("prefix", "must be printable ASCII that does not start with a space");
        }
        if self.fallback.is_some() && self.resource_attribute.is_none() {
            return refuse("fallback", "needs resourceAttribute");
        }
        let (prefix, fallback) = (self.prefix.clone(), self.fallback.clone());
        match (self.value.clone(), self.secret_key_ref.clone(), self.resource_attribute.clone()) {
            (Some(_), None, None) if !prefix.is_empty() => refuse("prefix", "needs secretKeyRef or resourceAttribute"),
            (Some(value), None, None) => Ok(HeaderSource::Literal(value)),
            (None, Some(reference), None) => {
                reference.check(&format!("{path}.secretKeyRef"))?;
                Ok(HeaderSource::Secret { reference, prefix })
            }
            (None, None, Some(key)) if key.is_empty() => refuse("resourceAttribute", "must not be empty"),
            (None, None, Some(key)) => Ok(HeaderSource::Attribute { key, prefix, fallback }),
            _ => Err(FieldError::new(path, "needs exactly one of value, secretKeyRef and resourceAttribute")),
        }
    }
}
