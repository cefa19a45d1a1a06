//! The agent's own metrics, in Prometheus's text format. No label comes from a pod or a record.

use std::fmt::Write;

use crate::agent::Agent;
use crate::logs::Place;
use crate::pipeline::{Books, Lane, Pipeline};

/// What the runtime knows about the state folder.
#[derive(Clone, Copy, Debug, Default)]
pub struct StateHealth {
    pub was_damaged: bool,
    pub failed_saves: u64,
}

type Figure = fn(&Books) -> u64;
/// A value, with the label that it has beside `pipeline` and `sink`.
type Sample = (Option<(&'static str, String)>, u64);

const LANE_COUNTERS: [(&str, &str, Figure); 11] = [
    ("records_read_total", "Records read from files.", |books| books.read),
    ("records_replayed_total", "Records sent by a rollback.", |books| books.replayed),
    ("records_delivered_total", "Records that the backend acknowledged.", |books| books.delivered),
    ("records_truncated_total", "Records cut at the size limit.", |books| books.anomalies.truncated),
    ("records_malformed_total", "Lines in no container format, forwarded whole.", |books| books.anomalies.malformed),
    ("records_not_json_total", "Bodies that parseJson left as they were.", |books| books.anomalies.not_json),
    ("condition_errors_total", "Conditions that could not be evaluated.", |books| books.anomalies.condition_errors),
    ("bytes_read_total", "Bytes of log files read and acknowledged.", |books| books.bytes_read),
    ("bytes_lost_total", "Bytes of log files that were gone before they were read.", |books| books.bytes_lost),
    ("bytes_nul_total", "Bytes of holes in log files, skipped.", |books| books.anomalies.nul_bytes),
    ("read_errors_total", "Reads that failed and were tried again.", |books| books.read_errors),
];

pub fn render(agent: &Agent, state: StateHealth) -> String {
    let mut page = Page::default();
    let lanes: Vec<(&str, &Pipeline, &Lane)> =
        agent.pipelines().flat_map(|(name, it)| it.lanes().iter().map(move |lane| (name, it, lane))).collect();
    let mut per_lane = |name, help, samples: &dyn Fn(&Pipeline, &Lane) -> Vec<Sample>| {
        page.family(name, help);
        for (pipeline_name, pipeline, lane) in &lanes {
            for (extra, value) in samples(pipeline, lane) {
                let extra = extra.as_ref().map(|(key, value)| (*key, value.as_str()));
                page.sample([("pipeline", *pipeline_name), ("sink", &lane.sink)].into_iter().chain(extra), value);
            }
        }
    };
    let one = |value| vec![(None, value)];

    for (name, help, figure) in LANE_COUNTERS {
        per_lane(name, help, &|_, lane| one(figure(&lane.books)));
    }
    per_lane("records_filtered_total", "Records that a processor dropped.", &|_, lane| {
        lane.books.filtered.iter().map(|(processor, count)| (Some(("processor", processor.clone())), *count)).collect()
    });
    per_lane("records_dropped_total", "Records that were not delivered, and not filtered.", &|_, lane| {
        let reasons = [("rejected", lane.books.rejected), ("abandoned", lane.books.abandoned)];
        reasons.map(|(reason, count)| (Some(("reason", reason.to_owned())), count)).into()
    });
    per_lane("records_in_flight", "Records read and not yet acknowledged.", &|_, lane| one(lane.books.in_flight));
    per_lane("lag_bytes", "Bytes of log files not yet acknowledged.", &|it, lane| one(it.lag(lane, agent.node())));
    per_lane("sink_failing", "1 while the sink's last request has failed.", &|_, lane| one(lane.is_failing().into()));
    per_lane("sink_failed_attempts_total", "Requests that failed and were tried again.", &|_, lane| {
        one(lane.destination().map_or(0, |destination| destination.sink.failed_attempts()))
    });

    page.family("revision_info", "The revisions that run here, by role: stable, shadow or canary.");
    for (name, pipeline) in agent.pipelines() {
        for (revision, role) in pipeline.roles() {
            page.sample([("pipeline", name), ("revision", revision), ("role", role)], 1);
        }
    }

    let files = || agent.node().iter().flat_map(|(log, _)| &log.files);
    let kept = files().filter(|file| matches!(file.place, Place::Unlisted | Place::Kept));
    for (name, help, value) in [
        ("files", "Log files that are tracked.", files().count() as u64),
        ("kept_bytes", "Bytes of deleted log files that are kept.", kept.map(|file| file.stored_bytes()).sum()),
        ("unidentified_logs", "Logs whose pod the API server has not told of.", agent.node().unidentified() as u64),
        ("state_damaged", "1 if the stored state was damaged when the agent started.", state.was_damaged.into()),
        ("state_failed_saves_total", "Failed attempts to store the offsets.", state.failed_saves),
    ] {
        page.family(name, help);
        page.sample([], value);
    }
    page.text
}

#[derive(Default)]
struct Page {
    text: String,
    name: &'static str,
}

impl Page {
    fn family(&mut self, name: &'static str, help: &str) {
        self.name = name;
        let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
        let _ = writeln!(self.text, "# HELP lockrise_{name} {help}\n# TYPE lockrise_{name} {kind}");
    }

    fn sample<'a>(&mut self, labels: impl IntoIterator<Item = (&'a str, &'a str)>, value: u64) {
        let escape = |text: &str| text.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
        let labels: Vec<_> = labels.into_iter().map(|(key, value)| format!("{key}=\"{}\"", escape(value))).collect();
        let labels = if labels.is_empty() { String::new() } else { format!("{{{}}}", labels.join(",")) };
        let _ = writeln!(self.text, "lockrise_{}{labels} {value}", self.name);
    }
}
