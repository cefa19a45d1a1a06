//! How a source turns a log into records.

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::scalar::keywords;
use crate::{Duration, FieldError, Size, is_default};

/// The options that every source of logs has.
#[derive(Clone, Copy, Debug)]
pub struct Reading<'a> {
    pub start_at: StartAt,
    pub multiline: Option<&'a Multiline>,
    pub max_record_size: Option<Size>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum StartAt {
    #[default]
    Beginning,
    End,
    Time(jiff::Timestamp),
}

/// Joins the lines of one record. Set `presets` or `startPattern`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Multiline {
    /// Stack traces to join: Java, Go, Python and DotNet.
    #[serde(skip_serializing_if = "is_default")]
    pub presets: Vec<Preset>,
    /// A regular expression. A line that matches starts a record, and the lines up to the next such line join it.
    #[serde(skip_serializing_if = "is_default")]
    pub start_pattern: Option<String>,
    /// How long a record waits for more lines once its file is silent. The default is 2s.
    #[serde(skip_serializing_if = "is_default")]
    pub timeout: Option<Duration>,
}

keywords! {
    Preset {
        Java = "Java",
        Go = "Go",
        Python = "Python",
        DotNet = "DotNet",
    }
}

impl Reading<'_> {
    const RECORD_SIZES: std::ops::RangeInclusive<Size> = Size(1 << 10)..=Size(16 << 20);

    pub(crate) fn check(self, path: &str) -> Result<(), FieldError> {
        if self.max_record_size.is_some_and(|size| !Self::RECORD_SIZES.contains(&size)) {
            return Err(FieldError::new(format!("{path}.maxRecordSize"), "must be from 1Ki to 16Mi"));
        }
        if self.multiline.is_some_and(|rule| rule.presets.is_empty() == rule.start_pattern.is_none()) {
            return Err(FieldError::new(format!("{path}.multiline"), "set exactly one of presets and startPattern"));
        }
        Ok(())
    }
}

impl Serialize for StartAt {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Beginning => serializer.serialize_str("Beginning"),
            Self::End => serializer.serialize_str("End"),
            Self::Time(time) => serializer.collect_str(time),
        }
    }
}

impl<'de> Deserialize<'de> for StartAt {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        match text.trim().to_ascii_lowercase().as_str() {
            "beginning" => Ok(Self::Beginning),
            "end" => Ok(Self::End),
            _ => text.trim().parse().map(Self::Time).map_err(|_| {
                D::Error::custom(format!("{text:?} is not Beginning, End or a time with a zone: 2026-01-02T15:04:05Z"))
            }),
        }
    }
}

impl JsonSchema for StartAt {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> std::borrow::Cow<'static, str> {
        "StartAt".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "string"})
    }
}
