//! Small values that are written as text: durations, sizes, percentages, node counts and keywords.

use std::borrow::Cow;
use std::fmt;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;

/// Gives a type its inline schema.
macro_rules! inline_schema {
    ($name:ident, $schema:tt) => {
        impl JsonSchema for $name {
            fn inline_schema() -> bool {
                true
            }
            fn schema_name() -> Cow<'static, str> {
                stringify!($name).into()
            }
            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!($schema)
            }
        }
    };
}

/// An enum of fixed words. It is read in any letter case and written in one.
macro_rules! keywords {
    ($(#[$meta:meta])* $name:ident { $($(#[$variant_meta:meta])* $variant:ident = $word:literal,)+ }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize)]
        pub enum $name {
            $($(#[$variant_meta])* #[serde(rename = $word)] $variant,)+
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str(match self { $(Self::$variant => $word,)+ })
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                let word = <String as serde::Deserialize>::deserialize(deserializer)?;
                $(if word.eq_ignore_ascii_case($word) {
                    return Ok(Self::$variant);
                })+
                Err(serde::de::Error::unknown_variant(&word, &[$($word),+]))
            }
        }

        impl schemars::JsonSchema for $name {
            fn inline_schema() -> bool {
                true
            }
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($name).into()
            }
            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!({"type": "string", "pattern": format!("^(?i)({})$", [$($word),+].join("|"))})
            }
        }
    };
}
pub(crate) use keywords;

/// A length of time, such as `30s` or `1h30m`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Duration(pub std::time::Duration);

impl Duration {
    /// Longer than any step or window, and short enough that adding it to a time cannot overflow.
    const MAX: Self = Self::from_secs(366 * 24 * 3600);

    pub const fn from_secs(seconds: u64) -> Self {
        Self(std::time::Duration::from_secs(seconds))
    }
}

impl fmt::Display for Duration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&humantime::format_duration(self.0).to_string().replace(' ', ""))
    }
}

impl Serialize for Duration {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Duration {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = Value::deserialize(deserializer)?;
        // Lower case first: to humantime, `2M` is two months.
        let parsed = value.as_str().and_then(|text| humantime::parse_duration(&text.to_lowercase()).ok());
        match parsed.map(Self) {
            Some(duration) if duration <= Self::MAX => Ok(duration),
            Some(_) => Err(D::Error::custom(format!("{value} is longer than the limit of one year"))),
            None => Err(D::Error::custom(format!("{value} is not a duration: write a unit, as in 30s, 2m or 1h30m"))),
        }
    }
}

inline_schema!(Duration, {"type": "string"});

/// A number of bytes, written as a Kubernetes quantity such as `64Ki`, `1.5Gi` or `10M`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Size(pub u64);

impl Size {
    const UNITS: [(&str, u64); 9] = [
        ("ti", 1 << 40),
        ("gi", 1 << 30),
        ("mi", 1 << 20),
        ("ki", 1 << 10),
        ("t", 1_000_000_000_000),
        ("g", 1_000_000_000),
        ("m", 1_000_000),
        ("k", 1000),
        ("", 1),
    ];

    fn parse(text: &str) -> Option<Self> {
        // To Kubernetes a small `m` is a thousandth, and to most people a million.
        let text = Some(text.trim()).filter(|text| !text.ends_with('m'))?.to_ascii_lowercase();
        let text = text.strip_suffix('b').unwrap_or(&text);
        let (number, unit) = Self::UNITS.iter().find_map(|(name, unit)| Some((text.strip_suffix(name)?, unit)))?;
        let bytes = number.trim_end().parse::<f64>().ok()? * *unit as f64;
        (0.0..=(1u64 << 53) as f64).contains(&bytes).then_some(Self(bytes as u64))
    }
}

impl Serialize for Size {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Size {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = Value::deserialize(deserializer)?;
        let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        Self::parse(&text).ok_or_else(|| D::Error::custom(format!("{value} is not a size, such as 64Ki, 10M or 1Gi")))
    }
}

inline_schema!(Size, {"x-kubernetes-int-or-string": true});

/// A share from `0%` to `100%`.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub struct Percent(pub f64);

impl Percent {
    pub fn fraction(self) -> f64 {
        self.0 / 100.0
    }

    fn parse(text: &str) -> Option<Self> {
        let number: f64 = text.trim().strip_suffix('%')?.trim_end().parse().ok()?;
        (0.0..=100.0).contains(&number).then_some(Self(number))
    }
}

impl fmt::Display for Percent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}%", self.0)
    }
}

impl Serialize for Percent {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Percent {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = Value::deserialize(deserializer)?;
        let message = || D::Error::custom(format!("{value} is not a percentage from 0% to 100%, such as 5% or 0.5%"));
        value.as_str().and_then(Self::parse).ok_or_else(message)
    }
}

inline_schema!(Percent, {"type": "string"});

/// A number of nodes, or a share of the fleet.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum NodeCount {
    Exactly(u32),
    Share(Percent),
}

impl NodeCount {
    /// A share rounds up, so that a stage is never empty.
    pub fn of(self, total: usize) -> usize {
        let wanted = match self {
            Self::Exactly(count) => count as usize,
            Self::Share(share) => (share.0 * total as f64 / 100.0).ceil() as usize,
        };
        wanted.min(total)
    }
}

impl Serialize for NodeCount {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Exactly(count) => count.serialize(serializer),
            Self::Share(share) => share.serialize(serializer),
        }
    }
}

impl<'de> Deserialize<'de> for NodeCount {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = Value::deserialize(deserializer)?;
        let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        match (text.trim().parse(), Percent::parse(&text)) {
            (Ok(count @ 1..), _) => Ok(Self::Exactly(count)),
            (_, Some(share)) if share.0 > 0.0 => Ok(Self::Share(share)),
            _ => Err(D::Error::custom(format!("{value} is neither a count from 1 nor a share above 0%, such as 10%"))),
        }
    }
}

inline_schema!(NodeCount, {"x-kubernetes-int-or-string": true});

#[cfg(test)]
#[path = "scalar_tests.rs"]
mod tests;
