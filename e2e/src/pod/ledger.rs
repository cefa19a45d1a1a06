//! What a backend has received: each numbered line, whether it is intact, and whether its id can be trusted.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use opentelemetry_proto::tonic::collector::logs::v1::ExportLogsServiceRequest;
use opentelemetry_proto::tonic::common::v1::{AnyValue, KeyValue, any_value::Value};
use opentelemetry_proto::tonic::logs::v1::LogRecord;
use serde::{Deserialize, Serialize};

use crate::line::Line;

/// The first few tell the story.
const MAX_FAULTS: usize = 10;
/// A damaged line number must not size a table.
const MAX_LINES: usize = 10_000_000;

pub const SUPERSEDES: &str = "lockrise.supersedes";

pub type Attributes = BTreeMap<String, String>;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Report {
    /// Numbered or not.
    pub records: u64,
    pub writers: BTreeMap<String, Received>,
    /// The resources of records that are not numbered lines.
    pub strangers: BTreeSet<Attributes>,
    /// How records arrived, such as `HTTP identity` or `GRPC zstd`, and then any `Authorization` header.
    pub transports: BTreeSet<String>,
    /// Damaged lines and broken promises about ids. Any entry fails the run.
    pub faults: Vec<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Received {
    /// How often each line arrived, by its number.
    pub copies: Vec<u64>,
    pub resources: BTreeSet<Attributes>,
    /// How many records carried each attribute.
    pub attribute_counts: BTreeMap<String, u64>,
}

impl Received {
    pub fn records(&self) -> u64 {
        self.copies.iter().sum()
    }

    pub fn has(&self, line: Line) -> bool {
        self.copies.get(line.0).is_some_and(|&copies| copies > 0)
    }
}

#[derive(Default)]
pub struct Ledger {
    report: Report,
    id_of_line: HashMap<String, String>,
    line_of_id: HashMap<String, String>,
}

impl Ledger {
    pub fn report(&self) -> &Report {
        &self.report
    }

    pub fn fault(&mut self, fault: String) {
        if self.report.faults.len() < MAX_FAULTS {
            self.report.faults.push(fault);
        }
    }

    pub fn enter(&mut self, transport: String, request: &ExportLogsServiceRequest) {
        let before = self.report.records;
        for logs in &request.resource_logs {
            let resource = logs.resource.as_ref().map(|resource| attributes(&resource.attributes)).unwrap_or_default();
            for record in logs.scope_logs.iter().flat_map(|scope| &scope.log_records) {
                self.enter_record(&resource, record);
            }
        }
        if self.report.records > before {
            self.report.transports.insert(transport);
        }
    }

    fn enter_record(&mut self, resource: &Attributes, record: &LogRecord) {
        self.report.records += 1;
        let body = text(record.body.as_ref());
        let Some((writer, line)) = Line::find(&body).filter(|(_, line)| line.0 < MAX_LINES) else {
            self.report.strangers.insert(resource.clone());
            return;
        };
        let attributes = attributes(&record.attributes);
        let name = format!("{writer} line {}", line.0);
        if !body.contains(&line.message(writer)) {
            self.fault(format!("{name} is damaged"));
        }
        let stream = line.stream();
        if attributes.get("log.iostream").is_none_or(|found| found != stream) {
            self.fault(format!("{name} does not say that it came from {stream}"));
        }
        match attributes.get("log.record.uid") {
            Some(id) => self.check_id(&name, id, attributes.get(SUPERSEDES)),
            None => self.fault(format!("{name} has no log.record.uid")),
        }

        let received = self.report.writers.entry(writer.to_owned()).or_default();
        received.copies.resize(received.copies.len().max(line.0 + 1), 0);
        received.copies[line.0] += 1;
        if !received.resources.contains(resource) {
            received.resources.insert(resource.clone());
        }
        for key in attributes.into_keys() {
            *received.attribute_counts.entry(key).or_default() += 1;
        }
    }

    fn check_id(&mut self, line: &str, id: &str, supersedes: Option<&String>) {
        let first_id = self.id_of_line.entry(line.to_owned()).or_insert_with(|| id.to_owned()).clone();
        match supersedes {
            None if first_id != id => self.fault(format!("{line} came again with id {id}, and first with {first_id}")),
            Some(past) if *past != first_id || id == first_id => {
                self.fault(format!("{line} supersedes {past} with id {id}, and came first with {first_id}"));
            }
            _ => {}
        }
        let first_line = self.line_of_id.entry(id.to_owned()).or_insert_with(|| line.to_owned()).clone();
        if first_line != line {
            self.fault(format!("{line} shares id {id} with {first_line}"));
        }
    }
}

fn attributes(pairs: &[KeyValue]) -> Attributes {
    pairs.iter().map(|pair| (pair.key.clone(), text(pair.value.as_ref()))).collect()
}

fn text(value: Option<&AnyValue>) -> String {
    match value.and_then(|value| value.value.as_ref()) {
        Some(Value::StringValue(text)) => text.clone(),
        Some(Value::IntValue(number)) => number.to_string(),
        other => format!("{other:?}"),
    }
}

#[cfg(test)]
#[path = "ledger_tests.rs"]
mod tests;
